"""Trial selection and epoch extraction for one file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from amanet.data import quality
from amanet.data.channels import match_channels
from amanet.data.duplicates.encoding import Segment, encode_signal
from amanet.data.limits import MAX_TRIALS
from amanet.data.recording import Recording
from amanet.data.selection import Window
from amanet.data.trials import (
    FINGERPRINT_SAMPLES,
    PER_TRIAL_FIELDS,
    Trials,
    assign_trial_ids,
    compute_fingerprints,
    convert_to_text,
    get_signal,
)
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list

if TYPE_CHECKING:
    from amanet.signal.preprocessing import Preprocessing

OVERLAP_TOLERANCE_SECONDS = 0.05  # allows for jitter in evenly spaced cues
CHUNK_SIZE = 2**22  # values filtered per call, which avoids a second copy of the recording


class EpochExtractor(ABC):
    """Selects a file's trials once, and then extracts them with any preprocessing, window and channels."""

    columns: dict[str, np.ndarray]  # the per-trial fields of `Trials`
    encoded: list[Segment]  # `Trials.segments`

    def __init__(self, data: Recording | Trials, name: str, bad_channels: Mapping[str, str]) -> None:
        self.name, self.sfreq, self.ch_names = name, data.sfreq, data.ch_names
        self.notes: list[str] = []
        self.eog_names: tuple[str, ...] = ()
        self._bad_channels = bad_channels
        self._signals = list(np.moveaxis(get_signal(data), -2, 0))
        if data.eog is not None:
            diagnoses = quality.diagnose_channels(data.eog, data.sfreq)
            usable = [index for index, diagnosis in enumerate(diagnoses) if diagnosis in (None, "railed")]
            self.eog_names = tuple(data.eog_names[index] for index in usable)
            self._signals += [data.eog[..., index, :] for index in usable]

    def __len__(self) -> int:
        return len(self.columns["y"])

    def extract_epochs(
        self,
        preprocessing: Preprocessing | None,
        window: Window,
        channels: Sequence[str],
        out: np.ndarray,
        zero_bad_channels: bool,
    ) -> None:
        """Fill `out` (n_trials, n_chans, n_times)."""
        names = self.ch_names + self.eog_names
        indices = match_channels(channels, names, source=self.name)
        bad_rows = [row for row, index in enumerate(indices) if names[index] in self._bad_channels]
        if bad_rows and not zero_bad_channels:
            bad_names = [names[indices[row]] for row in bad_rows]
            reasons = format_list(f"{name} ({self._bad_channels[name]})" for name in bad_names)
            raise AmanetError(
                f"{self.name} has no usable signal on {reasons}, which the model requires. "
                "Record again, or train a model with other `channels`."
            )
        if len(self):
            self._fill_epochs([self._signals[index] for index in indices], preprocessing, window, out)
            out[:, bad_rows] = 0

    @abstractmethod
    def _fill_epochs(
        self, signals: list[np.ndarray], preprocessing: Preprocessing | None, window: Window, out: np.ndarray
    ) -> None: ...

    def _drop_trials(self, keep: np.ndarray, drop: np.ndarray, reason: str) -> np.ndarray:
        if len(positions := np.flatnonzero(keep & drop) + 1):
            count = format_count(len(positions), "trial")
            self.notes.append(f"Dropped {count} {reason}: {format_list(positions, 6)}.")
        return keep & ~drop

    def _drop_bad_trials(self, keep: np.ndarray, is_bad: np.ndarray) -> np.ndarray:
        if (n_bad := np.count_nonzero(keep & is_bad)) > max(1, quality.MAX_BAD_FRACTION * keep.sum()):
            raise AmanetError(
                f"{self.name} has NaN, flat or outlier signal in {n_bad:,} of {keep.sum():,} trials, "
                "too many to drop. Repair the file, or select the usable `channels`."
            )
        return self._drop_trials(keep, is_bad, "with NaN, flat or outlier signal")

    def _build_window_error(self, window: Window, reason: str) -> AmanetError:
        return AmanetError(
            f"{self.name} has no signal for the window {window[0]:g} to {window[1]:g} s: {reason}. "
            "Set a `window` within that range."
        )


