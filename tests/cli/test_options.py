import subprocess
import sys
from pathlib import Path

import pytest
from decoding_helpers import fit_decoder, make_trials, write_npz

from amanet import Page, Protocol, Selection, Source
from amanet.cli import COMMANDS, app, main


@pytest.mark.parametrize("name", [command.__name__ for command in COMMANDS])
def test_help_describes_every_option_without_python_syntax(name, capsys):
    assert all(argument.parameter.help for argument in get_visible_arguments(name))
    assert main([name, "--help"]) == 0
    printed = capsys.readouterr().out
    assert "--" in printed and not any(text in printed for text in ("`", "MAPPING", "ANY", "--empty-"))


def get_visible_arguments(name):
    return app[name].assemble_argument_collection(parse_docstring=True).filter_by(show=True)


def parse_arguments(command):
    return app.parse_args(command.split(), exit_on_error=False)[1].arguments


def test_options_are_parsed_into_library_classes():
    options = "--events [a] --events {b} --stream x --window -0.5 2 --subjects 01 --encoding gbk"
    assert parse_arguments(f"inspect a.edf {options}")["selection"] == Selection(
        events=["[a]", "{b}"], streams="x", window=(-0.5, 2), subjects="01", encoding="gbk"
    )
    assert parse_arguments("evaluate --test [1] --test b")["split_options"].test == [Path("[1]"), Path("b")]
    arguments = parse_arguments("record --out a.fif --no-rest --no-browser --channels C3 --channels C4")
    assert arguments["source"] == Source(channels=("C3", "C4"))
    assert parse_arguments("record --out a.fif --classes a,b")["protocol"].classes == ("a", "b")
    assert (arguments["protocol"], arguments["page"]) == (Protocol(rest=False), Page(browser=False))
    training = parse_arguments("study compare --model a --model b --seeds 3")["training"]
    assert (training.model, training.n_seeds) == (["a", "b"], 3)


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("record --out a.fif --port 70000", "error: --port cannot be 70000."),
        ("record --out a.fif --serial-port X", "--board"),
        ("evaluate a.npz --folds 1", "error: --folds cannot be 1."),
        ("evaluate a.npz --folds two", "--folds"),
        ("inspect a.edf --encoding unknown", "error: --encoding unknown is not a text encoding"),
    ],
)
def test_invalid_option_value_prints_one_line(command, expected_message, capsys):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line and "pydantic" not in line


def test_help_imports_no_numerical_library():
    script = "import sys; from amanet.cli import main; main(['evaluate', '--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").split()
    assert "cyclopts" in modules and not {"numpy", "scipy", "pandas", "mne", "numba", "torch"} & set(modules)


@pytest.mark.parametrize(
    "command",
    [
        "train --out new.amanet --model csp-lda",
        "evaluate --folds 2 --jobs 1 --model csp-lda",
        "study calibration --folds 2 --jobs 1 --model csp-lda",
        "predict me.amanet",
    ],
)
def test_command_prints_subject_grouping_once(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit_decoder().save("me.amanet")
    files = [write_npz(f"{name}.npz", make_trials(seed=seed), subject=name) for seed, name in enumerate("ab")]
    assert main([*command.split(), *files]) == 0
    assert capsys.readouterr().err.count("Grouped 2 files into 2 subjects") == 1
