from dataclasses import replace

import numpy as np
import pytest
from decoding_helpers import CHANNELS, make_trials, write_npz

import amanet
from amanet import AMANetClassifier, AmanetError, Decoder, Selection
from amanet.cli import main
from amanet.data.duplicates.detection import compute_signature
from amanet.decoding import pretrained

QUICK = {"epochs": 4, "device": "cpu"}


def rename_labels(trials, left, right):
    return replace(trials, y=np.where(trials.y == "left", left, right), events=None)


def get_probabilities(rows, *labels):
    return np.array([[row[f"p_{label}"] for label in labels] for row in rows])


@pytest.fixture
def pretraining_trials(monkeypatch):
    """Return trials that the shipped model's signature then lists."""
    trials = make_trials(subject=3)
    state = replace(pretrained._read_shipped_file(), signature=compute_signature(trials))
    monkeypatch.setattr(pretrained, "_read_shipped_file", lambda: state)
    return trials


@pytest.mark.parametrize(("left", "right"), [("LH", "RH"), (769, 770), ("left_hand", "Right")])
def test_predictions_are_in_the_labels_of_the_data(left, right):
    trials = make_trials()[:8]
    expected = get_probabilities(amanet.predict("pretrained", trials), "left", "right")
    rows = amanet.predict("pretrained", rename_labels(trials, left, right))
    np.testing.assert_allclose(get_probabilities(rows, left, right), expected, atol=1e-5)
    assert [row["predicted"] for row in rows] == [(left, right)[index] for index in expected.argmax(1)]


def test_unlabelled_and_one_class_sessions_are_decoded_as_left_against_right():
    trials = make_trials()[:8]
    expected = get_probabilities(amanet.predict("pretrained", trials), "left", "right")
    for label, columns in ("", ("left_hand", "right_hand")), ("RH", ("left_hand", "RH")):
        rows = amanet.predict("pretrained", rename_labels(trials, label, label))
        np.testing.assert_allclose(get_probabilities(rows, *columns), expected, atol=1e-5)


def test_loaded_classifier_matches_predict_and_accepts_a_class_subset():
    trials = make_trials()[:8]
    arrays = {"sfreq": 250, "ch_names": CHANNELS}
    rows, classifier = amanet.predict("pretrained", trials), amanet.load("pretrained", **arrays)
    np.testing.assert_allclose(
        classifier.predict_proba(trials.X), get_probabilities(rows, "left", "right"), atol=1e-5
    )
    assert classifier.classes_.tolist() == ["left_hand", "right_hand"]
    assert classifier.score(trials.X, trials.y) == np.mean([row["predicted"] == row["label"] for row in rows])
    subset = amanet.load("pretrained", classes=["rest", "feet", "LH"], **arrays)
    assert subset.classes_.tolist() == ["LH", "feet", "rest"]
    assert subset.predict_proba(trials).shape == (8, 3)


@pytest.mark.parametrize(("start", "stop"), [(0.5, 2.5), (0, 1.2), (1, 4)])
def test_short_trials_are_decoded(start, stop):
    rows = amanet.predict("pretrained", make_trials()[:4], selection=Selection(window=(start, stop)))
    assert len({row["p_left"] for row in rows}) == 4


@pytest.mark.parametrize(
    ("changes", "options", "expected_message"),
    [
        ({"ch_names": ("EEG 1", "EEG 2", "EEG 3")}, {}, "requires electrode positions.*rename"),
        ({"ch_names": ("TP9", "AF7", "AF8")}, {}, "sensorimotor"),
        ({"y": np.array(["up", "down"] * 20), "events": None}, {}, "do not include down, up.*events"),
        ({}, {"adapt": False}, "no fixed alignment"),
        ({}, {"selection": Selection(window=(0, 0.4))}, "at least 1 s"),
    ],
)
def test_unsuitable_data_is_refused_with_a_remedy(changes, options, expected_message):
    with pytest.raises(AmanetError, match=expected_message):
        amanet.predict("pretrained", replace(make_trials(), **changes), **options)


