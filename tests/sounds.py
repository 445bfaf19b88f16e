"""Makes audio files."""

import io

import numpy as np
import soundfile


def tone(samples=800, channels=1, pitch=0.1):
    waves = np.sin(np.outer(np.arange(samples), pitch * np.arange(1, channels + 1)))
    return (waves * 12000).astype(np.int16)


def sound(samples, rate=8000, form="WAV", subtype=None, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=form, **options)
    return file.getvalue()
