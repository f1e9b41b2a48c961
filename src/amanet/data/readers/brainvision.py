"""BrainVision: a .vhdr header with an .eeg signal file and a .vmrk marker file."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import mne
import numpy as np

from amanet.data.limits import check_size
from amanet.data.readers.mne_objects import convert_raw
from amanet.data.readers.standardization import add_notes
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.units import find_dominant_unit, find_unit
from amanet.exceptions import AmanetError

SAMPLE_BYTES = {b"INT_16": 2, b"UINT_16": 2, b"INT_32": 4, b"IEEE_FLOAT_32": 4}


def read_brainvision(path: Path, selection: Selection) -> Recording:
    # Only ASCII entries are needed here. MNE decodes the text with the code page that the header declares.
    entries = dict(re.findall(rb"^(\w+) *= *([^\r\n]*?)\s*$", path.read_bytes(), re.MULTILINE))
    if b"NumberOfChannels" not in entries:
        raise ValueError("no BrainVision header")
    n_channels = int(entries[b"NumberOfChannels"])
    check_size(n_channels, int(entries.get(b"DataPoints", 1)) or 1, path.name)
    try:
        with _convert_vectorized_text(path, entries) as overrides:
            raw = mne.io.read_raw_brainvision(path, overrides=overrides, verbose="error")
            return _convert_brainvision(raw, path, entries, selection)
    except FileNotFoundError as error:
        raise AmanetError(
            f"{path.name} requires {Path(error.filename).name}. Keep the .vhdr, .eeg and .vmrk files in one "
            "directory, under the names in the header."
        ) from error


@contextmanager
def _convert_vectorized_text(path: Path, entries: dict[bytes, bytes]) -> Iterator[dict[str, Any] | None]:
    """Yield header overrides that replace vectorized text, which MNE rejects, with a binary copy."""
    if (entries.get(b"DataFormat"), entries.get(b"DataOrientation")) != (b"ASCII", b"VECTORIZED"):
        yield None
        return
    text_path = path.parent / os.fsdecode(entries[b"DataFile"]).replace("$b", path.stem)
    n_channels, n_skipped = int(entries[b"NumberOfChannels"]), int(entries.get(b"SkipColumns", 0))
    n_samples, n_rows = int(entries.get(b"DataPoints", 0)), 0
    check_size(n_channels, max(1, n_samples), path.name)
    with tempfile.TemporaryDirectory() as directory:
        with (
            text_path.open("rb") as source,
            (binary_path := Path(directory, text_path.name)).open("wb") as copy,
        ):
            for line in filter(bytes.strip, islice(source, int(entries.get(b"SkipLines", 0)), None)):
                cells = line.replace(entries.get(b"DecimalSymbol") or b".", b".").split()[n_skipped:]
                n_samples, n_rows = n_samples or len(cells), n_rows + 1
                if len(cells) < n_samples or n_rows > n_channels:
                    break
                check_size(n_channels, n_samples, path.name)
                copy.write(np.array(cells[-n_samples:], "<f4").tobytes())  # a skipped name may contain spaces
        if n_rows != n_channels or binary_path.stat().st_size != 4 * n_channels * n_samples:
            raise AmanetError(
                f"{text_path.name} does not hold the {n_channels} rows of {n_samples:,} values that "
                f"{path.name} declares. Copy or export it again."
            )
        yield {"data_fname": binary_path, "data_format": "BINARY", "binary_format": "IEEE_FLOAT_32"}


def _convert_brainvision(
    raw: mne.io.BaseRaw, path: Path, entries: dict[bytes, bytes], selection: Selection
) -> Recording:
    signal_path = Path(raw.filenames[0])
    is_binary = entries.get(b"DataFormat", b"").upper() == b"BINARY"
    frame_bytes = int(entries[b"NumberOfChannels"]) * SAMPLE_BYTES.get(entries.get(b"BinaryFormat", b""), 0)
    # The signal file of an .ahdr header has an undeclared channel.
    if (
        is_binary
        and frame_bytes
        and path.suffix.lower() != ".ahdr"
        and signal_path.stat().st_size % frame_bytes
    ):
        raise AmanetError(f"{signal_path.name} is truncated within a sample. Copy or export it again.")
    unit = find_dominant_unit(map(find_unit, raw._orig_units.values()))
    recording = convert_raw(raw, path.name, selection, stored_unit=unit or "uV")

    # MNE silently drops markers after the end of the signal.
    marker_path = path.with_name(signal_path.stem + ".vmrk")
    content = marker_path.read_bytes() if marker_path.is_file() else b""
    positions = re.findall(rb"^Mk\w* *=[^,\n]*,[^,\n]*, *(\d+)", content, re.MULTILINE)
    if n_late := sum(int(position) > raw.n_times + 1 for position in positions):
        return add_notes(
            recording, f"{signal_path.name} may be truncated: {n_late:,} markers follow its end."
        )
    return recording
