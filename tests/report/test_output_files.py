"""Outputs are written atomically, from results alone."""

import os
from pathlib import Path

import pytest
from synthetic_eeg import QUICK, make_trials

import amanet
from amanet.data.subjects import Subject


def run_evaluation(directory, seed):
    # The number of subjects changes the figure names, so the second run also deletes stale figures.
    subjects = [make_trials(20, seed=seed + index, subject=str(index), strength=1) for index in range(seed)]
    amanet.evaluate(subjects, directory, **QUICK)


def run_study(directory, seed):
    variants = {f"seed {seed}": amanet.Recipe(model="csp-lda", window_length=None)}
    amanet.study(variants, make_trials(20, seed=seed), directory, folds=2, jobs=1)


def read_outputs(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.*") if path.parent.name != "folds"}


@pytest.mark.parametrize(
    ("write_outputs", "locked_names"),
    [(run_evaluation, ["predictions.csv", "rhythms.svg"]), (run_study, ["variants.csv", "variants.png"])],
)
def test_a_locked_file_leaves_all_outputs_unchanged(tmp_path, monkeypatch, write_outputs, locked_names):
    write_outputs(tmp_path, 1)
    previous = read_outputs(tmp_path)
    replace_file = os.replace

    def replace_unless_locked(source, target):
        if locked_name in (Path(source).name, Path(target).name):  # as on Windows, if Excel has it open
            raise PermissionError(13, "Permission denied")
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    for locked_name in locked_names:
        with pytest.raises(amanet.AmanetError, match=f"Cannot write .*{locked_name}"):
            write_outputs(tmp_path, 2)
        assert read_outputs(tmp_path) == previous
    locked_name = None
    write_outputs(tmp_path, 2)
    assert not read_outputs(tmp_path).items() & previous.items()


def test_the_report_does_not_load_a_subject_again(tmp_path, monkeypatch):
    loaded, load_subject = [], Subject.load
    monkeypatch.setattr(Subject, "load", lambda subject: loaded.append(subject.name) or load_subject(subject))
    run_evaluation(tmp_path, 1)
    assert loaded == ["0"]
    assert (tmp_path / "figures/rhythms.svg").is_file()
