"""TFRecord files of `tf.train.Example`s, whoever wrote them."""

from .source import TfRecords

__all__ = ["TfRecords"]
