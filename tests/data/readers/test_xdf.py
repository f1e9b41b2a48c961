import struct

import numpy as np
import pytest
from data.writers import make_noise, make_xdf_stream, write_xdf

from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

EEG = make_noise(3, 3000).T
TIMES = 900 + np.arange(3000) / 100


def make_eeg_stream(name="amp", timestamps=TIMES, values=EEG, channels=(), rate=100):
    return make_xdf_stream(name, "EEG", rate, timestamps, values, channels)


def test_the_eeg_and_its_markers_are_found_among_other_streams(tmp_path):
    streams = [
        make_xdf_stream("pings", "BCI", 0, TIMES[::20], ["ping"] * 150),
        make_xdf_stream("motion", "ACC", 100, TIMES, EEG * 2),
        make_xdf_stream("unplugged", "EEG", 100, [], EEG[:0]),
        make_eeg_stream(),
        make_xdf_stream("cues", "LSL_Marker_Strings", 10, [901, 905.5, 999], ["go,1", "go,2", "late"]),
    ]
    path = write_xdf(tmp_path / "a.xdf", streams)
    recording = read(path)
    np.testing.assert_array_equal(recording.signal, EEG.T)
    assert (recording.ch_names, recording.event_names.tolist()) == (
        ("EEG 1", "EEG 2", "EEG 3"),
        ["go,1", "go,2"],
    )
    np.testing.assert_allclose(recording.event_onsets, [1, 5.5])
    assert set(read(path, streams=["pings"]).event_names) == {"ping"}


def test_two_eeg_streams_require_streams(tmp_path):
    path = write_xdf(tmp_path / "a.xdf", [make_eeg_stream("one"), make_eeg_stream("two", values=-EEG)])
    with pytest.raises(AmanetError, match="`streams`"):
        read(path)
    np.testing.assert_array_equal(read(path, streams=["two"]).signal, -EEG.T)


def test_units_types_and_triggers_come_from_the_channels_descriptions(tmp_path):
    trigger = np.zeros(3000)
    trigger[[100, 700]] = 3, 4
    channels = [("C3", "volts", "EEG"), ("C4", "volts", "EEG"), ("X1", "g", "Misc"), ("TRG", "volts", "TRG")]
    recording = read(
        write_xdf(tmp_path / "a.xdf", [make_eeg_stream(values=np.c_[EEG * 1e-6, trigger], channels=channels)])
    )
    np.testing.assert_allclose(recording.signal, EEG.T[:2], rtol=1e-5)
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["3", "4"], [1, 7])


@pytest.mark.parametrize("rate", [0, 10])
def test_numeric_marker_streams_give_codes(tmp_path, rate):
    timestamps, codes = ([901, 903], [769, 770]) if rate == 0 else (TIMES[:400:100], [0, 769, 0, 770])
    markers = make_xdf_stream("cues", "Markers", rate, timestamps, np.array(codes, np.int32)[:, None])
    recording = read(write_xdf(tmp_path / "a.xdf", [make_eeg_stream(), markers]))
    assert recording.event_names.tolist() == ["769", "770"]
    np.testing.assert_allclose(recording.event_onsets, [1, 3])


def test_onsets_are_robust_to_jitter_drift_and_gaps(tmp_path):
    true_times = 900 + np.arange(3000) / 100.3 + 0.8 * (np.arange(3000) >= 1500)
    timestamps = true_times + np.random.default_rng(0).normal(0, 0.005, 3000)
    markers = make_xdf_stream("cues", "Markers", 0, true_times[[200, 1400, 1600, 2900]], list("abcd"))
    recording = read(write_xdf(tmp_path / "a.xdf", [make_eeg_stream(timestamps=timestamps), markers]))
    assert (recording.sfreq, recording.breaks) == (100, (1500,))
    np.testing.assert_allclose(recording.event_onsets * 100, [200, 1400, 1600, 2900], atol=1.3)


def test_contradicted_nominal_rate_requires_sfreq(tmp_path):
    path = write_xdf(
        tmp_path / "a.xdf", [make_eeg_stream(rate=250), make_xdf_stream("cues", "Markers", 0, [910], ["a"])]
    )
    with pytest.raises(AmanetError, match="indicate 100 Hz"):
        read(path)
    recording = read(path, sfreq=100)
    assert (recording.sfreq, recording.event_onsets.tolist()) == (100, [pytest.approx(10)])


def test_excessive_sample_count_is_rejected(tmp_path):
    path = write_xdf(
        tmp_path / "a.xdf", [make_eeg_stream(), make_xdf_stream("cues", "Markers", 0, [901], ["a"])]
    )
    original, corrupted = (struct.pack("<HIBI", 3, 2, 4, count) for count in (1, 2**32 - 1))
    path.write_bytes(path.read_bytes().replace(original, corrupted))
    with pytest.raises(AmanetError, match="declares 4,294,967,295 samples"):
        read(path)


def test_understated_sample_count_is_rejected(tmp_path):
    path = write_xdf(tmp_path / "a.xdf", [make_eeg_stream(timestamps=TIMES[:50], values=EEG[:50])])
    original, corrupted = (struct.pack("<HIBI", 3, 1, 4, count) for count in (50, 0))
    path.write_bytes(path.read_bytes().replace(original, corrupted))
    with pytest.raises(AmanetError, match="declares 0 samples"):
        read(path)
