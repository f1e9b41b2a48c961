import json
import math
import shutil
import threading
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from amanet import AmanetError, Decoder, LiveDecoder, Trials, practice, read, replay, simulate
from amanet.cli import main
from amanet.live.options import Page, Source
from amanet.live.practice.learner import OnlineLearner
from amanet.live.practice.profile import open_profile
from amanet.live.practice.scores import SessionScore, summarize_days
from amanet.live.practice.trainer import ProfileTrainer, is_improvement
from amanet.live.sources.simulated import SimulatedStream
from amanet.live.web.outcome import count_significant_hits

pytest.importorskip("aiohttp")
CH_NAMES = ("C3", "Cz", "C4")
QUICK = {
    "source": Source(simulate=True, speed=math.inf, channels=CH_NAMES),
    "page": Page(port=0, browser=False),
    "seed": 0,
}


def simulate_trials(n_trials, seed, strength=0.7):
    """Return a subject whose classes are reversed, so that only learning can decode them."""
    recording = simulate(n_trials, ch_names=CH_NAMES, sfreq=125.0, strength=strength, seed=seed)
    return replace(recording, classes={"left_hand": "right_hand", "right_hand": "left_hand"})


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.*") if path.name != ".lock"}


@pytest.fixture(scope="module")
def first_session(tmp_path_factory):
    """A session of four cues, with a copy of its profile at the last cue, as a kill would leave it."""
    directory, messages, saved = tmp_path_factory.mktemp("practice"), [], threading.Semaphore(0)
    save_profile, pull_chunk = ProfileTrainer.save_profile, SimulatedStream.pull_chunk
    intents = [None]

    def save_and_count(trainer):
        save_profile(trainer)
        saved.release()

    def pull_and_copy(stream, timeout):
        if stream.simulator.intent != intents[-1]:
            intents.append(stream.simulator.intent)
            if len(intents) == 8 and all(saved.acquire(timeout=120) for _ in range(3)):
                shutil.copytree(directory / "me", directory / "killed")
        return pull_chunk(stream, timeout)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(ProfileTrainer, "save_profile", save_and_count)
        monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_and_copy)
        return practice(directory / "me", trials=2, notify=messages.append, **QUICK)


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    return practice(tmp_path_factory.mktemp("replayed"), replay=[simulate_trials(40, 0)])


def test_a_session_keeps_its_recording_score_and_decoder(first_session):
    (score,) = first_session.sessions
    assert (score.class_counts, first_session.complete) == ([2, 2], True) and score.n_hits >= 3
    assert sorted(read(first_session.recording).event_names) == ["left_hand"] * 2 + ["right_hand"] * 2
    decoder = Decoder.load(first_session.decoder)
    assert (decoder.ch_names, decoder.sfreq, decoder.simulated) == (CH_NAMES, 250, True)


def test_a_killed_session_is_recovered_and_continued(first_session):
    killed = first_session.profile.with_name("killed")
    summary = practice(killed, trials=1, **QUICK)
    assert sum(day["n_trials"] for day in summary.days) == 3 + 2
    assert sorted(len(read(path).event_names) for path in (killed / "recordings").iterdir()) == [2, 3]


def test_learning_beats_the_fixed_model_and_the_saved_decoder_runs_live(replayed):
    (score,) = replayed.sessions
    assert score.n_pretrained_hits < 10 and score.n_hits > score.n_pretrained_hits + 10
    assert replayed.n_replacements > 0
    run = simulate_trials(6, 1)
    live_decoder = LiveDecoder(replayed.decoder, run.sfreq, run.ch_names)
    decisions = live_decoder.push(run.signal)
    for onset, marker in list(zip(run.event_onsets, run.event_names, strict=True))[1:]:
        mean = np.mean([item.unsmoothed for item in decisions if 2 < item.time - onset < 4], axis=0)
        assert live_decoder.classes[mean.argmax()] == run.classes[marker]


def test_training_signal_is_not_scored_again(replayed, first_session, tmp_path):
    with pytest.raises(AmanetError, match="was trained on"):
        replay(simulate_trials(40, 0), replayed.decoder)
    with pytest.raises(AmanetError, match="was trained on"):
        practice(shutil.copytree(first_session.profile, tmp_path / "me"), replay=first_session.recording)


def test_an_undecodable_session_scores_at_chance_and_keeps_the_decoder(replayed, tmp_path):
    summary = practice(shutil.copytree(replayed.profile, tmp_path / "me"), replay=[simulate_trials(30, 2, 0)])
    assert summary.sessions[0].n_hits < count_significant_hits(30, 0.5)
    assert summary.decoder.read_bytes() == replayed.decoder.read_bytes()


