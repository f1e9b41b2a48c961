"""Artifacts that spread to the sensorimotor sites, and verdicts of three classes, on simulated EEG."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from synthetic_eeg import QUICK, SFREQ, make_band_noise, make_labels, make_trials

from amanet import Trials, evaluate
from amanet.data.channels import get_grid_position
from amanet.evaluation.regions import find_kept_channels, group_channels

CAP = ("Fp1", "Fp2", "T7", "C3", "Cz", "C4", "T8", "O1", "O2")
N_TIMES = 256


def project_source(site, waveform):
    distances = np.linalg.norm(np.array(list(map(get_grid_position, CAP))) - get_grid_position(site), axis=1)
    return np.outer(1 / (1 + distances**2 / 2), waveform)


def make_blink(rng, label):
    pulse = np.exp(-np.abs(np.arange(N_TIMES) - rng.uniform(70, 190)) / 4)
    return project_source("Fpz", 150 * pulse * (label == "left"))


def make_jaw_emg(rng, label):
    return project_source("T7" if label == "left" else "T8", 6 * make_band_noise(rng, N_TIMES, (18, 60)))


def make_occipital_alpha(rng, label):
    return project_source("O1" if label == "left" else "O2", 2 * make_band_noise(rng, N_TIMES, (9, 12)))


def make_mu(rng, label):
    site = {"left": "C3", "right": "C4"}.get(label, "Cz")
    return project_source(site, make_band_noise(rng, N_TIMES, (9, 13)))


def simulate_trials(make_source, labels=None, ch_names=CAP, low_pass=None):
    rng, y = np.random.default_rng(0), make_labels(48) if labels is None else labels
    X = np.array([rng.normal(size=(len(CAP), N_TIMES)) + make_source(rng, label) for label in y])
    if low_pass:
        X = signal.sosfiltfilt(signal.butter(10, low_pass, fs=SFREQ, output="sos"), X)
    return Trials(10 * X[:, list(map(CAP.index, ch_names))].astype(np.float32), y, SFREQ, ch_names)


def list_explanations(results):
    return {name for name, control in results["controls"].items() if control["explains"]}


def get_pair_verdicts(results):
    return {"-".join(pair["classes"]): pair["verdict"] for pair in results["pairs"]}


@pytest.mark.parametrize(
    ("make_source", "ch_names", "expected"),
    [
        (make_blink, CAP, "frontal"),
        (make_blink, ("C3", "Cz", "C4"), "low_frequencies"),
        (make_jaw_emg, CAP, "temporal"),
        (make_jaw_emg, ("C3", "Cz", "C4"), "high_frequencies"),
        (make_occipital_alpha, CAP, "occipital"),
    ],
)
def test_artifact_is_suspect_and_named(make_source, ch_names, expected):
    results = evaluate(simulate_trials(make_source, ch_names=ch_names, low_pass=35), folds=3, **QUICK)
    assert (results["verdict"], results["above_chance"]) == ("suspect", True)
    assert expected in list_explanations(results)
    assert any(text.startswith("Not tested: muscle activity.") for text in results["cautions"])


def test_sensorimotor_rhythm_works_despite_volume_conduction():
    results = evaluate(simulate_trials(make_mu), folds=3, **QUICK)
    assert (results["verdict"], list_explanations(results)) == ("works", set())
    assert results["pairs"][0]["sensorimotor_correlation"] > 0.8


def test_ablation_removes_the_information_of_other_sites():
    trials = make_trials()
    results = evaluate(replace(trials, ch_names=("C3", "C4", "O1", "Cz", "O2")), **QUICK)
    assert results["accuracy"] > 0.9 and results["pairs"][0]["sensorimotor_correlation"] < 0.3
    assert "sensorimotor sites alone do not predict" in results["reason"]


def test_decoder_without_sensorimotor_channels_is_suspect():
    results = evaluate(simulate_trials(make_occipital_alpha), channels="O1,O2", folds=3, **QUICK)
    assert results["verdict"] == "suspect"
    assert "None of its channels" in results["reason"]


@pytest.mark.parametrize(("make_source", "verdict"), [(make_mu, "works"), (make_blink, "suspect")])
def test_unnamed_channels_are_judged_by_frequency(make_source, verdict):
    trials = replace(simulate_trials(make_source), ch_names=tuple(f"EEG {n}" for n in range(len(CAP))))
    results = evaluate(trials, folds=3, **QUICK)
    assert results["verdict"] == verdict
    assert any("sensorimotor sites" in text and "`rename`" in text for text in results["cautions"])


def test_regions_cover_bipolar_and_legacy_names():
    names = ["FC3-CP3", "T3", "P3", "Fp1", "F3", "EEG 1"]
    expected = {"sensorimotor": ["FC3-CP3"], "frontal": ["Fp1"], "temporal": ["T3"], "occipital": ["P3"]}
    assert group_channels(names) == expected
    assert (find_kept_channels(names), find_kept_channels(["C3", "C4"])) == ((0,), ())


def test_rest_alone_does_not_earn_the_verdict_for_left_and_right():
    rng = np.random.default_rng(0)
    trials = simulate_trials(make_mu, rng.permutation(np.resize(["left", "right", "rest"], 72)))
    assert evaluate(trials, folds=3, **QUICK)["verdict"] == "works"
    y, is_hand = trials.y.copy(), trials.y != "rest"
    y[is_hand] = rng.permutation(y[is_hand])
    results = evaluate(replace(trials, y=y), folds=3, **QUICK)
    assert (results["verdict"], results["above_chance"]) == ("partial decoding", True)
    expected = {"left-rest": "works", "left-right": "no evidence of decoding", "rest-right": "works"}
    assert get_pair_verdicts(results) == expected
    assert "Not told apart: left vs. right" in results["reason"]


def test_classes_that_never_share_a_run_are_not_told_apart():
    labels = np.concatenate([np.where(make_labels(24) == "left", name, "rest") for name in ("left", "right")])
    trials = replace(simulate_trials(make_mu, labels), run=np.repeat(["1", "2"], 24))
    assert get_pair_verdicts(evaluate(trials, split="trial", **QUICK))["left-right"] == "too few trials"


def test_accuracy_below_the_majority_class_does_not_work():
    train, test = (
        make_trials(40),
        make_trials(seed=1, labels=np.where(make_labels(100) == "left", "left", "right")),
    )
    # Most trials with the signal of "right" get the label of the majority class.
    y = np.where((test.y == "right") & (np.cumsum(test.y == "right") > 15), "left", test.y)
    results = evaluate(train, test=replace(test, y=y), unordered=True, **QUICK)
    assert results["above_chance"] and results["accuracy"] < results["majority_share"]
    assert results["verdict"] == "partial decoding"
    assert "most frequent class would give 85%" in results["reason"]
