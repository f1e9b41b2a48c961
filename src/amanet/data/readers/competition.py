"""Conventions of the Graz competition files: runs, rejected trials and separate label files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.events import GRAZ_CUES, GRAZ_UNKNOWN_CUE
from amanet.data.readers.label_files import find_label_file, read_label_file
from amanet.data.recording import Recording
from amanet.data.selection import DEFAULT_WINDOW, Selection
from amanet.exceptions import AmanetError

TRIAL_START, REJECTED, NEW_RUN = "768", "1023", "32766"
# The 2a files name five electrodes and number the others.
CH_NAMES_2A = tuple("Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz".split())  # noqa: SIM905
_CHANNELS_2A = re.compile(r"EEG-Fz(,EEG[- ]\d){2},")
_NAME_PATTERN = re.compile(r"(?P<subject>A0\d|B0\d(?=0\d))(?:0(?P<session>\d))?(?P<split>[TE])")


def parse_competition_name(path: Path) -> dict[str, Any]:
    """Return the subject, session and official split in a file name such as A01T or B0104E."""
    if not (match := _NAME_PATTERN.fullmatch(path.stem)):
        return {}
    is_test = match["split"] == "E"
    session = match["session"] or str(1 + is_test)
    return {"subject": match["subject"], "session": session, "official_test": is_test}


def apply_competition_conventions(recording: Recording, path: Path, selection: Selection) -> Recording:
    """Apply the conventions to a GDF recording. They have no effect without the competition's event codes."""
    names, onsets = recording.event_names, recording.event_onsets
    # Readers number the 2a files' repeated label EEG in different ways.
    if len(recording.ch_names) >= len(CH_NAMES_2A) and _CHANNELS_2A.match(",".join(recording.ch_names)):
        recording = replace(recording, ch_names=CH_NAMES_2A + recording.ch_names[len(CH_NAMES_2A) :])
    is_unlabeled, is_labeled = names == GRAZ_UNKNOWN_CUE, np.isin(names, list(GRAZ_CUES))
    if is_unlabeled.any() and (label_path := _find_label_file(path, selection)):
        names = _fill_labels(names, label_path, path.name, selection)
    elif is_unlabeled.any() and is_labeled.any():  # Competition III mixes training and test trials
        note = f"Ignored the cues coded {GRAZ_UNKNOWN_CUE}. Set `labels` to the file of their true labels."
        classes = {code: name for code, name in GRAZ_CUES.items() if code in names}
        recording = replace(recording, classes=classes, notes=(*recording.notes, note))

    # A rejection is marked at the start of its trial, before the cue.
    starts, cues = onsets[names == TRIAL_START], onsets[np.isin(names, [*GRAZ_CUES, GRAZ_UNKNOWN_CUE])]
    rejected: list[tuple[float, float]] = []
    for onset in onsets[names == REJECTED]:
        later_cues = cues[cues >= starts[starts <= onset].max(initial=0 if len(starts) else onset)]
        rejected += get_trial_spans(later_cues[:1])
    return replace(
        recording,
        event_names=names,
        rejected=recording.rejected + tuple(rejected),
        run_starts=tuple(np.rint(onsets[names == NEW_RUN] * recording.sfreq).astype(int).tolist()),
        **parse_competition_name(path),
    )


def get_trial_spans(cues: np.ndarray) -> tuple[tuple[float, float], ...]:
    """Return the default window of each cue, in seconds."""
    return tuple((cue + DEFAULT_WINDOW[0], cue + DEFAULT_WINDOW[1]) for cue in cues.tolist())


def _find_label_file(path: Path, selection: Selection) -> Path | None:
    name = f"{path.stem}.mat"
    label_path = find_label_file(path, [name, f"true_labels_{path.stem.removesuffix('b')}.txt"], selection)
    if (
        label_path
        and parse_competition_name(label_path)
        and parse_competition_name(path)
        and label_path.stem != path.stem
    ):
        raise AmanetError(f"{label_path.name} does not match {path.name}. Set `labels` to {name}.")
    return label_path


def _fill_labels(names: np.ndarray, path: Path, source: str, selection: Selection) -> np.ndarray:
    """Apply a file with the labels of the unlabeled cues, or of all cues."""
    labels = np.ravel(read_label_file(path, selection.encoding))
    is_unlabeled, is_cue = names == GRAZ_UNKNOWN_CUE, np.isin(names, [*GRAZ_CUES, GRAZ_UNKNOWN_CUE])
    is_filled, filled = is_cue if len(labels) == is_cue.sum() else is_unlabeled, names.copy()
    if is_valid := len(labels) == is_filled.sum() and np.isin(labels, (1, 2, 3, 4)).all():
        filled[is_filled] = np.array(list(GRAZ_CUES))[labels.astype(int) - 1]
    if not is_valid or (filled != names)[~is_unlabeled].any():
        raise AmanetError(
            f"{source} has {is_unlabeled.sum()} unlabeled cues, and {path.name} has {len(labels)} labels. "
            "Each cue requires one label from 1 to 4. Set `labels` to the label file of this recording."
        )
    return filled
