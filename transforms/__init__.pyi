from .job.user_code import Reject as Reject
from .parsing.clips import Clip as Clip
