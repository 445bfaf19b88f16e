"""A sound as the user's function gets it, and may return it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from schemas.wav import FULL_SCALE, wav_of

from ..core.errors import Reject
from ..core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MAX_SAMPLES

# The first bytes of WAV, FLAC, OGG and MP3, and of MP4's audio. No image starts like one of them.
AUDIO_START = re.compile(
    rb"(?s)(RIFF|RF64)....WAVE|fLaC|OggS|ID3|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]|....ftypM4A|FORM....AIF"
)


@dataclass(frozen=True, eq=False)
class Clip:
    """`samples` are floats from -1 to 1, or int16, of shape (samples,) or (samples, channels)."""

    samples: Any
    sample_rate: int

    def as_file(self) -> bytes:
        samples = np.asarray(self.samples)
        samples = samples[:, None] if samples.ndim == 1 else samples
        is_number = samples.dtype.kind == "f" or samples.dtype == np.int16
        if not is_number or samples.ndim != 2 or not 0 < samples.shape[1] <= MAX_CHANNELS:
            raise Reject(
                "unsupported_audio",
                f"the clip is {samples.dtype} {samples.shape}. Give floats or int16, as samples x "
                f"channels, with at most {MAX_CHANNELS} channels.",
            )
        check_clip(len(samples), samples.shape[1], self.sample_rate)
        floats = samples / FULL_SCALE if samples.dtype == np.int16 else samples
        return wav_of(floats.astype(np.float32), int(self.sample_rate))


def check_clip(samples: float, channels: int, rate: int) -> None:
    if not 0 < rate <= MAX_SAMPLE_RATE or rate != int(rate) or channels > MAX_CHANNELS:
        raise Reject(
            "unsupported_audio",
            f"the clip has {channels:,} channels at {rate:,} Hz. Give it at most {MAX_CHANNELS}, "
            f"at a whole rate of up to {MAX_SAMPLE_RATE:,} Hz.",
        )
    if samples * channels > MAX_SAMPLES:
        raise Reject(
            "record_size", f"the clip has over {MAX_SAMPLES:,} samples. Cut it into shorter ones."
        )
