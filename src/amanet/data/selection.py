"""The data options of the Python interface and the command line."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from amanet.data.limits import check_sfreq
from amanet.exceptions import AmanetError
from amanet.utils.validation import options_class

Window = tuple[float, float]
DEFAULT_WINDOW = (0.0, 4.0)
MAX_WINDOW_SECONDS = 3600


@options_class
class Selection:
    """Options that select data from files. Each takes command-line text, or the equivalent list or mapping.

    Parameters
    ----------
    events
        Markers and their classes, such as T1=left,T2=right. Repeatable.
    window
        START END of a trial, in seconds after the cue. Default: 0 4, or the full length of epoched data.
    channels
        The channels to use, such as C3,Cz,C4. Default: every usable EEG channel.
    rename
        New channel names, such as "EEG 1=C3,EEG 2=C4". Repeatable.
    name_pattern
        Where paths name the subject, session, run and class, such as "{subject}/{session}/*" or "{label}_*".
    dataset
        A public dataset instead of files: bci-iv-2a, bci-iv-2b, high-gamma, physionet or a MOABB class name.
    subjects
        The subjects to use, such as 1-9 or 1,4,7.
    sfreq
        The sampling rate in Hz, for a file that does not specify it.
    units
        V, mV, uV or nV, for a file whose unit is missing or incorrect.
    board
        The board that wrote a BrainFlow file, such as cyton_daisy.
    streams
        The name or number of an XDF or OpenViBE stream to read. Repeatable.
    marker_column
        The table column, trigger channel or BCI2000 state that contains the markers.
    event_file
        A text or .xlsx table of onsets and names that replaces the events. {name} stands for the file's name.
    labels
        The label file of a BCI competition recording or of an array, or the directory of those files.
    variables
        The arrays to read from a .mat or .npz file, such as signal=eeg,labels=y. The roles are signal,
        labels, onsets, sfreq and channels.
    axes
        The order of an array's axes, such as samples,channels,trials.
    task
        The task to read from a BIDS directory.
    keep_rejected
        Keep the trials that the file marks as bad.
    encoding
        The encoding of text files and EDF annotations, such as cp1251 or gbk.
    accept_terms
        Accept the terms of use of a dataset that requires it, such as Shin2017A.
    """

    events: str | Sequence[Any] | Mapping[Any, Any] | None = None
    window: Window | None = None
    channels: str | Sequence[str] | None = None
    rename: str | Sequence[str] | Mapping[str, str] | None = None
    name_pattern: str | None = None
    dataset: str | None = None
    subjects: str | int | Sequence[str | int] | None = None
    sfreq: float | None = None
    units: str | None = None
    board: str | None = None
    streams: str | Sequence[str] | None = None
    marker_column: str | None = None
    event_file: str | Path | None = None
    labels: str | Path | None = None
    task: str | None = None
    keep_rejected: bool = False
    encoding: str = "utf-8"
    accept_terms: bool = False
    variables: str | Sequence[str] | Mapping[str, str] | None = None
    axes: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.window is not None:
            validate_window(self.window)
        if self.sfreq is not None:
            check_sfreq(self.sfreq, "`sfreq`")
        try:
            "".encode(self.encoding)
        except LookupError, ValueError:
            raise AmanetError(
                f"`encoding={self.encoding!r}` is not a text encoding. Use a name such as cp1251 or gbk."
            ) from None

    def parse_channels(self) -> list[str]:
        """Return `channels` as a list of names."""
        return split_items(self.channels)

    def parse_renames(self) -> dict[str, str]:
        """Return `rename` as a mapping from old to new names."""
        if isinstance(self.rename, Mapping):
            return dict(self.rename)
        pairs = [[side.strip() for side in pair.split("=")] for pair in split_items(self.rename)]
        for pair in pairs:
            if len(pair) != 2 or not all(pair):
                raise AmanetError(f"`rename={'='.join(pair)!r}` is not a pair. Write it as OLD=NEW.")
        return {pair[0]: pair[1] for pair in pairs}

    def parse_subjects(self) -> list[str]:
        """Return `subjects` as a list of names, with ranges expanded."""
        return parse_ranges(self.subjects, "subjects")


def parse_ranges(items: str | int | Sequence[str | int] | None, parameter: str) -> list[str]:
    """Expand text such as `1-3,7,A05` to a list of names."""
    names: list[str] = []
    for item in split_items(items):
        span = re.fullmatch(r"(\d{1,4})-(\d{1,4})", item)
        if span and int(span[1]) > int(span[2]):
            raise AmanetError(f"`{parameter}={item!r}` is a descending range. Write {span[2]}-{span[1]}.")
        names += map(str, range(int(span[1]), int(span[2]) + 1)) if span else [item]
    return list(dict.fromkeys(names))


def validate_window(window: Sequence[float]) -> Window:
    """Return `window` as two ascending, finite floats."""
    edges = tuple(map(float, window))
    if len(edges) != 2 or not -MAX_WINDOW_SECONDS <= edges[0] < edges[1] <= MAX_WINDOW_SECONDS:
        raise AmanetError(
            f"The window {' '.join(f'{edge:g}' for edge in edges)} is invalid. "
            "Set its start and end in seconds after the cue, such as `window=(0, 4)`."
        )
    return edges[0], edges[1]


def split_items(items: str | int | Sequence[str | int] | None) -> list[str]:
    texts = [items] if isinstance(items, str | int) else items or []
    return [part.strip() for text in texts for part in str(text).split(",") if part.strip()]
