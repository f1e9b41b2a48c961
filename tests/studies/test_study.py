"""End-to-end tests of studies on simulated trials."""

import csv
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import amanet
from amanet.cli import main
from amanet.data.arrays import convert_to_trials
from amanet.exceptions import AmanetError
from amanet.execution import pool
from amanet.models.recipes import PAPER_RECIPE
from amanet.models.registry import resolve_recipe
from amanet.studies.catalog import PAPER_STUDIES

QUICK = {"jobs": 1, "device": "cpu"}


def make_trials(subject, n_trials=16, n_times=600, gain=2.0):
    rng = np.random.default_rng(subject)
    y = rng.permutation(n_trials) % 2
    X = 10 * rng.standard_normal((n_trials, 3, n_times))
    X[np.arange(n_trials), y] *= gain
    return replace(convert_to_trials(X, y, 250.0), subject=np.array(str(subject)), simulated=True)


def index_by_variant(table):
    return {row["variant"]: row for row in table.rows}


@pytest.fixture
def executed_jobs(monkeypatch):
    """The jobs that were run, excluding cache hits."""
    jobs, run_jobs = [], pool.run_jobs
    monkeypatch.setattr(
        pool, "run_jobs", lambda batch, resources: jobs.extend(batch) or run_jobs(batch, resources)
    )
    return jobs


def test_paper_runs_every_study_reuses_folds_and_skips_infeasible_variants(executed_jobs):
    increments = []
    tables = amanet.study(
        "paper",
        make_trials(1),
        models=["csp-lda"],
        epochs=1,
        folds=2,
        progress=increments.append,
        **QUICK,
    )
    assert tuple(tables) == PAPER_STUDIES
    assert sum(increments) == pytest.approx(1)
    skipped = {
        row["variant"]: row["skipped"] for table in tables.values() for row in table.rows if "skipped" in row
    }
    requiring_torch = set() if find_spec("torch") else {"eegnet", "SE", "CBAM"}
    assert set(skipped) == {"length 750", "length 625", *requiring_torch}
    assert all("pip install" in skipped[variant] for variant in requiring_torch)
    assert "600 samples" in skipped["length 750"]
    # "no attention", "AMNet" and "none" are one recipe, on two folds.
    assert sum(job.recipe == replace(PAPER_RECIPE, epochs=1, attention="none") for job in executed_jobs) == 2
    assert all("simulated" in table.title for table in tables.values())
    assert not any(row.get("paper_accuracy") for table in tables.values() for row in table.rows)
    assert [row["parameters"] for row in tables["width"].rows] == sorted(
        {row["parameters"] for row in tables["width"].rows}
    )


