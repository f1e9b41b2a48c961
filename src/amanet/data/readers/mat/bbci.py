"""The Berlin layout of BCI Competition III and IV (cnt, mrk, nfo), and that of the BBCI toolbox (cnt.x)."""

from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.readers.label_files import find_label_file, read_label_file
from amanet.data.readers.mat.cues import apply_cues
from amanet.data.readers.signals import create_recording
from amanet.data.readers.variables import Variables, is_numeric, list_texts
from amanet.data.recording import Recording
from amanet.exceptions import AmanetError

MICROVOLTS_PER_STEP = 0.1  # of the competitions' int16 samples


def is_bbci(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    signal = content.get("cnt")
    has_info = is_numeric(signal) and isinstance(content.get("nfo"), dict)
    return has_info or (isinstance(signal, dict) and is_numeric(signal.get("x")))


def convert_bbci(content: dict[str, Any], path: Path, variables: Variables) -> Recording:
    is_competition = is_numeric(content["cnt"])
    info, markers = content["nfo" if is_competition else "cnt"], content.get("mrk", {})
    values, sfreq = content["cnt"] if is_competition else info["x"], float(info["fs"])
    names = list_texts(info.get("clab"))
    recording = create_recording(
        values.reshape(len(values), -1).T, sfreq, names, path.name, variables.selection
    )
    if is_competition and (values[:1000] % 1 == 0).all():
        recording.signal[:] *= MICROVOLTS_PER_STEP
    if "time" in markers:  # in milliseconds
        samples = np.ravel(markers["time"]) * (sfreq / 1000)
    else:
        samples = (np.ravel(markers.get("pos", [])) - 1.0) * sfreq / markers.get("fs", sfreq)
    codes = np.asarray(markers.get("y", np.full(len(samples), np.nan)), float)
    if codes.ndim == 2:  # one row per class
        codes = np.where(codes.any(axis=0), codes.argmax(axis=0) + 1, np.nan)
    codes = _fill_true_labels(np.ravel(codes), path, variables)
    classes = list_texts(markers.get("className", info.get("classes")))
    # Two classes are coded as 1 and 2, or as -1 and 1.
    order = ["-1", "1"] if (codes == -1).any() else [str(code) for code in range(1, len(classes) + 1)]
    names_by_code = dict(zip(order, classes, strict=False))
    labels = [names_by_code.get(code, code) for code in list_texts(codes)]
    return apply_cues(recording, samples, labels, variables.selection)


def _fill_true_labels(codes: np.ndarray, path: Path, variables: Variables) -> np.ndarray:
    is_known = ~np.isnan(codes)
    names = [f"true_labels_{path.stem.rpartition('_')[2]}.mat", f"{path.stem}_truth.mat"]
    if is_known.all() or not (label_path := find_label_file(path, names, variables.selection)):
        return codes
    labels = np.ravel(read_label_file(label_path, variables.selection.encoding)).astype(float)
    if len(labels) != len(codes) or (labels != codes)[is_known].any():
        raise AmanetError(
            f"The {len(labels):,} labels in {label_path.name} do not match the {len(codes):,} cues of "
            f"{path.name}. Set `labels` to the label file of this recording."
        )
    return labels
