"""BrainVision, EEGLAB, FIF, BIDS and .npz."""

import io
import json
import zipfile
from dataclasses import replace

import eeglabio.raw
import mne
import numpy as np
import pytest
from data.writers import make_noise, make_raw, make_recording, write_npz, write_recording, write_rows
from scipy.io import savemat

from amanet.data.readers.dispatch import read
from amanet.data.readers.fif import write_fif
from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError


def make_structs(**columns):
    return np.array(list(zip(*columns.values(), strict=True)), [(name, object) for name in columns])


def write_set(path, data, n_chans, n_times, n_epochs=1, xmin=0.0, **fields):
    sizes = {"nbchan": n_chans, "pnts": n_times, "trials": n_epochs, "srate": 100.0, "xmin": xmin}
    savemat(path, {"EEG": {"data": data, **sizes, **fields}}, appendmat=False)
    return path


def test_brainvision_keeps_voltages_and_breaks_at_a_new_segment(tmp_path):
    header = write_recording(tmp_path / "a.vhdr", make_recording(("FP1", "C3", "Skin"), n_cues=2))
    header.write_text(header.read_text("utf-8").replace("Skin,,0.1,µV", "Skin,,0.1,µS"), "utf-8")
    with (tmp_path / "a.vmrk").open("a") as markers:
        markers.write("Mk8=New Segment,,651,1,0\nMk9=Stimulus,S  1,701,1,0\nMk10=Stimulus,S  1,99999,1,0\n")
    recording = read(header)
    assert (recording.ch_names, recording.breaks) == (("Fp1", "C3"), (650,))
    assert sorted(recording.event_names) == ["Stimulus/S  1", "left", "right"]
    assert "may be truncated" in " ".join(recording.notes)


def test_brainvision_reports_a_missing_or_truncated_signal_file(tmp_path):
    header, signal = write_recording(tmp_path / "a.vhdr", make_recording(n_cues=1)), tmp_path / "a.eeg"
    signal.write_bytes(signal.read_bytes()[:-5])
    with pytest.raises(AmanetError, match=r"a\.eeg is truncated"):
        read(header)
    signal.unlink()
    with pytest.raises(AmanetError, match=r"requires a\.eeg"):
        read(header)


def test_eeglab_epochs_are_labeled_by_the_event_at_time_zero(tmp_path):
    X = make_noise(6, 100).reshape(3, 2, 100)
    events = make_structs(type=["fix", 4.0, 5.0, "press", 4.0], latency=[2.0, 21.0, 121.0, 150.0, 221.0])
    chanlocs = make_structs(labels=["C3", "lower"], type=["", "EOG"])
    trials = read(
        write_set(tmp_path / "a.set", X.transpose(1, 2, 0), 2, 100, 3, -0.2, event=events, chanlocs=chanlocs)
    )
    assert (trials.y.tolist(), trials.tmin, trials.eog_names) == (["4", "5", "4"], -0.2, ("lower",))
    np.testing.assert_array_equal(trials.X, X[:, :1])


def test_eeglab_finds_a_renamed_fdt_and_breaks_at_boundaries(tmp_path):
    signal = make_noise(2, 500)
    signal.T.tofile(tmp_path / "a.fdt")
    events = make_structs(type=["boundary", "go"], latency=[200.5, 301.0], duration=[40.0, np.empty(0)])
    recording = read(write_set(tmp_path / "a.set", "C:\\old\\name.fdt", 2, 500, event=events))
    np.testing.assert_array_equal(recording.signal, signal)
    assert (recording.breaks, recording.event_onsets.tolist()) == ((200,), [3.0])
    with pytest.raises(AmanetError, match="the limit is"):
        read(write_set(tmp_path / "a.set", "a.fdt", 2, 10**12))


def test_eeglab_hdf5_matches_mne(tmp_path):
    path, annotations = tmp_path / "a.set", [["a", "b"], np.array([1.0, 2.5]), np.zeros(2)]
    eeglabio.raw.export_set(
        str(path), make_noise(2, 500) * 1e-6, 100.0, ["C3", "C4"], annotations=annotations, fmt="v7.3"
    )
    recording, raw = read(path), mne.io.read_raw_eeglab(path)
    np.testing.assert_allclose(recording.signal, raw.get_data(units="uV"), atol=1e-3)
    assert (recording.ch_names, recording.event_names.tolist()) == (("C3", "C4"), ["a", "b"])
    np.testing.assert_allclose(recording.event_onsets, raw.annotations.onset)


def test_fif_onsets_are_relative_to_the_cropped_start(tmp_path):
    original = make_recording(n_cues=3)
    make_raw(original).crop(tmin=4).save(tmp_path / "a_raw.fif.gz")
    recording = read(tmp_path / "a_raw.fif.gz")
    assert recording.event_onsets.tolist() == [3, 8]
    np.testing.assert_allclose(recording.signal, original.signal[:, 400:], rtol=1e-6)


def test_fif_events_can_come_from_a_stim_channel(tmp_path):
    values = np.vstack([make_noise(1, 500) * 1e-6, np.repeat([0, 253, 254, 0, 255], 100)])
    mne.io.RawArray(values, mne.create_info(["Cz", "STI 014"], 100, ["eeg", "stim"])).save(tmp_path / "a.fif")
    assert read(tmp_path / "a.fif").event_names.tolist() == ["253", "254", "255"]


