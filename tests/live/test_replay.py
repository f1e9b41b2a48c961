import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from amanet import AmanetError, LiveDecoder, Selection, replay, simulate
from amanet.cli import main
from amanet.data.readers.fif import write_fif
from amanet.data.subjects import open_subjects
from amanet.live.options import Policy


def test_the_command_scores_a_recording_and_saves_its_decisions(model_file, later_run, tmp_path, capsys):
    write_fif(later_run, tmp_path / "run.fif")
    out = tmp_path / "decisions.jsonl"
    assert (
        main(["replay", str(tmp_path / "run.fif"), "--model", str(model_file), "--json", "--out", str(out)])
        == 0
    )
    score = json.loads(capsys.readouterr().out)
    assert (score["n_cues"], score["simulated"], score["n_trained_on"]) == (8, True, 0)
    assert score["hits"] > score["chance"]["hits"] + 2 and score["false_activations_per_minute"] <= 2
    assert score["hits"] >= 5 and 0.3 < score["seconds_to_decision"] < 4
    assert len(out.read_text().splitlines()) == int(10 * later_run.duration)


@pytest.fixture(scope="module")
def result(decoder, later_run):
    return replay(later_run, decoder)


@pytest.fixture(scope="module")
def rest_run():
    """A minute without imagery, marked as in PhysioNet's rest runs."""
    recording = simulate(9, strength=0, seed=3)
    return replace(recording, event_onsets=np.zeros(1), event_names=np.array(["T0"]), classes=None)


def test_several_files_and_pure_rest_are_pooled(decoder, later_run, rest_run, result):
    pooled = replay([later_run, rest_run], decoder, events="left,right")
    (_, cued), (_, rest) = pooled.files
    assert (cued, rest.n_cues, pooled.score.hits) == (result.score, 0, cued.hits)
    assert pooled.score.rest_seconds == pytest.approx(cued.rest_seconds + rest.rest_seconds)
    assert pooled.curve[2] == pooled.score
    rates = {limit: score.false_activations_per_minute for limit, score in pooled.curve.items()}
    assert rates[0.5] < rates[8]
    assert rest_run.name in pooled.summary()


def test_false_activations_follow_the_option_once_the_decoders_bias_is_learned(decoder):
    signal = simulate(46, strength=0, seed=4).signal
    decisions = LiveDecoder(decoder, max_false_activations=1).push_batch(signal)[600:]
    n_activations = sum(not before.label and bool(now.label) for before, now in pairwise(decisions))
    assert n_activations / (len(decisions) / 600) <= 1.5


def test_the_curve_equals_a_replay_with_that_option(decoder, later_run, result):
    assert result.curve[8] == replay(later_run, decoder, policy=Policy(max_false_activations=8)).score


def test_the_pretrained_model_is_scored_on_the_cued_classes(later_run):
    score = replay(later_run, "pretrained").score
    assert score.n_cues == 8 and score.hits > 2 * score.wrong + 2


def test_several_recordings_cannot_be_played(later_run):
    with pytest.raises(AmanetError, match="one recording to play"):
        replay([later_run, later_run])


def test_a_longer_dwell_trades_delay_for_fewer_activations(decoder, later_run):
    policies = [Policy(threshold=0.7, dwell=dwell) for dwell in (0, 1.5)]
    quick, careful = (replay(later_run, decoder, policy=policy).score for policy in policies)
    assert careful.seconds_to_decision > quick.seconds_to_decision
    assert careful.false_activations + careful.wrong < quick.false_activations + quick.wrong


def test_markers_need_their_classes(decoder, later_run, result):
    coded = np.where(later_run.event_names == "left", "T1", "T2")
    recording = replace(later_run, event_names=coded, classes=None)
    with pytest.raises(AmanetError, match="T1 × 4"):
        replay(recording, decoder)
    with pytest.raises(AmanetError, match="no class feet"):
        replay(recording, decoder, Selection(events="T1=left,T2=feet"))
    swapped = replay(recording, decoder, Selection(events="T1=right,T2=left")).score
    assert swapped.hits == result.score.wrong < swapped.wrong


def test_training_signal_is_refused(decoder, later_run):
    with pytest.raises(AmanetError, match="was trained on"):
        replay(simulate(30, classes=("left", "right"), strength=0.7), decoder)
    seen = open_subjects([later_run])[0].load().cut(None).fingerprint
    with pytest.raises(AmanetError, match="trained on 3 "):  # a model file of format 1
        replay(later_run, replace(decoder, fingerprints=seen[:3]))


def test_no_window_crosses_a_break(decoder, later_run):
    decisions = replay(replace(later_run, breaks=(5000,)), decoder).decisions
    assert {decision.status for decision in decisions if 20 < decision.time <= 22} == {"gap"}


def test_cut_trials_play_end_to_end(decoder, later_run):
    score = replay(open_subjects([later_run])[0].load().cut(None), decoder).score
    assert (score.n_cues, score.false_activations_per_minute) == (8, None)


@pytest.mark.parametrize(
    ("rows", "value", "cause"),
    [
        (slice(None), 0, "every channel"),
        (slice(None), np.nan, "every channel"),
        (slice(6), 0, "Flat signal on"),
    ],
)
def test_signal_that_allows_no_decision_is_refused_and_not_scored(decoder, later_run, rows, value, cause):
    signal = later_run.signal.copy()
    signal[rows] = value
    with pytest.raises(AmanetError, match=cause):
        replay(replace(later_run, signal=signal), decoder)


def test_the_data_options_apply_to_a_recording_in_memory(decoder, later_run, result):
    renamed = replace(later_run, ch_names=("X", *later_run.ch_names[1:]))
    selection = Selection(rename={"X": later_run.ch_names[0]})
    assert replay(renamed, decoder, selection).score == result.score
    with pytest.raises(AmanetError, match="which the model requires"):
        replay(later_run, decoder, Selection(channels=later_run.ch_names[:1]))
