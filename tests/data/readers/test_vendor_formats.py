"""OpenViBE, BCI2000, Neuroelectrics, vectorized BrainVision text, and MNE's other formats."""

import logging

import mne
import numpy as np
import pytest
from data import vendor_writers as writers
from data.writers import make_noise

from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

NAMES, EVENTS = ("C3", "Cz", "C4"), [(100, 1), (500, 2)]
SIGNAL = make_noise(3, 800)


def assert_recording(recording, signal=SIGNAL, markers=("1", "2"), tolerance=1e-3):
    assert (recording.sfreq, recording.event_names.tolist()) == (100, list(markers))
    np.testing.assert_allclose(recording.event_onsets, [1, 5][: len(markers)], atol=1e-6)
    np.testing.assert_allclose(recording.signal, signal, atol=tolerance)


def test_openvibe_stream_with_a_missing_chunk_has_a_gap(tmp_path):
    recording = read(writers.write_openvibe_stream(tmp_path / "a.ov", SIGNAL, 100, NAMES, EVENTS, 20, [10]))
    assert (recording.breaks, recording.ch_names) == ((200,), NAMES)
    np.testing.assert_allclose(recording.event_onsets, [1, 4.8], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"data_format": None, "gain": "0.01"},
        {"data_format": "int32", "gain": "1e-5mV"},
        {"data_format": "float32", "state": "TargetCode"},
    ],
)
def test_bci2000_applies_gains_offsets_names_and_states(tmp_path, options):
    recording = read(
        writers.write_bci2000(tmp_path / "a.dat", SIGNAL, 100, ("C3", "my lead"), EVENTS, **options)
    )
    assert recording.ch_names == ("C3", "my lead", "EEG 3")
    assert_recording(recording)


def test_bci2000_state_is_selected_by_name(tmp_path):
    path = writers.write_bci2000(tmp_path / "a.dat", SIGNAL, 100, (), EVENTS, state="Cue")
    assert_recording(read(path, marker_column="Cue"))
    with pytest.raises(AmanetError, match="one of: Running, Cue"):
        read(path, marker_column="Target")
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(AmanetError, match="truncated"):
        read(path)


def test_easy_file_without_info_file_has_numbered_channels(tmp_path):
    recording = read(writers.write_easy(tmp_path / "a.easy", signal := make_noise(8, 800), 100, (), EVENTS))
    assert recording.ch_names[-1] == "EEG 8"
    assert_recording(recording, signal)


@pytest.mark.parametrize("dtype", ["<i2", "<i4"])
def test_neuroscan_sample_width_is_found_despite_a_wrong_sample_count(tmp_path, dtype):
    signal = (make_noise(4, 800).cumsum(axis=1) / 10).round(2)
    path = writers.write_neuroscan(tmp_path / "a.cnt", signal, 100, [*NAMES, "Pz"], EVENTS, dtype, 123)
    assert_recording(read(path), signal)


def test_ant_file_is_told_from_neuroscan(tmp_path):
    assert_recording(
        read(writers.write_ant(tmp_path / "a.cnt", SIGNAL, 100, NAMES, [])), markers=(), tolerance=0.01
    )


def test_egi_files_and_objects_are_read(tmp_path, capsys):
    path = writers.write_egi_binary(tmp_path / "a.raw", SIGNAL, 100, NAMES, EVENTS)
    assert_recording(read(path), markers=("D001", "D002"))
    assert_recording(read(mne.io.read_raw_egi(path)), markers=("D001", "D002"))
    writers.write_mff(tmp_path / "b.mff", signal := make_noise(33, 800), 100, (), EVENTS)
    assert_recording(read(tmp_path), signal, ("D1", "D2"))
    assert capsys.readouterr().out == ""


def test_curry_reader_leaves_the_root_logger_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    assert_recording(read(writers.write_curry(tmp_path / "a.cdt", SIGNAL, 100, NAMES, EVENTS)))
    assert logging.root.handlers == []


@pytest.mark.parametrize("decimal", [".", ","])
def test_vectorized_brainvision_text_is_read(tmp_path, decimal):
    (tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a b.dat\n"
        "MarkerFile=a.vmrk\nDataFormat=ASCII\n"
        "DataOrientation=VECTORIZED\nNumberOfChannels=3\nDataPoints=800\nSamplingInterval=10000\n"
        f"[ASCII Infos]\nDecimalSymbol={decimal}\nSkipLines=1\nSkipColumns=1\n"
        "[Channel Infos]\nCh1=C3,,0.5\nCh2=Cz,,0.5\nCh3=C4,,0.5\n"
    )
    (tmp_path / "a.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
        "Mk1=Comment,1,101,1,0\nMk2=Comment,2,501,1,0\n"
    )
    rows = [
        f"{name} lead " + " ".join(map(str, 2 * row)).replace(".", decimal)
        for name, row in zip(NAMES, SIGNAL, strict=True)
    ]
    (tmp_path / "a b.dat").write_text(text := "\n".join(["title", *rows]))
    assert_recording(read(tmp_path))
    (tmp_path / "a b.dat").write_text(text[:-100])
    with pytest.raises(AmanetError, match="3 rows of 800 values"):
        read(tmp_path)
