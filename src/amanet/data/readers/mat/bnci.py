"""The BNCI Horizon 2020 layout: runs with the fields X, trial, y, fs, classes and artifacts."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.limits import check_size
from amanet.data.readers.competition import CH_NAMES_2A
from amanet.data.readers.mat.cues import apply_cues
from amanet.data.readers.signals import copy_to_float32, create_recording
from amanet.data.readers.standardization import add_notes
from amanet.data.readers.variables import Variables, list_structs, list_texts
from amanet.data.recording import Recording

EOG_NAMES = "EOG1 EOG2 EOG3"
# The files name neither their dataset nor their channels, and `trial` is the start of a trial, not its cue.
# (channels, sampling rate, classes) → dataset, seconds from `trial` to the cue, channel names.
DATASETS = {
    (25, 250, 4): ("001-2014", 2, f"{' '.join(CH_NAMES_2A)} {EOG_NAMES}"),
    (15, 512, 2): ("002-2014", 3, ""),
    (6, 250, 2): ("004-2014", 3, f"C3 Cz C4 {EOG_NAMES}"),
    (13, 512, 2): ("001-2015", 0, "FC3 FCz FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CPz CP4"),
    (30, 256, 5): (
        "004-2015",
        3,
        "AFz F7 F3 Fz F4 F8 FC3 FCz FC4 T3 C3 Cz C4 T4 CP3 CPz CP4 P7 P5 P3 P1 Pz P2 P4 P6 P8 PO3 PO4 O1 O2",
    ),
}


def is_bnci(content: Any) -> bool:
    return any(run.keys() >= {"trial", "y", "fs"} for run in list_structs(content, "X"))


def convert_bnci(content: Any, path: Path, variables: Variables) -> Recording:
    runs = list_structs(content, "X")
    runs = [run for run in runs if np.size(run["trial"])] or runs  # the others calibrate the EOG
    signals = [np.reshape(run["X"], (len(run["X"]), -1)).T for run in runs]
    if len({(len(signal), float(run["fs"])) for signal, run in zip(signals, runs, strict=True)}) > 1:
        raise variables.build_error("has runs with different channels or rates. Select one with `variables`.")
    n_channels, sfreq, classes = len(signals[0]), float(runs[0]["fs"]), list_texts(runs[0].get("classes"))
    starts = np.cumsum([0, *(signal.shape[1] for signal in signals)])
    check_size(n_channels, starts[-1], path.name)
    signal = np.empty((n_channels, starts[-1]), np.float32)
    for start, part in zip(starts, signals, strict=False):
        copy_to_float32(part, signal[:, start : start + part.shape[1]])
    names = list_texts(runs[0].get("channels"))
    dataset, delay, known_names = DATASETS.get(
        (n_channels, int(sfreq), len(classes)) if not names else (0, 0, 0), ("", 0, "")
    )
    recording = create_recording(signal, sfreq, names or known_names.split(), path.name, variables.selection)

    samples: list[float] = []
    markers: list[str] = []
    is_rejected: list[bool] = []
    for start, run in zip(starts, runs, strict=False):
        positions, labels = np.ravel(run["trial"]).astype(int) - 1, np.ravel(run["y"])
        if len(labels) == len(run["X"]):  # one label per sample
            labels = labels[positions]
        if len(labels) not in (0, len(positions)):
            raise variables.build_error(f"has a run with {len(positions)} trials but {len(labels)} labels.")
        names_by_code = {str(code): name for code, name in enumerate(list_texts(run.get("classes")), 1)}
        codes = list_texts(labels) or [""] * len(positions)
        samples += (start + positions + delay * sfreq).tolist()
        markers += [names_by_code.get(code, code) for code in codes]
        flags = np.ravel(run.get("artifacts", []))
        is_rejected += (flags > 0).tolist() if len(flags) == len(positions) else [False] * len(positions)
    recording = apply_cues(
        recording, np.array(samples), markers, variables.selection, np.array(is_rejected, bool)
    )
    recording = replace(recording, run_starts=tuple(starts[:-1].tolist()) if len(runs) > 1 else ())
    if match := re.fullmatch(r"[ABS]\d\d([TE])", path.stem):
        is_test = match[1] == "E"
        recording = replace(recording, session=str(1 + is_test), official_test=is_test)
    if dataset:
        return add_notes(
            recording, f"The layout is that of BNCI {dataset}, whose cues are {delay} s after trial."
        )
    return add_notes(recording, "The variable trial is taken as the cue. If the cue is later, set `window`.")
