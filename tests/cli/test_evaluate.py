import csv
import errno
import json
import random
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from synthetic_eeg import QUICK_OPTIONS, make_trials, save_trials

import amanet
from amanet.cli import main


def read_outputs(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file() and "folds" not in path.parts)
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def read_results(directory):
    """Return results.json without its timings."""
    text = (directory / "results.json").read_text()
    return json.loads(
        text, object_hook=lambda fields: {k: v for k, v in fields.items() if k != "cpu_seconds"}
    )


@pytest.fixture(scope="module")
def previous_run(tmp_path_factory):
    """An input file, and the output directory of its completed evaluation."""
    directory = tmp_path_factory.mktemp("previous")
    file = save_trials(directory / "good.npz", make_trials(40, strength=0.6))
    assert main(["evaluate", file, "--out", str(directory / "out"), *QUICK_OPTIONS]) == 0
    return file, directory / "out"


def test_predictions_csv_is_consistent_with_results_json(previous_run):
    results = read_results(previous_run[1])
    rows = list(csv.DictReader((previous_run[1] / "predictions.csv").read_text().splitlines()))
    assert list(results)[:4] == ["accuracy", "kappa", "n_trials", "above_chance"]
    assert [row["trial"] for row in rows] == [str(number) for number in range(1, 41)]
    assert {row["fold"] for row in rows} == set("12345")
    assert results["accuracy"] == np.mean([row["label"] == row["predicted"] for row in rows])
    assert all(float(row[f"p_{row['predicted']}"]) >= 0.5 for row in rows)


def test_demo_writes_report_and_model_labeled_as_simulated(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--epochs", "4", "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "Verdict: works (simulated data)" in printed and "Chance threshold: the accuracy" in printed
    assert "Simulated data" in (tmp_path / "report.html").read_text(encoding="utf-8")
    figure_names = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figure_names >= {"accuracy", "rhythms", "patterns", "features", "filters", "attention", "training"}
    assert amanet.Decoder.load(tmp_path / "demo.amanet").simulated


def test_user_supplied_names_are_escaped(tmp_path, capsys):
    names = np.array(["=1+1 <script>x</script>", "_$\\frac{[/bold]\x01 左`"])
    files = []
    for seed, subject in enumerate(["<img src=x>", "../@up"]):
        trials = make_trials(20, seed=seed, subject=subject)
        channels = ("<b>1</b>", *trials.ch_names[1:])
        y = names[(trials.y == "left").astype(int)]
        files.append(save_trials(tmp_path / f"=x{seed} & y.npz", trials, y=y, ch_names=channels))
    assert main(["evaluate", *files, "--out", str(tmp_path / "out"), *QUICK_OPTIONS]) == 0

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    parser.feed(page)
    assert "&lt;script&gt;" in page and "&lt;b&gt;1" in page
    assert not {tag for tag, _ in tags} & {"script", "link", "a"}
    assert all(attributes["src"].startswith("data:") for tag, attributes in tags if tag == "img")
    for path in (tmp_path / "out/figures").iterdir():
        assert not ElementTree.parse(path).findall(".//{*}script")
    with (tmp_path / "out/predictions.csv").open(encoding="utf-8", newline="") as table:
        assert not any(cell.startswith(("=", "@", "+")) for row in csv.reader(table) for cell in row)
    assert "<img src=x>" in capsys.readouterr().out


def test_too_few_trials_omit_accuracy_and_remove_stale_figures(tmp_path, capsys):
    (tmp_path / "figures").mkdir()
    for name in ("accuracy.svg", "custom.svg"):
        (tmp_path / "figures" / name).touch()
    assert (
        main(
            [
                "evaluate",
                save_trials(tmp_path / "few.npz", make_trials(8)),
                "--out",
                str(tmp_path),
                *QUICK_OPTIONS,
            ]
        )
        == 0
    )
    printed = capsys.readouterr().out
    assert "Verdict: too few trials" in printed and "%" not in printed
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"confusion.svg", "custom.svg"}


