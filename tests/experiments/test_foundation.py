"""braindecode's foundation models, on small random weights. Nothing is downloaded."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_eeg import make_trials

import amanet
from amanet.models.baselines.catalog import load_braindecode_models
from amanet.models.baselines.foundation_catalog import stat_local_weights
from amanet.models.registry import resolve_recipe

torch = pytest.importorskip("torch")
pytest.importorskip("huggingface_hub")
pytestmark = pytest.mark.filterwarnings("ignore")

# Another number of channels, samples and outputs than the trials have.
SHAPE = {"n_chans": 7, "n_times": 800, "n_outputs": 5}
ARCHITECTURES = {
    "cbramod": ("CBraMod", {"n_layer": 1, "dim_feedforward": 8}),
    "labram": ("Labram", {"num_layers": 1, "mlp_ratio": 0.1}),
    "eegpt": ("EEGPT", {"depth": 1, "embed_dim": 16, "num_heads": 2, "chan_proj_type": "none"}),
}
TRIALS = replace(make_trials(8), sfreq=100.0, ch_names=("C4", "X1", "Fp1", "Cz", "C3"))
FROZEN = {"epochs": 1, "learning_rate": 1e-12, "jobs": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def weights_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("weights")
    for name, (class_name, arguments) in ARCHITECTURES.items():
        torch.manual_seed(5)
        load_braindecode_models()[class_name](**SHAPE, **arguments).save_pretrained(directory / name)
    return directory


@pytest.fixture(autouse=True)
def downloads(weights_directory, monkeypatch):
    """The repositories that were requested from a mock of the hub."""
    requests = []

    def download_file(repository, name):
        requests.append(repository)
        return weights_directory / repository.removeprefix("braindecode/").removesuffix("-pretrained") / name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    return requests


@pytest.mark.parametrize(
    ("name", "sfreq", "rows", "unit"),
    [
        ("cbramod", 200, [0, 1, 2, 3, 4], 100),
        ("labram", 200, [2, 4, 3, 0], 100),
        ("eegpt", 256, [2, 4, 3, 0], 1000),
    ],
)
def test_training_starts_from_the_weights_with_their_rate_unit_and_channel_order(
    name, sfreq, rows, unit, weights_directory, downloads, tmp_path
):
    from safetensors.torch import load_file

    decoder = amanet.train(
        TRIALS, tmp_path / "a.amanet", model=name, weights=str(weights_directory / name), **FROZEN
    )
    pretrained = load_file(weights_directory / name / "model.safetensors")
    network = getattr(decoder.model.network, "backbone", decoder.model.network)
    loaded = {key: value for key, value in network.named_parameters() if not key.startswith("final_layer")}
    assert len(loaded) > 10 and decoder.recipe.sfreq == sfreq
    for key, value in loaded.items():
        expected = pretrained[key][:, :2] if key == "temporal_embedding" else pretrained[key]
        torch.testing.assert_close(value, expected)

    expected = np.eye(5)[rows] / unit
    expected -= expected.mean(axis=0) * (name == "eegpt")
    np.testing.assert_allclose(decoder.model.spatial @ decoder.session().whitener, expected, atol=1e-7)
    restored = amanet.Decoder.load(tmp_path / "a.amanet")
    np.testing.assert_array_equal(restored.predict_proba(TRIALS), decoder.predict_proba(TRIALS))
    assert not downloads


def test_the_default_weights_come_from_the_hub_unless_they_were_trained_on_the_data(downloads):
    amanet.train(TRIALS, model="labram", **FROZEN)
    assert set(downloads) == {"braindecode/labram-pretrained"}
    with pytest.raises(amanet.AmanetError, match="pretrained on PhysioNet"):
        amanet.train(replace(TRIALS, source=np.array("S001R04.edf")), model="labram", **FROZEN)


@pytest.mark.parametrize(
    ("weights", "changes", "expected_message"),
    [
        ("cbramod", {}, "do not fit labram"),
        (".", {}, "Cannot read the weights"),
        ("labram", {"ch_names": tuple("abcde")}, "10-10 names"),
        ("labram", {"sfreq": 200.0}, "at least 1 s"),
    ],
)
def test_unsuitable_weights_or_data_are_rejected(weights, changes, expected_message, weights_directory):
    with pytest.raises(amanet.AmanetError, match=expected_message):
        amanet.train(
            replace(TRIALS, **changes), model="labram", weights=str(weights_directory / weights), **FROZEN
        )


def test_replaced_weights_change_the_cache_key(tmp_path):
    recipe, digests = resolve_recipe(model="eegpt", weights=str(tmp_path)), set()
    for content in (b"old", b"newer"):
        (tmp_path / "model.safetensors").write_bytes(content)
        digests.add(stat_local_weights(recipe))
    assert len(digests) == 2
