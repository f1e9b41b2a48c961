from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from decoding_helpers import (
    CHANNELS,
    PAPER,
    compute_accuracy,
    fit_decoder,
    make_trials,
    scale_trials,
    write_npz,
)

import amanet
from amanet import AmanetError, Decoder, Recording, simulate, train
from amanet.cli import main

QUICK_OPTIONS = ["--model", "tangent-space", "--device", "cpu"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_options_are_stored_in_model_file(capsys):
    options = "--recipe paper --epochs 1 --band 4 40 --window 0.5 2.5 --window-length 250 --threshold 0.9"
    assert main(["train", write_npz("a.npz", make_trials()), "--out", "me.amanet", *options.split()]) == 0
    decoder = Decoder.load("me.amanet")
    assert (decoder.recipe.epochs, decoder.recipe.band, decoder.model.min_times) == (1, (4, 40), 250)
    assert (decoder.window, decoder.threshold) == ((0.5, 2.5), 0.9)
    assert "Trained on 40 trials" in capsys.readouterr().err


def test_base_uses_shared_channels_and_lowest_sfreq(capsys):
    write_npz("a.npz", make_trials(1, sfreq=160.0, ch_names=("Pz", "C4", "Cz", "C3")), subject="a")
    write_npz("b.npz", make_trials(2), subject="b")
    assert main(["train", "a.npz", "b.npz", "--out", "base.amanet", *QUICK_OPTIONS]) == 0
    assert "Dropped 1 channel" in capsys.readouterr().err
    base = Decoder.load("base.amanet")
    assert (base.ch_names, base.sfreq, len(base.signature.segments)) == (("C4", "Cz", "C3"), 160, 80)
    assert (
        main(["train", write_npz("me.npz", make_trials()), "--base", "base.amanet", "--out", "me.amanet"])
        == 0
    )
    tuned = Decoder.load("me.amanet")
    assert (tuned.recipe, tuned.sfreq, len(tuned.signature.segments)) == (base.recipe, 250, 120)
    assert b"a.npz" not in Path("me.amanet").read_bytes()


def test_unlabelled_option_aligns_base(capsys):
    fit_decoder().save("base.amanet")
    write_npz("me.npz", scale_trials(make_trials(seed=1), [3, 1, 1]), y=None)
    assert main(["train", "me.npz", "--base", "base.amanet", "--out", "me.amanet"]) == 2
    assert "--unlabelled" in capsys.readouterr().err
    assert main(["train", "me.npz", "--base", "base.amanet", "--unlabelled", "--out", "me.amanet"]) == 0
    assert compute_accuracy(Decoder.load("me.amanet"), scale_trials(make_trials(seed=2), [3, 1, 1])) > 0.85


@pytest.mark.parametrize(
    ("arrays", "arguments", "expected_message"),
    [
        ({}, "absent.npz", "absent.npz"),
        ({"y": np.zeros(40)}, "", "one class"),
        ({"y": np.arange(39) % 2}, "", "39 labels"),
        ({"X": np.full((40, 3, 1000), np.nan)}, "", "NaN"),
        ({}, "--recipe paper --window 0 1", "--window-length"),
        ({}, "--recipe paper --epochs 0", "epochs"),
        ({}, "--recipe best", "no recipe"),
        ({}, "--band 30 8", "band"),
        ({}, "--threshold 2", "threshold"),
        ({}, "--unlabelled", "--base"),
        ({}, "--base me.amanet", "corrupted"),
    ],
)
def test_invalid_input_prints_one_line_and_preserves_model_file(arrays, arguments, expected_message, capsys):
    Path("me.amanet").write_text("previous")
    assert (
        main(["train", write_npz("a.npz", make_trials(), **arrays), *arguments.split(), "--out", "me.amanet"])
        == 2
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line and Path("me.amanet").read_text() == "previous"


@pytest.mark.parametrize(
    ("out", "expected_message"), [("a.npz", "overwritten"), (".", "directory"), ("a.npz/me", "Cannot write")]
)
def test_invalid_output_path_is_rejected_before_training(out, expected_message, capsys, monkeypatch):
    monkeypatch.setattr(Decoder, "fit", lambda *_, **__: pytest.fail("training started"))
    assert main(["train", write_npz("a.npz", make_trials()), "--out", out]) == 2
    assert expected_message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["run1.edf", "RUN1.FIF", "run1.eeg", "cues.csv"])
def test_output_never_overwrites_recording(name, capsys):
    Path(name).write_text("recording")
    assert main(["train", "--out", name, write_npz("run2.npz", make_trials()), *QUICK_OPTIONS]) == 2
    assert "overwritten" in capsys.readouterr().err and Path(name).read_text() == "recording"


def test_training_options_are_rejected_without_labels():
    with pytest.raises(AmanetError, match="trains no weights"):
        train(make_trials(1), base=fit_decoder(PAPER), labelled=False, epochs=5)


def test_base_is_aligned_to_recording_without_cues():
    base = replace(fit_decoder(), events={"T1": "left", "T2": "right"})
    run = simulate(40, classes=("left", "right"), ch_names=CHANNELS, strength=0.6, seed=1)
    uncued = Recording(run.signal * np.array([[3], [1], [1]]), run.sfreq, run.ch_names)
    aligned = train(uncued, base=base, labelled=False)
    test = scale_trials(make_trials(seed=2), [3, 1, 1])
    assert compute_accuracy(base, test) < 0.7 < compute_accuracy(aligned, test)
    assert aligned.events == base.events


def test_held_out_accuracy_is_printed_against_chance(capsys):
    trials = make_trials()
    shuffled = write_npz("shuffled.npz", trials, y=np.random.default_rng(0).permutation(trials.y))
    for path, is_useless in (write_npz("me.npz", trials), False), (shuffled, True):
        assert main(["train", path, "--epochs", "4", "--out", "me.amanet"]) == 0
        printed, accuracy = capsys.readouterr().err, Decoder.load("me.amanet").model.held_out.accuracy
        assert f"Held-out accuracy: {accuracy:.0%} of 40 trials. Chance is 50%" in printed
        assert ("no evidence of decoding" in printed) == is_useless


def test_idle_state_is_learned_from_recordings_and_saved():
    recording = amanet.simulate(n_trials=30, ch_names=("C3", "Cz", "C4"))
    decoder = amanet.train(recording, "me.amanet", epochs=2)
    np.testing.assert_array_equal(Decoder.load("me.amanet").idle.weights, decoder.idle.weights)
    assert amanet.train(make_trials(), epochs=2).idle is None
