"""Each test injects one source of class information, and checks that the verdict names it."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_eeg import (
    QUICK,
    SFREQ,
    make_band_noise,
    make_imagery,
    make_labels,
    make_recording,
    make_trials,
    place_on_channel,
)

from amanet import Selection, evaluate, study
from amanet.evaluation.evidence import CONFOUND_ALPHAS
from amanet.evaluation.grouping import group_trials
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.splitters import make_split
from amanet.models.registry import resolve_recipe


def get_significant_controls(results):
    controls = {name: results["controls"][name] for name in CONFOUND_ALPHAS}
    return {name: control["exposed"] for name, control in controls.items() if control["fires"]}


def make_gaze(rng, label, n_times):
    step = (4 if label == "left" else -4) * np.hanning(n_times)
    return place_on_channel("Fp1", step) - place_on_channel("Fp2", step) + make_imagery(rng, label, n_times)


def test_imagery_works_and_the_montage_decides_which_controls_run():
    results = evaluate(make_recording(make_labels(), during=make_imagery), **QUICK)
    assert (results["verdict"], results["above_chance"], get_significant_controls(results)) == (
        "works",
        True,
        {},
    )
    skipped = {name for name, control in results["controls"].items() if not control["ran"]}
    assert skipped == {"temporal", "occipital"}


def test_noise_and_shuffled_labels_give_no_evidence():
    for results in (
        evaluate(make_recording(make_labels()), **QUICK),
        evaluate(make_recording(make_labels(), during=make_imagery), shuffle_labels=True, **QUICK),
    ):
        assert (results["verdict"], results["above_chance"]) == ("no evidence of decoding", False)


@pytest.mark.parametrize(
    ("band", "channels", "verdict"),
    [((1, 30), None, "suspect"), ((1, 30), "C3,Cz,C4", "suspect"), ((8, 30), None, "works")],
)
def test_gaze_is_suspect_only_within_the_band(band, channels, verdict):
    data = make_recording(make_labels(), during=make_gaze)
    results = evaluate(data, band=band, selection=Selection(channels=channels), **QUICK)
    assert (results["verdict"], get_significant_controls(results)) == (
        verdict,
        {"eyes": verdict == "suspect"},
    )
    assert "eye movements" in results["reason"] + "".join(results["cautions"])


@pytest.mark.parametrize(("muscle_band", "verdict"), [((20, 60), "suspect"), ((44, 60), "works")])
def test_muscle_activity_is_suspect_only_within_the_band(muscle_band, verdict):
    def make_emg(rng, label, n_times):
        burst = place_on_channel("Cz", 4 * (label == "left") * make_band_noise(rng, n_times, muscle_band))
        return burst + make_imagery(rng, label, n_times)

    results = evaluate(make_recording(make_labels(), during=make_emg), band=(8, 30), **QUICK)
    assert (results["verdict"], get_significant_controls(results)) == (
        verdict,
        {"muscles": verdict == "suspect"},
    )


def test_pre_cue_class_information_is_suspect():
    results = evaluate(make_recording(make_labels(), during=make_imagery, span=(-1, 1)), **QUICK)
    assert (results["verdict"], get_significant_controls(results)) == ("suspect", {"before_cue": True})


@pytest.mark.parametrize("split", [None, "trial"])
@pytest.mark.parametrize("n_blocks", [2, 4, 8, 12, 20])
def test_drift_in_a_block_design_never_works(n_blocks, split):
    data = make_recording(np.repeat(["left", "right"] * (n_blocks // 2), 120 // n_blocks), seed=n_blocks)
    steps = np.random.default_rng(n_blocks).normal(size=data.signal.shape) / np.sqrt(100 * SFREQ)
    drifting = replace(data, signal=(data.signal * np.exp(steps.cumsum(axis=1))).astype(np.float32))
    results = evaluate(drifting, split=split, **QUICK)
    assert results["verdict"] != "works"
    assert not results["above_chance"]
    assert results["n_independent"] == n_blocks


def test_imagery_in_enough_blocks_works():
    results = evaluate(make_recording(np.repeat(["left", "right"] * 6, 6), during=make_imagery), **QUICK)
    assert (results["verdict"], results["n_independent"]) == ("works", 12)


def test_trials_sorted_by_class_are_suspect_unless_unordered():
    trials = make_trials(labels=np.repeat(["left", "right"], 20))
    results = evaluate(trials, **QUICK)
    assert (results["verdict"], get_significant_controls(results)) == ("suspect", {"time": True})
    assert "`unordered=True`" in results["advice"]
    assert evaluate(trials, unordered=True, **QUICK)["verdict"] == "works"


def test_too_few_trials_give_no_conclusion():
    results = evaluate(make_trials(8, strength=5), **QUICK)
    assert (results["verdict"], results["above_chance"]) == ("too few trials", False)
    assert "%" not in results["reason"]


def test_skipped_control_gives_its_cause_and_a_caution():
    trials = make_trials()
    results = evaluate(
        replace(trials, X=trials.X[:, 2:], ch_names=trials.ch_names[2:]), band=(1, 30), **QUICK
    )
    assert "no EOG or frontal channel" in results["controls"]["eyes"]["detail"]
    assert "before the cue" in results["controls"]["before_cue"]["detail"]
    assert "no channel could test" in " ".join(results["cautions"])


def test_enough_permutations_replace_the_label_test():
    results = evaluate(make_trials(24), permutations=19, folds=2, **QUICK)
    assert (results["chance"]["method"], results["chance"]["p_value"]) == ("refitted", 0.05)
    assert results["above_chance"]
    assert np.mean(results["permutations"]["accuracies"]) == pytest.approx(0.5, abs=0.1)


def test_one_session_per_class_gives_no_conclusion():
    trials = make_trials(labels=np.repeat(["left", "right"], 20), session=np.repeat(["1", "2"], 20))
    results = evaluate(trials, **QUICK)
    assert (results["verdict"], results["above_chance"]) == ("too few trials", False)
    assert "2 blocks" in results["reason"]


def test_study_marks_variants_exposed_to_gaze(tmp_path):
    variants = {f"from {low} Hz": resolve_recipe(model="csp-lda", band=(low, 30)) for low in (8, 1)}
    (table,) = study(variants, make_recording(make_labels(), during=make_gaze), tmp_path, jobs=1).values()
    assert table.rows[0]["suspect"] is None and "eye movements" in table.rows[1]["suspect"]
    for suffix in ("md", "tex", "svg"):
        assert "from 1 Hz (suspect)" in (tmp_path / f"variants.{suffix}").read_text()


def test_dataset_with_stacked_classes_gets_stratified_folds_and_no_drift_control():
    recording = make_recording(np.repeat(["left", "right"], 20), during=make_imagery)
    results = evaluate(replace(recording, ordered=False), folds=2, **QUICK)
    assert (results["verdict"], results["n_independent"]) == ("works", 40)
    assert not results["controls"]["time"]["ran"]


def test_unordered_trials_get_stratified_folds():
    trials = make_trials(labels=np.repeat(["left", "right"], 20))
    grouping = group_trials(trials, ordered=False)
    folds = make_split(grouping, SplitOptions(unordered=True), 0).folds
    assert [sorted(trials.y[fold.test]) for fold in folds] == [["left"] * 4 + ["right"] * 4] * 5