def test_a_trial_is_scored_before_it_is_learned(tmp_path, monkeypatch):
    sizes, fit_decoder, score_trial = {}, OnlineLearner.fit_decoder, ProfileTrainer.score_trial
    scored = []

    def fit_and_record(learner):
        sizes[decoder := fit_decoder(learner)] = len(learner.training_set.y)
        return decoder

    def score_and_record(trainer, *arguments):
        scored.append(sizes[trainer.decoder])
        return score_trial(trainer, *arguments)

    monkeypatch.setattr(OnlineLearner, "fit_decoder", fit_and_record)
    monkeypatch.setattr(ProfileTrainer, "score_trial", score_and_record)
    monkeypatch.setattr("amanet.live.practice.learner.MAX_TRIALS", 3)
    practice(tmp_path, replay=[simulate_trials(6, 3)])
    assert scored == [0, 1, 2, 3, 3, 3]


def test_decisions_continue_during_learning_and_a_faulty_trial_is_not_scored(tmp_path, monkeypatch):
    fit_decoder, pull_chunk = ProfileTrainer.fit_decoder, SimulatedStream.pull_chunk
    started, pulled = threading.Event(), threading.Event()

    def fit_after_next_pull(trainer):
        started.set()
        assert pulled.wait(120)
        fit_decoder(trainer)

    def pull_then_corrupt(stream, timeout):
        samples, timestamps = pull_chunk(stream, timeout)
        if stream.get_time() > 13.5 and started.wait(120):  # the first cue has ended
            pulled.set()
            samples[:] = np.nan
        return samples, timestamps

    monkeypatch.setattr(ProfileTrainer, "fit_decoder", fit_after_next_pull)
    monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_then_corrupt)
    summary = practice(tmp_path, trials=1, **QUICK)
    assert (summary.sessions[0].n_trials, summary.n_unscored) == (1, 1)


@given(st.lists(st.tuples(st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.booleans()), min_size=1))
def test_a_decoder_that_tests_worse_is_no_improvement(rows):
    first, second, y = np.array(rows).T
    candidate, saved, y = np.c_[first, 1 - first], np.c_[second, 1 - second], y.astype(int)
    assert not is_improvement(saved, saved, y)
    if is_improvement(candidate, saved, y):
        assert np.sum(candidate.argmax(1) == y) >= np.sum(saved.argmax(1) == y)
        assert not is_improvement(saved, candidate, y)


@given(st.integers(1, 300), st.sampled_from([1 / 4, 1 / 3, 1 / 2]))
def test_the_significance_threshold_matches_the_binomial_test(n_trials, chance):
    n_hits = count_significant_hits(n_trials, chance)
    assert binomtest(n_hits - 1, n_trials, chance, "greater").pvalue > 0.05
    assert n_hits > n_trials or binomtest(n_hits, n_trials, chance, "greater").pvalue <= 0.05


def test_sessions_are_pooled_by_date():
    rows = [(2, [10, 10], 15), (1, [30, 10], 30), (2, [20, 20], 39), (3, [0, 0], 0)]
    days = summarize_days([SessionScore(datetime(2027, 1, day), counts, hits) for day, counts, hits in rows])
    assert [(day["date"], day["accuracy"], day["chance"]) for day in days] == [
        ("2027-01-01", 0.75, 0.75),
        ("2027-01-02", 0.9, 0.5),
    ]


def test_a_profile_is_locked(tmp_path):
    with open_profile(tmp_path), pytest.raises(AmanetError, match="Another amanet process"):
        practice(tmp_path, **QUICK)


def test_trials_sorted_by_class_are_rejected(tmp_path):
    X = np.random.default_rng(0).normal(0, 10, (20, 3, 500))
    with pytest.raises(AmanetError, match="repeat the previous"):
        practice(tmp_path / "me", replay=Trials(X, np.repeat(["left", "right"], 10), 125.0, CH_NAMES))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"profile.json": "{"}, [], "profile.json is invalid"),
        ({"profile.json": None}, [], "never overwritten"),
        ({"trials.safetensors": "text"}, [], "trials.safetensors is invalid"),
        ({"decoder.amanet": "text"}, [], "not a model file"),
        ({"simulated": False}, [], "has learned from real signal"),
        ({}, ["--classes", "left,feet"], "Omit --classes"),
        ({}, ["--classes", "left,jump"], "jump"),
        ({}, ["--channels", "C3,C4"], "no channel Cz"),
        ({}, ["--events", "T1=left"], "requires --replay"),
        ({}, ["--trials", "0"], "--trials"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(
    first_session, tmp_path, capsys, changes, options, message
):
    profile = shutil.copytree(
        first_session.profile, tmp_path / "me", ignore=shutil.ignore_patterns("recordings")
    )
    for name, value in changes.items():
        if name == "simulated":
            state = json.loads((profile / "profile.json").read_text()) | changes
            (profile / "profile.json").write_text(json.dumps(state))
        elif value is None:
            (profile / name).unlink()
        else:
            (profile / name).write_text(value)
    expected = read_files(profile)
    assert (
        main(["practice", "--profile", str(profile), "--simulate", "--no-browser", "--port=0", *options]) == 2
    )
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("error: ") and message in last
    assert read_files(profile) == expected
