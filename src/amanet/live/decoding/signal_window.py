"""The sliding window of preprocessed signal, and the faults that prevent decoding it."""

import numpy as np

from amanet.decoding.decoder import Decoder
from amanet.decoding.lost_channels import can_decode_without, describe_lost_channels
from amanet.live.decoding.artifacts import ArtifactMonitor
from amanet.live.decoding.block_buffer import Block
from amanet.live.decoding.channel_monitor import CHECK_INTERVAL_SECONDS, ChannelMonitor
from amanet.live.decoding.decision import Status
from amanet.live.timestamp_monitor import describe_wrong_sfreq
from amanet.signal.preprocessing import StreamPreprocessor
from amanet.utils.formatting import format_list

MAX_MICROVOLTS = 1e8
SETTLING_SECONDS = 0.25  # for the filter's transient to decay
WRONG_UNIT_DETAIL = "The amplitude is far from the training signal's. Pass microvolts, or state the unit."
# In order of increasing precedence.
CHANNEL_FAULTS: dict[str, tuple[Status, str]] = {
    "noisy": ("artefact", "An artifact on {}."),
    "flat": ("flat", "Flat signal on {}."),
    "broken": ("broken", "NaN or impossible values on {}."),
}


class SignalWindow:
    """Preprocesses the blocks of the decoder's channels, which are `picks` of a stream at `sfreq`.

    Attributes
    ----------
    samples : ndarray, shape (n_chans, n_times)
        The window. Each block replaces the array.
    channels : ChannelMonitor
    lost_channels : dict
        The fault of each lost channel, by name.
    """

    def __init__(
        self, decoder: Decoder, picks: list[int], sfreq: float, period: float, artifact_limit: float
    ) -> None:
        self._decoder, self._picks, self._sfreq = decoder, picks, sfreq
        self.seconds = decoder.model.min_times / decoder.preprocessing.sfreq
        self.samples = np.zeros((len(picks), decoder.model.min_times), np.float32)
        self._preprocessor = StreamPreprocessor(decoder.preprocessing, sfreq)
        self._last_samples = np.zeros((len(picks), 1), np.float32)
        self._artifacts = ArtifactMonitor(decoder.amplitudes, artifact_limit)
        # A second covers the interval between the monitor's checks, and the filter's transient.
        self.channels = ChannelMonitor(
            decoder.amplitudes, sfreq, decoder.preprocessing.sfreq, period, max(self.seconds, 2) + 1
        )
        self.lost_channels: dict[str, str] = {}
        self._lost_status: tuple[Status, str] = ("ok", "")
        self._ready_at = self.seconds * sfreq  # the sample from which the window is valid
        self._fault: tuple[Status, str] = ("starting", "")

    def append_block(self, block: Block) -> tuple[Status, str]:
        """Advance the window, and return its status and a description."""
        if block.gap_index is not None:
            self._invalidate_window(block.gap_index, "gap", "The stream lost samples.")
        if block.measured_sfreq is not None:
            detail = describe_wrong_sfreq(block.measured_sfreq, self._sfreq)
            self._invalidate_window(block.end, "wrong rate", detail)
        samples = block.samples[self._picks]
        is_broken = ~(abs(samples).max(axis=1) < MAX_MICROVOLTS)
        if has_broken := is_broken.any():  # a NaN would stay in the filter's state
            samples = np.where(is_broken[:, None], self._last_samples, samples)
        self._last_samples = samples[:, -1:]
        preprocessed = self._preprocessor.process_chunk(samples)
        self.samples = np.concatenate([self.samples, preprocessed], axis=1)[:, preprocessed.shape[1] :]
        faults = self._artifacts.check_block(samples, preprocessed, self.channels.is_lost)
        if has_broken:
            faults = {"broken": is_broken} | faults
        if self._artifacts.has_wrong_unit:
            self._invalidate_window(block.end, "wrong unit", WRONG_UNIT_DETAIL)
        else:
            self._record_faults(samples, faults, block.end)
        if block.end < self._ready_at - 1e-6:
            return self._fault
        return ("gap", "") if block.is_late else self._lost_status

    def _record_faults(self, samples: np.ndarray, faults: dict[str, np.ndarray], end: int) -> None:
        # A check must precede the first decoded window, whose covariance has a large weight in the alignment.
        is_full = end >= (self.seconds - CHECK_INTERVAL_SECONDS) * self._sfreq
        if self.channels.update_faults(samples, self.samples if is_full else None, faults):
            self._update_lost_channels()
        is_ignored = self.channels.is_lost & (self._lost_status[0] == "ok")
        for fault, (status, detail) in CHANNEL_FAULTS.items():
            if fault in faults and (indices := np.flatnonzero(faults[fault] & ~is_ignored)).size:
                names = format_list((self._decoder.ch_names[index] for index in indices), 6)
                self._invalidate_window(end, status, detail.format(names))

    def _update_lost_channels(self) -> None:
        ch_names, faults = self._decoder.ch_names, self.channels.faults.tolist()
        self.lost_channels = {name: fault for name, fault in zip(ch_names, faults, strict=True) if fault}
        names = describe_lost_channels(ch_names, faults)
        if not self.lost_channels:
            self._lost_status = "ok", ""
        elif self._decoder.alignment is not None and can_decode_without(self.channels.is_lost, ch_names):
            self._lost_status = "ok", f"Decoding without {names}."
        else:
            self._lost_status = "flat", f"The model cannot decode without {names}. Check the electrodes."

    def _invalidate_window(self, sample: int, status: Status, detail: str) -> None:
        self._ready_at = max(self._ready_at, sample + (SETTLING_SECONDS + self.seconds) * self._sfreq)
        self._fault = status, detail
