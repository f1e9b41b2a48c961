"""Trials with their per-trial metadata."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from amanet.data.channels import (
    check_unique_names,
    generate_channel_names,
    intersect_channels,
    match_channels,
)
from amanet.data.limits import check_sfreq, check_size
from amanet.data.metadata import SignalMetadata
from amanet.data.mne_export import build_mne_arguments
from amanet.data.recording import Recording
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list

if TYPE_CHECKING:
    import mne

    from amanet.signal.preprocessing import Preprocessing

ORIGIN_FIELDS = ("subject", "session", "run", "source", "position", "onset")
PER_TRIAL_FIELDS = ("y", *ORIGIN_FIELDS, "fingerprint")
FINGERPRINT_SAMPLES = 128
MAX_UNNAMED_CHANNELS = 128  # more, in trials under one second, indicate swapped axes


@dataclass(frozen=True, eq=False)
class Trials(SignalMetadata):
    """Trials in recording order. Indexing selects trials.

    Parameters
    ----------
    X : ndarray of shape (n_trials, n_chans, n_times)
        The EEG channels, in microvolts.
    y : ndarray of shape (n_trials,)
        Labels of any type; "" for a trial without one.
    sfreq : float
        The sampling rate, in Hz.
    ch_names : sequence of str
        One name per channel.
    subject, session, run, source, onset : scalar or ndarray of shape (n_trials,)
        Each trial's origin. `source` is its file's name, and `onset` its cue's time there, in seconds.
    tmin : float
        The time of the first sample, in seconds after the cue.
    """

    X: np.ndarray
    y: np.ndarray
    sfreq: float
    ch_names: tuple[str, ...]
    subject: np.ndarray = field(default_factory=lambda: np.array("1"))
    session: np.ndarray = field(default_factory=lambda: np.array("1"))
    run: np.ndarray = field(default_factory=lambda: np.array("1"))
    source: np.ndarray = field(default_factory=lambda: np.array(""))
    onset: np.ndarray = field(default_factory=lambda: np.array(np.nan))
    # A hash of the unfiltered signal at the cue, independent of the band, window and label.
    fingerprint: np.ndarray = field(default_factory=lambda: np.array(0, np.uint64))
    tmin: float = 0.0
    preprocessing: "Preprocessing | None" = None  # None if unfiltered; quoted for inspect  # noqa: UP037
    simulated: bool = False
    position: np.ndarray = field(default_factory=lambda: np.array(0))  # from 1, counting dropped trials
    # The rate (the lowest of several), window and marker → class mapping with which the files were cut.
    source_sfreq: float | None = None
    source_window: tuple[float, float] | None = None
    events: Mapping[str, str] | None = None
    # (n_trials,) the `duplicates.encoding.Segment` that contains each trial, with all of its file's channels.
    segments: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._validate_signal("X", ("trials", "channels", "samples"))
        for name in PER_TRIAL_FIELDS:
            values = np.asarray("" if (value := getattr(self, name)) is None else value)
            if values.shape not in ((), (1,), (len(self),)):
                raise AmanetError(
                    f"There are {len(self)} trials but {values.size} values of {name}. Pass one per trial."
                )
            if values.dtype == object:
                values = np.array(["" if is_missing_label(value) else value for value in values.flat])
            vars(self)[name] = values if values.shape == (len(self),) else np.broadcast_to(values, len(self))

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        arrays = {name: getattr(self, name) for name in ("X", "eog", "segments", *PER_TRIAL_FIELDS)}
        return replace(self, **{name: array[index] for name, array in arrays.items() if array is not None})

    @property
    def window(self) -> tuple[float, float]:
        """The start and end of the trials, in seconds after the cue."""
        return self.tmin, self.tmin + self.X.shape[2] / self.sfreq

    def to_mne(self) -> "mne.EpochsArray":  # noqa: UP037 (quoted for inspect)
        """Return the EEG and EOG in volts, with the labels as event names and the origins as metadata."""
        import mne
        import pandas as pd

        names, codes = np.unique(convert_to_text(self.y), return_inverse=True)
        return mne.EpochsArray(
            *build_mne_arguments(self.X, self.sfreq, self.ch_names, self),
            events=np.c_[np.arange(len(self)) * self.X.shape[2], np.zeros_like(codes), codes + 1],
            tmin=self.tmin,
            event_id={name: code for code, name in enumerate(names.tolist(), 1)},
            metadata=pd.DataFrame({name: getattr(self, name) for name in ORIGIN_FIELDS}),
            verbose="error",
        )


def get_signal(data: Recording | Trials) -> np.ndarray:
    """Return the EEG, whose last two axes are channels and samples."""
    return data.signal if isinstance(data, Recording) else data.X


def concatenate_trials(parts: Sequence[Trials]) -> Trials:
    """Concatenate trials on the first part's channels, which all parts must have."""
    first = parts[0]
    if len(parts) == 1:
        return first
    arrays = []
    for part in parts:
        source = str(part.source[0]) if len(part) and part.source[0] else "One set of trials"
        if _get_time_axis(part) != _get_time_axis(first):
            raise AmanetError(
                f"{source} has {part.X.shape[2]} samples per trial at {part.sfreq:g} Hz and others have "
                f"{first.X.shape[2]} at {first.sfreq:g} Hz, or their filters differ. Set one `window`."
            )
        if part.ch_names == first.ch_names:
            arrays.append(part.X)
        else:
            arrays.append(part.X[:, match_channels(first.ch_names, part.ch_names, source=source)])
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in PER_TRIAL_FIELDS
    }
    segments = [part.segments for part in parts if part.segments is not None]
    return replace(
        first,
        X=np.concatenate(arrays),
        segments=np.concatenate(segments) if len(segments) == len(parts) else None,
        eog=None,
        eog_names=(),
        simulated=any(part.simulated for part in parts),
        ordered=all(part.ordered for part in parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        source_sfreq=min((part.source_sfreq for part in parts if part.source_sfreq), default=None),
        events={marker: name for part in parts for marker, name in (part.events or {}).items()} or None,
        **columns,
    )


def concatenate_on_shared_channels(parts: Sequence[Trials]) -> Trials:
    """Concatenate several subjects' trials on the channels that all of them have."""
    first = parts[0]
    shared = first.ch_names
    for part in parts[1:]:
        if not (shared := intersect_channels([shared, part.ch_names])):
            raise AmanetError(
                f"Subject {part.subject[0]} shares no channel with the others: it has "
                f"{format_list(part.ch_names)}. Match the names with `rename`."
            )
    if shared != first.ch_names:
        first = replace(first, X=first.X[:, list(map(first.ch_names.index, shared))], ch_names=shared)
    return concatenate_trials([first, *parts[1:]])


def _get_time_axis(trials: Trials) -> tuple[object, ...]:
    return trials.sfreq, trials.X.shape[2], round(trials.tmin * trials.sfreq), trials.preprocessing


def build_trials(X: Any, y: Any, sfreq: Any, ch_names: Any, source: str) -> Trials:
    """Return trials after validating shapes and types. The signal's values are not validated."""
    try:
        X = np.asarray(X)
    except ValueError as error:
        raise AmanetError(f"{source} has trials of different sizes. Crop them to one length.") from error
    if X.ndim != 3 or X.dtype.kind not in "fiu":
        raise AmanetError(
            f"{source} is {X.dtype} of shape {X.shape}. Pass numbers shaped (trials, channels, samples)."
        )
    n_trials, n_chans, n_times = X.shape
    check_size(n_chans, n_trials * n_times, source)
    sfreq = np.asarray(sfreq)
    if sfreq.size != 1 or sfreq.dtype.kind not in "fiu":
        raise AmanetError(f"The sampling rate of {source} is unknown. Pass sfreq as one number, in Hz.")
    sfreq = float(sfreq.item())
    check_sfreq(sfreq, source)
    if ch_names is None and n_chans > max(n_times, MAX_UNNAMED_CHANNELS) and n_times < sfreq:
        raise AmanetError(
            f"{source} has {n_chans} channels of {n_times} samples, so its axes look swapped. "
            "Pass it shaped (trials, channels, samples), or pass ch_names if the shape is correct."
        )
    names = generate_channel_names(n_chans) if ch_names is None else convert_to_text(np.ravel(ch_names))
    if len(names) != n_chans:
        raise AmanetError(
            f"{source} has {format_count(n_chans, 'channel')} but {format_count(len(names), 'channel name')}"
            ". Pass one name per channel, and X shaped (trials, channels, samples)."
        )
    with np.errstate(over="ignore"):  # values beyond float32 become infinite, and are detected as artifacts
        X = X.astype(np.float32, copy=False)
    return Trials(
        X, _validate_labels(y, n_trials, source), sfreq, check_unique_names(map(str, names), source)
    )


def _validate_labels(y: Any, n_trials: int, source: str) -> np.ndarray:
    if y is None:
        return np.array("")
    labels = np.asarray(y)
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.shape not in ((n_trials,), (n_trials, 1), (1, n_trials)):
        actual = format_count(len(labels), "label") if labels.ndim == 1 else f"labels of shape {labels.shape}"
        raise AmanetError(f"{source} has {format_count(n_trials, 'trial')} but {actual}. Pass one per trial.")
    labels = labels.ravel()
    if labels.dtype.kind not in "biufSU" or np.isin(convert_to_text(labels), ("nan", "inf", "-inf")).any():
        raise AmanetError(f"{source} has labels that are missing or NaN. Pass a name or number per trial.")
    return convert_to_text(labels) if labels.dtype.kind == "S" else labels


def is_missing_label(label: object) -> bool:
    """Return whether a label is absent. NumPy converts NaN in a list of strings to "nan"."""
    return not isinstance(label, str | bytes | Real | np.bool_) or str(label) in ("", "nan")


def convert_to_text(values: np.ndarray) -> np.ndarray:
    """Convert a 1-D array to strings, with no decimal point in whole numbers."""
    if values.dtype.kind == "f":
        return np.array([str(value).removesuffix(".0") for value in values], str)
    try:
        return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
    except UnicodeDecodeError as error:
        raise AmanetError(f"{error.object[:60]!r} is not utf-8 text. Pass it as str.") from error


def assign_trial_ids(trials: Trials) -> Trials:
    """Fill in `position` and `fingerprint` where they are unset."""
    if not trials.position.any():
        trials = replace(trials, position=np.arange(1, len(trials) + 1))
    if not trials.fingerprint.any():
        cue_index = round(-trials.tmin * trials.sfreq)
        cue_index = cue_index if 0 < cue_index < trials.X.shape[2] else 0
        trials = replace(trials, fingerprint=compute_fingerprints(trials.X[:, :, cue_index:]))
    return trials


def compute_fingerprints(signals: Iterable[np.ndarray]) -> np.ndarray:
    """Hash signals (n_chans, n_times) that start at their cues, independently of channel order."""
    digests = []
    for signal in signals:
        bits = (signal[:, :FINGERPRINT_SAMPLES].astype(np.float32) + 0).view(np.uint32)  # -0 + 0 is 0
        digests.append(hashlib.blake2b(bits.sum(axis=0, dtype=np.uint64).tobytes(), digest_size=8).digest())
    return np.frombuffer(b"".join(digests), "<u8")