VALID_TRIALS = make_trials(20)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"y": ["left"] * 20}, [], "one class"),
        ({"y": VALID_TRIALS.y[:7]}, [], "7 labels"),
        ({"y": [*VALID_TRIALS.y[:19], "feet"]}, [], "'feet' has one"),
        ({"X": VALID_TRIALS.X * np.nan}, [], "NaN"),
        ({"X": VALID_TRIALS.X * 0}, [], "flat"),
        ({"sfreq": 16}, [], "16 Hz"),
        ({}, ["--recipe", "paper"], "sliding window"),
        ({}, ["--folds", "30"], "cannot fill 30 folds"),
        ({}, ["--test", "bad.npz"], "repeats training data"),
        ({}, ["--test", "absent.npz"], "does not exist"),
        ({}, ["--base", "bad.npz"], "bad.npz"),
        ({}, ["--split", "official"], "no official split"),
        ({}, ["--transfer"], "at least two"),
        ({}, ["--train-trials", "0", "--model", "csp-lda"], "--base"),
        ({}, ["--permutations", "-1"], "--permutations"),
        ({}, ["--seed", "-1"], "seed"),
    ],
)
def test_invalid_input_prints_one_line_and_preserves_outputs(
    previous_run, tmp_path, monkeypatch, capsys, changes, options, message
):
    monkeypatch.chdir(tmp_path)
    before = read_outputs(previous_run[1])
    command = [
        "evaluate",
        save_trials("bad.npz", VALID_TRIALS, **changes),
        "--out",
        str(previous_run[1]),
        "--jobs",
        "1",
        *options,
    ]
    assert main(command) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert read_outputs(previous_run[1]) == before


def test_file_is_rejected_as_output_directory(previous_run, capsys):
    assert main(["evaluate", previous_run[0], "--out", previous_run[0], *QUICK_OPTIONS]) == 2
    assert "it is a file" in capsys.readouterr().err


def test_full_disk_preserves_all_existing_outputs(previous_run, monkeypatch, capsys):
    before, open_path = read_outputs(previous_run[1]), Path.open

    def open_until_full(path, mode="r", *args, **kwargs):
        if path.suffix == ".svg" and "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_until_full)
    assert (
        main(["evaluate", previous_run[0], "--out", str(previous_run[1]), "--folds", "2", *QUICK_OPTIONS])
        == 2
    )
    assert "No space left" in capsys.readouterr().err
    assert read_outputs(previous_run[1]) == before
    assert not list(previous_run[1].rglob("*.partial*"))


def test_concurrent_resumes_after_kill_match_uninterrupted_run(previous_run, tmp_path):
    options = [previous_run[0], "--folds", "40", *QUICK_OPTIONS, "--out"]
    command = [sys.executable, "-m", "amanet", "evaluate", *options, str(tmp_path / "killed")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as process:
        n_folds = random.Random(0).randrange(5, 20)
        while process.poll() is None and len(list(tmp_path.glob("killed/folds/[!.]*.npz"))) < n_folds:
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "killed/results.json").exists()

    with subprocess.Popen(command, **quiet) as concurrent_process:
        while (
            concurrent_process.poll() is None
            and len(list(tmp_path.glob("killed/folds/[!.]*.npz"))) < n_folds + 5
        ):
            time.sleep(0.002)
        assert main(command[3:]) == 0
    assert concurrent_process.returncode == 0
    assert main(["evaluate", *options, str(tmp_path / "uninterrupted")]) == 0
    assert read_results(tmp_path / "killed") == read_results(tmp_path / "uninterrupted")
    # These hold training times or the output directory's name.
    variable = dict.fromkeys(["results.json", "scores.csv", "resolved.toml"], b"")
    assert read_outputs(tmp_path / "killed") | variable == read_outputs(tmp_path / "uninterrupted") | variable
