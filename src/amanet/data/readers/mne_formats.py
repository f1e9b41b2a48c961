"""The other formats of `mne.io.read_raw`: Neuroscan, EGI, Curry, Nihon Kohden, NEDF and more."""

import io
import logging
import re
import struct
from contextlib import redirect_stdout
from pathlib import Path

import mne
import numpy as np

from amanet.data.limits import check_file_size, check_size
from amanet.data.readers.mne_objects import convert_raw
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

NEUROSCAN_HEADER_BYTES, NEUROSCAN_CHANNEL_BYTES = 900, 75
CURRY_SUFFIXES = (".cdt", ".dat", ".dap", ".rs3", ".dpa", ".cef")
CURRY_HEADER_SUFFIXES = (".cdt.dpa", ".cdt.dpo", ".dap")


def read_mne_formats(path: Path, selection: Selection) -> Recording:
    with redirect_stdout(io.StringIO()):  # mffpy prints, which would corrupt JSON and CSV output
        return convert_raw(_open_raw(path), path.name, selection)


def _open_raw(path: Path) -> mne.io.BaseRaw:
    # Where formats share a suffix, `read_raw` tries each and discards the cause of the failure.
    suffix = path.suffix.lower()
    try:
        if suffix == ".cnt":
            raw = _open_neuroscan(path)
        elif suffix in CURRY_SUFFIXES:
            raw = _open_curry(path)
        elif suffix in (".raw", ".egi"):
            raw = _open_egi_binary(path)
        else:
            raw = mne.io.read_raw(path, verbose="error")
    except (ImportError, RuntimeError) as error:
        if missing := re.search(r"(?:the module|No module named) '?(\w+)", str(error)):
            raise AmanetError(
                f"Reading {path.name} requires a package. Run: pip install {missing[1]}"
            ) from error
        raise
    return raw


def _open_neuroscan(path: Path) -> mne.io.BaseRaw:
    with path.open("rb") as file:
        header = file.read(NEUROSCAN_HEADER_BYTES)
    if len(header) < NEUROSCAN_HEADER_BYTES or not header.startswith(b"Version"):
        raise ValueError("no Neuroscan or ANT header")
    n_channels, n_samples, end = struct.unpack_from("<370xH492xi18xI", header)
    check_size(n_channels, 1, path.name)
    check_file_size(path, end)
    start = NEUROSCAN_HEADER_BYTES + NEUROSCAN_CHANNEL_BYTES * n_channels
    if end - start in (2 * n_channels * n_samples, 4 * n_channels * n_samples):
        return mne.io.read_raw_cnt(path, verbose="error")
    # The header states no sample width, and its sample count is often wrong. If 32-bit samples are read as
    # 16-bit ones, rows alternate between two halves of the channels, and resemble the next row but one.
    raw = mne.io.read_raw_cnt(path, data_format="int16", recompute_n_samples=True, verbose="error")
    signal = raw.get_data(start=raw.n_times // 2, stop=raw.n_times // 2 + 2000, verbose="error")
    steps = [np.abs(signal[:, lag:] - signal[:, :-lag]).mean() for lag in (1, 2)]
    if steps[0] <= steps[1]:
        return raw
    return mne.io.read_raw_cnt(path, data_format="int32", recompute_n_samples=True, verbose="error")


def _open_curry(path: Path) -> mne.io.BaseRaw:
    stem = re.sub(r"(\.cdt)?\.\w+$", "", path.name)
    header_path = next(
        filter(Path.is_file, (path.with_name(stem + end) for end in CURRY_HEADER_SUFFIXES)), None
    )
    if header_path is None:
        raise AmanetError(
            f"{path.name} has no BCI2000 header and no Curry header file ({stem}.cdt.dpa or {stem}.dap). "
            "If it belongs to a .vhdr or .lay file, pass that. If it is a text table, rename it to .txt."
        )
    # MNE loads the whole signal to read the header.
    header = header_path.read_bytes().upper()
    counts = [re.search(rb"NUM_?%s\s*=\s*(\d+)" % name, header) for name in (b"CHANNELS", b"SAMPLES")]
    n_channels, n_samples = (int(count[1]) if count else 1 for count in counts)
    check_size(n_channels, n_samples, path.name)
    # curryreader calls logging.basicConfig, which has no effect while the root logger has a handler.
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        raw = mne.io.read_raw_curry(path, verbose="error")
    finally:
        logging.root.removeHandler(handler)
    if not isinstance(raw, mne.io.BaseRaw):
        raise AmanetError(f"{path.name} is an epoched Curry file. Export the continuous recording.")
    return raw


def _open_egi_binary(path: Path) -> mne.io.BaseRaw:
    with path.open("rb") as file:
        version, n_channels, n_samples, n_events = struct.unpack(">I18xH6xIH", file.read(36).ljust(36))
    if version not in (2, 4, 6):
        raise ValueError("no header of a continuous EGI simple binary file")
    check_size(n_channels, n_samples, path.name)
    check_file_size(path, 36 + 4 * n_events + (n_channels + n_events) * n_samples * 2 ** (version // 2))
    return mne.io.read_raw_egi(path, verbose="error")
