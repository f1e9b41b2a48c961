from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amanet
from amanet import AmanetError, Decoder, Recording, Selection
from amanet.cli import main
from amanet.decoding.montage import TEMPLATE_SITES
from amanet.decoding.pretraining import loading, training
from amanet.decoding.pretraining.blocks import label_physionet_run
from amanet.decoding.pretraining.montages import draw_montage
from tests.decoding_helpers import compute_accuracy, make_trials, write_npz

SPARSE, DENSE = ("C3", "Cz", "C4"), ("FC3", "FC4", "C3", "C4", "CP3", "CP4")


def make_subjects():
    first, second = make_trials(1, 1, ch_names=SPARSE), make_trials(2, 2, 160.0, ch_names=DENSE)
    second = replace(second, y=np.where(second.y == "left", "LH", "RH"))
    return [replace(first, subject=np.array("a")), replace(second, subject=np.array("b"))]


def test_command_learns_from_mixed_montages_and_spellings(tmp_path):
    subjects, path = make_subjects(), tmp_path / "lab.amanet"
    files = [write_npz(tmp_path / f"sub-0{i}.npz", trials) for i, trials in enumerate(subjects, 1)]
    assert main(["pretrain", *files, "--out", str(path), "--steps", "120", "--n-networks", "1"]) == 0
    template, trials = Decoder.load(path), make_trials(3, 3, ch_names=("C4", "C3"))
    assert template.classes.tolist() == ["left_hand", "right_hand"]
    assert compute_accuracy(template.specialize_for(trials), trials, adapt=True) > 0.75
    assert template.find_copies(subjects[1])
    assert not template.find_copies(trials)


def test_result_depends_only_on_the_seed_and_resumes_from_checkpoints(tmp_path, monkeypatch):
    def pretrain(**options):
        decoder = amanet.pretrain(make_subjects(), steps=2, n_networks=2, **options)
        return np.stack([network.vector for network in decoder.model.networks])

    expected = pretrain(jobs=1, checkpoints=tmp_path)
    np.testing.assert_array_equal(pretrain(jobs=2), expected)
    assert not np.array_equal(pretrain(seed=1, checkpoints=tmp_path), expected)
    monkeypatch.setattr(training, "_train_network", None)
    np.testing.assert_array_equal(pretrain(checkpoints=tmp_path), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda trials: replace(trials, ch_names=("a", "b", "c")), "Subject 1: .* electrode positions"),
        (lambda trials: replace(trials, X=trials.X[..., :400]), "Widen `window`"),
        (lambda trials: trials[trials.y == "left"], "two classes"),
    ],
)
def test_unusable_data_is_rejected(change, message):
    with pytest.raises(AmanetError, match=message):
        amanet.pretrain(change(replace(make_trials(), subject=np.array("1"))), steps=1)


@given(st.sets(st.sampled_from([*TEMPLATE_SITES, "T9", "T10", "O1", "Fp2"])), st.integers(0, 999))
def test_every_drawn_channel_varies_with_the_recording_near_its_sites(names, seed):
    ch_names = sorted(names | {"C3", "C4"})
    derivation, site_weights = draw_montage(ch_names, np.random.default_rng(seed))
    assert derivation.shape == (len(site_weights), len(ch_names))
    for row, weights in zip(derivation, site_weights, strict=True):
        source, site = ch_names[row.argmax()], TEMPLATE_SITES[weights.argmax()]
        assert row.max() > 0
        if weights.any() and site[-1] != "z":
            assert int(source[-1]) % 2 == int(site[-1]) % 2  # the same hemisphere


def test_physionet_runs_are_labelled_by_their_numbers():
    run = Recording(np.zeros((1, 9600), np.float32), 160.0, ("C3",), [0, 4, 8], ["T0", "T1", "T2"])
    assert label_physionet_run("S030R04.edf", run).event_names.tolist() == ["rest", "left_hand", "right_hand"]
    assert label_physionet_run("S030R09.edf", run).event_names.tolist() == ["rest", "both_hands", "feet"]
    assert label_physionet_run("S030R01.edf", run).event_names.tolist() == ["rest"] * 14
    assert label_physionet_run("S030R02.edf", run) is None
    assert label_physionet_run("day1.edf", run) is run


def test_physionet_dataset_has_all_runs_of_the_pretraining_subjects(monkeypatch):
    monkeypatch.setattr("mne.datasets.eegbci.load_data", lambda subjects, runs, **_: (subjects, runs))
    subjects, runs = loading.download_physionet(Selection(dataset="physionet"))
    assert set(subjects) == set(range(24, 110)) - {88, 89, 92, 100}
    assert runs == list(range(1, 15))
