"""The layouts of .mat files, in MATLAB 5, compressed and 7.3."""

import hdf5storage
import numpy as np
import pytest
from data.vendor_writers import make_levels, write_biosig_mat
from data.writers import make_noise
from scipy.io import savemat

from amanet.api.inspect import inspect
from amanet.data.readers.dispatch import read
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError

NAMES = ("C3", "Cz", "C4")
SIGNAL = make_noise(3, 2200).astype(float)
POSITIONS = np.array([101.0, 601, 1101, 1601])  # from 1
ONSETS = [1, 6, 11, 16]
X = make_noise(4 * 3, 200).reshape(4, 3, 200).astype(float)


def make_cells(*items):
    cells = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        cells[0, index] = item
    return cells


@pytest.fixture(params=["5", "compressed", "7.3"])
def write_mat(request, tmp_path):
    def write(name, **variables):
        if request.param == "7.3":
            hdf5storage.savemat(
                str(tmp_path / name), variables, store_python_metadata=False, truncate_existing=True
            )
        else:
            savemat(tmp_path / name, variables, do_compression=request.param == "compressed")
        return tmp_path / name

    return write


def assert_events(recording, markers, onsets=ONSETS):
    assert recording.event_names.tolist() == markers
    np.testing.assert_allclose(recording.event_onsets, onsets, atol=1e-6)


def test_bnci_runs_have_cues_eog_and_artifacts(write_mat):
    signal, empty = make_noise(6, 5000).astype(float), np.empty((0, 0))
    run = {"X": signal.T, "trial": np.array([1.0, 2001]), "y": np.array([2.0, 1]), "fs": 250.0}
    run |= {"classes": make_cells("left hand", "right hand"), "artifacts": np.zeros(2)}
    calibration = run | {"trial": empty, "y": empty, "artifacts": empty}
    second = run | {"X": signal.T[::-1], "artifacts": np.array([1.0, 0])}
    path = write_mat("B01E.mat", data=make_cells(calibration, run, second))
    recording = read(path)
    assert (recording.ch_names, len(recording.eog_names), recording.official_test) == (NAMES, 3, True)
    assert_events(recording, ["right hand", "left hand"] * 2, [3, 11, 23, 31])
    trials = open_subjects(path)[0].load().cut(None)
    assert (trials.run.tolist(), trials.subject[0]) == (["1", "1", "2"], "B01")
    np.testing.assert_allclose(trials.X[0], signal[:3, 750:1750], atol=1e-4)


def test_competition_layout_is_scaled_and_test_trials_await_their_labels(write_mat):
    info = {"fs": 100.0, "clab": make_cells(*NAMES)}
    markers = {
        "pos": POSITIONS,
        "y": np.array([1, 2, np.nan, np.nan]),
        "className": make_cells("right", "foot"),
    }
    path = write_mat(
        "data_set_IVa_aa.mat", cnt=np.rint(SIGNAL.T * 10).astype(np.int16), mrk=markers, nfo=info
    )
    np.testing.assert_allclose(read(path).signal, SIGNAL, atol=0.051)
    assert_events(read(path), ["right", "foot", "unlabeled", "unlabeled"])
    assert inspect(path).classes == {"foot": 1, "right": 1}
    write_mat("true_labels_aa.mat", true_y=np.array([1.0, 2, 2, 1]), test_idx=np.array([3.0, 4]))
    assert_events(read(path.parent), ["right", "foot", "foot", "right"])
    with pytest.raises(AmanetError, match="do not match the 4 cues"):
        read(path, labels=write_mat("other.mat", true_y=np.array([2.0, 2, 2, 1])))


def test_competition_classes_may_be_signed_or_one_hot(write_mat):
    info, y = (
        {"fs": 100.0, "clab": make_cells(*NAMES), "classes": make_cells("left", "foot")},
        np.array([1.0, -1, -1, 1]),
    )
    recording = read(write_mat("a.mat", cnt=SIGNAL.T, mrk={"pos": POSITIONS, "y": y}, nfo=info))
    assert_events(recording, ["foot", "left", "left", "foot"])
    markers = {
        "time": (POSITIONS - 1) * 10,
        "y": np.array([y < 0, y > 0], float),
        "className": info["classes"],
    }
    recording = read(write_mat("b.mat", cnt=info | {"x": SIGNAL.T}, mrk=markers))
    assert_events(recording, ["foot", "left", "left", "foot"])
    np.testing.assert_allclose(recording.signal, SIGNAL, atol=1e-4)
    assert_events(read(write_mat("c.mat", cnt=SIGNAL.T, nfo=info)), [], [])


def test_biosig_header_gives_units_labels_and_artifacts(tmp_path):
    events = np.c_[POSITIONS - 1, [769, 770, 783, 783]]
    fields = {
        "Classlabel": [1, 2, 4, np.nan],
        "ArtifactSelection": [0, 1, 0, 0],
        "PhysDim": np.array(["mV"] * 3),
    }
    path = write_biosig_mat(tmp_path / "k3b.mat", SIGNAL / 1000, 100, NAMES, events, **fields)
    np.testing.assert_allclose(read(path).signal, SIGNAL, atol=1e-4)
    assert inspect(path).classes == {"left_hand": 1, "tongue": 1}
    (tmp_path / "true_labels_k3.txt").write_text("1\n2\n4\n3\n")
    assert_events(read(path), ["769", "770", "772", "771"])