class RecordingExtractor(EpochExtractor):
    """Filters each contiguous segment continuously. No trial crosses a segment boundary."""

    def __init__(
        self,
        recording: Recording,
        name: str,
        bad_channels: Mapping[str, str],
        channels: Sequence[str],
        classes: Mapping[str, str],
        window: Window,
        keep_rejected: bool,
    ) -> None:
        super().__init__(recording, name, bad_channels)
        onsets, labels = _find_cues(recording, classes, name)
        cues = np.rint(onsets * self.sfreq).astype(int)
        starts = cues + round(window[0] * self.sfreq)
        stops = starts + round((window[1] - window[0]) * self.sfreq)
        channel_indices = match_channels(channels, self.ch_names, source=name)
        n_samples = recording.signal.shape[1]
        dropouts = quality.find_dropouts(recording, channel_indices)
        boundaries = np.array([0, *recording.breaks, *recording.run_starts, n_samples], int)

        is_outside = (cues < 0) | (cues >= n_samples) | (starts < 0) | (stops > n_samples)
        # A dropout at either end is padding, not an artifact.
        padding = dropouts[(dropouts[:, 0] == 0) | (dropouts[:, 1] == n_samples)]
        is_outside |= _find_overlaps(starts, stops, padding)
        keep = self._drop_trials(np.ones(len(cues), bool), is_outside, "past the recording's start or end")
        is_split = _find_overlaps(starts, stops, np.c_[boundaries, boundaries])
        keep = self._drop_trials(keep, is_split, "crossing a gap or run boundary")
        if not keep_rejected:
            is_rejected = _find_overlaps(starts, stops, np.reshape(recording.rejected, (-1, 2)) * self.sfreq)
            keep = self._drop_trials(keep, is_rejected, "marked as bad (see `keep_rejected`)")
        is_bad = _find_overlaps(starts, stops, dropouts)
        for index in np.flatnonzero(keep & ~is_bad):
            trial = recording.signal[channel_indices, starts[index] : stops[index]]
            is_bad[index] = quality.detect_artifacts(quality.compute_peak_to_peak(trial)).combined.any()
        keep = self._drop_bad_trials(keep, is_bad)
        if n_overlaps := np.sum(starts[keep][1:] < stops[keep][:-1] - OVERLAP_TOLERANCE_SECONDS * self.sfreq):
            self.notes.append(f"{n_overlaps:,} of its trials overlap the next. Consider a shorter `window`.")

        self._cues = cues = cues[keep]
        edges = np.unique(np.concatenate([boundaries, dropouts.ravel()]).clip(0, n_samples))
        segment_indices = np.searchsorted(edges, starts[keep], side="right")
        self._segments = np.c_[edges[segment_indices - 1], edges[segment_indices]]
        runs: Any = recording.run
        if recording.run_starts:
            run_indices = np.searchsorted(recording.run_starts, cues, side="right")
            runs = (np.unique(run_indices, return_inverse=True)[1] + 1).astype(str)
        cue_signals = (recording.signal[:, cue : cue + FINGERPRINT_SAMPLES] for cue in cues)
        columns = {
            "y": labels[keep],
            "subject": recording.subject,
            "session": recording.session,
            "run": runs,
            "source": name,
            "position": np.flatnonzero(keep) + 1,
            "onset": onsets[keep],
            "fingerprint": compute_fingerprints(cue_signals),
        }
        self.columns = {field: np.broadcast_to(values, len(cues)) for field, values in columns.items()}
        (codes,) = encode_signal(recording.signal[None], self.sfreq, self.ch_names)
        self.encoded = [Segment(name, codes, len(cues))] * len(cues)

    def _fill_epochs(
        self, signals: list[np.ndarray], preprocessing: Preprocessing | None, window: Window, out: np.ndarray
    ) -> None:
        ratio = preprocessing.sfreq / self.sfreq if preprocessing else 1.0
        n_times = out.shape[2]
        offsets = self._cues + window[0] * self.sfreq - self._segments[:, 0]
        lengths = np.diff(self._segments)[:, 0]
        # A pre-cue window can start before a run does. A few such trials are padded with the first value,
        # which is also the filter's initial state. Rounding accounts for up to two samples.
        is_early = offsets < -1
        is_late = offsets + (window[1] - window[0]) * self.sfreq > lengths + 2
        if is_late.any() or is_early.sum() > max(1, quality.MAX_BAD_FRACTION * len(self)):
            count = format_count((is_early | is_late).sum(), "trial")
            raise self._build_window_error(window, f"{count} would exceed the recorded segment")
        for start in np.unique(self._segments[:, 0]):
            trial_indices = np.flatnonzero(self._segments[:, 0] == start)
            first_samples = np.rint(offsets[trial_indices] * ratio).astype(int)
            length = int(
                np.clip(np.ceil((first_samples.max() + n_times) / ratio), 1, lengths[trial_indices[0]])
            )
            step = max(1, CHUNK_SIZE // length)
            for row in range(0, len(signals), step):
                segment = np.stack([signal[start : start + length] for signal in signals[row : row + step]])
                segment[~np.isfinite(segment)] = 0
                if preprocessing:
                    segment = preprocessing.transform(segment, self.sfreq)
                for index, first in zip(trial_indices, first_samples, strict=True):
                    out[index, row : row + step] = segment.take(first + np.arange(n_times), 1, mode="clip")


class TrialsExtractor(EpochExtractor):
    """Filters each trial from its first sample, and then crops it to the window."""

    def __init__(
        self,
        trials: Trials,
        name: str,
        bad_channels: Mapping[str, str],
        channels: Sequence[str],
        classes: Mapping[str, str] | None,
        window: Window,
    ) -> None:
        super().__init__(trials, name, bad_channels)
        if trials.preprocessing is not None:
            raise AmanetError(f"{name} has already been filtered by amanet. Pass the unfiltered trials.")
        self._span = trials.window
        self._check_window(window)
        trials = assign_trial_ids(trials)
        labels, keep = trials.y, np.ones(len(trials), bool)
        if classes is not None and (markers := convert_to_text(labels)).any():
            keep = np.isin(markers, list(classes))
            if any(marker != class_name for marker, class_name in classes.items()):
                labels = np.array([classes.get(marker, "") for marker in markers])
        is_bad = quality.find_bad_trials(trials.X, match_channels(channels, self.ch_names, source=name))
        self._keep = keep = self._drop_bad_trials(keep, is_bad)
        self.columns = {field: getattr(trials, field)[keep] for field in PER_TRIAL_FIELDS}
        self.columns |= {
            "y": labels[keep],
            "source": np.where(trials.source == "", name, trials.source)[keep],
        }
        self.encoded = [
            Segment(name, codes) for codes in encode_signal(trials.X, self.sfreq, self.ch_names)[keep]
        ]

    def _check_window(self, window: Window) -> None:
        start, stop = self._span
        if max(start - window[0], window[1] - stop) > 1.01 / self.sfreq:
            raise self._build_window_error(window, f"its trials span {start:g} to {stop:g} s")

    def _fill_epochs(
        self, signals: list[np.ndarray], preprocessing: Preprocessing | None, window: Window, out: np.ndarray
    ) -> None:
        self._check_window(window)
        first = round((window[0] - self._span[0]) * (preprocessing.sfreq if preprocessing else self.sfreq))
        for row, signal in enumerate(signals):
            epochs = np.nan_to_num(signal[self._keep], copy=False, posinf=0, neginf=0)
            if preprocessing:
                epochs = preprocessing.transform(epochs, self.sfreq)
            out[:, row] = epochs.take(first + np.arange(out.shape[2]), 1, mode="clip")


def _find_cues(recording: Recording, classes: Mapping[str, str], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the onsets and classes of the cues in time order, without duplicates."""
    events = zip(recording.event_onsets, recording.event_names, strict=True)
    cues = sorted({(float(onset), classes[marker]) for onset, marker in events if marker in classes})
    if len(cues) > MAX_TRIALS:
        raise AmanetError(f"{name} has {len(cues):,} cues, and the limit is {MAX_TRIALS:,}. Check `events`.")
    onsets = np.array([onset for onset, _ in cues])
    if len(conflicts := np.flatnonzero(np.diff(onsets) == 0)):
        (onset, first), (_, second) = cues[conflicts[0] : conflicts[0] + 2]
        raise AmanetError(
            f"{name} has cues for both {first} and {second} at {onset:g} s. Select one of them with `events`."
        )
    return onsets, np.array([label for _, label in cues], str)


def _find_overlaps(starts: np.ndarray, stops: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Mark the trials that overlap any of `spans` (n_spans, 2). An empty span must be strictly inside."""
    spans = spans[np.argsort(spans[:, 0])]
    max_stops = np.concatenate([[-np.inf], np.maximum.accumulate(spans[:, 1])])
    return max_stops[np.searchsorted(spans[:, 0], stops)] > starts
