"""A stream's smoothed probabilities and accumulated evidence, and the rest baseline that calibrates it."""

import numpy as np

from amanet.decoding.class_names import standardize_classes
from amanet.decoding.decision_policy import (
    ACCUMULATION_SECONDS,
    EvidenceAccumulator,
    compute_decay,
    compute_log_odds,
    measure_rest,
)
from amanet.decoding.decoder import Decoder
from amanet.decoding.idle_state import build_prior_weights, compute_log_power

SMOOTHING_SECONDS = 0.3
MIN_BASELINE_SECONDS = 3.0


class EvidenceTracker:
    """Follows the outputs of `decoder`, which arrive every `period` seconds."""

    def __init__(self, decoder: Decoder, period: float, smoothing: float | None) -> None:
        self._period, self._sfreq = period, decoder.recipe.sfreq
        class_names = standardize_classes(decoder.classes, decoder.events, decoder.physionet_runs)
        self.is_rest = [name == "rest" for name in class_names]
        self._decay = compute_decay(period, SMOOTHING_SECONDS if smoothing is None else smoothing)
        self._accumulator = EvidenceAccumulator(
            len(class_names),
            period,
            decoder.model.min_times / self._sfreq,
            ACCUMULATION_SECONDS if smoothing is None else smoothing,
        )
        if decoder.idle is None:
            self._weights = build_prior_weights(decoder.ch_names, class_names)
        else:
            self._weights = decoder.idle.weights
            self._accumulator.calibrate_noise(decoder.idle.rest)
        self._baseline: list[np.ndarray] = []
        self._n_baseline_steps = 0
        self.reset_state()

    @property
    def baseline_progress(self) -> float | None:
        return len(self._baseline) / self._n_baseline_steps if self._n_baseline_steps else None

    def start_baseline(self, seconds: float) -> None:
        self._baseline, self._n_baseline_steps = [], max(1, round(seconds / self._period))

    def stop_baseline(self) -> None:
        """Calibrate the noise on the baseline so far, unless it is too short."""
        inputs, lag = np.array(self._baseline), self._accumulator.lag
        if (seconds := len(inputs) * self._period) >= MIN_BASELINE_SECONDS:
            self._accumulator.calibrate_noise(measure_rest(inputs, inputs[lag:] - inputs[:-lag], seconds))
        self._baseline, self._n_baseline_steps = [], 0

    def reset_state(self) -> None:
        """Discard the evidence after an interruption."""
        self._smoothed: np.ndarray | float = 1 / len(self.is_rest)
        self._accumulator.reset_state()

    def push(self, probabilities: np.ndarray, aligned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the smoothed probabilities and the z-scores, given the model's output and input."""
        activity = np.vdot(self._weights, compute_log_power(aligned, self._sfreq))
        inputs = np.append(compute_log_odds(probabilities), activity)
        self._smoothed = smoothed = self._decay * self._smoothed + (1 - self._decay) * probabilities
        z_scores = self._accumulator.push(inputs)
        if self._n_baseline_steps:
            self._baseline.append(inputs)
            if len(self._baseline) >= self._n_baseline_steps:
                self.stop_baseline()
        return smoothed, z_scores
