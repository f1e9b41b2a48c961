"""Detection of left and right labels that are the opposite of what a pretrained network predicts."""

import logging

import numpy as np

from amanet.models.base import Task
from amanet.models.windowed import WindowedModel

logger = logging.getLogger(__name__)

# Thresholds on the z-score of the correlation between the labels and the network's left/right margin.
# Between them, a swap and chance are both plausible, and either guess could invert a good decoder.
SWAPPED_Z_SCORE, DOUBTFUL_Z_SCORE = -2.5, -1.5
MIN_DOUBTFUL_TRIALS = 30  # fewer trials would teach a side no more reliably than the pretrained model does
MAX_TRIALS = 200


def fit_output_map(network: WindowedModel, task: Task) -> np.ndarray:
    """Return the map (n_classes, n_classes) from the outputs of `network` to initial outputs for `task`.

    It exchanges left and right, with a warning, if they are clearly swapped, and equates them if unclear.
    """
    identity = np.eye(network.n_classes, dtype=np.float32)
    if task.mirror is None:
        return identity
    left, right = task.mirror.lateral_classes
    rows = np.flatnonzero(np.isin(task.y, (left, right)))[-MAX_TRIALS:]
    logits, is_right = network.compute_window_logits(task.X[rows]).mean(1), task.y[rows] == right
    margins = logits[:, right] - logits[:, left]
    z_score = np.corrcoef(margins, is_right)[0, 1] * np.sqrt(len(rows) - 1) if margins.std() else 0
    exchange = identity[task.mirror.get_class_order(network.n_classes)]
    if z_score >= SWAPPED_Z_SCORE:
        is_doubtful = z_score < DOUBTFUL_Z_SCORE and len(rows) >= MIN_DOUBTFUL_TRIALS
        return (identity + exchange) / 2 if is_doubtful else identity
    logger.warning(
        "Left and right look swapped: the pretrained model scores %.0f%% on %d training trials, where "
        "chance is 50%%. Check `events`, and that odd-numbered electrodes such as C3 are on the "
        "subject's left. The labels are learned as given.",
        100 * np.mean((margins > 0) == is_right),
        len(rows),
    )
    return exchange