@pytest.mark.parametrize(
    ("offset", "value", "message"), [(44, 2**31 - 1, "truncated"), (48, 36, "invalid FIF tag at byte 36")]
)
def test_oversized_or_cyclic_fif_tags_are_rejected(tmp_path, offset, value, message):
    content = bytearray(write_recording(tmp_path / "a.fif", make_recording(n_cues=1)).read_bytes())
    content[offset : offset + 4] = value.to_bytes(4)
    (tmp_path / "a.fif").write_bytes(content)
    with pytest.raises(AmanetError, match=message):
        read(tmp_path / "a.fif")


def test_fif_epochs_keep_their_labels_times_and_bad_channels(tmp_path):
    raw = make_raw(make_recording(n_cues=4))
    raw.info["bads"] = ["Cz"]
    epochs = mne.Epochs(raw, tmin=-1, tmax=2, baseline=None)
    epochs.save(tmp_path / "any-name.fif")
    trials = read(tmp_path / "any-name.fif")
    assert (trials.y.tolist(), trials.tmin, trials.bads) == (["left", "right"] * 2, -1, ("Cz",))
    assert trials.onset.tolist() == [2, 7, 12, 17]
    np.testing.assert_allclose(trials.X, epochs.get_data(units="uV"), rtol=1e-5)


def test_written_fif_restores_its_metadata(tmp_path):
    classes = {"hum": "hum", "rest": "rest"}
    original = make_recording(
        simulated=True, classes=classes, window=(0, 3), breaks=(800,), rejected=((12.5, 13),)
    )
    write_fif(replace(original, event_names=["hum", "rest"] * 5), tmp_path / "a.fif")
    data = open_subjects(tmp_path / "a.fif")[0].load()
    assert (data.simulated, data.events, data.window) == (True, classes, (0, 3))
    assert data.cut(None).position.tolist() == [1, *range(4, 11)]


def write_bids(root, stem, seed=0):
    directory = root.joinpath(*stem.split("_")[:2], "eeg")
    directory.mkdir(parents=True, exist_ok=True)
    (root / "dataset_description.json").write_text(json.dumps({"Name": "x", "BIDSVersion": "1.9.0"}))
    write_recording(
        directory / f"{stem}_eeg.edf", make_recording(("C3", "Cz", "C4", "X1"), n_cues=2, seed=seed)
    )
    events = [(1, 0, "feet"), (6, "n/a", "tongue")]
    write_rows(directory / f"{stem}_events.tsv", ["\ufeffonset\tduration\ttrial_type"], events, "\t")
    channels = [("C3", "EEG", "good"), ("Cz", "EEG", "bad"), ("C4", "EEG", "n/a"), ("X1", "VEOG", "good")]
    write_rows(directory / f"{stem}_channels.tsv", ["\ufeffname\ttype\tstatus"], channels, "\t")


def test_bids_sidecars_give_events_types_and_names(tmp_path):
    stems = ("sub-01_ses-a_task-mi_run-10", "sub-01_ses-a_task-mi_run-2", "sub-02_ses-a_task-mi_run-1")
    for seed, stem in enumerate(stems):
        write_bids(tmp_path, stem, seed)
    subjects = open_subjects(tmp_path)
    data = subjects[0].load()
    trials = data.cut(None)
    assert [subject.name for subject in subjects] == ["01", "02"]
    assert (trials.ch_names, data.eog_names) == (("C3", "C4"), ("X1",))
    assert (trials.y.tolist(), trials.run.tolist()) == (["feet", "tongue"] * 2, ["2", "2", "10", "10"])
    write_bids(tmp_path, "sub-02_ses-a_task-sleep")
    with pytest.raises(AmanetError, match=r"tasks mi, sleep\. Select one with `task`"):
        open_subjects(tmp_path)
    assert len(open_subjects(tmp_path, Selection(task="mi"))) == 2


@pytest.mark.parametrize("y", [np.arange(10) % 2, np.arange(10) % 2 == 0, np.arange(10) % 2 / 2])
def test_npz_labels_keep_their_type(tmp_path, y):
    trials = open_subjects(write_npz(tmp_path / "a.npz", y=y))[0].load().cut(None)
    assert (trials.y.dtype, trials.y.tolist()) == (y.dtype, y.tolist())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": None}, r"no known layout.*y \(10\), sfreq"),
        ({"X": np.zeros((10, 200))}, r"\(trials, channels, samples\)"),
        ({"X": np.zeros((0, 3, 200)), "y": []}, "no signal"),
        ({"X": make_noise(30, 200).reshape(10, 3, 200) * 1e-6}, "probably `units='V'`"),
        ({"y": ["a"] * 9}, "10 trials but 9 labels"),
        ({"y": np.full(10, np.nan)}, "missing or NaN"),
        ({"y": np.array([{}] * 10)}, "pickled"),
        ({"sfreq": None}, "`sfreq`"),
        ({"sfreq": 0}, "rate of 0 Hz"),
        ({"sfreq": 1e12}, r"rate of 1e\+12 Hz"),
        ({"ch_names": ["C3", "C4"]}, "3 channels but 2 channel names"),
        ({"ch_names": ["C3", "C3", "C4"]}, "several channels named C3"),
        ({"session": [1, 2]}, "2 values of session"),
    ],
)
def test_invalid_npz_names_the_cause(tmp_path, changes, message):
    with pytest.raises(AmanetError, match=message):
        read(write_npz(tmp_path / "a.npz", **changes))


@pytest.mark.parametrize(
    ("shape", "message"), [((10**6, 64, 10**4), "the limit"), ((900, 64, 999), "truncated")]
)
def test_npz_shape_is_validated_before_loading(tmp_path, shape, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(AmanetError, match=message):
        read(tmp_path / "a.npz")
