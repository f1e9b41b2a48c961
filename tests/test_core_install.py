"""The core commands run without PyTorch. `make test-core` also runs this where it is not installed."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import amanet
from amanet.cli import main
from amanet.data.readers.fif import write_fif

pytest.importorskip("aiohttp")

SCRIPT = """
import sys

import numpy as np
import amanet
from amanet.cli import main
from pathlib import Path

unattended = "--simulate --speed inf --no-browser"
for command in (
    "demo --jobs 1 --epochs 10",
    f"record --out me.fif --trials 8 --start {unattended}",
    "inspect me.fif",
    "train me.fif --out paper.amanet --recipe paper --epochs 1 --device cpu",
    "train me.fif --out me.amanet --model tangent-space",
    "predict paper.amanet me.fif",
    "evaluate me.fif --model csp-lda --jobs 1",
    "replay me.fif --model pretrained",
    f"live amanet-demo/demo.amanet --duration 3 {unattended}",
):
    assert main(command.split()) == 0, command
for path in Path(sys.argv[1]).glob("*.amanet"):
    expected = np.load(path.with_suffix(".npz"))
    probabilities = amanet.load(path).predict_proba(expected["X"])
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)
assert "torch" not in sys.modules
"""


def test_core_commands_and_released_models_do_not_import_pytorch(tmp_path):
    command = [sys.executable, "-c", SCRIPT, str(Path(__file__).with_name("fixtures"))]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(find_spec("torch") is not None, reason="requires an environment without PyTorch")
@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train run.fif --out new.amanet --model eegnet", "(torch|baselines)"),
        ("train run.fif --out new.amanet --model shnn", "torch"),
        ("train run.fif --out new.amanet --device cuda", "torch"),
        ("export me.amanet --out me.onnx", "export"),
    ],
)
def test_a_missing_extra_gives_one_line_with_the_install_command(
    command, extra, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_fif(amanet.simulate(12), "run.fif")
    amanet.train("run.fif", "me.amanet", model="csp-lda")
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(rf'pip install "\.\[{extra}\]"', line)
