"""Writes a program that reads the files. Users' names appear in it only as string literals."""

import glob
import itertools
import json
import os
from collections.abc import Iterator, Sequence

from .examine import Examination
from .features import Feature, verdict
from .raw import Axis

_LISTED_FILES = 8  # more are named by a glob, if one names exactly them
_SIGNED = {"uint32": "int32", "uint64": "int64"}  # decode_raw has no kernel for these


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def spec_line(feature: Feature) -> str:
    """The feature's entry in the dict that TensorFlow parses by."""
    dtype, length = f"tf.{feature.types[0]}", feature.length
    shape = [] if length == 1 else [length]
    if feature.tally.is_list and length:
        missing = "" if feature.always else ", allow_missing=True"
        spec = f"FixedLenSequenceFeature({shape}, {dtype}{missing})"
    elif length and feature.always:
        spec = f"FixedLenFeature({shape}, {dtype})"
    else:
        spec = f"RaggedFeature({dtype})"
    return f"{literal(feature.key)}: tf.io.{spec},"


def value(key: str) -> str:
    return f"example[{literal(key)}]"


def decode_line(feature: Feature, dtype: str | None = None) -> str | None:
    """The statement that decodes the feature's bytes, if one can."""
    decoded = _decoded(feature, value(feature.key), dtype)
    return decoded and f"{value(feature.key)} = {decoded}"


def _decoded(feature: Feature, data: str, dtype: str | None = None) -> str | None:
    if feature.holds == "raw":
        guesses = feature.raw.guesses
        guess = next((g for g in guesses if g.dtype == dtype), None if dtype else guesses[0])
        flat = f"tf.io.decode_raw({data}, tf.{dtype or guesses[0].dtype})"
        return f"tf.reshape({flat}, {_shape(feature, guess.shape)})" if guess else flat
    contents, shape = feature.contents, feature.shape
    dtypes = {content.dtype for content in contents}
    if not contents or not all(content.decodes for content in contents):
        return None
    if feature.holds == "image" and shape:
        depth = ", dtype=tf.uint16" if dtypes == {"uint16"} else ""
        options = f"channels={shape[-1] or 3}{depth}, expand_animations=False"
        return f"tf.io.decode_image({data}, {options})"
    if len(dtypes) > 1:
        return None
    (dtype,) = dtypes
    if feature.holds == "tensor":
        tensor = f"tf.io.parse_tensor({data}, tf.{dtype})"
        return tensor if shape is None else f"tf.ensure_shape({tensor}, {list(shape)})"
    starts = {content.start for content in contents}
    if shape is None or shape.count(None) > 1 or 0 in shape or len(starts) > 1:
        return None
    flat = f"tf.strings.substr({data}, {starts.pop()}, -1)"
    flat = f"tf.io.decode_raw({flat}, tf.{_SIGNED.get(dtype, dtype)})"
    flat = f"tf.bitcast({flat}, tf.{dtype})" if dtype in _SIGNED else flat
    return f"tf.reshape({flat}, {[size or -1 for size in shape]})"


def _shape(feature: Feature, shape: Sequence[Axis]) -> str:
    sizing, axes = feature.raw.sizing, []
    ranks = dict(zip(sizing.keys, sizing.ranks, strict=True)) if sizing else {}
    for axis in shape:
        if isinstance(axis, int):
            axes.append(str(axis))
        elif axis in feature.uneven:  # so it is parsed as a list of any length
            axes += [f"{value(axis)}[{n}]" for n in range(ranks[axis])]
        else:
            axes.append(value(axis) if ranks[axis] == 1 else f"*tf.unstack({value(axis)})")
    return f"[{', '.join(axes)}]"


