import subprocess
import sys

import pytest
from decoding_helpers import PAPER, fit_decoder

from amanet.cli import main

onnx = pytest.importorskip("onnx")


def test_int8_export_prints_metrics_without_library_warnings(tmp_path):
    fit_decoder(PAPER).save(model := tmp_path / "me.amanet")
    command = [sys.executable, "-m", "amanet", "export", model, "--out", tmp_path / "me.onnx", "--int8"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    notes = [line for line in process.stderr.splitlines() if not line.startswith("Compiling")]
    assert notes == ["The model was trained on simulated data."]
    printed = process.stdout
    assert f"int8: size {(tmp_path / 'me.onnx').stat().st_size / 1000:.0f} kB, latency" in printed
    assert "agreement" in printed and "synthetic noise" in printed
    weights = onnx.load(tmp_path / "me.onnx").graph.initializer
    assert onnx.TensorProto.INT8 in {tensor.data_type for tensor in weights}


def test_export_does_not_overwrite_model_file(tmp_path, capsys):
    fit_decoder().save(model := tmp_path / "me.amanet")
    assert main(["export", str(model), "--out", str(model)]) == 2
    assert "would be overwritten" in capsys.readouterr().err
