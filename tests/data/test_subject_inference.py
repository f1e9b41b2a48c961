"""Grouping of files by path, header and `name_pattern`."""

import mne
import numpy as np
import pytest
from data.writers import make_raw, make_recording, write_edf, write_npz
from hypothesis import given
from hypothesis import strategies as st

from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError


def write_files(directory, names):
    paths = [directory / f"{name}.npz" for name in names.split()]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_npz(path, seed=seed)
    return paths


def count_files(sources, **options):
    return {item.name: len(item.train_loaders) for item in open_subjects(sources, Selection(**options))}


def save_raw(path, seed=0, code=None):
    raw = make_raw(make_recording(seed=seed))
    raw.info["subject_info"] = code and {"his_id": code}
    raw.save(path)
    return mne.io.read_raw_fif(path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("S001R04 S001R08 S002R04", {"001": 2, "002": 1}),
        ("A01T A01E A02T", {"A01": 2, "A02": 1}),
        ("B0101T B0104E B0201T", {"B01": 2, "B02": 1}),
        ("sub-ada_run-1 sub-bo_run-1", {"ada": 1, "bo": 1}),
        ("subject1_a subj_01_b mi_Subject2", {"1": 2, "2": 1}),
        ("SubjectA_train SubjectB_train", {"A": 1, "B": 1}),
        ("P03_S01 P03_S02 P04_S01", {"03": 2, "04": 1}),
        ("S01_open S01_shut S02_open", {"01": 2, "02": 1}),
        ("s01 s02", {"01": 1, "02": 1}),
        ("subject1/S01 subject1/S02 subject2/day1/S01", {"1": 2, "2": 1}),
        ("patient7/study/P01 patient7/study/P02", {"01": 1, "02": 1}),
        ("subject3_day1 day2", {"3": 2}),
        ("run1 run2", {"1": 2}),
        ("day1/run1 day2/run1", {"1": 2}),
        ("monday/a tuesday/a", {"1": 2}),
        ("2024-01-05/run1 2024-01-06/run1", {"1": 2}),
        ("ada_session1_run1 ada_session2_run1", {"1": 2}),
        ("left_1 right_1", {"1": 2}),
        ("P300_run1 P300_run2", {"1": 2}),
        ("AdaS001R01 AdaS002R01", {"1": 2}),
    ],
)
def test_subjects_are_inferred_from_paths(tmp_path, names, expected):
    assert count_files(write_files(tmp_path, names)) == expected


@pytest.mark.parametrize(
    ("names", "several", "single"),
    [
        ("ada/run1 bo/run2", "{subject}/*", "{session}/*"),
        ("01/day1/run 02/day1/run", "{subject}/*/*", "{session}/*/*"),
        ("ada/S01 bo/S01", "{subject}/*", "{session}/*"),
        ("ada_run1 bo_run1", "{subject}_*", "{run}"),
        ("H01-1 H02-1", "{subject}-*", "{run}"),
        ("s1 s2", "{subject}", "{run}"),
    ],
)
def test_ambiguous_paths_are_an_error_whose_patterns_resolve_it(tmp_path, names, several, single):
    paths = write_files(tmp_path, names)
    with pytest.raises(AmanetError, match="may be of different subjects") as error:
        open_subjects(paths)
    assert all(f"`name_pattern={pattern!r}`" in str(error.value) for pattern in (several, single))
    assert [len(count_files(paths, name_pattern=pattern)) for pattern in (several, single)] == [2, 1]


def test_an_unidentified_file_among_several_subjects_is_an_error(tmp_path):
    with pytest.raises(AmanetError, match=r"01, 02, but extra\.npz specifies none"):
        open_subjects(write_files(tmp_path, "P01 P02 extra"))


@given(st.lists(st.tuples(st.integers(1, 109), st.integers(1, 14)), min_size=1, max_size=6, unique=True))
def test_every_physionet_name_is_assigned_to_its_subject(keys):
    recordings = [make_recording(n_cues=1, name=f"S{subject:03}R{run:02}.edf") for subject, run in keys]
    subjects = [f"{subject:03}" for subject, _ in keys]
    assert count_files(recordings) == {name: subjects.count(name) for name in subjects}


def test_inferred_fields_reach_the_trials_and_the_grouping_is_logged_once(tmp_path, caplog):
    caplog.set_level("INFO", "amanet")
    first, second = open_subjects(write_files(tmp_path, "sub-1/ses-a/run-3 sub-2/ses-b/run-4"))
    trials = second.load().cut(None)
    assert (trials.subject[0], trials.session[0], trials.run[0], len(first.load())) == ("2", "b", "4", 10)
    assert caplog.messages == ["Grouped 2 files into 2 subjects by path: 1 (run-3.npz), 2 (run-4.npz)."]


def test_a_pattern_overrides_inference_only_for_the_text_that_it_captures(tmp_path):
    assert count_files(write_files(tmp_path, "S01 S02"), name_pattern="S{session}") == {"1": 2}
    assert count_files(write_files(tmp_path, "P01_a P02_a"), name_pattern="*_{run}") == {"01": 1, "02": 1}


@pytest.mark.parametrize(("codes", "expected"), [("K7 K9 K7", {"K7": 2, "K9": 1}), ("K7 K7", {"1": 2})])
def test_edf_patient_codes_determine_the_subjects(tmp_path, codes, expected):
    channels = [("C3", "uV", 100, np.arange(200))]
    paths = [
        write_edf(tmp_path / f"{name}_run1.edf", channels, patient=f"{code} X X X")
        for name, code in zip(("ada", "bo", "cy"), codes.split(), strict=False)
    ]
    assert count_files(paths) == expected


def test_subject_info_determines_the_subjects_of_fif_files_and_mne_objects(tmp_path):
    raws = [save_raw(tmp_path / f"run{seed}_raw.fif", seed, code) for seed, code in enumerate(("K7", "K9"))]
    assert count_files(raws) == count_files(tmp_path) == {"K7": 1, "K9": 1}


def test_a_pattern_applies_to_the_file_names_of_mne_objects(tmp_path):
    raws = [save_raw(tmp_path / f"{name}_raw.fif", seed) for seed, name in enumerate(("ada", "bo"))]
    selection = Selection(name_pattern="{subject}_raw")
    trial_sets = [subject.load().cut(None) for subject in open_subjects(raws, selection)]
    assert [(trials.subject[0], trials.source[0]) for trials in trial_sets] == [
        ("ada", "ada_raw.fif"),
        ("bo", "bo_raw.fif"),
    ]
    with pytest.raises(AmanetError, match="concatenates files of the subjects ada, bo"):
        open_subjects(mne.concatenate_raws(raws), selection)
    with pytest.raises(AmanetError, match="requires file names"):
        open_subjects(make_raw(make_recording()), selection)
