"""Builds the preprocessor from Keras's own layers and ops, so that it loads without Shardsmith."""

import collections
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ..errors import DatasetError
from .choices import Input, LookedUp, Scaled

MOST_ONE_HOT = 256  # values; more get an embedding
# Keras names a layer or an op after its class, and refuses an input of the same name.
_OPS = "cast stack where subtract isfinite logicaland getitem onehot expanddims converttotensor"
_OPS += " greater sum truedivide"
_TAKEN = {"self", *_OPS.split(), *(name.lower() for name in dir(layers))}

Part = tuple[Any, list[str]]  # some of the vector's places, and the name of each


def build_model(
    chosen: Sequence[Scaled | LookedUp], keys: Mapping[str, str], is_alone: bool, embedding: int
) -> tuple[Any, list[str]]:
    """The model, and its output's names. `is_alone`: the reader gives a tensor and not a dict."""
    backend = keras.backend.backend()
    if backend != "tensorflow":
        raise DatasetError(
            f"preprocessor() needs Keras's TensorFlow backend, and this is {backend}. Set "
            "KERAS_BACKEND=tensorflow, or scale by dataset.statistics yourself."
        )
    inputs, called = {}, _layer_names([*keys.values()])
    for one in chosen:
        inputs[one.name] = keras.Input(one.shape, dtype=one.dtype, name=called[keys[one.name]])
        if one.present_shape is not None:
            flag = f"{one.name}_present"
            inputs[flag] = keras.Input(one.present_shape, dtype="bool", name=called[keys[flag]])
    parts = [
        *_numbers([one for one in chosen if isinstance(one, Scaled)], inputs),
        *(
            part
            for one in chosen
            if isinstance(one, LookedUp)
            for part in _looked_up(one, inputs, embedding)
        ),
    ]
    vector = ops.concatenate([ops.cast(values, "float32") for values, _ in parts], axis=1)
    by_key = {keys[name]: one for name, one in inputs.items()}
    model = keras.Model(next(iter(by_key.values())) if is_alone else by_key, vector)
    return model, [name for _, names in parts for name in names]


def _layer_names(keys: Sequence[str]) -> dict[str, str]:
    """Each key's own, if Keras allows it. An export's signature ignores letter case."""
    names, taken = {}, set[str]()
    for key in keys:
        name = key
        if key.islower() and re.sub(r"_\d+$|_", "", key) in _TAKEN:
            name += "_input"
        while name.lower() in taken or (name != key and name in keys):
            name += "_input"
        names[key] = name
        taken.add(name.lower())
    return names


def _numbers(chosen: Sequence[Scaled], inputs: Mapping[str, Any]) -> Iterator[Part]:
    """Scalars of one sort share their ops, so that a wide table makes a small graph."""
    groups = collections.defaultdict(list)
    for one in chosen:
        groups[one.dtype, one.present_shape, one.name if one.shape else None].append(one)
    for group in groups.values():
        first, labels = group[0], [label for one in group for label in one.labels]
        means = np.concatenate([one.means for one in group])
        scales = np.concatenate([one.scales for one in group])
        # In float64, or numbers as large as 20261224 would lose their last digit.
        numbers = ops.cast(_side_by_side(group, inputs, ""), "float64")
        is_there, flags = ops.isfinite(numbers), []
        if first.present_shape is not None:
            present = _side_by_side(group, inputs, "_present")
            is_there = ops.logical_and(is_there, present)
            is_by_cell = first.present_shape == first.shape
            names = [f"{name}_present" for name in (labels if is_by_cell else [first.name])]
            flags = [(is_there if is_by_cell else present, names)]
        yield ops.where(is_there, (numbers - means) * scales, 0.0), labels
        yield from flags


def _side_by_side(group: Sequence[Input], inputs: Mapping[str, Any], suffix: str) -> Any:
    tensors = [inputs[one.name + suffix] for one in group]
    if len(tensors[0].shape) == 1:
        return ops.stack(tensors, axis=1)
    return ops.reshape(tensors[0], [-1, math.prod(tensors[0].shape[1:])])


def _looked_up(one: LookedUp, inputs: Mapping[str, Any], embedding: int) -> Iterator[Part]:
    is_list, size = bool(one.shape), len(one.values) + 1  # the first is for the unknown
    ids = _lookup(one)(inputs[one.name])
    if is_list:
        ids = ops.convert_to_tensor(ids, ragged=False)  # padded with 0, which is the mask's id
    if one.present_shape is not None:
        present = inputs[f"{one.name}_present"]
        ids = ops.where(ops.expand_dims(present, 1) if is_list else present, ids, 0)
    if len(one.values) <= MOST_ONE_HOT:
        names = itertools.chain(["?"], one.labels or one.values)
        encode = layers.CategoryEncoding(size + 1, "multi_hot")
        hot = encode(ids)[:, 1:] if is_list else ops.one_hot(ids, size)
        yield hot, [f"{one.name}={name}" for name in names]
    else:
        vectors = layers.Embedding(size + is_list, embedding)(ids)
        if is_list:
            real = ops.expand_dims(ops.cast(ids > 0, vectors.dtype), 2)
            vectors = ops.sum(vectors * real, 1) / ops.maximum(ops.sum(real, 1), 1.0)
        yield vectors, [f"{one.name}[{n}]" for n in range(embedding)]
    if one.present_shape is not None:
        yield ops.expand_dims(present, 1), [f"{one.name}_present"]


def _lookup(one: LookedUp) -> Any:
    """Keras's special tokens come first, or it would take a first value that equals one for it."""
    is_text = one.dtype == "string"
    layer = layers.StringLookup if is_text else layers.IntegerLookup
    mask, unknown = one.padding, "[UNK]" if is_text else -2
    tokens = [*([mask] if one.shape else []), unknown, *one.values]
    # Of objects, since NumPy would give every text the room of the longest.
    listed = np.array(tokens, object if is_text else np.int64)
    return layer(vocabulary=listed, mask_token=mask if one.shape else None, oov_token=unknown)