def test_the_command_writes_its_files_and_resumes(tmp_path, capsys, executed_jobs):
    trials = make_trials(1)
    np.savez(tmp_path / "a.npz", X=trials.X, y=trials.y, sfreq=250.0, ch_names=["C3", "Cz", "C4"])
    models = "--model paper --model csp-lda --model tangent-space"
    command = f"study compare {tmp_path}/a.npz {models} --epochs 1 --folds 2 --jobs 1"
    assert main([*command.split(), "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert printed == (tmp_path / "out/compare.md").read_text("utf-8")
    assert {path.suffix for path in (tmp_path / "out").glob("compare.*")} == {
        ".csv",
        ".md",
        ".tex",
        ".svg",
        ".png",
        ".toml",
    }
    rows = list(csv.DictReader((tmp_path / "out/compare.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["paper", "csp-lda", "tangent-space"]
    assert float(rows[2]["difference"]) == pytest.approx(
        float(rows[2]["accuracy"]) - float(rows[0]["accuracy"])
    )

    assert len(executed_jobs) == 6
    next((tmp_path / "out/folds").glob("*.npz")).unlink()
    assert main([*command.split(), "--out", str(tmp_path / "out")]) == 0
    assert len(executed_jobs) == 7
    assert "Reused 5 of 6 folds" in capsys.readouterr().err
    resumed = list(csv.DictReader((tmp_path / "out/compare.csv").read_text().splitlines()))
    assert [row["accuracy"] for row in resumed] == [row["accuracy"] for row in rows]


def test_a_study_scores_as_evaluate_does():
    subjects, options = (
        [make_trials(subject, gain=1.08) for subject in (1, 2)],
        {"split": "trial", "folds": 2, **QUICK},
    )
    recipe = resolve_recipe(model="tangent-space")
    (row,) = amanet.study({"ours": recipe}, subjects, n_seeds=2, seed=5, **options)["variants"].rows
    accuracies = [
        amanet.evaluate(subjects, recipe=recipe, seed=seed, **options)["accuracy"] for seed in (5, 6)
    ]
    assert row["accuracy"] == pytest.approx(np.mean(accuracies))
    assert row["accuracy"] == pytest.approx((row["subject 1"] + row["subject 2"]) / 2)


def test_only_window_folds_score_on_uninformative_labels():
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    nearest_neighbor = make_pipeline(
        FunctionTransformer(lambda X: np.log(X.var(-1))), KNeighborsClassifier(1)
    )
    trials = make_trials(1, n_trials=60, n_times=800, gain=1.0)
    trials = replace(trials, X=trials.X * np.random.default_rng(0).lognormal(0, 0.6, (60, 3, 1)).astype("f4"))
    recipe = resolve_recipe("paper", nearest_neighbor)
    rows = index_by_variant(amanet.study("leakage", trials, recipe=recipe, folds=5, **QUICK)["leakage"])
    for labels in ("true labels", "shuffled labels"):
        assert rows[f"folds by trial, {labels}"]["accuracy"] < 0.7
        assert rows[f"INVALID folds by window, {labels}"]["accuracy"] > 0.9


def test_calibration_doubles_the_trials_and_tests_on_the_same_ones(executed_jobs):
    trials = make_trials(1, n_trials=120, n_times=250)
    table = amanet.study("calibration", trials, models="tangent-space", folds=2, **QUICK)["calibration"]
    assert [row["n_training_trials"] for row in table.rows] == [10, 20, 40, 60]
    assert len({tuple(job.test) for job in executed_jobs}) == 2
    assert "from 40 to 60 trials" in table.method[-1] and "plateau" in table.method[-1]


def test_a_variant_that_fails_for_any_subject_is_skipped_and_the_others_run():
    classical = resolve_recipe(model="csp-lda")
    variants = {
        "long": replace(classical, window_length=550),
        "many filters": replace(classical, csp_filters=8),
        "plain": classical,
    }
    subjects = [make_trials(1), make_trials(2, n_times=500)]
    rows = index_by_variant(amanet.study(variants, subjects, folds=2, **QUICK)["variants"])
    assert rows["long"]["skipped"].startswith("Subject 2: The trials have 500 samples")
    assert "8 CSP filters" in rows["many filters"]["skipped"]
    assert rows["plain"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ablation", {}, "no study 'ablation'.*blocks.*calibration"),
        ("compare", {"models": ["eegnett"]}, "no model 'eegnett'"),
        ("blocks", {"models": ["eegnet"]}, "only AMANet"),
        ("kernels", {"window_length": 900}, "No variant of this study can run"),
        ("kernels", {"n_seeds": 0}, "`n_seeds`"),
        ("kernels", {"folds": 50}, "cannot fill 50 folds"),
        ({}, {}, "names to Recipes"),
        ({"a": PAPER_RECIPE}, {"models": ["eegnet"]}, "Omit `recipe` and `models`"),
        ("calibration", {"models": ["csp-lda"], "epochs": 2}, "`epochs"),
    ],
)
def test_bad_input_is_rejected_and_existing_files_are_kept(tmp_path, name, options, message):
    (tmp_path / "kernels.csv").write_text("previous")
    with pytest.raises(AmanetError, match=message):
        amanet.study(name, make_trials(1), tmp_path, **{"folds": 2, **options}, **QUICK)
    assert (tmp_path / "kernels.csv").read_text() == "previous"


def test_an_unwritable_output_is_rejected_before_training(tmp_path, executed_jobs):
    (tmp_path / "kernels.tex").mkdir()
    with pytest.raises(AmanetError, match="Cannot write"):
        amanet.study("kernels", make_trials(1), tmp_path, epochs=1, folds=2, **QUICK)
    assert not executed_jobs
