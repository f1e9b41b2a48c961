"""ANT Neuro .cnt files.

antio is called directly: MNE also asks it for the subject's birthday, which crashes on a file without one.
"""

from pathlib import Path

import numpy as np
from antio import parser, read_cnt

from amanet.data.limits import check_file_size, check_size
from amanet.data.readers.signals import apply_events, copy_to_float32, create_recording
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.units import find_dominant_unit, find_unit, get_scale_factors


def read_ant(path: Path, selection: Selection) -> Recording:
    with path.open("rb") as file:
        size_bytes = 8 if file.read(4) == b"RF64" else 4
        check_file_size(path, int.from_bytes(file.read(size_bytes), "little"))
        if file.read(4) != b"CNT ":
            raise ValueError("no ANT header")
    cnt = read_cnt(path)
    check_size(cnt.get_channel_count(), n_samples := cnt.get_sample_count(), path.name)
    names, unit_texts, *_ = parser.read_info(cnt)
    units = list(map(find_unit, unit_texts))
    signal, unit = copy_to_float32(cnt.get_samples_as_nparray(0, n_samples)), find_dominant_unit(units)
    signal *= get_scale_factors(units, unit).astype(np.float32)[:, None]
    recording = create_recording(signal, cnt.get_sample_frequency(), names, path.name, selection, unit)
    samples, _, markers, _, disconnections = parser.read_triggers(cnt)
    boundaries = disconnections["start"] + disconnections["stop"]
    onsets = np.array(samples + boundaries) / recording.sfreq
    return apply_events(recording, selection, onsets, markers + ["boundary"] * len(boundaries))
