"""Public functions accept NumPy and pandas values, and reject invalid arguments with a one-line error."""

import inspect
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic_eeg import CHANNELS, QUICK, make_trials, save_trials

import amanet
from amanet import AmanetError, Recipe, Recording, Selection, Trials
from amanet.cli import main
from amanet.models.base import Model

TRIALS = make_trials()


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_public_signatures_are_introspectable():
    exports = [getattr(amanet, name) for name in amanet.__all__ if name != "AmanetError"]
    for public in [*filter(callable, exports), Model]:
        methods = [member for member in vars(public).values() if inspect.isfunction(member)]
        for function in [public, *methods]:
            assert isinstance(inspect.signature(function), inspect.Signature)


def test_numpy_and_pandas_arguments_match_builtin_arguments():
    expected = amanet.evaluate(
        TRIALS,
        selection=Selection(channels=list(CHANNELS), window=(0, 1)),
        seed=3,
        folds=2,
        band=(8.0, 25.0),
        **QUICK,
    )
    trials = Trials(TRIALS.X, pd.Series(TRIALS.y), np.float32(TRIALS.sfreq), np.array(CHANNELS))
    selection = Selection(channels=pd.Index(CHANNELS), window=np.array([0, 1]))
    options = {"seed": np.int64(3), "folds": np.uint8(2), "band": [8, np.float32(25)]}
    amanet.evaluate(iter([trials]), Path("out"), selection=selection, **options, **QUICK)
    actual = json.loads(Path("out/results.json").read_text())
    assert all(actual[name] == expected[name] for name in ("accuracy", "auc", "settings"))


def test_recipe_converts_sequences_to_tuples():
    assert {Recipe(band=[1, 40], kernel_sizes=np.array([4, 8]))} == {
        Recipe(band=(1, 40), kernel_sizes=(4, 8))
    }


def test_sources_accept_glob_iterator():
    save_trials("a.npz", TRIALS)
    assert amanet.train(Path().glob("*.npz"), "me.amanet", **QUICK).signature.names == ("a.npz",)


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: amanet.evaluate(TRIALS, folds=2.5), "`folds` cannot be 2.5"),
        (lambda: amanet.evaluate(TRIALS, split="window"), "`split` cannot be"),
        (lambda: amanet.evaluate(TRIALS, event="T1=left"), "Did you mean events"),
        (lambda: amanet.evaluate(TRIALS, selection="T1=left"), "`selection` cannot be"),
        (lambda: amanet.evaluate(TRIALS, selection={"event": "T1"}), "`selection` cannot be"),
        (lambda: amanet.evaluate(TRIALS, progress=True), "`progress` cannot be"),
        (lambda: amanet.evaluate(TRIALS.X, **QUICK), "amanet.Trials"),
        (lambda: amanet.evaluate(TRIALS[:0], **QUICK), "no signal"),
        (lambda: amanet.evaluate(TRIALS, selection=Selection(sfreq=500), **QUICK), "sfreq=500"),
        (lambda: amanet.train(TRIALS, sfreq=200), "Selection(sfreq=200)"),
        (lambda: amanet.evaluate(TRIALS, sfreq=200), "Selection(sfreq=200)"),
        (lambda: amanet.study("blocks", TRIALS, sfreq=200), "Selection(sfreq=200)"),
        (lambda: amanet.train(TRIALS, base=amanet.train(TRIALS, **QUICK), sfreq=200), "Selection(sfreq=200)"),
        (lambda: amanet.train(TRIALS, True), "`out` cannot be True"),
        (lambda: amanet.train(TRIALS, seed=None), "`seed` cannot be None"),
        (lambda: amanet.train(TRIALS, schedule="cosine"), "'constant' or 'one-cycle'"),
        (lambda: amanet.train(TRIALS, dropout=1), "`dropout` cannot be 1"),
        (lambda: amanet.train(TRIALS, label_smoothing=2), "`label_smoothing` cannot be 2"),
        (lambda: amanet.train(TRIALS, splice_share=2), "splice_share"),
        (lambda: amanet.study("blocks", TRIALS, n_seeds="two"), "`n_seeds` cannot be"),
        (lambda: amanet.study("blocks", "absent.npz", epochs=0), "`epochs` cannot be 0"),
        (lambda: amanet.predict("me.amanet", TRIALS, threshold="high"), "`threshold` cannot be"),
        (lambda: amanet.load(None), "`path` cannot be None"),
        (lambda: amanet.read(None), "Cannot read a NoneType"),
        (lambda: amanet.inspect("a.edf", event="T1"), "no option 'event'"),
        (lambda: amanet.simulate(ch_names="C3"), "`ch_names` cannot be"),
        (lambda: amanet.simulate(seed=-1), "seed"),
        (lambda: amanet.record("me.fif", source="cyton"), "`source` cannot be"),
        (lambda: amanet.recover("."), "must end in .fif"),
        (lambda: amanet.Policy(dwell=1e308), "`dwell`"),
        (lambda: amanet.Protocol(trials=2.5), "`trials` cannot be"),
        (lambda: amanet.AMANet(0, 2, 500), "n_chans"),
        (lambda: amanet.AMANetClassifier(128, random_state="7a").fit(TRIALS), "`random_state` cannot be"),
        (lambda: amanet.Decoder.fit(TRIALS.X, Recipe(), seed=0), "takes Trials"),
        (lambda: Recipe(epochs=None), "`epochs` cannot be None"),
        (lambda: Selection(window=4), "`window` cannot be 4"),
        (lambda: Trials(TRIALS.X[0], TRIALS.y, 128, CHANNELS), "(trials, channels, samples)"),
        (lambda: Trials(TRIALS.X, TRIALS.y[1:], 128, CHANNELS), "39 values of y"),
        (lambda: Trials(TRIALS.X, TRIALS.y, 0, CHANNELS), "rate of 0 Hz"),
        (lambda: amanet.train(Trials(TRIALS.X, [None, *TRIALS.y[1:]], 128, CHANNELS)), "without a label"),
        (lambda: amanet.train(Trials(TRIALS.X, np.resize([0, 1, np.nan], 40), 128, CHANNELS)), "without a"),
        (lambda: Recording(TRIALS.X[0], 128, CHANNELS, [1, 2], ["left"]), "2 event onsets but 1 names"),
        (lambda: amanet.train(Recording(TRIALS.X[0], 128, CHANNELS, [np.nan], ["left"])), "onset is NaN"),
    ],
)
def test_invalid_argument_raises_one_line_error(call, expected_message):
    with pytest.raises(AmanetError) as error:
        call()
    assert expected_message in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("live me.amanet --simulate --no-browser --save .", ".fif"),
        ("record --recover --out .", ".fif"),
        ("record --recover-to other.fif --out me.fif", "--recover-to requires --recover"),
        ("export me.amanet --out other.amanet", "overwritten"),
        pytest.param("evaluate a.npz --scheduler ::::", "scheduler", marks=pytest.mark.isolated),
    ],
)
def test_invalid_option_prints_one_line_error(arguments, expected_message, capsys):
    for name in ("me.amanet", "other.amanet"):
        amanet.train(save_trials("a.npz", TRIALS), name, **QUICK)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
