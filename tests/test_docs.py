"""The manual's examples run, and its links resolve."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import amanet
from amanet.cli import app, main
from amanet.data.readers.fif import write_fif

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_HEADER = re.compile(r"# file: (\S+)")  # a block that the reader is told to save
LIVE_COMMANDS = re.compile(r"^amanet (record|live|replay)", re.MULTILINE)
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def extract_commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("amanet ")]


def expand_glob(word):
    return sorted(map(str, Path().glob(word))) if word.endswith(("*.fif", "*.edf")) else [word]


def write_example_files():
    """Write simulated files with the names that the examples use."""
    import mne

    for run, number in enumerate((4, 8, 12), start=1):
        recording = amanet.simulate(16, ch_names=("C3", "Cz", "C4"), sfreq=160, strength=0.8, seed=run)
        write_fif(recording, f"run{run}.fif")
        markers = np.where(recording.event_names == "left_hand", "T1", "T2")
        write_fif(replace(recording, event_names=markers), "markers.fif")
        raw = mne.io.read_raw_fif("markers.fif", verbose="error")
        for name in (f"run{run}.edf", f"S001R{number:02}.edf"):
            raw.export(name, verbose="error")
    amanet.train("run1.fif", "me.amanet", recipe="paper", epochs=1)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[pytest.mark.isolated] * bool(LIVE_COMMANDS.search(page.read_text()))
        )
        for page in PAGES
        if {"sh", "python"} & {kind for kind, _ in BLOCK.findall(page.read_text())}
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers would take longer than these jobs
    monkeypatch.syspath_prepend(tmp_path)
    write_example_files()
    names = {"__name__": "example"}
    for kind, block in BLOCK.findall(page.read_text()):
        if name := FILE_HEADER.match(block):
            Path(name[1]).write_text(block)
        elif kind == "python":
            exec(block, names)
        for words in extract_commands(block) if kind == "sh" else ():
            assert main([part for word in words for part in expand_glob(word)]) == 0, words


@for_each_page
def test_commands_that_need_hardware_or_downloads_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("experiment.toml").touch()
    for kind, block in BLOCK.findall(page.read_text()):
        for words in extract_commands(block) if kind == "text" else ():
            command, _, _ = app.parse_args(words, exit_on_error=False)
            assert command.__name__ == words[0]


@for_each_page
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_public_name_loads():
    assert all(getattr(amanet, name).__name__ == name for name in amanet.__all__ if not name.isupper())
