"""What a user can say about TFRecord files that are a build's input."""

from .flag import Model


class TfRecords(Model):
    pass
