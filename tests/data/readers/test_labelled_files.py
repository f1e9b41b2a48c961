"""One file per trial or class, and .npy arrays."""

import numpy as np
import pytest
from data.writers import make_noise
from scipy.io import savemat

import amanet
from amanet.data.notes import merge_file_notes
from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError

X = make_noise(6 * 3, 200).reshape(6, 3, 200)
LABELS = ["left", "right", "right", "left", "right", "left"]
WRITERS = {
    "csv": lambda path, signal: np.savetxt(path, signal.T, "%.2f", ","),
    "mat": lambda path, signal: savemat(path, {"trial": signal}),
    "npy": lambda path, signal: np.save(path, signal.T),
}


def load_subject(source, pattern, **options):
    return open_subjects(source, Selection(name_pattern=pattern, sfreq=100, **options))[0].load()


@pytest.mark.parametrize("suffix", WRITERS)
def test_trial_files_are_joined_in_the_order_of_their_numbers(tmp_path, suffix):
    for number, (label, signal) in enumerate(zip(LABELS, X, strict=True), 7):
        WRITERS[suffix](tmp_path / f"{label}_{number}.{suffix}", signal[:, : 200 - number % 2])
    data = load_subject(tmp_path, "{label}_*")
    trials = data.cut(None)
    assert (trials.y.tolist(), trials.ordered, trials.source[1]) == (LABELS, True, f"right_8.{suffix}")
    np.testing.assert_allclose(trials.X, X[..., :199], atol=1e-4)
    assert sum("No unit" in note for note in data.notes) == 1
    assert amanet.inspect(tmp_path, name_pattern="{label}_*", sfreq=100).events == {"left": 3, "right": 3}
    assert amanet.read(tmp_path, name_pattern="{label}_*", sfreq=100).y.tolist() == LABELS


def test_directories_may_name_subjects_and_classes(tmp_path):
    for index, signal in enumerate(make_noise(8 * 3, 200).reshape(8, 3, 200)):
        directory = tmp_path / ("ada", "bo")[index // 4] / ("up", "down")[index // 2 % 2]
        directory.mkdir(parents=True, exist_ok=True)
        np.save(directory / f"{index % 2}.npy", signal)
    data = load_subject(tmp_path, "{subject}/{label}/*")
    assert (data.name, data.y.tolist(), data.ordered) == ("ada", ["down", "down", "up", "up"], False)


def test_class_files_hold_arrays_of_trials_or_long_recordings(tmp_path):
    np.save(tmp_path / "left.npy", X[:3])
    np.save(tmp_path / "right.npy", X[3:])
    assert load_subject(tmp_path, "{label}").y.tolist() == ["left"] * 3 + ["right"] * 3
    for seed, label in enumerate(["left", "right"]):
        np.save(tmp_path / f"{label}.npy", make_noise(3, 2300, seed))
    trials = load_subject(tmp_path, "{label}").cut(None)
    assert (trials.y.tolist(), trials.onset[:2].tolist()) == (["left"] * 5 + ["right"] * 5, [0, 4.5])


@pytest.mark.parametrize(
    ("signal_name", "label_name"), [("X", "y"), ("X_train", "y_train"), ("s1_data", "s1_labels")]
)
def test_array_finds_its_label_file_and_axes(tmp_path, signal_name, label_name):
    np.save(tmp_path / signal_name, X.transpose(2, 0, 1))
    np.save(tmp_path / label_name, LABELS)
    trials = amanet.read(tmp_path, sfreq=100)
    assert trials.y.tolist() == LABELS
    np.testing.assert_array_equal(trials.X, X)


@pytest.mark.parametrize(
    ("signal", "labels", "message"),
    [
        (np.array([{}]), LABELS, "X.npy stores its array as pickled"),
        (X, np.array(LABELS, object), "y.npy stores its array as pickled"),
        (X, LABELS[1:], "6 trials but 5 labels"),
        (X[..., :4], LABELS, "`axes="),
    ],
)
def test_invalid_arrays_name_the_cause(tmp_path, signal, labels, message):
    np.save(tmp_path / "X", signal)
    np.save(tmp_path / "y", labels)
    with pytest.raises(AmanetError, match=message):
        amanet.read(tmp_path / "X.npy", sfreq=100)


def test_npz_arrays_are_selected_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", eeg=X, filtered=X / 2, cues=np.eye(2)[[0, 1, 1, 0, 1, 0]], fs=100)
    trials = amanet.read(tmp_path / "a.npz", variables="signal=eeg,labels=cues")
    assert (trials.y.tolist(), trials.sfreq) == ([1, 2, 2, 1, 2, 1], 100)


def test_notes_of_many_files_are_merged_across_subjects():
    first, second = ([f"{subject}{run}.edf: No unit." for run in range(3)] for subject in "ab")
    notes = [*merge_file_notes([*first, "a0.edf: Dropped C3.", "Excluded: M1."]), *merge_file_notes(second)]
    assert merge_file_notes(notes) == [
        "6 files (a0.edf, a1.edf, ...): No unit.",
        "a0.edf: Dropped C3.",
        "Excluded: M1.",
    ]
