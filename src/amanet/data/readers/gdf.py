"""GDF 1 and 2, as written by BioSig and OpenViBE."""

import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import mne
import numpy as np

from amanet.data.limits import check_file_size, check_size
from amanet.data.readers.competition import apply_competition_conventions
from amanet.data.readers.edf import get_scaling
from amanet.data.readers.mne_objects import convert_raw
from amanet.data.recording import Recording
from amanet.data.selection import Selection

BLOCK_BYTES = 256  # the size of the fixed header and of each channel header
UNIT_CODES = {4256: "V", 4274: "mV", 4275: "uV", 4276: "nV"}
SAMPLE_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 8, 8: 8, 16: 4, 17: 8}


@dataclass(frozen=True)
class GdfHeader:
    version: float
    units: list[str]
    n_bytes: int


def read_gdf(path: Path, selection: Selection) -> Recording:
    header = _read_header(path)
    with _make_mne_compatible(path, header) as compatible_path:
        raw = mne.io.read_raw_gdf(compatible_path, stim_channel=None, verbose="error")
        recording = convert_raw(raw, path.name, selection, **get_scaling(raw, header.units, selection))
    return apply_competition_conventions(recording, path, selection)


def _read_header(path: Path) -> GdfHeader:
    """Return the header after validating it against the limits and the file size."""
    with path.open("rb") as file:
        fixed = file.read(BLOCK_BYTES)
        if not fixed.startswith(b"GDF ") or len(fixed) < BLOCK_BYTES:
            raise ValueError("no GDF header")
        version = float(fixed[4:8])
        (n_records,) = struct.unpack_from("<q", fixed, 236)
        (n_chans,) = struct.unpack_from("<I" if version < 1.9 else "<H", fixed, 252)
        check_size(n_chans, n_records, path.name)
        n_blocks = max(n_chans + 1, 0 if version < 1.9 else int.from_bytes(fixed[184:186], "little"))
        check_file_size(path, n_bytes := BLOCK_BYTES * n_blocks)
        channels = file.read(BLOCK_BYTES * n_chans)
        lengths, types = np.frombuffer(channels, "<u4", 2 * n_chans, 216 * n_chans).reshape(2, -1).tolist()
        check_size(n_chans, n_records * max(lengths), path.name)
        record_bytes = sum(n * SAMPLE_BYTES.get(code, 1) for n, code in zip(lengths, types, strict=True))
        check_file_size(path, end := n_bytes + n_records * record_bytes)
        file.seek(end)
        if event_header := file.read(8):
            n_events = int.from_bytes(event_header[4:] if version < 1.94 else event_header[1:4], "little")
            check_file_size(path, end + 8 + n_events * (12 if event_header[0] == 3 else 6))
    if version < 1.9:
        fields = np.frombuffer(channels, "S8", n_chans, 96 * n_chans)
        return GdfHeader(version, [field.partition(b"\0")[0].decode("latin-1") for field in fields], n_bytes)
    codes = np.frombuffer(channels, "<u2", n_chans, 102 * n_chans).tolist()
    return GdfHeader(version, [UNIT_CODES.get(code, "") for code in codes], n_bytes)


@contextmanager
def _make_mne_compatible(path: Path, header: GdfHeader) -> Iterator[Path]:
    """Yield `path`, or a copy without the third header and float record duration that MNE cannot read."""
    n_blocks = 1 + len(header.units)
    if header.version < 2.21 and header.n_bytes == BLOCK_BYTES * n_blocks:
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        with path.open("rb") as source, Path(directory, path.name).open("wb") as copy:
            blocks = bytearray(source.read(BLOCK_BYTES * n_blocks))
            struct.pack_into("<H", blocks, 184, n_blocks)
            if header.version >= 2.21:
                duration = Fraction(*struct.unpack_from("<d", blocks, 244)).limit_denominator(10**6)
                struct.pack_into("<II", blocks, 244, duration.numerator, duration.denominator)
            copy.write(blocks)
            source.seek(header.n_bytes)
            shutil.copyfileobj(source, copy)
        yield Path(directory, path.name)
