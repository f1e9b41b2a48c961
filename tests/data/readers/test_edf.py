import numpy as np
import pytest
from data.writers import make_noise, write_edf

from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

EEG = make_noise(3, 1000).astype(int)


def make_channels(unit="uV", names=("C3", "Cz", "C4")):
    return [(name, unit, 100, values) for name, values in zip(names, EEG, strict=True)]


def make_pulses(codes, idle=0, n_samples=1000):
    levels = np.full(n_samples, idle)
    for index, code in enumerate(codes, 1):
        levels[index * n_samples // 10 : index * n_samples // 10 + 3] = code
    return levels


@pytest.mark.parametrize(
    ("unit", "factor"), [("uV", 1), ("µV", 1), ("µV".encode().decode("latin-1"), 1), ("uv", 1), ("mV", 1000)]
)
def test_units_in_any_spelling_give_microvolts(tmp_path, unit, factor):
    np.testing.assert_allclose(
        read(write_edf(tmp_path / "a.edf", make_channels(unit))).signal, EEG * factor, rtol=1e-6
    )


def test_blank_unit_defaults_to_microvolts(tmp_path):
    recording = read(write_edf(tmp_path / "a.edf", make_channels("")))
    np.testing.assert_allclose(recording.signal, EEG)
    assert "`units`" in recording.notes[0]


def test_implausible_unit_requires_units(tmp_path):
    path = write_edf(tmp_path / "a.edf", make_channels("V"))
    with pytest.raises(AmanetError, match="probably `units='uV'`"):
        read(path)
    np.testing.assert_allclose(read(path, units="uV").signal, EEG, rtol=1e-6)


def test_non_eeg_channels_are_excluded(tmp_path):
    others = [("EOG left", "uV", 100, EEG[0]), ("ECG", "uV", 100, EEG[0]), ("Belt", "Ohm", 100, EEG[0])]
    fast = [("Sound", "uV", 400, np.arange(4000))]
    recording = read(
        write_edf(tmp_path / "a.edf", others + make_channels(names=("EEG C3-Ref", "EEG Cz", "c4")) + fast)
    )
    assert (recording.ch_names, recording.eog_names, recording.sfreq) == (
        ("C3", "Cz", "C4"),
        ("EOG left",),
        100,
    )
    np.testing.assert_allclose(recording.signal, EEG)
    assert all(name in " ".join(recording.notes) for name in ("ECG", "Belt", "Sound"))


def test_bdf_status_bits_are_masked(tmp_path):
    status = make_pulses([1, 2, 128]) | 0x110000
    status[450:] ^= 0x010000
    recording = read(write_edf(tmp_path / "a.bdf", [*make_channels(), ("Status", "Boolean", 100, status)]))
    assert recording.event_names.tolist() == ["1", "2", "128"]
    assert recording.event_onsets.tolist() == [1, 2, 3]


@pytest.mark.parametrize(("name", "rate"), [("Marker", 100), ("TRIGGER", 100), ("Status", 50)])
def test_trigger_codes_are_independent_of_unit_and_rate(tmp_path, name, rate):
    trigger = (name, "uV", rate, make_pulses([7, 8], n_samples=10 * rate))
    recording = read(write_edf(tmp_path / "a.edf", [*make_channels(), trigger]))
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["7", "8"], [1, 2])


def test_annotations_have_priority_unless_marker_column_is_set(tmp_path):
    channels = [*make_channels(), ("Status", "", 100, make_pulses([5, 6]))]
    path = write_edf(tmp_path / "a.edf", channels, annotations=[(1, b"a"), (2, b"a")])
    assert read(path).event_names.tolist() == ["a", "a"]
    assert read(path, marker_column="status").event_names.tolist() == ["5", "6"]


def test_edf_plus_d_onsets_account_for_gaps(tmp_path):
    starts = [0, 1, 2, 3, 4, 65, 66, 67, 68, 69]
    annotations = [(1.5, b"before"), (30, b"within"), (66.5, b"after")]
    recording = read(
        write_edf(tmp_path / "a.edf", make_channels(), annotations=annotations, record_starts=starts)
    )
    assert recording.breaks == (500,)
    assert recording.event_names.tolist() == ["before", "after"]
    np.testing.assert_allclose(recording.event_onsets, [1.5, 6.5])
    assert [note for note in recording.notes if "outside" in note] == [
        "Ignored 1 event outside the recorded signal."
    ]


def test_edf_plus_d_gap_of_one_sample_is_a_break(tmp_path):
    starts = [0, 1, 2, 3.01, *np.arange(4, 10) + 0.02]
    path = write_edf(tmp_path / "a.edf", make_channels(), annotations=[], record_starts=starts)
    assert read(path).breaks == (300, 400)


def test_bdf_level_held_at_sample_0_is_not_an_event(tmp_path):
    status = np.repeat([1, 2, 1, 2], 250) | 0x110000
    recording = read(write_edf(tmp_path / "a.bdf", [*make_channels(), ("Status", "Boolean", 100, status)]))
    assert recording.event_names.tolist() == ["2", "1", "2"]
    assert recording.event_onsets.tolist() == [2.5, 5, 7.5]


def test_cable_names_are_not_electrode_positions(tmp_path):
    path = write_edf(tmp_path / "a.edf", make_channels(names=("A3", "B3", "C3")))
    assert read(path).ch_names == ("A3", "B3", "C3 (cable)")
    assert read(path, rename="A3=C3,C3=Pz").ch_names == ("C3", "B3", "Pz")


@pytest.mark.parametrize(
    ("offset", "value", "message"), [(252, b"9999", "9,999 channels"), (236, b"99999999", "the limit is")]
)
def test_header_exceeding_limits_is_rejected(tmp_path, offset, value, message):
    content = bytearray(write_edf(tmp_path / "a.edf", make_channels()).read_bytes())
    content[offset : offset + len(value)] = value
    (tmp_path / "a.edf").write_bytes(content)
    with pytest.raises(AmanetError, match=message):
        read(tmp_path / "a.edf")


def test_unclosed_recording_is_read(tmp_path):
    content = bytearray(write_edf(tmp_path / "a.edf", make_channels()).read_bytes())
    content[236:244] = b"-1      "
    (tmp_path / "a.edf").write_bytes(content[:-7])
    np.testing.assert_allclose(read(tmp_path / "a.edf").signal, EEG[:, :900])


def test_bdf_with_edf_suffix_is_reported(tmp_path):
    path = write_edf(tmp_path / "a.bdf", make_channels()).rename(tmp_path / "a.edf")
    with pytest.raises(AmanetError, match=r"has a \.bdf header"):
        read(path)