def test_default_equals_explicit_base_and_is_recorded_in_a_small_file(tmp_path):
    notes, test = [], make_trials(seed=1)
    default = amanet.train(make_trials(), tmp_path / "me.amanet", note=notes.append, **QUICK)
    explicit = amanet.train(make_trials(), base="pretrained", **QUICK)
    np.testing.assert_array_equal(default.predict_proba(test), explicit.predict_proba(test))
    assert "The model is fine-tuned from the pretrained model." in notes
    loaded = Decoder.load(tmp_path / "me.amanet")
    assert (
        loaded.uses_pretrained
        and loaded.recipe.pretrained
        and loaded.description == Decoder.load("pretrained").description
    )
    assert loaded.signature.duration <= 4 * len(make_trials())


@pytest.mark.parametrize(
    ("changes", "options", "expected_reason"),
    [
        ({"ch_names": ("EEG 1", "EEG 2", "EEG 3")}, {}, "requires electrode positions"),
        ({"ch_names": ("TP9", "AF7", "AF8")}, {}, "sensorimotor"),
        ({"y": np.arange(40) % 2, "events": None}, {}, "the classes are 0, 1"),
        ({}, {"band": (4, 40)}, "`band=(4, 40)`"),
        ({}, {"window_length": 200}, "`window_length=200`"),
        ({}, {"pretrained": False}, None),
    ],
)
def test_default_falls_back_to_scratch_and_says_why(changes, options, expected_reason):
    notes, trials = [], replace(make_trials(), **changes)
    decoder = amanet.train(trials, note=notes.append, **QUICK, **options)
    assert not decoder.uses_pretrained and not decoder.recipe.pretrained
    assert "The model is trained from scratch." in notes
    reasons = [note for note in notes if note.startswith("Training from scratch")]
    assert [expected_reason in reason for reason in reasons] == [True] * bool(expected_reason)
    if "y" not in changes:
        with pytest.raises(AmanetError, match="pretrained model"):
            amanet.train(trials, base="pretrained", **QUICK, **options)


def test_pretraining_recordings_are_never_scored(pretraining_trials, caplog):
    X, y = pretraining_trials.X[..., 50:], pretraining_trials.y
    classifier = AMANetClassifier(250, ch_names=CHANNELS, **QUICK)
    assert not classifier.fit(X[:20], y[:20]).decoder_.uses_pretrained
    assert "Training from scratch. The pretrained model was trained on 20 of" in caplog.text
    assert 0 <= classifier.score(X[20:], y[20:]) <= 1

    assert classifier.fit(make_trials().X, make_trials().y).decoder_.uses_pretrained
    explicit = AMANetClassifier(250, ch_names=CHANNELS, base="pretrained", **QUICK).fit(X, y)
    for fitted in classifier, explicit, amanet.load("pretrained", sfreq=250, ch_names=CHANNELS):
        with pytest.raises(AmanetError, match=r"pretrained model was trained on.*pretrained=False"):
            fitted.score(X, y)
        with pytest.warns(UserWarning, match="pretrained model was trained on"):
            fitted.predict(X[:2])


def test_train_prints_no_accuracy_on_recordings_of_its_base(pretraining_trials):
    notes = []
    amanet.train(pretraining_trials, base="pretrained", note=notes.append, **QUICK)
    assert [note[:33] for note in notes if "accuracy" in note] == ["There is no held-out accuracy, be"]


def test_aligned_pretrained_model_is_an_ordinary_model_file(tmp_path, capsys):
    path, trials = str(tmp_path / "me.amanet"), write_npz(tmp_path / "a.npz", make_trials(sfreq=160.0))
    assert main(["train", trials, "--base", "pretrained", "--unlabelled", "--out", path]) == 0
    decoder = Decoder.load(path)
    assert (decoder.classes.tolist(), decoder.ch_names, decoder.sfreq) == (["left", "right"], CHANNELS, 160)
    assert main(["predict", path, trials, "--no-adapt"]) == 0
    assert "p_left,p_right" in capsys.readouterr().out


def test_no_pretrained_option(tmp_path):
    path, trials = tmp_path / "me.amanet", write_npz(tmp_path / "a.npz", make_trials())
    assert main(["train", trials, "--no-pretrained", "--epochs", "2", "--out", str(path)]) == 0
    assert not Decoder.load(path).uses_pretrained
