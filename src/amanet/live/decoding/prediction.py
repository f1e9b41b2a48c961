"""Prediction of consecutive windows, in batches where the alignment allows."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from amanet.decoding.session import Session
from amanet.signal.alignment import UPDATE_INTERVAL_SECONDS


def predict_windows(
    session: Session, windows: Sequence[tuple[np.ndarray, np.ndarray | None]], period: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the model's input and probabilities for each window, given with its lost channels or None.

    The whitener changes only once per update interval, so the windows until then are predicted in advance.
    The result equals that of one window at a time, up to rounding.
    """
    batch_size = round(UPDATE_INTERVAL_SECONDS / period) + 1
    predictions: list[np.ndarray] = []
    whitener = session.whitener
    for index, (window, is_lost) in enumerate(windows):
        aligned = session.align_window(window, period, is_lost)
        if not predictions or session.whitener is not whitener:
            whitener = session.whitener
            following = takewhile(lambda item: item[1] is None, windows[index + 1 : index + batch_size])
            batch = np.array([aligned, *(whitener @ samples for samples, _ in following)])
            predictions = list(session.model.predict_proba(batch))
        yield aligned, session.record_probabilities(predictions.pop(0))
