"""Small synthetic EEG for the evaluation tests, with one known source of class information."""

from dataclasses import replace

import numpy as np
from scipy import signal

from amanet import Recording, Trials
from amanet.data.trials import assign_trial_ids

SFREQ = 128.0
CHANNELS = ("Fp1", "Fp2", "C3", "Cz", "C4")
QUICK = {"model": "csp-lda", "jobs": 1, "device": "cpu"}
QUICK_OPTIONS = ["--model", "csp-lda", "--jobs", "1", "--device", "cpu"]


def make_band_noise(rng, shape, band):
    noise = signal.sosfilt(signal.butter(6, band, "bandpass", fs=SFREQ, output="sos"), rng.normal(size=shape))
    return noise / noise.std()


def make_trials(n_trials=40, *, strength=2.0, seed=0, labels=None, **fields):
    """Return one-second trials with a mu rhythm at C4 for the class "left" and at C3 for "right"."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.resize(["left", "right"], n_trials)) if labels is None else np.asarray(labels)
    X = rng.normal(size=(len(y), len(CHANNELS), int(SFREQ)))
    mu = strength * make_band_noise(rng, (len(y), int(SFREQ)), (9, 13))
    X[np.arange(len(y)), np.where(y == "left", 4, 2)] += mu
    fields = {name: np.asarray(value) for name, value in fields.items()}
    return assign_trial_ids(Trials((10 * X).astype(np.float32), y, SFREQ, CHANNELS, **fields))


def make_recording(labels, *, seed=0, spacing=3.0, during=None, span=(0, 1)):
    """Return noise with cues `spacing` seconds apart, plus `during(rng, label, n_times)` in each `span`."""
    rng = np.random.default_rng(seed)
    onsets = 2 + spacing * np.arange(len(labels))
    eeg = rng.normal(size=(len(CHANNELS), int((onsets[-1] + 4) * SFREQ)))
    for onset, label in zip(onsets, labels, strict=True) if during else ():
        start, stop = (int((onset + offset) * SFREQ) for offset in span)
        eeg[:, start:stop] += during(rng, label, stop - start)
    classes = {label: label for label in map(str, labels)}
    recording = Recording((10 * eeg).astype(np.float32), SFREQ, CHANNELS, onsets, np.array(labels))
    return replace(recording, classes=classes, window=(0.0, 1.0))


def place_on_channel(channel, waveform):
    return np.outer(np.array(CHANNELS) == channel, waveform)


def make_imagery(rng, label, n_times):
    return place_on_channel("C4" if label == "left" else "C3", 2 * make_band_noise(rng, n_times, (9, 13)))


def make_labels(n_trials=60, seed=0):
    return np.random.default_rng(seed).permutation(np.resize(["left", "right"], n_trials))


def save_trials(path, trials, **changes):
    fields = {name: getattr(trials, name) for name in ("X", "y", "sfreq", "ch_names", "subject", "session")}
    np.savez(path, **fields | changes)
    return str(path)
