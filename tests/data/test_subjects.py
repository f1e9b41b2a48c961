import shutil
from dataclasses import replace

import numpy as np
import pytest
from data.writers import make_recording, write_npz, write_recording

from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError


def list_groups(subject):
    trials = subject.load().cut(None)
    return list(
        dict.fromkeys(zip(trials.session.tolist(), trials.run.tolist(), trials.source.tolist(), strict=True))
    )


def test_files_without_metadata_are_runs_of_one_subject_in_order(tmp_path):
    (subject,) = open_subjects(
        [write_npz(tmp_path / f"{name}.npz", seed=seed) for seed, name in enumerate("ba")]
    )
    assert list_groups(subject) == [("1", "1", "b.npz"), ("1", "2", "a.npz")]


def test_metadata_groups_files_and_splits_them(tmp_path):
    both = write_npz(tmp_path / "both.npz", subject=np.repeat([7, 8], 5), session=1.0)
    later = write_npz(tmp_path / "later.npz", seed=1, subject="7", session=2, run=np.repeat([3, 4], 5))
    seven, eight = open_subjects([both, later])
    assert (seven.name, len(seven.load()), eight.name, len(eight.load())) == ("7", 15, "8", 5)
    assert list_groups(seven) == [("1", "1", "both.npz"), ("2", "3", "later.npz"), ("2", "4", "later.npz")]
    assert [subject.name for subject in open_subjects([both, later], Selection(subjects="08"))] == ["8"]
    with pytest.raises(AmanetError, match=r"no subject 9\. They have: 7, 8"):
        open_subjects([both, later], Selection(subjects="7-9"))


def test_a_pattern_names_subjects_and_sessions(tmp_path):
    paths = [tmp_path / directory / "run.npz" for directory in ("ada/mon", "ada/tue", "bo/mon")]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        write_npz(path, seed=seed)
    ada, bo = open_subjects(paths, Selection(name_pattern="{subject}/{session}/*"))
    assert (ada.name, bo.name) == ("ada", "bo")
    assert list_groups(ada) == [("mon", "1", "ada/mon/run.npz"), ("tue", "1", "ada/tue/run.npz")]
    (subject,) = open_subjects(
        write_npz(tmp_path / "S001R04.npz"), Selection(name_pattern="S{subject}R{run}")
    )
    assert (subject.name, list_groups(subject)) == ("001", [("1", "04", "S001R04.npz")])
    for pattern, message in (("{name}", "must contain"), ("P{subject}", "does not match")):
        with pytest.raises(AmanetError, match=message):
            open_subjects(paths, Selection(name_pattern=pattern))


def test_a_directory_expands_to_its_recordings_in_order(tmp_path):
    (tmp_path / "bo").mkdir()
    (tmp_path / "notes.txt").write_text("x")
    for seed, name in enumerate(("run10", "run2", "bo/run1")):
        write_npz(tmp_path / f"{name}.npz", seed=seed)
    assert [source for *_, source in list_groups(open_subjects(tmp_path)[0])] == ["run2.npz", "run10.npz"]
    assert len(open_subjects(tmp_path, Selection(name_pattern="{subject}/*"))) == 2
    write_recording(tmp_path / "run2.edf", make_recording())
    with pytest.raises(AmanetError, match=r"\.edf and \.npz"):
        open_subjects(tmp_path)


def test_duplicate_files_are_detected_under_any_name(tmp_path):
    path = write_recording(tmp_path / "a.edf", make_recording())
    with pytest.raises(AmanetError, match="given twice"):
        open_subjects([path, tmp_path / "." / "a.edf"])
    with pytest.raises(AmanetError, match=r"a\.edf and b\.edf contain the same signal"):
        open_subjects([path, shutil.copy(path, tmp_path / "b.edf")])[0].load()


def test_a_subject_is_read_only_when_it_is_loaded(tmp_path):
    (tmp_path / "broken.edf").write_text("x")
    (subject,) = open_subjects(tmp_path / "broken.edf")
    with pytest.raises(AmanetError, match="Cannot read broken"):
        subject.load()


def test_recordings_in_memory_are_grouped_like_files():
    first, second = open_subjects(
        [make_recording(), make_recording(seed=1), replace(make_recording(seed=2), subject="2")]
    )
    assert [run for _, run, _ in list_groups(first)] == ["1", "2"]
    assert len({source for *_, source in list_groups(first) + list_groups(second)}) == 3


@pytest.mark.parametrize(("sources", "dataset"), [([], None), (["a.edf"], "physionet")])
def test_files_and_dataset_are_mutually_exclusive(sources, dataset):
    with pytest.raises(AmanetError, match="but not both"):
        open_subjects(sources, Selection(dataset=dataset))


def test_one_event_table_cannot_label_several_files(tmp_path):
    paths = [write_npz(tmp_path / f"{name}.npz") for name in "ab"]
    with pytest.raises(AmanetError, match="cannot label several"):
        open_subjects(paths, Selection(event_file="cues.csv"))


def test_training_and_test_files_load_as_one_subject():
    train, test = make_recording(name="day1"), make_recording(n_cues=6, name="day2", seed=1)
    test.signal[1] = 0
    (subject,) = open_subjects(train, test=test)
    data = subject.load()
    assert (data.is_test.tolist(), data.ch_names) == ([False] * 10 + [True] * 6, ("C3", "C4"))
    np.testing.assert_array_equal(data.cut(None).X[10], test.signal[::2, 200:600])


def test_only_subjects_with_test_files_are_scored():
    subjects = open_subjects(make_recording(subject="a"), test=make_recording(seed=1, subject="b"))
    assert [(item.name, item.has_train, item.scored) for item in subjects] == [
        ("a", True, False),
        ("b", False, True),
    ]


@pytest.mark.parametrize("encoding", ["klingon", "hex", ""])
def test_encoding_must_be_a_text_encoding(encoding):
    with pytest.raises(AmanetError, match="not a text encoding"):
        Selection(encoding=encoding)
