"""Progress callbacks, which receive each completed increment as a fraction of the total work."""

from collections.abc import Callable

Progress = Callable[[float], None]


def ignore_progress(fraction: float) -> None:
    """Discard a progress increment."""


def scale_progress(progress: Progress, weight: float) -> Progress:
    """Return the callback for a subtask that is the fraction `weight` of the total work."""
    return lambda fraction: progress(fraction * weight)
