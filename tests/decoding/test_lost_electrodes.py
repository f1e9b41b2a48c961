from dataclasses import replace

import numpy as np
import pytest
from decoding_helpers import ALIGNED, PAPER, compute_accuracy, fit_decoder, make_trials, scale_trials

import amanet
from amanet import AmanetError, Decoder

MONTAGE = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")
FAULTS = {
    "flat": lambda signal: 0 * signal,
    "detached": lambda signal: np.random.default_rng(0).normal(0, 2, signal.shape),
    "hum": lambda signal: signal + 2000 * np.sin(2 * np.pi * 50 / 250 * np.arange(signal.shape[-1])),
}


@pytest.fixture(scope="module")
def decoder():
    return Decoder.fit(make_trials(ch_names=MONTAGE, n_trials=80), ALIGNED, seed=0)


def corrupt_channel(trials, fault, index=2):
    X = trials.X.copy()
    X[:, index] = FAULTS[fault](X[:, index])
    return replace(trials, X=X)


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_predict_names_a_lost_channel_and_decodes_with_the_others(decoder, fault, adapt):
    notes, trials = [], make_trials(seed=1, ch_names=MONTAGE)
    rows = amanet.predict(decoder, corrupt_channel(trials, fault), adapt=adapt, note=notes.append)
    assert any(f"C3 ({fault}) is unusable in 40 of 40 trials" in note for note in notes)
    assert np.mean([row["predicted"] == row["label"] for row in rows]) >= 0.75


@pytest.mark.parametrize("fault", FAULTS)
def test_only_affected_trials_change(decoder, fault, caplog):
    trials = make_trials(seed=1, ch_names=MONTAGE)
    expected = decoder.predict_proba(trials)
    assert not caplog.text
    X = np.concatenate([trials.X[:30], corrupt_channel(trials, fault).X[30:]])
    np.testing.assert_array_equal(decoder.predict_proba(replace(trials, X=X))[:30], expected[:30])
    assert f"C3 ({fault}) is unusable in 10 of 40 trials" in caplog.text


def test_too_many_lost_channels_are_refused(decoder):
    trials = scale_trials(make_trials(seed=1, ch_names=MONTAGE), [0, 0, 0, 1, 0, 1, 1])
    with pytest.raises(AmanetError, match=r"FC3 \(flat\).*Check the electrodes"):
        compute_accuracy(decoder, trials)


def test_model_without_alignment_refuses_a_flat_channel_and_names_a_detached_one(caplog):
    with pytest.raises(AmanetError, match="C4"):
        amanet.predict(fit_decoder(PAPER), corrupt_channel(make_trials(seed=1), "flat"))
    amanet.predict(fit_decoder(PAPER), corrupt_channel(make_trials(seed=1), "detached"))
    assert "C4 (detached)" in caplog.text and "unreliable" in caplog.text