def program(found: Examination, features: Sequence[Feature]) -> str:
    reading = list(_dataset(found))
    lines = ["import glob", ""] if any("sorted(glob.glob(" in line for line in reading) else []
    lines += ["import tensorflow as tf", ""]
    if not found.complete:
        lines += [f"# From a sample of {found.records:,} records. Others may differ.", ""]
    usable = [feature for feature in features if len(feature.types) == 1]
    for feature in features:
        if len(feature.types) != 1:
            why = "its type differs between records" if feature.types else "it never has a value"
            lines.append(f"# {feature.name} is left out: {why}.")
    if not found.examples:
        record = _decoded(Feature(found.others, found.records), "record")
        body = ["# The records are not Examples.", f"return {record or 'record'}"]
    elif not usable:
        body = ["return record"]
    else:
        specs, body = _parser(usable)
        lines += specs
    lines += ["", "", "def parse(record):", *(f"    {line}" for line in body), "", "", *reading]
    return "\n".join(lines).replace("\n\n\n\n", "\n\n\n")


def _parser(features: Sequence[Feature]) -> tuple[list[str], list[str]]:
    plain = [feature for feature in features if not feature.tally.is_list]
    lists = [feature for feature in features if feature.tally.is_list]
    specs = ["FEATURES = {", *map(_entry, plain), "}"]
    body = ["example = tf.io.parse_single_example(record, FEATURES)"]
    if lists:
        specs += ["FEATURE_LISTS = {", *map(_entry, lists), "}"]
        body = [
            "example, lists = tf.io.parse_single_sequence_example(record, FEATURES, FEATURE_LISTS)"
        ]
    for feature in features:
        if feature.holds not in (None, "text"):
            body += _decoding(feature)
    return specs, [*body, "return example, lists" if lists else "return example"]


def _entry(feature: Feature) -> str:
    absent = not feature.always and not feature.tally.is_list
    return f"    {spec_line(feature)}" + ("  # empty where it is missing" if absent else "")


def _decoding(feature: Feature) -> Iterator[str]:
    line, about = decode_line(feature), f"# {feature.name}: {feature.inside()}."
    has_gaps = 0 in feature.tally.sizes.counts and feature.holds != "raw"
    if line is None:
        yield f"{about} It is left as bytes."
    elif feature.always and feature.length == 1 and not has_gaps and not feature.tally.is_list:
        if feature.holds == "raw" and not feature.raw.shape_is_clear:
            yield from (about, *(f"# {sentence}" for sentence in verdict(feature)))
        elif feature.holds != "raw":
            yield about
        yield line
    else:
        yield f"{about} Not every record has just one, so decode each `data` in it with:"
        yield f"# {_decoded(feature, 'data')}"


def reader(files: str, compression: str) -> str:
    option = "" if compression == "none" else f', compression_type="{compression.upper()}"'
    return f"tf.data.TFRecordDataset({files}{option})"


def _dataset(found: Examination) -> Iterator[str]:
    known = {file.file: file.compression for file in found.files if file.records}
    empty = {file.file for file in found.files if not file.records}
    usual = next(iter(known.values()))
    files = [file for file in found.listed if file not in empty]
    runs = itertools.groupby(files, lambda file: known.get(file, usual))
    for number, (compression, run) in enumerate(runs):
        yield from _files([file.location.path for file in run])
        records = reader("files", compression)
        yield f"records = records.concatenate({records})" if number else f"records = {records}"
    if found.damaged:
        yield "# The files are damaged. This skips what fails, and the rest of a file whose"
        yield "# checksums fail. `shardsmith build` saves every whole record."
        yield "dataset = records.map(parse).ignore_errors(log_warning=True)"
    else:
        yield "dataset = records.map(parse)"


def _files(paths: list[str]) -> Iterator[str]:
    shared = os.path.commonprefix  # by letters, as a glob needs
    start = shared(paths)
    end = shared([path[len(start) :][::-1] for path in paths])[::-1]
    pattern = f"{glob.escape(start)}*{glob.escape(end)}"
    if len(paths) > _LISTED_FILES and sorted(glob.glob(pattern)) == paths:
        yield f"files = sorted(glob.glob({literal(pattern)}))"
    else:
        yield from ("files = [", *(f"    {literal(path)}," for path in paths), "]")
