"""`SignalWindow` for blocks without timestamps."""

from typing import Any

import numpy as np

from amanet.decoding.decoder import Decoder
from amanet.decoding.lost_channels import can_decode_without
from amanet.live.decoding.channel_monitor import CHECK_INTERVAL_SECONDS
from amanet.live.decoding.signal_window import CHANNEL_FAULTS, MAX_MICROVOLTS, SETTLING_SECONDS, SignalWindow
from amanet.onnx_export.streaming.monitors import TracedArtifactMonitor, TracedChannelMonitor
from amanet.onnx_export.streaming.preprocessing import TracedPreprocessor
from amanet.onnx_export.tracing.program import Program, convert_object

STATUSES = ("ok", "starting", "artefact", "flat", "broken", "wrong unit")


class TracedWindow(SignalWindow):
    def __init__(self, program: Program, decoder: Decoder, block_size: int, artifact_limit: float) -> None:
        n_chans, sfreq = len(decoder.ch_names), decoder.sfreq
        super().__init__(decoder, list(range(n_chans)), sfreq, block_size / sfreq, artifact_limit)
        self._program = program
        self._filter = TracedPreprocessor(program, decoder.preprocessing, sfreq, n_chans, block_size)
        self._artifact_monitor = convert_object(self._artifacts, TracedArtifactMonitor)
        self._artifact_monitor.declare_state(program)
        self.channel_monitor = convert_object(self.channels, TracedChannelMonitor)
        self.channel_monitor.declare_state(program, block_size)
        self._end: Any = 0
        self._status: Any = STATUSES.index("starting")
        program.declare_state(self, "samples", "_last_samples", "_ready_at", "_end", "_status")

    def trace_block(self, samples: Any) -> Any:
        """Advance the window as `append_block` does, and return the index of its status in STATUSES."""
        self._end += samples.shape[1]
        is_broken = ~(abs(samples) < MAX_MICROVOLTS).all(axis=1)
        samples = np.where(is_broken[:, None], self._last_samples, samples)
        self._last_samples = samples[:, -1:]
        preprocessed, n_new = self._filter.process_block(samples)
        indices = n_new + np.arange(self.samples.shape[1])
        self.samples = np.concatenate([self.samples, preprocessed], axis=1).take(indices, 1)
        rms, channels = np.sqrt((preprocessed * preprocessed).sum(axis=1) / n_new), self.channel_monitor
        faults = self._artifact_monitor.trace_block(samples, rms, channels.is_lost) | {"broken": is_broken}

        has_wrong_unit = self._artifact_monitor.has_wrong_unit
        is_full = self._end >= (self.seconds - CHECK_INTERVAL_SECONDS) * self._sfreq
        self._program.call_if(
            ~has_wrong_unit, lambda: channels.trace_block(samples, self.samples, is_full, faults)
        )
        can_impute = can_decode_without(channels.is_lost, self._decoder.ch_names) & self._decoder.recipe.align
        is_sound = can_impute | ~channels.is_lost.any()
        for fault, (status, _) in CHANNEL_FAULTS.items():
            self._invalidate_if((faults[fault] & ~(channels.is_lost & is_sound)).any(), status)
        self._invalidate_if(has_wrong_unit, "wrong unit")
        ready_status = np.where(is_sound, STATUSES.index("ok"), STATUSES.index("flat"))
        return np.where(self._end < self._ready_at - 1e-6, self._status, ready_status)

    def _invalidate_if(self, condition: Any, status: str) -> None:
        ready_at = self._end + (SETTLING_SECONDS + self.seconds) * self._sfreq
        self._ready_at = np.where(condition, ready_at, self._ready_at)  # type: ignore[assignment]
        self._status = np.where(condition, STATUSES.index(status), self._status)
