import pickle

import mne
import numpy as np
import pandas as pd
import pytest
from decoding_helpers import ALIGNED, CHANNELS, fit_decoder, make_trials, scale_trials
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from amanet import AMANetClassifier, AmanetError, load


@pytest.fixture(scope="module")
def data():
    return make_trials().X, make_trials().y


def make_classifier(sfreq=250, **options):
    return AMANetClassifier(sfreq, recipe=ALIGNED, device="cpu", n_jobs=1, **options)


def make_epochs(trials):
    """Return the trials in volts, with a trigger channel."""
    info = mne.create_info([*CHANNELS, "STI"], trials.sfreq, ["eeg"] * 3 + ["stim"])
    volts = np.concatenate([trials.X.astype(float) * 1e-6, np.ones_like(trials.X[:, :1])], axis=1)
    events = np.c_[np.arange(len(trials)) * 2000, np.zeros(len(trials), int), 1 + (trials.y == "left")]
    return mne.EpochsArray(volts, info, events, event_id={"right": 1, "left": 2}, verbose="error")


def test_predictions_are_reproducible_across_fit_save_and_pickle(data, tmp_path):
    X, y = data
    first, again, other = (
        AMANetClassifier(sfreq=250, recipe="paper", epochs=1, random_state=seed, device="cpu").fit(X, y)
        for seed in (1, 1, 2)
    )
    first.save(tmp_path / "me.amanet")
    for same in again, load(tmp_path / "me.amanet"), pickle.loads(pickle.dumps(first)):
        np.testing.assert_array_equal(same.predict_proba(X), first.predict_proba(X))
    assert not np.allclose(other.predict_proba(X), first.predict_proba(X))


@pytest.mark.parametrize(
    "classes",
    [
        ["b", "ä"],
        [10, 2],
        np.array([7, 3], np.uint8),
        [0.5, -1.0],
        np.array([0.1, 2], np.float32),
        [True, False],
        [b"b", b"a"],
    ],
)
def test_round_trip_preserves_label_dtype(data, classes, tmp_path):
    X, y = data[0], np.array(classes)[(data[1] == "left").astype(int)]
    make_classifier().fit(X, y).save(tmp_path / "me.amanet")
    loaded = load(tmp_path / "me.amanet")
    assert loaded.predict(X).dtype == y.dtype
    np.testing.assert_array_equal(loaded.classes_, np.unique(y))
    test = make_trials(seed=1)
    X, y = test.X, np.array(classes)[(test.y == "left").astype(int)]
    assert loaded.score(X, y) == np.mean(loaded.predict(X) == y) > 0.85


def test_score_refuses_training_trials_except_for_the_exact_training_score(data, tmp_path):
    X, y = data
    fitted = make_classifier().fit(X, y)
    fitted.save(tmp_path / "me.amanet")
    assert fitted.score(X, y) > 0.85
    for classifier, copy in (fitted, X[:10]), (fitted, 2 * X), (load(tmp_path / "me.amanet"), X):
        with pytest.raises(AmanetError, match="model was trained on"):
            classifier.score(copy, y[: len(copy)])


def test_event_codes_of_epochs_keep_their_meaning_for_the_pretrained_model():
    epochs = make_epochs(make_trials()[:8])
    classifier = load("pretrained")
    assert classifier.score(epochs, epochs.events[:, 2]) == np.mean(
        classifier.predict(epochs) == make_trials().y[:8]
    )


def test_estimator_supports_pipeline_and_grid_search(data):
    X, y = data[0], pd.Series(data[1], dtype="category")
    assert is_classifier(make_classifier()) and clone(make_classifier(band=(8, 13))).band == (8, 13)
    pipeline = make_pipeline(FunctionTransformer(np.negative), make_classifier())
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc", error_score="raise").min() > 0.8
    search = GridSearchCV(make_classifier(), {"band": [[70, 100], [8, 30]]}, cv=2, error_score="raise").fit(
        X, y
    )
    assert search.best_params_ == {"band": [8, 30]}


def test_mne_epochs_supply_sfreq_ch_names_units_and_labels(data):
    epochs = make_epochs(make_trials())
    fitted = make_classifier(None).fit(epochs)
    assert fitted.decoder_.ch_names == CHANNELS and fitted.score(epochs) > 0.85
    np.testing.assert_allclose(
        fitted.predict_proba(data[0]), make_classifier().fit(*data).predict_proba(epochs), atol=1e-4
    )
    for y in None, data[1]:
        assert cross_val_score(make_classifier(None), epochs, y, cv=2, error_score="raise").min() > 0.7
    with pytest.raises(AmanetError, match="microvolts"):
        fitted.predict(epochs.get_data("eeg"))


def test_predictions_depend_on_order_only_with_adapt(data):
    fitted, X = make_classifier().fit(*data), make_trials(seed=1).X
    np.testing.assert_allclose(fitted.predict_proba(X[::-1])[::-1], fitted.predict_proba(X), atol=1e-6)
    fitted.set_params(adapt=True)
    assert not np.allclose(fitted.predict_proba(X[::-1])[::-1], fitted.predict_proba(X), atol=1e-3)


