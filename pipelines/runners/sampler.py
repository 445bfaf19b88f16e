"""Shortens the sleep of Beam's profiling thread, for which each step waits at its end."""

_SAMPLING_MS = 15  # Beam's own is 200


def end_steps_promptly() -> None:
    """Changes Beam in this process, which has no public way to do so."""
    from apache_beam.runners.worker.statesampler import StateSampler

    StateSampler.__init__.__defaults__ = (_SAMPLING_MS,)
