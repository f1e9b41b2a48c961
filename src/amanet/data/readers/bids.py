"""BIDS: recordings in other formats, with events and channel types in sidecar files."""

import csv
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from amanet.data.readers.annotations import apply_annotations
from amanet.data.readers.errors import convert_read_errors
from amanet.data.readers.standardization import apply_channel_types
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

_NAME_PATTERN = re.compile(r"sub-[^_]+(_[a-z]+-[^_]+)*_eeg\.(edf|bdf|vhdr|set|gdf|fif)", re.IGNORECASE)
_FIELD_NAMES = {"sub": "subject", "ses": "session", "run": "run"}


def is_bids_path(path: Path) -> bool:
    return bool(_NAME_PATTERN.fullmatch(path.name)) and path.absolute().parent.name == "eeg"


def parse_bids_name(path: Path) -> dict[str, Any]:
    """Return the subject, session and run in the file name."""
    return {_FIELD_NAMES[key]: value for key, value in _parse_entities(path).items() if key in _FIELD_NAMES}


def _parse_entities(path: Path) -> dict[str, str]:
    return {key.lower(): value for key, value in re.findall(r"([A-Za-z]+)-([^_]+)_", path.name)}


def find_bids_recordings(directory: Path, selection: Selection) -> list[Path]:
    """Return the recordings of a BIDS root, subject or session directory."""
    patterns = ("sub-*/ses-*/eeg/*", "sub-*/eeg/*", "ses-*/eeg/*", "eeg/*", "*")
    paths = [path for pattern in patterns for path in directory.glob(pattern) if is_bids_path(path)]
    tasks = sorted({_parse_entities(path).get("task", "") for path in paths})
    if tasks and (selection.task not in tasks if selection.task else len(tasks) > 1):
        raise AmanetError(f"{directory} contains the tasks {format_list(tasks)}. Select one with `task`.")
    return [path for path in paths if selection.task in (None, _parse_entities(path).get("task"))]


def apply_sidecars(data: Recording | Trials, path: Path, selection: Selection) -> Recording | Trials:
    """Apply the recording's events.tsv and channels.tsv, which may be inherited from a parent directory."""
    import mne_bids

    bids_path = mne_bids.get_bids_path_from_fname(path.absolute(), check=False, verbose="error")

    def read_sidecar(suffix: str) -> str:
        if not (sidecar := bids_path.find_matching_sidecar(suffix, ".tsv", on_error="ignore")):
            return ""
        with convert_read_errors(Path(sidecar), selection.encoding):
            return Path(sidecar).read_text(selection.encoding).removeprefix("\ufeff")

    if isinstance(data, Recording) and not selection.marker_column and (text := read_sidecar("events")):
        # MNE-BIDS guesses the encoding of a file that is not UTF-8, so it receives a UTF-8 copy.
        with tempfile.TemporaryDirectory() as directory:
            (copy := Path(directory, "events.tsv")).write_text(text, "utf-8")
            events = mne_bids.events_file_to_annotation_kwargs(copy, verbose="error")
        if len(events["onset"]):
            data = replace(data, notes=tuple(note for note in data.notes if "`marker_column" not in note))
            data = apply_annotations(data, events["onset"], events["description"], events["duration"])
    if rows := list(csv.DictReader(read_sidecar("channels").splitlines(), delimiter="\t")):
        bads = tuple(row["name"] for row in rows if (row.get("status") or "").lower() == "bad")
        types = {row["name"]: row.get("type") or "" for row in rows}
        data = apply_channel_types(replace(data, bads=data.bads + bads), types)
    return replace(data, **parse_bids_name(path))
