"""Behavior that is common to all formats."""

import re

import mne
import numpy as np
import pytest
from data.writers import make_raw, make_recording, write_npz, write_recording
from hypothesis import example, given, settings
from hypothesis import strategies as st

import amanet
from amanet.api.inspect import inspect
from amanet.data.readers.dispatch import read
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing

SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".xdf", ".csv", ".mat", ".ov", ".dat", ".easy")
LIBRARY_SUFFIXES = (".cnt", ".raw", ".cdt")  # read by MNE's general reader
ORIGINAL = make_recording(("Fc3.", "C3..", "Cz..", "C4.."), sfreq=160.0, n_cues=4)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    paths = {
        suffix: write_recording(directory / f"run{suffix}", ORIGINAL)
        for suffix in (*SUFFIXES, *LIBRARY_SUFFIXES)
    }
    np.save(directory / "run.npy", ORIGINAL.signal)
    return paths | {".npy": directory / "run.npy", ".npz": write_npz(directory / "run.npz")}


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".cnt", ".cdt"])
def test_every_format_gives_the_same_trials(files, suffix):
    preprocessing = Preprocessing(250, (8, 30))
    expected = open_subjects(ORIGINAL)[0].load().cut(preprocessing)
    trials = open_subjects(files[suffix])[0].load().cut(preprocessing)
    assert trials.ch_names == ("FC3", "C3", "Cz", "C4")
    assert [label.removesuffix("_hand") for label in trials.y] == ["left", "right"] * 2
    assert trials.X.dtype == np.float32
    np.testing.assert_allclose(trials.onset, expected.onset, atol=1e-3)
    np.testing.assert_allclose(trials.X, expected.X, atol=0.01)


def test_read_is_exported(files):
    assert amanet.read(files[".edf"], rename="Cz=Pz").ch_names == ("FC3", "C3", "Pz", "C4")


def test_unused_rename_is_reported(files):
    notes = amanet.read(files[".edf"], rename="Cz=Pz,Czz=Oz,EEG 9=C4").notes
    (note,) = (note for note in notes if "`rename" in note)
    assert "Czz" in note and "EEG 9" not in note


@pytest.mark.parametrize("suffix", [*SUFFIXES, *LIBRARY_SUFFIXES, ".npz", ".npy"])
@pytest.mark.parametrize("content", [b"", b"not a recording\n" * 40, bytes(range(256)) * 8])
def test_empty_and_mislabeled_files_raise_one_line_errors(tmp_path, suffix, content):
    path = tmp_path / f"sample{suffix}"
    path.write_bytes(content)
    with pytest.raises(AmanetError, match=r"\A(Cannot read )?sample\.") as error:
        read(path)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "suffix", [".edf", ".bdf", ".gdf", ".set", ".fif", ".xdf", ".npz", ".npy", ".mat", ".ov", ".cnt", ".raw"]
)
@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.93])
def test_truncated_file_is_reported_as_truncated(files, tmp_path, suffix, fraction):
    content = files[suffix].read_bytes()
    path = tmp_path / f"sample{suffix}"
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(AmanetError, match=r"\A(Cannot read )?sample\.\w+ (is |\()truncated"):
        read(path)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".npz", ".npy"])
@settings(max_examples=12)
@example(edits=[])
@given(edits=st.lists(st.tuples(st.integers(-300, 1500), st.binary(min_size=1, max_size=4)), max_size=4))
def test_fuzzed_file_is_read_or_rejected_in_one_line(files, suffix, edits):
    original = files[suffix].read_bytes()
    content = bytearray(original)
    for position, replacement in edits:
        position %= len(content)
        content[position : position + len(replacement)] = replacement
    path = files[suffix].with_stem("fuzzed")
    path.write_bytes(content)
    if suffix == ".easy":
        path.with_suffix(".info").write_bytes(files[suffix].with_suffix(".info").read_bytes())
    try:
        inspection = inspect(path, sfreq=160 if suffix == ".npy" else None)
    except AmanetError as error:
        assert content != original, "An unmodified file must be readable."
        assert not isinstance(error.__cause__, MemoryError)
        assert re.fullmatch(r".*(fuzzed|run)\.\w+.*", str(error)), "One line must name the file."
    else:
        assert 1 <= inspection.n_channels <= len(ORIGINAL.ch_names) + 1


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("run.eeg", r"Pass its \.vhdr"),
        ("run.xlsx", r"one of: \.edf"),
        ("run.dat", "no BCI2000 header and no Curry"),
    ],
)
def test_unsupported_suffix_names_the_remedy(tmp_path, name, remedy):
    (tmp_path / name).write_text("x")
    with pytest.raises(AmanetError, match=remedy):
        read(tmp_path / name)


def test_missing_file_and_empty_directory_are_rejected(tmp_path):
    with pytest.raises(AmanetError, match="does not exist"):
        read(tmp_path / "missing.edf")
    with pytest.raises(AmanetError, match="contains no recordings"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".edf", ".xdf", ".csv", ".npz"])
def test_contradicting_sfreq_is_rejected(files, suffix):
    with pytest.raises(AmanetError, match="contradicts `sfreq=500`"):
        read(files[suffix], sfreq=500)


@pytest.mark.parametrize(
    ("suffix", "message"), [(".fif", "invalid FIF tag|truncated"), (".csv", "zero bytes")]
)
def test_zero_padded_file_is_rejected(files, tmp_path, suffix, message):
    content = files[suffix].read_bytes()
    kept = content[: content.index(b"\n", len(content) // 2) + 1]
    (path := tmp_path / f"sample{suffix}").write_bytes(kept.ljust(len(content), b"\0"))
    with pytest.raises(AmanetError, match=message):
        read(path)


def test_simulated_flag_survives_conversion_to_mne(tmp_path):
    raw = make_recording(n_cues=2, simulated=True).to_mne()
    raw.save(tmp_path / "a_raw.fif")
    assert read(raw).simulated and read(tmp_path / "a_raw.fif").simulated


def test_mne_objects_give_the_same_trials_as_their_file(files):
    raw = make_raw(ORIGINAL)
    epochs = mne.Epochs(raw, tmin=0, tmax=4 - 1 / 160, baseline=None)
    expected = open_subjects(files[".fif"])[0].load().cut(None)
    for source in raw, epochs, [raw]:
        trials = open_subjects(source)[0].load().cut(None)
        assert (trials.ch_names, trials.y.tolist()) == (expected.ch_names, expected.y.tolist())
        np.testing.assert_allclose(trials.X, expected.X, atol=1e-3)
    assert inspect(raw).events == inspect(files[".fif"]).events
    with pytest.raises(AmanetError, match="`units='uV'`"):
        read(raw.copy().apply_function(lambda volts: volts * 1e6))
