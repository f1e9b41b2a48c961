import csv
import io

import mne
import numpy as np
import pytest
from decoding_helpers import ALIGNED, CHANNELS, fit_decoder, make_trials, write_npz

from amanet import AMANetClassifier, simulate
from amanet.cli import main


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit_decoder().save("me.amanet")


def run_predict(capsys, *arguments):
    capsys.readouterr()
    assert main(["predict", "me.amanet", *arguments]) == 0
    printed = capsys.readouterr()
    return list(csv.DictReader(io.StringIO(printed.out))), printed.err


def write_run(name, seed, markers=("T1", "T2")):
    recording = simulate(n_trials=20, classes=("left", "right"), ch_names=CHANNELS, strength=0.6, seed=seed)
    raw = mne.io.RawArray(recording.signal * 1e-6, mne.create_info(CHANNELS, 250, "eeg"), verbose="error")
    cues = np.isin(recording.event_names, ["left", "right"])
    names = np.where(recording.event_names[cues] == "left", *markers)
    onsets = recording.event_onsets[cues]
    raw.set_annotations(mne.Annotations([*onsets, *onsets + 4], 0, [*names, *["T0"] * 20]))
    raw.save(name, verbose="error")
    return name


def test_events_and_window_default_to_those_of_model(capsys):
    options = ["--events", "T1=left,T2=right", "--window", "0.5", "3", "--model", "tangent-space"]
    assert main(["train", write_run("a_raw.fif", 0), *options, "--out", "me.amanet"]) == 0
    rows, _ = run_predict(capsys, write_run("b_raw.fif", 1))
    assert len(rows) == 20 and np.mean([row["predicted"] == row["label"] for row in rows]) > 0.8
    assert rows == run_predict(capsys, "b_raw.fif", *options[:5])[0]
    renamed, _ = run_predict(capsys, write_run("c_raw.fif", 1, ("cue", "cue")), "--events", "cue")
    assert [row["p_left"] for row in renamed] == [row["p_left"] for row in rows]


@pytest.mark.parametrize(("options", "adapt"), [([], True), (["--no-adapt"], False)])
def test_csv_probabilities_match_decoder(options, adapt, capsys):
    rows, notes = run_predict(capsys, write_npz("b.npz", make_trials(seed=1), y=None), *options)
    actual = [[float(row["p_left"]), float(row["p_right"])] for row in rows]
    np.testing.assert_allclose(
        actual, fit_decoder().predict_proba(make_trials(seed=1), adapt=adapt), atol=1e-6
    )
    assert "simulated" in notes


def test_threshold_affects_decision_but_not_prediction(capsys):
    threshold = np.median(fit_decoder().predict_proba(make_trials(seed=1), adapt=True).max(axis=1))
    rows, _ = run_predict(capsys, write_npz("b.npz", make_trials(seed=1)), "--threshold", str(threshold))
    assert sum(row["decision"] == "" for row in rows) == 20
    assert all(row["predicted"] and row["decision"] in ("", row["predicted"]) for row in rows)


def test_training_trials_are_reported(capsys):
    assert "trained on 40 of these" in run_predict(capsys, write_npz("a.npz", make_trials()))[1]


def test_unnamed_channels_match_by_index_and_class_names_are_escaped(capsys):
    trials = make_trials()
    AMANetClassifier(250, recipe=ALIGNED).fit(trials.X, np.char.add("=", trials.y)).save("me.amanet")
    rows, notes = run_predict(capsys, write_npz("b.npz", make_trials(seed=1)))
    assert "in order: C3, Cz, C4" in notes and {row["predicted"] for row in rows} == {"'=left", "'=right"}


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ({"ch_names": ["C3", "Cz", "EEG 4"]}, "--rename 'EEG 4=C4'"),
        ({"X": np.random.default_rng(0).normal(0, 10, (40, 3, 100))}, "at least"),
        ({"sfreq": 20}, "20 Hz"),
    ],
)
def test_invalid_file_prints_one_line_and_no_rows(arrays, expected_message, capsys):
    good, bad = (
        write_npz("a.npz", make_trials(), subject="a"),
        write_npz("b.npz", make_trials(seed=1), subject="b", **arrays),
    )
    assert main(["predict", "me.amanet", good, bad]) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert expected_message in line and not printed.out
