"""Checks the arguments of `Dataset.preprocessor`, and says what the model leaves out."""

import warnings
from typing import TYPE_CHECKING, Any

from ..errors import DatasetError, listed, quoted
from ..readers.partition import Splits, select, whole_number
from ..readers.view import view_of
from ..vocabulary import training_splits
from .choices import LookedUp, Training, choose

if TYPE_CHECKING:
    from ..dataset import Dataset

_SHOWN = 20  # of the features that are left out


def make_preprocessor(
    dataset: "Dataset", split: Splits | None, embedding_size: int, **options: Any
) -> Any:
    """`options` are the reader's."""
    manifest, spec = dataset.manifest, dataset.description()
    if split is None:
        split = training_splits(manifest.splits, "folds" in manifest.options)
        if not split:
            raise DatasetError(
                "The dataset has no split named train. Say which to scale by, with split=. "
                f"It has: {listed(manifest.splits)}."
            )
    embedding = whole_number("embedding_size", embedding_size, 1)
    view = view_of(spec, supervised="inputs", **options)
    vocabularies = {name: dataset.vocabulary(name).values for name in manifest.vocabularies}
    training = Training(dataset.statistics, select(spec, split).names, vocabularies)
    choices = choose(dataset.schema, view, training)
    reasons = [f"\n  {quoted(name)}: {reason}" for name, reason in choices.left_out.items()]
    said = "".join(reasons[:_SHOWN]) + ("\n  and more, in .left_out" if reasons[_SHOWN:] else "")
    if not choices.inputs:
        raise DatasetError(f"The preprocessor would have no input. It leaves out:{said}")
    if said:
        warnings.warn(f"The preprocessor leaves out:{said}", stacklevel=3)

    from .model import build_model  # it imports Keras

    is_alone = len(choices.inputs) == 1 and choices.inputs[0].present_shape is None and not said
    model, columns = build_model(choices.inputs, view.renamed, is_alone, embedding)
    lists = (one for one in choices.inputs if isinstance(one, LookedUp) and None in one.shape)
    padding = {view.renamed[one.name]: one.padding for one in lists}
    # Past Keras's own __setattr__, which would wrap each to look for layers in it.
    vars(model).update(columns=columns, left_out=choices.left_out, padding=padding)
    return model
