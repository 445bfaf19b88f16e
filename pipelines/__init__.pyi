from .api import BuildError as BuildError
from .api import build_dataset as build_dataset
from .ptransform import BuildDataset as BuildDataset
from .read_ptransform import ReadDataset as ReadDataset
from .reexports import Finding as Finding
from .reexports import InvalidInput as InvalidInput
from .reexports import Outcome as Outcome
from .reexports import Reject as Reject
