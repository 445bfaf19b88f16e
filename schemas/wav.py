"""The one form of WAV that a dataset stores: a header of 44 bytes, and 16-bit samples."""

import struct
from typing import Any

import numpy as np
import numpy.typing as npt

Samples = npt.NDArray[Any]  # samples x channels

FULL_SCALE = 32768
_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_PCM, _FLOAT = 1, 3


def wav_of(samples: Samples, rate: int) -> bytes:
    """A WAV file of int16 samples; or of float32 ones, which TensorFlow does not read."""
    data = samples.astype(samples.dtype.newbyteorder("<"), copy=False).tobytes()
    channels, width = samples.shape[1], samples.itemsize
    form = _FLOAT if samples.dtype.kind == "f" else _PCM, channels, rate
    sizes = rate * channels * width, channels * width, 8 * width
    return (
        _HEADER.pack(b"RIFF", 36 + len(data), b"WAVEfmt ", 16, *form, *sizes, b"data", len(data))
        + data
    )


def stored_samples(data: bytes, channels: int) -> Samples:
    return np.frombuffer(data, "<i2", offset=_HEADER.size).reshape(-1, channels)


def decode_wav(data: bytes, channels: int) -> Samples:
    """What `tf.audio.decode_wav` gives."""
    return stored_samples(data, channels) * np.float32(1 / FULL_SCALE)
