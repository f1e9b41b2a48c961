"""CPU time and peak memory of each reader, compared with the underlying library.

Run `python benchmarks/reading.py [FORMAT ...]`. The files hold 64 channels at 160 Hz: two minutes, as
in one PhysioNet run, and an hour.
"""

import sys
import tempfile
import time
import tracemalloc
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyxdf
from antio import read_cnt
from scipy.io import loadmat

import amanet

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from data import vendor_writers, writers

SFREQ = 160.0
SIZES = {"small": (64, 120, 15), "hour": (64, 3600, 3)}  # channels, seconds, repeats


def read_with_mne(path):
    return mne.io.read_raw(path, preload=True)


def read_with_mne_bids(path):
    return mne_bids.read_raw_bids(mne_bids.get_bids_path_from_fname(path)).load_data()


def write_table(path, recording):
    # Arrow writes the same table as the tests' writer, in a twentieth of the time.
    columns = {"time": np.arange(recording.signal.shape[1]) / SFREQ}
    columns |= dict(zip(recording.ch_names, recording.signal, strict=True))
    pyarrow.csv.write_csv(pa.table(columns | {"marker": writers.make_marker_column(recording)}), path)
    return path


def write_trials(path, recording):
    X = recording.signal.reshape(len(recording.ch_names), -1, 4 * int(SFREQ)).swapaxes(0, 1).copy()
    np.savez(path, X=X, y=np.arange(len(X)) % 2, sfreq=SFREQ, ch_names=recording.ch_names)
    return path


def write_bids(path, recording):
    bids_path = mne_bids.BIDSPath(root=path.parent, subject="01", task="mi", datatype="eeg")
    return mne_bids.write_raw_bids(
        writers.make_raw(recording), bids_path, format="BrainVision", allow_preload=True
    ).fpath


def write_vendor_file(write, suffix, path, recording, **options):
    events = np.c_[np.rint(recording.event_onsets * SFREQ), np.resize([1, 2], len(recording.event_onsets))]
    signal = recording.signal
    if suffix == ".mff":  # a net of 64 electrodes has a reference channel too
        signal = np.vstack([signal, signal[:1]])
    return write(
        path.with_suffix(suffix), signal, int(SFREQ), recording.ch_names, events.astype(int), **options
    )


def write_array(path, recording):
    np.save(path, recording.signal)
    return path


def read_with_antio(path):
    cnt = read_cnt(path)
    return cnt.get_samples_as_nparray(0, cnt.get_sample_count())


FORMATS = {  # name: (writer, library reader, library name)
    "edf": (writers.write_recording, read_with_mne, "MNE"),
    "bdf": (writers.write_recording, read_with_mne, "MNE"),
    "gdf": (writers.write_recording, read_with_mne, "MNE"),
    "vhdr": (writers.write_recording, read_with_mne, "MNE"),
    "set": (writers.write_recording, read_with_mne, "MNE"),
    "fif": (writers.write_recording, read_with_mne, "MNE"),
    "bids": (write_bids, read_with_mne_bids, "mne-bids"),
    "xdf": (writers.write_recording, pyxdf.load_xdf, "pyxdf"),
    "csv": (write_table, pd.read_csv, "pandas"),
    "npz": (write_trials, lambda path: dict(np.load(path)), "NumPy"),
    "npy": (write_array, np.load, "NumPy"),
    "mat": (writers.write_recording, loadmat, "SciPy"),
    "mat, compressed": (
        partial(write_vendor_file, vendor_writers.write_biosig_mat, ".mat", compress=True),
        loadmat,
        "SciPy",
    ),
    "dat": (writers.write_recording, read_with_mne, "MNE"),
    "cnt": (writers.write_recording, read_with_mne, "MNE"),
    "cnt, ANT": (partial(write_vendor_file, vendor_writers.write_ant, ".cnt"), read_with_antio, "antio"),
    "cdt": (writers.write_recording, read_with_mne, "MNE"),
    "raw": (writers.write_recording, partial(mne.io.read_raw_egi, preload=True), "MNE"),
    "mff": (partial(write_vendor_file, vendor_writers.write_mff, ".mff"), read_with_mne, "MNE"),
    "easy": (writers.write_recording, partial(pd.read_csv, sep="\t", header=None), "pandas"),
    "ov": (writers.write_recording, None, "none"),
}


def measure_best_times(functions, repeats):
    times = np.empty((repeats, len(functions)))
    for repeat, column in np.ndindex(times.shape):
        start = time.process_time()
        functions[column]()
        times[repeat, column] = time.process_time() - start
    return times.min(axis=0)


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(names):
    print("| Format | Library | Small file | ÷ library | Hour | ÷ library | Hour's peak ÷ float32 signal |")
    print("|---|---|---|---|---|---|---|")
    recordings = {}
    for size, (n_chans, seconds, _) in SIZES.items():
        onsets = np.arange(2.0, seconds - 5, 8)
        signal, channels = (
            writers.make_noise(n_chans, int(seconds * SFREQ)),
            tuple(f"E{row}" for row in range(n_chans)),
        )
        recordings[size] = amanet.Recording(
            signal, SFREQ, channels, onsets, np.resize(["left", "right"], len(onsets))
        )
    for name in names or FORMATS:
        write, read_with_library, library_name = FORMATS[name]
        cells = [name, library_name]
        for size, recording in recordings.items():
            with tempfile.TemporaryDirectory() as directory:
                path = write(Path(directory) / f"run.{name}", recording)
                read_with_amanet = partial(amanet.read, path, sfreq=SFREQ if name == "npy" else None)
                readers = [read_with_amanet]
                if read_with_library:
                    readers.append(partial(read_with_library, path))
                with redirect_stdout(None):  # mffpy prints
                    amanet_seconds, *library_seconds = measure_best_times(readers, SIZES[size][2])
                cells += [
                    f"{1000 * amanet_seconds:,.1f} ms",
                    f"{amanet_seconds / library_seconds[0]:.2f}" if library_seconds else "",
                ]
                if size == "hour":
                    cells.append(f"{measure_peak_bytes(read_with_amanet) / recording.signal.nbytes:.1f}")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
