"""Small simulated trials and fast decoders for the decoding tests."""

from dataclasses import replace
from functools import cache

import numpy as np

from amanet.data.simulation import simulate
from amanet.data.subjects import open_subjects
from amanet.decoding.decoder import Decoder
from amanet.models.registry import resolve_recipe

CHANNELS = ("C3", "Cz", "C4")
ALIGNED = resolve_recipe(model="tangent-space", align=True)
PAPER = resolve_recipe("paper", epochs=2)


@cache
def make_trials(subject=0, seed=0, sfreq=250.0, n_trials=40, ch_names=CHANNELS):
    recording = simulate(
        n_trials=n_trials,
        classes=("left", "right"),
        ch_names=ch_names,
        sfreq=sfreq,
        strength=0.6,
        person=subject,
        seed=seed,
    )
    return open_subjects(recording)[0].load().cut(None)


@cache
def fit_decoder(recipe=ALIGNED, sfreq=250.0):
    return Decoder.fit(make_trials(sfreq=sfreq), recipe, seed=0)


def compute_accuracy(decoder, trials, **options):
    return np.mean(decoder.classes[decoder.predict_proba(trials, **options).argmax(1)] == trials.y)


def scale_trials(trials, gains):
    return replace(trials, X=(trials.X * np.reshape(gains, (-1, 1))).astype(np.float32))


def write_npz(path, trials, **changes):
    arrays = {"X": trials.X, "y": trials.y, "sfreq": trials.sfreq, "ch_names": trials.ch_names} | changes
    np.savez(path, **{name: value for name, value in arrays.items() if value is not None})
    return str(path)