def test_decide_masks_predictions_below_threshold(data):
    X = data[0]
    fitted = make_classifier().fit(*data)
    confidence = fitted.predict_proba(X).max(axis=1)
    fitted.set_params(threshold=np.median(confidence))
    assert fitted.decide(X).mask.tolist() == (confidence < np.median(confidence)).tolist()
    assert set(fitted.predict(X)) == {"left", "right"}


def test_base_is_aligned_without_labels():
    shifted, test = (scale_trials(make_trials(seed=seed), [3, 1, 1]) for seed in (1, 2))
    assert AMANetClassifier(base=fit_decoder()).fit(shifted.X).score(test.X, test.y) > 0.85


def test_custom_estimator_trains_but_cannot_be_saved(data, tmp_path):
    custom_estimator = make_pipeline(
        FunctionTransformer(lambda X: np.log(X.var(axis=2))), LinearDiscriminantAnalysis()
    )
    fitted = AMANetClassifier(250, model=custom_estimator).fit(*data)
    assert fitted.score(*data) > 0.8
    with pytest.raises(AmanetError):
        fitted.save(tmp_path / "me.amanet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"sfreq": None}, "sampling rate"),
        ({"sfreq": 0}, "sampling rate"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 2.5}, "epochs"),
        ({"window_stride": 0}, "stride"),
        ({"band": (30, 8)}, "band"),
        ({"band": 8}, "band"),
        ({"threshold": 60}, "threshold"),
        ({"random_state": -1}, "`random_state` cannot be -1"),
        ({"ch_names": ["C3"]}, "channel name"),
        ({"base": AMANetClassifier()}, "no trained model"),
    ],
)
def test_fit_rejects_invalid_parameters(data, options, expected_message):
    with pytest.raises(AmanetError, match=expected_message):
        make_classifier().set_params(recipe="paper", **options).fit(*data)


def test_invalid_arrays_raise(data):
    X, y = data
    with pytest.raises(NotFittedError):
        make_classifier().predict(X)
    fitted = make_classifier().fit(X, y)
    for call, expected_message in [
        (lambda: make_classifier().fit(X, y[1:]), "39 labels"),
        (lambda: make_classifier().fit(X), "no label"),
        (lambda: make_classifier().fit(X, y, session=[1, 2]), "2 values of session"),
        (lambda: fitted.predict(X[0]), "shape"),
        (lambda: fitted.predict(X[:0]), "no signal"),
        (lambda: fitted.predict(X[:, :2]), "2 channels"),
        (lambda: fitted.predict(X * np.nan), "NaN"),
        (lambda: fitted.score(X), "labels"),
    ]:
        with pytest.raises(AmanetError, match=expected_message):
            call()


@pytest.mark.parametrize("value", [0, 1e6, 3e38])
def test_bad_trials_are_excluded_and_get_uniform_probabilities(data, value):
    X, y = data[0].copy(), data[1]
    X[3, 1:, slice(None) if value == 0 else 500] = value
    with pytest.warns(UserWarning, match=r"on Cz \((flat|outlier)\), C4 .* in 1 of 40 trials \(4\)"):
        fitted = make_classifier(ch_names=CHANNELS).fit(X, y)
        probabilities, decided = fitted.predict_proba(X), fitted.decide(X)
    without = make_classifier().fit(np.delete(X, 3, axis=0), np.delete(y, 3))
    np.testing.assert_allclose(probabilities[4:], without.predict_proba(X[4:]), atol=1e-5)
    assert probabilities[3].tolist() == [0.5, 0.5] and decided.mask[3]


def test_too_many_bad_trials_raise(data):
    X, y = data
    with pytest.raises(AmanetError, match="30 of 40"):
        make_classifier().fit(X * (np.arange(40) < 10)[:, None, None], y)
    with pytest.raises(AmanetError, match=r"on Cz \(flat\), C4"):
        make_classifier(ch_names=CHANNELS).fit(X, y).predict(X * np.array([[1], [0], [0]]))


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_nan_among_string_labels_raises(data, kind):
    with pytest.raises(AmanetError, match="missing or NaN"):
        make_classifier().fit(data[0], kind([np.nan, np.nan, *data[1][2:].tolist()]))


def test_score_compares_numeric_labels_by_value_and_rejects_unknown_labels(data):
    X, y = data[0], (data[1] == "left").astype(int)
    fitted = make_classifier().fit(X, y)
    assert len({fitted.score(X, y.astype(kind)) for kind in (int, float, bool, str)}) == 1
    with pytest.raises(AmanetError, match="labels are 769, 770"):
        fitted.score(X, y + 769)


def test_swapped_axes_raise(data):
    with pytest.raises(AmanetError, match="swapped"):
        make_classifier().fit(np.tile(data[0], (1, 22, 1)).swapaxes(1, 2), data[1])


def test_score_rejects_training_trials_of_base(data):
    fitted = AMANetClassifier(base=fit_decoder()).fit(data[0][:20], data[1][:20])
    with pytest.raises(AmanetError, match="trained on 20 of"):
        fitted.score(data[0][20:], data[1][20:])
    with pytest.warns(UserWarning, match="trained on 20 of"):
        fitted.predict(data[0][20:])
