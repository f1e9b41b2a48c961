"""Configuration files, named models and datasets, and scores.csv."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from synthetic_eeg import QUICK, make_trials, save_trials

import amanet
from amanet.cli import main
from amanet.models.registry import resolve_recipe

STUDY = """\
name = "compare"
files = "s?.npz"
seeds = 2
jobs = 1
[models.tuned]
model = "csp-lda"
tune.band = [[20, 40], [8, 14]]
[models.tangent-space]
set.band = [8, 20]
[models.wide]
model = "csp-lda"
csp_filters = 8
[datasets.within]
folds = 2
[datasets.across]
split = "subject"
"""


@pytest.fixture(autouse=True)
def subject_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subject in (1, 2, 3):
        save_trials(f"s{subject}.npz", make_trials(32, strength=0.5, seed=subject, subject=subject))


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("amanet.report.study_files.plot_study", lambda table: None)
    monkeypatch.setattr("amanet.report.study_files.encode_figure", lambda *args, **options: b"")
    monkeypatch.setattr("amanet.report.evaluation_files._draw_subject_figures", lambda *args: {})


def run_command(command, configuration):
    Path("run.toml").write_text(configuration, "utf-8-sig")
    return main([*command.split(), "--config", "run.toml"])


def read_scores(directory):
    return pd.read_csv(Path(directory, "scores.csv")).drop(columns="time")


def test_a_study_file_gives_every_dataset_and_model_and_its_resolved_file_repeats_it(without_figures, capsys):
    assert run_command("study", STUDY) == 0
    assert "Skipped wide: 8 CSP filters" in capsys.readouterr().out
    scores = read_scores("studies")
    assert scores.groupby(["dataset", "pipeline", "split"]).size().to_dict() == {
        (dataset, pipeline, split): 3 * 2 * n_folds
        for dataset, split, n_folds in [("within", "time", 2), ("across", "subject", 1)]
        for pipeline in ("tuned", "tangent-space")
    }
    assert scores.tuned.notna().equals(scores.pipeline == "tuned")
    table = pd.read_csv("studies/compare-across.csv", index_col="variant")
    means = scores[scores.dataset == "across"].groupby("pipeline").score.mean()
    assert table.difference["tangent-space"] == pytest.approx(means["tangent-space"] - means["tuned"])

    assert main(["study", "--config", "studies/compare.resolved.toml", "--out", "again"]) == 0
    pd.testing.assert_frame_equal(read_scores("again"), scores)


def test_the_command_line_overrides_every_level_of_the_file(without_figures):
    assert run_command("study compare s1.npz --seeds 1 --split trial --set band=4,9", STUDY) == 0
    scores = read_scores("studies")
    assert (set(scores.subject), set(scores.seed), set(scores.split)) == ({1}, {1234}, {"trial"})
    assert scores.tuned.isna().all()
    resolved = tomllib.loads(Path("studies/compare.resolved.toml").read_text())
    assert resolved["set"] == {"band": [4, 9]} and resolved["models"]["tangent-space"] == {
        "model": "tangent-space"
    }


def test_evaluate_runs_each_seed_and_its_resolved_file_repeats_it(without_figures, monkeypatch, tmp_path):
    recipe = replace(resolve_recipe(model="csp-lda"), band=(7, 15), csp_filters=2)
    options = {
        "recipe": recipe,
        "events": {"left": "a", "right": "b"},
        "split": "trial",
        "folds": 2,
        "jobs": 1,
    }
    results = amanet.evaluate("s1.npz", "first", n_seeds=2, window=(0, 0.5), **options)
    second = amanet.evaluate("s1.npz", seed=1235, window=(0, 0.5), **options)
    assert [row["accuracy"] for row in results["seeds"]] == [results["accuracy"], second["accuracy"]]
    assert results["classes"] == ["a", "b"]
    scores = read_scores("first")
    assert list(scores.groupby("seed").score.mean()) == pytest.approx(
        [results["accuracy"], second["accuracy"]]
    )

    monkeypatch.chdir("first")
    assert main(["evaluate", "--config", "resolved.toml", "--out", "again"]) == 0
    pd.testing.assert_frame_equal(read_scores("again"), scores)
    assert json.loads(Path("again/results.json").read_text())["settings"] == results["settings"]


def test_the_resolved_file_keeps_an_estimators_import_path_and_a_list_of_sessions(
    without_figures, monkeypatch
):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("my_pipeline.py").write_text(
        "from sklearn.dummy import DummyClassifier\nclassifier = DummyClassifier(strategy='uniform')\n"
    )
    save_trials("a.npz", make_trials(16, session=[1] * 8 + [2] * 8))
    amanet.study("compare", "a.npz", "first", models="my_pipeline:classifier", test_sessions=[2], jobs=1)
    assert main(["study", "--config", "first/compare.resolved.toml", "--out", "again"]) == 0
    pd.testing.assert_frame_equal(read_scores("again"), read_scores("first"))
    assert list(read_scores("again").session) == [2]


def test_train_reads_a_file_and_its_resolved_file_gives_the_same_model():
    configuration = (
        'files = ["s1.npz"]\nout = "a.amanet"\nrecipe = "paper"\nwindow-length = 128\nepochs = 9\n'
    )
    assert run_command("train --epochs 1 --set dropout=0.2", configuration + "set.learning_rate = 0.003") == 0
    recipe = amanet.Decoder.load("a.amanet").recipe
    assert (recipe.epochs, recipe.dropout, recipe.learning_rate, recipe.window_length) == (1, 0.2, 0.003, 128)
    assert main(["train", "--config", "a.resolved.toml", "--out", "b.amanet"]) == 0
    first, second = (
        amanet.Decoder.load(name).predict_proba(make_trials(4)) for name in ("a.amanet", "b.amanet")
    )
    assert (first == second).all()


@pytest.mark.parametrize(
    ("command", "configuration", "expected_message"),
    [
        ("evaluate", 'name-patern = "x"', "Did you mean name-pattern"),
        ("evaluate", "learning_rate = 0.1", "[set] table"),
        ("evaluate", "[models.a]", "Only amanet study"),
        ("evaluate", "folds = ", "run.toml is not valid TOML"),
        ("evaluate", 'folds = "two"', "folds"),
        ("evaluate", "folds = {a = 1}", "folds"),
        ("evaluate", 'files = "absent*.npz"', "absent*.npz"),
        ("evaluate s1.npz", "set.learning_rat = 1", "Did you mean learning_rate"),
        ("evaluate s1.npz --set learning_rate=0", "", "error: learning_rate cannot be 0"),
        ("evaluate s1.npz --tune learning_rate", "", "--tune requires NAME=VALUE"),
        ("study compare s1.npz", "models = 3", "must be a table"),
        ("study compare s1.npz", 'model = "fbcsp"\n[models.eegnet]', "both model and"),
        ("study compare s1.npz", "[models.eegnet]\nepoch = 3", "Did you mean epochs"),
        ("study compare s1.npz", "[models.csp-lda]\nepochs = 3", "no effect on the model csp-lda"),
        ("study compare s1.npz --model csp-lda", "tune.dropout = [0.1, 0.2]", "no effect"),
        ("study compare s1.npz", "[datasets.a]\nsplt = 1", "Did you mean split"),
        ("study compare s1.npz", '[datasets."../a"]', "file names"),
        ("study leakage s1.npz", "tune.epochs = [1, 2]", "Omit --tune"),
    ],
)
def test_an_invalid_file_prints_one_line(command, configuration, expected_message, capsys):
    assert run_command(command, configuration) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line


@pytest.mark.parametrize(
    ("options", "expected_variants", "expected_split"),
    [
        ({"models": ["csp-lda", "paper"]}, ["csp-lda", "paper"], "time"),
        ({"models": ["paper", "csp-lda"]}, ["paper", "csp-lda"], "time"),
        ({"models": ["csp-lda"], "recipe": "paper"}, ["AMANet", "csp-lda"], "trial"),
    ],
)
def test_compare_uses_the_papers_protocol_only_with_its_recipe(options, expected_variants, expected_split):
    table = amanet.study("compare", "s1.npz", epochs=1, window_length=128, folds=2, jobs=1, **options)[
        "compare"
    ]
    assert [row["variant"] for row in table.rows] == expected_variants
    assert ["difference" in row for row in table.rows] == [False, True]
    assert {row["split"] for row in table.scores} == {expected_split}


def test_across_subjects_an_estimator_is_scored_and_a_failing_model_is_skipped():
    models = {
        "pipeline": make_pipeline(FunctionTransformer(lambda X: X.var(-1) ** 0.5), LogisticRegression()),
        "failing": LogisticRegression(),
    }
    table = amanet.study("compare", sorted(Path().glob("*.npz")), models=models, split="subject", jobs=1)[
        "compare"
    ]
    assert table.rows[0]["accuracy"] > 0.9 and "LogisticRegression failed" in table.rows[1]["skipped"]


@pytest.mark.isolated
@pytest.mark.filterwarnings("ignore")
def test_moabb_analyzes_and_plots_scores_csv(without_figures, tmp_path, monkeypatch):
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    pytest.importorskip("moabb")
    from matplotlib import pyplot
    from moabb.analysis import meta_analysis, plotting

    models = {
        "mu": {"model": QUICK["model"], "band": (8, 14)},
        "gamma": {"model": QUICK["model"], "band": (30, 45)},
    }
    amanet.study("compare", sorted(Path().glob("*.npz")), "out", models=models, folds=2, jobs=1)
    scores = pd.read_csv("out/scores.csv")
    statistics = meta_analysis.compute_dataset_statistics(scores)
    p_values, effects = meta_analysis.find_significant_differences(statistics)
    assert set(statistics.nsub) == {3}
    assert effects.loc["mu", "gamma"] > 0 and p_values.loc["mu", "gamma"] < p_values.loc["gamma", "mu"]
    figures = [
        plotting.score_plot(scores, chance_level="auto")[0],
        plotting.paired_plot(scores, "mu", "gamma"),
        plotting.meta_analysis_plot(statistics, "mu", "gamma"),
        plotting.summary_plot(p_values, effects),
    ]
    assert all(figure.axes for figure in figures)
    pyplot.close("all")
