"""MOABB's loaders, run on synthetic files in its cache."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from data.writers import make_noise, make_recording, write_recording
from scipy.io import savemat

from amanet import evaluate
from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError

pytestmark = pytest.mark.isolated

TRIAL_STARTS = np.array([100, 2100, 4100, 6100])
HANDS = ["left hand", "right hand"]
HIGH_GAMMA_MARKERS = ["feet", "left_hand", "rest", "right_hand"]
PHYSIONET_CH_NAMES = [
    name.ljust(4, ".")
    for name in ("Fcz", "C3", "Cz", "C4", "Cpz", "Fp1", "Fpz", "Fp2", "Afz", "Fz", "Pz", "Poz", "Oz", "Iz")
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    monkeypatch.setenv("MNE_DATA", str(tmp_path))
    pytest.importorskip("moabb")
    return tmp_path


def load_subject(dataset, subjects="1", **options):
    return open_subjects(selection=Selection(dataset=dataset, subjects=subjects, **options))[0].load()


def get_load_error(dataset, **options):
    with pytest.raises(AmanetError) as error:
        load_subject(dataset, **options)
    return str(error.value)


def get_advised_paths(message):
    return {url: Path(path) for url, path in re.findall(r"(https?://\S+) as ([^;]+)", message)}


def create_parent(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_bnci(path, n_chans, classes, n_runs, seed):
    """Write a BNCI file, and return the signal of its first run."""
    signals = [make_noise(n_chans, 8500, 10 * seed + run) for run in range(n_runs)]
    metadata = {"fs": 250, "classes": np.array(classes, object), "gender": "female", "age": 22}
    metadata |= {"trial": TRIAL_STARTS + 1, "y": np.resize(np.arange(len(classes)) + 1, 4)}
    runs = [{"X": signal.T.astype(float), "artifacts": np.zeros(4), **metadata} for signal in signals]
    savemat(create_parent(path), {"data": np.array(runs, object)})
    return signals[0]


def write_high_gamma(directory):
    """Write both files of subject 1, and return the training recording."""
    ch_names = ("EEG C3", "EEG M1", "EOG EOGh", "EMG EMG_RH")
    for seed, part in enumerate(("test", "train")):
        recording = replace(make_recording(ch_names, 500.0, 4, seed), event_names=HIGH_GAMMA_MARKERS)
        write_recording(create_parent(directory / part / "1.edf"), recording)
    return recording


def test_2a_is_cut_from_the_cue_two_seconds_into_the_trial(cache):
    directory, classes = cache / "MNE-bnci-data/~bci/database/001-2014", [*HANDS, "feet", "tongue"]
    signal = write_bnci(directory / "A01T.mat", 25, classes, 2, 0)
    write_bnci(directory / "A01E.mat", 25, classes, 2, 1)
    data = load_subject("bci-iv-2a")
    trials = data.cut(None)
    np.testing.assert_allclose(trials.X[1], signal[:22, 2600:3600], atol=1e-4)
    assert trials.y[:4].tolist() == ["left_hand", "right_hand", "feet", "tongue"]
    assert (trials.session[::4].tolist(), trials.run[::4].tolist()) == (list("1122"), list("1212"))
    assert (data.official_test.tolist(), len(data.eog_names)) == ([False] * 8 + [True] * 8, 3)
    assert data.ordered  # sorted by class, but recorded continuously


def test_2b_holds_out_sessions_four_and_five(cache):
    directory = cache / "MNE-bnci-data/~bci/database/004-2014"
    signal = write_bnci(directory / "B02T.mat", 6, HANDS, 3, 0)
    write_bnci(directory / "B02E.mat", 6, HANDS, 2, 1)
    data = load_subject("bci-iv-2b", "02")
    trials = data.cut(None)
    np.testing.assert_allclose(trials.X[0], signal[:3, 850:1850], atol=1e-4)
    assert sorted(set(trials.session[data.official_test])) == ["4", "5"]


def test_high_gamma_is_cut_half_a_second_after_the_cue_and_keeps_the_mastoids(cache):
    recording = write_high_gamma(cache / "MNE-schirrmeister2017-data")
    data = load_subject("high-gamma")
    trials = data.cut(None)
    np.testing.assert_allclose(trials.X[0], recording.signal[:2, 1250:3250], atol=0.01)
    assert trials.y.tolist() == HIGH_GAMMA_MARKERS * 2
    assert data.official_test.tolist() == [False] * 4 + [True] * 4


def test_high_gamma_uses_the_mirror_as_advised(cache, monkeypatch):
    from moabb.datasets import base, download

    def download_from_mirror(nemar_id, code, **options):
        write_high_gamma(download.nemar_store(code, nemar_id) / "sourcedata")

    monkeypatch.setattr(base, "nemar_sourcedata_dl", download_from_mirror)
    assert "MOABB_DOWNLOAD_PROVIDER=auto" in get_load_error("high-gamma")
    monkeypatch.setenv("MOABB_DOWNLOAD_PROVIDER", "auto")
    assert len(load_subject("high-gamma")) == 8


def test_physionet_defaults_to_the_left_and_right_hand(cache):
    directory = cache / "MNE-eegbci-data/files/eegmmidb/1.0.0/S003"
    for runs, options, classes in (
        ((4, 8, 12), {}, ["left_hand", "right_hand"]),
        ((6, 10, 14), {"events": "hands,feet"}, ["hands", "feet"]),
    ):
        paths = [directory / f"S003R{run:02d}.edf" for run in runs]
        assert list(get_advised_paths(get_load_error("physionet", subjects="3", **options)).values()) == paths
        for run, path in zip(runs, paths, strict=True):
            recording = make_recording(PHYSIONET_CH_NAMES, 160.0, 4, run)
            write_recording(create_parent(path), replace(recording, event_names=["T0", "T1", "T0", "T2"]))
        data = load_subject("physionet", "3", **options)
        trials = data.cut(None)
        assert (trials.y.tolist(), trials.run.tolist()) == (classes * 3, list("112233"))
        assert data.official_test is None
        np.testing.assert_allclose(trials.X[-1], recording.signal[:, 2720:3360], atol=0.01)


def test_other_datasets_are_cut_at_their_interval(cache):
    directory = cache / "MNE-bnci-data/~bci/database/002-2014"
    signal = write_bnci(directory / "S01T.mat", 15, ["right hand", "feet"], 2, 0)
    write_bnci(directory / "S01E.mat", 15, ["right hand", "feet"], 2, 1)
    np.testing.assert_allclose(load_subject("BNCI2014_002").cut(None).X[0], signal[:, 850:2100], atol=1e-4)


def test_cho2017_is_scored_by_trial_although_moabb_sorts_it_by_class():
    (path,) = get_advised_paths(get_load_error("Cho2017")).values()
    left, right = (
        make_noise(68, 15 * 896, seed).astype(float) for seed in (0, 1)
    )  # 15 epochs of 7 s at 128 Hz
    samples = np.arange(left.shape[1]) % 896 - 256  # relative to the cue
    mu = left.std() * np.sin(2 * np.pi * 10 * samples / 128) * ((samples >= 0) & (samples < 384))
    left[12] += mu  # C3
    right[49] += mu  # C4
    cues = (samples == 0).astype(int)
    eeg = {"imagery_left": left, "imagery_right": right, "imagery_event": cues, "srate": 128}
    savemat(create_parent(path), {"eeg": eeg})
    selection = Selection(dataset="Cho2017", subjects="1", channels="C3,Cz,C4")
    results = evaluate(selection=selection, model="tangent-space", jobs=1)
    assert (results["verdict"], results["n_independent"], results["accuracy"]) == ("works", 30, 1)
    assert not results["controls"]["time"]["ran"]


def test_nguyen2017_gives_one_epoch_per_trial(tmp_path, monkeypatch):
    from moabb.datasets import Nguyen2017_SL

    cells = np.empty((2, 4), object)
    for seed, index in enumerate(np.ndindex(cells.shape)):
        cells[index] = make_noise(64, 1280, seed)
    savemat(tmp_path / "1.mat", {"eeg_data_wrt_task_rep_no_eog_256Hz_last_beep": cells})
    monkeypatch.setattr(Nguyen2017_SL, "data_path", lambda *args, **kwargs: str(tmp_path / "1.mat"))
    data = load_subject("Nguyen2017_SL")
    assert (data.y.tolist(), data.ordered) == (["cooperate"] * 4 + ["in"] * 4, False)


@pytest.mark.parametrize(("labels", "ordered"), [([1, 1, 2, 2], False), ([1, 2, 2, 1], True)])
def test_a_file_of_epochs_is_unordered_only_if_sorted_by_class(tmp_path, monkeypatch, labels, ordered):
    from moabb.datasets import Weibo2014

    savemat(tmp_path / "1.mat", {"data": make_noise(64, 6400, 0).reshape(64, 1600, 4), "label": labels})
    monkeypatch.setattr(Weibo2014, "data_path", lambda *args, **kwargs: str(tmp_path / "1.mat"))
    data = load_subject("Weibo2014")
    assert (len(data), data.ordered) == (4, ordered)


def test_files_saved_as_advised_are_loaded():
    paths = get_advised_paths(get_load_error("bci-iv-2b"))
    assert [url.rpartition("/")[2] for url in paths] == ["B01T.mat", "B01E.mat"]
    for seed, path in enumerate(paths.values()):
        write_bnci(path, 6, HANDS, 2, seed)
    assert len(load_subject("bci-iv-2b")) == 16


@pytest.mark.parametrize(
    ("dataset", "host"), [("Stieger2021", "api.figshare.com"), ("Zhou2016", "zenodo.org")]
)
def test_a_failed_listing_is_not_presented_as_a_file_to_save(dataset, host):
    message = get_load_error(dataset)
    assert f"could not query {host}" in message
    assert not re.search("save|mirror", message, re.IGNORECASE)


def test_shin2017_downloads_only_after_its_terms_are_accepted(cache):
    assert "`accept_terms=True`" in get_load_error("Shin2017A")
    message = get_load_error("Shin2017A", accept_terms=True)
    assert list(get_advised_paths(message).values()) == [cache / "MNE-eegfnirs-data/EEG.zip"]
    assert "mirror" not in message


def test_library_failures_and_corrupt_files_are_distinguished(cache, monkeypatch):
    from moabb.datasets import Cho2017

    (path,) = get_advised_paths(get_load_error("Cho2017")).values()
    create_parent(path).write_bytes(bytes(range(256)))
    assert "a file is unreadable" in get_load_error("Cho2017")

    def load_with_removed_montage(self, subject):
        raise ValueError("Invalid montage name")

    monkeypatch.setattr(Cho2017, "_get_single_subject_data", load_with_removed_montage)
    assert re.search(
        r"MOABB \S+ failed with MNE \S+ \(ValueError: Invalid montage", get_load_error("Cho2017")
    )


@pytest.mark.parametrize(
    ("dataset", "subjects", "message"),
    [
        ("nothing", "1", "not a motor-imagery"),
        ("BNCI2014_008", "1", "not a motor-imagery"),
        ("bci-iv-2a", "10", "from 1 to 9"),
    ],
)
def test_unknown_datasets_and_subjects_are_rejected(dataset, subjects, message):
    assert message in get_load_error(dataset, subjects=subjects)


def test_tls_certificates_are_verified(monkeypatch):
    import requests

    verify_flags = []

    def send_request(adapter, request, verify, **options):
        verify_flags.append(bool(verify))
        raise requests.exceptions.SSLError(request=request)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_request)
    assert "download failed (SSLError)" in get_load_error("bci-iv-2b")
    assert set(verify_flags) == {True}
