import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from decoding_helpers import ALIGNED, fit_decoder, make_trials, scale_trials
from hypothesis import given
from hypothesis import strategies as st

import amanet
from amanet.models.registry import resolve_recipe

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

STANDALONE_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["amanet", "torch", "scipy", "onnx"]))
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("me.onnx")
np.save("actual.npy", session.run(None, {session.get_inputs()[0].name: np.load("X.npy")})[0])
"""


def run_graph(graph, X):
    return onnxruntime.InferenceSession(graph).run(None, {"eeg": X})[0]


def add_offsets(trials):
    drift = np.linspace(0, 300, trials.X.shape[2]) + np.array([[45_000], [-20_000], [8_000]])
    return replace(trials, X=(trials.X + drift).astype(np.float32))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "me.onnx"
    decoder = fit_decoder(resolve_recipe(epochs=2, n_networks=2), 160.0)
    amanet.export(decoder, path)
    return decoder, path


@given(
    sfreq=st.sampled_from([125.0, 160.0, 250.0, 256.0, 500.0, 512.0, 1000.0]),
    band=st.sampled_from([(0.5, 100.0), (8.0, 30.0), (0.1, 200.0)]),
    n_samples=st.integers(300, 310),
    n_lead_in=st.sampled_from([0, 0, 1, 77, 1000]),
)
def test_preprocessing_graph_matches_the_decoder(sfreq, band, n_samples, n_lead_in):
    from amanet.onnx_export.preprocessing_graph import build_preprocessing_graph

    noise = 20 * np.random.default_rng(0).standard_normal((4, 3, n_lead_in + n_samples))
    trials = add_offsets(amanet.Trials(noise, np.array([0, 1, 0, 1]), sfreq, ("C3", "Cz", "C4")))
    decoder = amanet.Decoder.fit(
        replace(trials, X=trials.X[..., n_lead_in:]), replace(ALIGNED, band=band), seed=0
    )
    expected = (
        decoder.session().whitener
        @ decoder.preprocessing.transform(trials.X, sfreq)[..., -decoder.model.n_times :]
    )
    np.testing.assert_allclose(
        run_graph(build_preprocessing_graph(decoder).SerializeToString(), trials.X), expected, atol=3e-5
    )


def test_standalone_onnx_runtime_matches_the_default_model(exported):
    decoder, path = exported
    trials = add_offsets(make_trials(seed=1, sfreq=160.0))
    np.save(path.with_name("X.npy"), trials.X)
    subprocess.run([sys.executable, "-c", STANDALONE_SCRIPT], cwd=path.parent, check=True)
    np.testing.assert_allclose(
        np.load(path.with_name("actual.npy")), decoder.predict_proba(trials), atol=1e-4
    )


def test_graph_accepts_any_batch_size_and_rejects_short_trials(exported):
    decoder, path = exported
    trials = make_trials(seed=1, sfreq=160.0)
    for n_trials in 1, 3:
        np.testing.assert_allclose(
            run_graph(path, trials.X[:n_trials]), decoder.predict_proba(trials[:n_trials]), atol=1e-4
        )
    with pytest.raises(Exception, match="Reshape"):
        run_graph(path, trials.X[..., :-5])


def test_metadata_describes_the_graph_and_contains_no_path(exported):
    _, path = exported
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}
    assert metadata["classes"] == ["left", "right"] and metadata["ch_names"] == ["C3", "Cz", "C4"]
    assert (metadata["sfreq"], metadata["n_samples"], metadata["simulated"]) == (160, 640, True)
    assert b".py" not in path.read_bytes()


def test_quantized_graph_is_smaller_and_agrees(exported):
    from amanet.onnx_export.quantization import quantize_weights

    _, path = exported
    quantized, X = quantize_weights(onnx.load(path)), make_trials(seed=1, sfreq=160.0).X
    onnx.checker.check_model(quantized)
    assert quantized.ByteSize() < 0.8 * path.stat().st_size
    np.testing.assert_allclose(run_graph(quantized.SerializeToString(), X), run_graph(path, X), atol=0.02)


def test_incompatible_verification_data_is_rejected(tmp_path):
    for trials, cause in (
        (make_trials(sfreq=160.0), "requires 250 Hz"),
        (scale_trials(make_trials(), [1, 1, 0]), "C4"),
    ):
        with pytest.raises(amanet.AmanetError, match=cause):
            amanet.export(fit_decoder(), tmp_path / "me.onnx", trials)
    assert not list(tmp_path.iterdir())


def test_agreement_is_with_the_adaptive_predictions_of_predict(tmp_path):
    decoder, new_day = fit_decoder(), scale_trials(make_trials(seed=1), [3, 1, 1])
    metrics = amanet.export(decoder, tmp_path / "me.onnx", new_day)["float32"]
    expected = [row["predicted"] for row in amanet.predict(decoder, new_day)]
    assert metrics.agreement == np.mean(decoder.classes[metrics.probabilities.argmax(1)] == expected) < 0.9
    assert metrics.max_difference < 1e-4


def test_pretrained_model_is_specialized_and_aligned_to_the_data(tmp_path):
    trials, path = make_trials(sfreq=160.0), tmp_path / "me.onnx"
    with pytest.raises(amanet.AmanetError, match="Pass a recording"):
        amanet.export("pretrained", path)
    metadata = amanet.export("pretrained", path, trials)["float32"].metadata
    assert (metadata["classes"], metadata["sfreq"], metadata["n_samples"]) == (["left", "right"], 160, 640)
    aligned = amanet.train(trials, base="pretrained", labelled=False)
    np.testing.assert_allclose(run_graph(path, trials.X), aligned.predict_proba(trials), atol=1e-4)
