import shlex
from dataclasses import replace

import numpy as np
from synthetic_eeg import QUICK, make_trials, save_trials

import amanet
from amanet.cli import main
from amanet.report.methods import format_methods
from amanet.report.page import render_report


def test_command_trains_the_evaluated_decoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = save_trials(tmp_path / "my <b>run.npz", make_trials())
    results = amanet.evaluate(path, channels=["C3", "C4"], band=(9, 25), align=True, **QUICK)
    assert not main(shlex.split(results["command"])[1:])
    decoder = amanet.Decoder.load("decoder.amanet")
    assert (decoder.ch_names, decoder.recipe.band, decoder.recipe.align) == (("C3", "C4"), (9, 25), True)

    methods = format_methods(results)
    assert all(text in methods for text in ("from 128 Hz to", "channels = C3,C4", "align = True", "band = "))
    first_screen = render_report(results, {}).partition("<h2>")[0]
    assert "my &lt;b&gt;run.npz" in first_screen and "<pre>amanet train" in first_screen


def test_command_follows_the_verdict(tmp_path):
    trials = make_trials()
    occipital = save_trials(tmp_path / "a.npz", replace(trials, ch_names=("C3", "C4", "O1", "Cz", "O2")))
    assert amanet.evaluate(occipital, **QUICK)["command"].endswith("--model csp-lda --channels C3,C4,Cz")
    noise = save_trials(tmp_path / "b.npz", make_trials(strength=0))
    assert amanet.evaluate(noise, **QUICK)["command"].startswith("amanet inspect")
    labels = np.random.default_rng(0).permutation(np.resize(["left", "right", "feet"], 60))
    results = amanet.evaluate(save_trials(tmp_path / "c.npz", make_trials(labels=labels)), **QUICK)
    assert results["verdict"] == "partial decoding"
    assert "left=left" in results["command"] and results["command"].count("=") == 2
    assert "feet vs. right" in render_report(results, {})
    assert amanet.evaluate(trials, **QUICK)["command"] is None