def test_openvibe_times_may_start_late(write_mat):
    variables = {"samples": SIGNAL.T, "sampleTime": 5 + np.arange(2200) / 100, "samplingFreq": 100.0}
    recording = read(
        write_mat("a.mat", **variables, channelNames=make_cells(*NAMES), stims=np.array([[6.0, 769, 0]]))
    )
    assert recording.ch_names == NAMES
    assert_events(recording, ["769"], [1])


def test_fieldtrip_trials_are_cropped_to_common_times(write_mat):
    times = np.arange(200) / 100 - 0.5
    data = {"label": make_cells(*NAMES), "fsample": 100.0, "trialinfo": np.array([[1.0, 7], [2, 8], [1, 8]])}
    data |= {"trial": make_cells(X[0], X[1, :, 10:], X[2]), "time": make_cells(times, times[10:], times)}
    trials = read(path := write_mat("a.mat", data=data))
    assert (trials.tmin, trials.y.tolist(), trials.ch_names) == (-0.4, ["1", "2", "1"], NAMES)
    np.testing.assert_allclose(trials.X, X[:3, :, 10:], atol=1e-4)
    assert read(path, variables="labels=data.trialinfo.2").y.tolist() == ["7", "8", "8"]
    with pytest.raises(AmanetError, match="holds 2 datasets"):
        read(path := write_mat("b.mat", first=data, second=data))
    assert len(read(path, variables="signal=second")) == 3


def test_continuous_fieldtrip_has_events(write_mat):
    events = np.array(
        [("trigger", 111.0, 5.0), ("rest", 611.0, np.empty(0))],
        [(key, object) for key in ("type", "sample", "value")],
    )
    data = {
        "label": make_cells(*NAMES),
        "trial": make_cells(SIGNAL),
        "time": make_cells(np.arange(2200) / 100),
    }
    recording = read(write_mat("a.mat", data=data | {"sampleinfo": np.array([11.0, 2210])}, event=events))
    assert recording.sfreq == 100
    assert_events(recording, ["5", "rest"], [1, 6])


def test_eeglab_structure_in_a_mat_file_is_read(write_mat):
    recording = read(write_mat("a.mat", EEG={"data": SIGNAL, "srate": 100.0, "nbchan": 3.0, "pnts": 2200.0}))
    np.testing.assert_allclose(recording.signal, SIGNAL, atol=1e-4)


def test_unknown_layout_lists_its_variables_and_takes_options(write_mat):
    path = write_mat("a.mat", x_train=X.T, x_test=X.T, y_train=np.array([1.0, 2, 2, 1]))
    with pytest.raises(AmanetError, match=r"no known layout.*`variables=.*x_train \(200×3×4\)"):
        read(path)
    with pytest.raises(AmanetError, match="`axes="):
        read(path, variables="signal=x_train", sfreq=100)
    with pytest.raises(AmanetError, match="`sfreq`"):
        read(path, variables="signal=x_train,labels=y_train")
    trials = read(path, variables={"signal": "x_train", "labels": "y_train"}, sfreq=100)
    assert trials.y.tolist() == [1, 2, 2, 1]
    np.testing.assert_allclose(trials.X, X, atol=1e-4)
    assert read(path, variables="signal=x_test", axes="samples,channels,trials", sfreq=100).X.shape == X.shape


def test_continuous_array_takes_labels_per_sample_or_per_onset(write_mat):
    levels = make_levels(zip(POSITIONS.astype(int) - 1, [1, 2, 2, 1], strict=True), 2200, 100).astype(float)
    fields = {"data": SIGNAL.T, "marker": levels, "sampFreq": 100.0, "chnames": make_cells(*NAMES)}
    path = write_mat("a.mat", o=fields, t=POSITIONS, cues=make_cells(*"abba"))
    assert read(path).ch_names == NAMES
    assert_events(read(path), list("1221"))
    assert_events(read(path, variables="labels=cues,onsets=t"), list("abba"))
    with pytest.raises(AmanetError, match="onsets=NAME"):
        read(path, variables="labels=cues")


@pytest.mark.parametrize(
    ("variables", "message"),
    [(None, r"labels but no signal.*\.gdf"), ("eeg=x", "ROLE=NAME"), ("signal=x", "no variable x")],
)
def test_label_file_and_invalid_variables_name_the_cause(tmp_path, variables, message):
    savemat(tmp_path / "A01E.mat", {"classlabel": np.resize([1, 2], 288)})
    with pytest.raises(AmanetError, match=message):
        read(tmp_path / "A01E.mat", variables=variables)


def test_version_4_is_read(tmp_path):
    savemat(tmp_path / "a.mat", {"eeg": SIGNAL, "fs": 100}, format="4")
    np.testing.assert_allclose(read(tmp_path / "a.mat").signal, SIGNAL, atol=1e-4)
