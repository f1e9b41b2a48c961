import mne
import numpy as np
import pytest
from data.writers import make_noise, make_raw, make_recording

from amanet.data.arrays import convert_to_trials
from amanet.data.trials import concatenate_trials
from amanet.exceptions import AmanetError

X = make_noise(12, 200).reshape(4, 3, 200)
NAMES = ["C3", "Cz", "C4"]


def test_fingerprints_depend_only_on_the_signal():
    trials = convert_to_trials(X, [0, 1, 0, 1], 100)
    same = convert_to_trials(X[::-1, ::-1, :150].astype(float), None, 100)
    assert trials.fingerprint.tolist() == same.fingerprint[::-1].tolist()
    assert len(set(trials.fingerprint)) == 4


def test_epochs_give_microvolts_labels_and_their_good_channels():
    recording = make_recording(n_cues=4)
    epochs = mne.Epochs(make_raw(recording), tmin=0, tmax=1, baseline=None)
    epochs.info["bads"] = ["Cz"]
    trials = convert_to_trials(epochs)
    assert (trials.ch_names, trials.sfreq, trials.y.tolist()) == (("C3", "C4"), 100, ["left", "right"] * 2)
    np.testing.assert_allclose(trials.X[0], recording.signal[::2, 200:301], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[0], None, 100), "shaped"),
        (([X[0], X[1, :, :9]], None, 100), "different sizes"),
        ((X, [0, 1], 100), "4 trials but 2 labels"),
        ((X, [0, 1, None, 1], 100), "missing"),
        ((X, None, None), "sampling rate"),
        ((np.where(X > 60, np.nan, X), None, 100), "NaN"),
        ((np.zeros((1, 2000, 3)), None, 100), "not swapped"),
    ],
)
def test_bad_arrays_name_their_cause(arguments, message):
    with pytest.raises(AmanetError, match=message):
        convert_to_trials(*arguments)


def test_concatenation_matches_channels_and_rejects_other_rates():
    first = convert_to_trials(X, None, 100, NAMES)
    joined = concatenate_trials([first, convert_to_trials(X[:, ::-1], None, 100, ["c4", "CZ", "C3."])])
    np.testing.assert_array_equal(joined.X[4:], X)
    with pytest.raises(AmanetError, match="200 Hz"):
        concatenate_trials([first, convert_to_trials(X, None, 200, NAMES)])


def test_byte_labels_are_decoded_strictly():
    labels = np.char.encode(["лево", "прав"] * 2, "utf-8")
    assert convert_to_trials(X, labels, 100).y.tolist() == ["лево", "прав"] * 2
    with pytest.raises(AmanetError, match="is not utf-8 text"):
        convert_to_trials(X, np.char.encode(["лево", "прав"] * 2, "cp1251"), 100)
