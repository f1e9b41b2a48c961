"""A continuous recording with its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from amanet.data.metadata import SignalMetadata
from amanet.data.mne_export import build_mne_arguments, encode_description
from amanet.exceptions import AmanetError

if TYPE_CHECKING:
    import mne


@dataclass(frozen=True, eq=False)
class Recording(SignalMetadata):
    """Continuous, unfiltered EEG with its events.

    Parameters
    ----------
    signal : ndarray of shape (n_chans, n_samples)
        The EEG channels, in microvolts.
    sfreq : float
        The nominal sampling rate, in Hz.
    ch_names : sequence of str
        One name per channel.
    event_onsets, event_names : ndarray of shape (n_events,)
        Each event's time, in seconds from the first sample, and its marker.
    """

    signal: np.ndarray
    sfreq: float
    ch_names: tuple[str, ...]
    event_onsets: np.ndarray = field(default_factory=lambda: np.empty(0))
    event_names: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    name: str = "recording"
    simulated: bool = False
    breaks: tuple[int, ...] = ()  # the first sample after each discontinuity
    run_starts: tuple[int, ...] = ()  # the first sample of each run, if the file has several
    rejected: tuple[tuple[float, float], ...] = ()  # spans marked as bad, in seconds
    classes: Mapping[str, str] | None = None  # marker → class, if the format defines it
    window: tuple[float, float] | None = None  # seconds after the cue, if the format defines it
    subject: str = "1"
    session: str = "1"
    run: str = "1"
    official_test: bool | None = None  # whether it is in the test set of its dataset's official split
    timestamps: np.ndarray | None = None  # (n_samples,) seconds on the file's clock, if it has one

    def __post_init__(self) -> None:
        self._validate_signal("signal", ("channels", "samples"))
        object.__setattr__(self, "event_onsets", np.asarray(self.event_onsets, float))
        object.__setattr__(self, "event_names", np.asarray(self.event_names, str))
        if self.event_onsets.shape != self.event_names.shape or self.event_names.ndim != 1:
            raise AmanetError(
                f"{self.name} has {self.event_onsets.size} event onsets but {self.event_names.size} names. "
                "Pass one onset and one name per event."
            )

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.signal.shape[1] / self.sfreq

    def to_mne(self) -> "mne.io.RawArray":  # noqa: UP037 (quoted for inspect)
        """Return the EEG and EOG in volts, with the events, boundaries and rejected spans as annotations."""
        import mne

        arguments = build_mne_arguments(self.signal, self.sfreq, self.ch_names, self)
        raw = mne.io.RawArray(*arguments, verbose="error")
        raw.info["description"] = encode_description(
            simulated=self.simulated, classes=self.classes, window=self.window
        )
        boundaries = sorted({*self.breaks, *self.run_starts} - {0})
        rows = list(zip(self.event_onsets, repeat(0.0), self.event_names))
        rows += [(sample / self.sfreq, 0.0, "EDGE boundary") for sample in boundaries]
        rows += [(start, stop - start, "BAD_segment") for start, stop in self.rejected]
        if rows:
            raw.set_annotations(mne.Annotations(*zip(*rows, strict=True)), verbose="error")
        return raw
