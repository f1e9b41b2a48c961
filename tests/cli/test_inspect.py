import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from data.writers import make_recording, write_npz, write_recording

from amanet.cli import main


def run_inspect(capsys, *arguments):
    status = main(["inspect", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_json_contains_sfreq_channels_length_and_events(tmp_path, capsys):
    status, out, _ = run_inspect(capsys, write_recording(tmp_path / "a.edf", make_recording()), "--json")
    actual = json.loads(out)
    assert (status, actual["sfreq"], actual["channels"], actual["n_samples"]) == (
        0,
        100,
        ["C3", "Cz", "C4"],
        5200,
    )
    assert (actual["events"], actual["event_spacing"]) == ({"left": 5, "right": 5}, {"left": 5, "right": 5})
    assert actual["amplitudes"]["Cz"] == pytest.approx(20, rel=0.05)
    assert actual["problems"] == []


def test_problems_are_listed(tmp_path, capsys):
    recording = make_recording(("C3", "Cz", "C4", "Pz", "Fz"), sfreq=250.0)
    recording.signal[1] = 0
    recording.signal[3] += 900 * np.sin(2 * np.pi * 50 * np.arange(13000) / 250)
    recording.signal[:, 1000:1100] = np.nan
    _, out, _ = run_inspect(capsys, write_recording(tmp_path / "a.fif", recording))
    for problem in ("Cz (flat)", "times the median: Pz", "line noise: Pz", "at 4-4.4 s", "Dropped 1 trial"):
        assert problem in out


def test_implausible_unit_is_reported_and_no_command_is_suggested(tmp_path, capsys):
    path = write_recording(
        tmp_path / "a.fif", replace(make_recording(), signal=make_recording().signal * 1e6)
    )
    status, out, _ = run_inspect(capsys, path, "--json")
    assert (status, json.loads(out)["command"]) == (0, None)
    assert "--units uV" in json.loads(out)["problems"][0]


def test_suggested_command_quotes_special_characters(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markers = [marker for cue in ["-go,$(x)", "it's=on"] * 6 for marker in ("T0", cue)]
    path = write_recording(
        tmp_path / "my run; 1.fif", replace(make_recording(n_cues=24), event_names=markers)
    )
    _, out, _ = run_inspect(capsys, path.name, "--rename", "Cz=my lead", "--window", "-0.5", "2")
    program, *arguments = shlex.split(out.splitlines()[-1])
    assert (program, main([*arguments, "--model", "csp-lda", "--jobs", "1"])) == ("amanet", 0)
    assert json.loads((tmp_path / "results/results.json").read_text())["n_trials"] == 12


def test_short_cue_interval_shortens_suggested_window(tmp_path, capsys):
    _, out, _ = run_inspect(
        capsys,
        write_recording(tmp_path / "a.edf", replace(make_recording(), event_onsets=2.0 * np.arange(10))),
    )
    assert "overlap" in out and "--window 0 2 " in out


def test_suggested_window_is_long_enough_for_the_default_decoder(tmp_path, capsys):
    path = write_recording(tmp_path / "a.edf", replace(make_recording(), event_onsets=0.45 * np.arange(10)))
    assert "--window 0 0.6 " in run_inspect(capsys, path)[1]


def test_control_codes_in_file_are_masked(tmp_path, capsys):
    _, out, _ = run_inspect(capsys, write_npz(tmp_path / "a.npz", y=["\x1b[2Ja", "b"] * 5))
    assert "\x1b" not in out and "?[2Ja" in out


def test_plot_draws_recordings_and_trials(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_inspect(capsys, write_npz(tmp_path / "a.npz", y=None), "--plot")[0] == 0
    assert (tmp_path / "inspect.png").read_bytes().startswith(b"\x89PNG")
    path = write_recording(tmp_path / "a.edf", make_recording())
    assert run_inspect(capsys, path, "--events", r"left=$\bad$,right", "--plot", "a.svg")[0] == 0
    assert all(
        text in (tmp_path / "a.svg").read_text()
        for text in ("traces", "Power spectral density", "Beta", r"$\bad$")
    )
    status, _, error = run_inspect(capsys, path, "--plot", path)
    assert (status, path.read_bytes()[:1]) == (2, b"0") and ".png" in error


def test_inspect_avoids_slow_imports(tmp_path):
    script = (
        "import sys; from amanet.cli import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    )
    path = write_recording(tmp_path / "a.edf", make_recording())
    process = subprocess.run(
        [sys.executable, "-c", script, "inspect", path], capture_output=True, text=True, check=True
    )
    assert "left" in process.stdout
    assert not {"torch", "numba", "sklearn", "matplotlib.figure"} & set(process.stderr.split())


def test_output_is_utf8_in_any_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as when Windows sends output to a file
    command = [
        sys.executable,
        "-m",
        "amanet",
        "inspect",
        write_recording(tmp_path / "左.edf", make_recording()),
    ]
    assert "左.edf" in subprocess.run(command, capture_output=True, check=True).stdout.decode()


def test_model_files_are_described(tmp_path, capsys):
    model = next((Path(__file__).parents[1] / "fixtures").glob("default-0.1.0*.amanet"))
    actual = json.loads(run_inspect(capsys, shutil.copy(model, tmp_path / "model.bin"), "--json")[1])
    assert (actual["kind"], actual["channels"], actual["window"]) == ("model", ["C3", "Cz", "C4"], [0.5, 3])
    assert "left_hand" in run_inspect(capsys, "pretrained")[1]
    (tmp_path / "a.amanet").write_bytes(model.read_bytes()[:-9])
    status, _, error = run_inspect(capsys, tmp_path / "a.amanet")
    assert status == 2 and "a.amanet" in error
