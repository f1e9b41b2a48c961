"""EDF, EDF+ and BDF."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import multimode
from typing import Any

import mne
import numpy as np

from amanet.data.channels import get_grid_position, infer_channel_type
from amanet.data.limits import check_file_size, check_size
from amanet.data.readers import emotiv
from amanet.data.readers.annotations import apply_annotations, convert_times_to_onsets
from amanet.data.readers.mne_objects import convert_raw
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.standardization import add_notes
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.timestamps import find_gaps
from amanet.data.units import find_dominant_unit, find_unit, get_scale_factors
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

BDF_TRIGGER_MASK = 0xFFFF  # BioSemi stores the amplifier status in the higher bits
ANNOTATION_LABELS = ("EDF Annotations", "BDF Annotations")
_ANNOTATION_PATTERN = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]+))?\x14([^\x00]*)\x00")


@dataclass(frozen=True)
class EdfHeader:
    labels: list[str]
    units: list[str]
    lengths: list[int]  # samples per record of each channel
    n_records: int
    sample_bytes: int
    is_discontinuous: bool


def read_edf(path: Path, selection: Selection) -> Recording:
    header = _read_header(path)
    channels = zip(header.labels, header.lengths, strict=True)
    lengths = {label: n for label, n in channels if label not in ANNOTATION_LABELS}
    if not lengths:
        raise AmanetError(f"{path.name} contains only annotations. Pass the file with the signal.")
    # MNE would resample every channel to the highest rate, so keep only the most common EEG rate.
    eeg_lengths = [n for label, n in lengths.items() if infer_channel_type(label) == "eeg"]
    length = max(multimode(eeg_lengths or lengths.values()))
    triggers = [label for label, n in lengths.items() if n <= length and _is_trigger(label, selection)]
    excluded = [label for label, n in lengths.items() if n != length and label not in triggers]
    # MNE truncates stim channels to integers. Declare only BDF's Status, which holds integers, and the
    # slower triggers, which must be held between samples instead of being interpolated.
    is_bdf = header.sample_bytes == 3
    stim = [label for label in triggers if lengths[label] < length or (is_bdf and label == "Status")]
    read_raw = mne.io.read_raw_bdf if is_bdf else mne.io.read_raw_edf
    raw = read_raw(
        path, exclude=excluded, stim_channel=stim or None, encoding=selection.encoding, verbose="error"
    )
    skipped = (*ANNOTATION_LABELS, *excluded)
    units = [unit for label, unit in zip(header.labels, header.units, strict=True) if label not in skipped]
    scaling, mask = get_scaling(raw, units, selection), BDF_TRIGGER_MASK if is_bdf else -1
    recording = convert_raw(raw, path.name, selection, trigger_mask=mask, **scaling)
    if _is_emotiv(raw.ch_names):
        recording = _apply_emotiv_channels(recording, raw, selection)
    if excluded:
        recording = add_notes(recording, f"Excluded for a different sampling rate: {format_list(excluded)}.")
    if header.is_discontinuous:
        return _apply_record_times(recording, path, header, length, selection)
    return recording


def _is_emotiv(labels: Sequence[str]) -> bool:
    return {label.strip("\0 ").lower() for label in labels} >= {emotiv.COUNTER, emotiv.INTERPOLATED}


def _apply_emotiv_channels(recording: Recording, raw: mne.io.BaseRaw, selection: Selection) -> Recording:
    keys = [name.strip("\0 ").lower() for name in raw.ch_names]
    rows = [
        row
        for row, key in enumerate(keys)
        if key in (emotiv.COUNTER, emotiv.INTERPOLATED, emotiv.MARKER_INDEX)
    ]
    values = np.rint(raw.get_data(rows, verbose="error") / raw._raw_extras[0]["units"][rows, None])
    columns = {keys[row]: column for row, column in zip(rows, values, strict=True)}
    recording = emotiv.apply_emotiv_conventions(recording, columns.get)
    return apply_timestamps(recording, None, selection, columns.get(emotiv.COUNTER))


def _is_trigger(name: str, selection: Selection) -> bool:
    return infer_channel_type(name) == "trigger" or name == selection.marker_column


def get_scaling(raw: mne.io.BaseRaw, unit_texts: Sequence[str], selection: Selection) -> dict[str, Any]:
    """Return the unit arguments of `convert_raw`. MNE treats an unknown or missing unit as volts."""
    # Headers must be ASCII, but devices write the micro sign, the only non-ASCII prefix, in any encoding.
    units = {
        name: find_unit(re.sub(r"[\x80-\xff]+", "u", text))
        for name, text in zip(raw.ch_names, unit_texts, strict=True)
        if not _is_trigger(name, selection)
    }
    dominant = find_dominant_unit(unit for name, unit in units.items() if infer_channel_type(name) == "eeg")
    factors = get_scale_factors([units.get(name, "uV") for name in raw.ch_names], dominant)
    unitless = [name for name, unit in units.items() if dominant and not (unit or get_grid_position(name))]
    return {
        "stored_unit": dominant,
        "scale_factors": factors / raw._raw_extras[0]["units"],
        "misc_names": [name for name in unitless if infer_channel_type(name) != "eog"],
    }


def _read_header(path: Path) -> EdfHeader:
    """Return the header after validating it against the limits and the file size."""
    with path.open("rb") as file:
        fixed = file.read(256).replace(b"\0", b" ")
        # The version should be 0, but Emotiv wrote a date there.
        suffix = ".bdf" if fixed[:1] == b"\xff" else ".edf" if fixed[:1].isdigit() else None
        if suffix is None or not fixed[252:].strip().isdigit():
            raise ValueError("no EDF header")
        if suffix != path.suffix.lower():
            raise AmanetError(f"{path.name} has a {suffix} header. Rename it to {path.stem}{suffix}.")
        n_channels = int(fixed[252:])
        header_bytes = 256 * (n_channels + 1)
        check_size(n_channels, 1, path.name)
        check_file_size(path, header_bytes)
        channel_header = file.read(256 * n_channels)

    def parse_field(offset: int, width: int) -> list[str]:
        starts = range(offset * n_channels, (offset + width) * n_channels, width)
        return [channel_header[start : start + width].strip().decode("latin-1") for start in starts]  # as MNE

    lengths = [int(text.strip("\0")) for text in parse_field(216, 8)]
    sample_bytes = 3 if suffix == ".bdf" else 2
    check_size(n_channels, min(lengths), path.name)
    n_records = int(fixed[236:244])
    labels, units = parse_field(0, 16), parse_field(96, 8)
    # A recorder that did not close the file leaves no count, and Emotiv's is unreliable.
    if n_records <= 0 or _is_emotiv(labels):
        n_records = (path.stat().st_size - header_bytes) // (sample_bytes * sum(lengths))
    check_size(n_channels, n_records * sum(lengths) // n_channels, path.name)
    check_file_size(path, header_bytes + n_records * sum(lengths) * sample_bytes)
    return EdfHeader(labels, units, lengths, n_records, sample_bytes, fixed[195:197] == b"+D")


def _apply_record_times(
    recording: Recording, path: Path, header: EdfHeader, length: int, selection: Selection
) -> Recording:
    """Locate the gaps and annotations of EDF+D, whose records MNE concatenates regardless of their times."""
    offsets = np.cumsum([0, *header.lengths]) * header.sample_bytes
    records = np.memmap(path, np.uint8, "r", 256 * (len(header.labels) + 1), (header.n_records, offsets[-1]))
    indices = [index for index, label in enumerate(header.labels) if label in ANNOTATION_LABELS]
    if not indices:
        return recording
    blocks = np.hstack([records[:, offsets[index] : offsets[index + 1]] for index in indices])
    entries_by_record = [_ANNOTATION_PATTERN.findall(block.tobytes()) for block in blocks]
    starts = np.array([float(entries[0][0]) for entries in entries_by_record])
    timestamps = (starts[:, None] + np.arange(length) / recording.sfreq).ravel()
    if not (gaps := find_gaps(timestamps, recording.sfreq, min_gap=0.5 / recording.sfreq)):
        return recording
    recording = replace(recording, breaks=gaps, timestamps=timestamps, rejected=())
    annotations = [
        (float(onset), float(duration or 0), text)
        for entries in entries_by_record
        for onset, duration, texts in entries
        for text in filter(None, texts.decode(selection.encoding).split("\x14"))
    ]
    if not annotations or selection.marker_column:
        return recording
    times, durations, names = map(np.array, zip(*annotations, strict=True))
    return apply_annotations(recording, convert_times_to_onsets(recording, times), names, durations)
