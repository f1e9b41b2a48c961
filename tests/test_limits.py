"""Small files that declare excessive sizes are rejected in a process with memory and CPU limits."""

import io
import json
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from data.writers import make_recording, write_recording
from decoding_helpers import PAPER, fit_decoder
from scipy.io import savemat

from amanet.decoding import serialization

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires Linux resource limits")

LIMITED_SCRIPT = """
import json, resource, sys, time
from pathlib import Path
import amanet

def open_file(path):
    return amanet.load(path) if path.suffix == ".amanet" else amanet.read(path)

directory = Path(sys.argv[1])
for path in directory.glob("valid/*"):  # import every library before setting the limits
    if path.suffix not in (".eeg", ".vmrk"):
        open_file(path)
used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 2**27,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
errors = {}
for path in directory.glob("huge*"):
    try:
        open_file(path)
    except amanet.AmanetError as error:
        errors[path.name] = f"{error} {type(error.__cause__).__name__}"
print(json.dumps(errors))
"""
INT32_MAX = 2**31 - 1
# File name → offset and bytes that overwrite a valid file.
HEADER_PATCHES = {
    "records.edf": (236, b"99999999"),
    "channels.edf": (252, b"9999"),
    "records.bdf": (236, b"99999999"),
    "records.gdf": (236, struct.pack("<q", 2**40)),
    "channels.gdf": (252, struct.pack("<H", 65535)),
    "tag.fif": (44, struct.pack(">i", INT32_MAX)),
    "chunk.xdf": (4, b"\x08" + struct.pack("<q", 2**40)),
    "empty-chunk.xdf": (4, b"\x01\x00"),
    "shape.set": (160, struct.pack("<2i", INT32_MAX, 1)),
    "shape.mat": (160, struct.pack("<2i", INT32_MAX, 64)),
    "element.ov": (4, b"\x01" + b"\x7f" * 7),
    "channels.dat": (32, b"SourceCh= 99999999 StatevectorLen= 2"),
    "channels.cnt": (370, struct.pack("<H", 65535)),
    "samples.raw": (30, struct.pack(">i", INT32_MAX)),
}
MODEL_PATCHES = {
    "samples.amanet": {"n_times": 10**9},
    "channels.amanet": {"ch_names": [str(number) for number in range(5000)]},
    "filters.amanet": {"n_filters": 10**6},
    "networks.amanet": {"model": "blend", "n_networks": 10**6},
    "largest.amanet": {"n_filters": 128, "depth": 8, "n_separable_filters": 256, "kernel_sizes": [1024] * 16},
}
OTHER_FILES = (
    "array.npz",
    "array.npy",
    "hdf5.mat",
    "compressed.mat",
    "samples.cdt",
    "rows.csv",
    "channels.vhdr",
    "inside.set",
    "hdf5.set",
    "file.amanet",
    "header.amanet",
)


def write_other_files(directory, valid):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (999,) * 3}
    )
    with zipfile.ZipFile(directory / "huge-array.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    (directory / "huge-array.npy").write_bytes(header.getvalue())
    content = valid[".mat"].read_bytes()
    matrix = zlib.compress(
        content[128:132]
        + struct.pack("<I", 2**32 - 8)
        + content[136:160]
        + struct.pack("<2i", 2**26, 64)
        + bytes(2**20)
    )
    (directory / "huge-compressed.mat").write_bytes(
        content[:128] + struct.pack("<II", 15, len(matrix)) + matrix
    )
    (directory / "huge-samples.cdt").write_bytes(b"0")
    (directory / "huge-samples.cdt.dpa").write_text(f"NumChannels = 64\nNumSamples = {INT32_MAX}\n")
    for name, start, size in ("rows.csv", valid[".csv"].read_bytes(), 2**38), ("file.amanet", b"", 2**32):
        with (directory / f"huge-{name}").open("wb") as file:
            file.write(start * 40)
            file.truncate(size)  # sparse file
    (directory / "huge-header.amanet").write_bytes(struct.pack("<q", 2**40) + b"{}")
    text = valid[".vhdr"].read_text("utf-8").replace("NumberOfChannels=3", f"NumberOfChannels={INT32_MAX}")
    (directory / "huge-channels.vhdr").write_text(text.replace("File=run", "File=valid/run"), "utf-8")
    fields = {"data": np.ones((3, 9)), "nbchan": 1000, "pnts": 1e9, "srate": 100.0}
    savemat(directory / "huge-inside.set", {"EEG": fields}, appendmat=False)
    with h5py.File(directory / "huge-hdf5.set", "w", userblock_size=512) as file:
        file.create_dataset("data", (10**9, 64), "f4", chunks=True)
    with (directory / "huge-hdf5.set").open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    shutil.copy(directory / "huge-hdf5.set", directory / "huge-hdf5.mat")


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    (directory / "valid").mkdir()
    suffixes = {Path(name).suffix for name in HEADER_PATCHES} | {".csv", ".vhdr"}
    valid = {
        suffix: write_recording(directory / "valid" / f"run{suffix}", make_recording(n_cues=2))
        for suffix in suffixes
    }
    for name, (offset, value) in HEADER_PATCHES.items():
        content = bytearray(valid[Path(name).suffix].read_bytes())
        content[offset : offset + len(value)] = value
        (directory / f"huge-{name}").write_bytes(content)
    fit_decoder(PAPER).save(directory / "valid" / "me.amanet")
    text, arrays = serialization.read_model_file(directory / "valid" / "me.amanet")
    for name, values in MODEL_PATCHES.items():
        header = json.loads(text)
        for field, value in values.items():
            (header if field in header else header["recipe"])[field] = value
        (directory / f"huge-{name}").write_bytes(serialization.encode_model_file(json.dumps(header), arrays))
    write_other_files(directory, valid)
    result = subprocess.run([sys.executable, "-c", LIMITED_SCRIPT, directory], capture_output=True, text=True)
    for path in directory.glob("huge*"):
        path.unlink()
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", [*HEADER_PATCHES, *MODEL_PATCHES, *OTHER_FILES])
def test_excessive_size_is_rejected_without_exhausting_memory(errors, name):
    error = errors[f"huge-{name}"]
    assert f"huge-{name}" in error
    assert "memory" not in error.lower() and "allocate" not in error
