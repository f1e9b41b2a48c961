from dataclasses import replace

import numpy as np
import pytest

from amanet import AmanetError, read, simulate
from amanet.api.read_trials import read_trials


def test_recording_survives_conversion_to_mne():
    recording = simulate(6)
    recording = replace(
        recording,
        eog=recording.signal[:1] * 2,
        eog_names=("EOG",),
        bads=recording.ch_names[:1],
        breaks=(500,),
        rejected=((3.0, 4.5),),
    )
    raw = recording.to_mne()
    np.testing.assert_allclose(raw.get_data("eeg")[-1], recording.signal[-1] * 1e-6, rtol=1e-6)
    restored = read(raw)
    for name in ("signal", "eog", "event_onsets"):
        np.testing.assert_allclose(getattr(restored, name), getattr(recording, name), rtol=1e-5)
    for name in ("ch_names", "eog_names", "bads", "breaks", "rejected", "sfreq"):
        assert getattr(restored, name) == getattr(recording, name)
    assert restored.event_names.tolist() == recording.event_names.tolist()


def test_read_trials_joins_subjects_and_converts_to_epochs():
    recordings = [replace(simulate(6, person=index), subject=str(index)) for index in (1, 2)]
    messages = []
    trials = read_trials(
        recordings,
        events="left_hand=L,right_hand=R",
        window=(-0.5, 2),
        channels="C4,C3",
        note=messages.append,
    )
    assert (trials.X.shape, trials.ch_names, set(trials.y)) == ((12, 2, 625), ("C4", "C3"), {"L", "R"})
    assert "2 subjects" in messages[0]
    start = round((recordings[0].event_onsets[0] - 0.5) * 250)
    channel = recordings[0].signal[recordings[0].ch_names.index("C4")]
    assert np.array_equal(trials.X[0, 0], channel[start : start + 625])

    epochs = trials.to_mne()
    assert len(epochs["L"]) == np.sum(trials.y == "L")
    assert epochs.metadata["subject"].tolist() == ["1"] * 6 + ["2"] * 6
    restored = read(epochs)
    np.testing.assert_allclose(restored.X, trials.X, rtol=1e-6)
    assert (restored.y.tolist(), restored.window) == (trials.y.tolist(), trials.window)


def test_read_trials_rejects_unknown_options():
    with pytest.raises(AmanetError, match="windows"):
        read_trials(simulate(6), windows=(0, 2))
