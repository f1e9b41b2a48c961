"""braindecode's pretrained foundation models, and the input on which each was pretrained."""

from dataclasses import dataclass, replace
from pathlib import Path

from amanet.models.baselines.catalog import PLAIN_RECIPE
from amanet.models.recipes import NETWORK_FIELDS, Recipe

# The weights expect scalp channels, not CSP components.
FOUNDATION_FIELDS = NETWORK_FIELDS - {"csp_filters"}
_FINE_TUNING = replace(PLAIN_RECIPE, epochs=50, learning_rate=1e-4, schedule="one-cycle", weight_decay=0.05)


@dataclass(frozen=True)
class FoundationSpec:
    class_name: str  # in amanet.models.baselines.foundation
    recipe: Recipe
    unit_microvolts: float  # the input value 1, in microvolts
    saw_physionet: bool  # whether the published weights were pretrained on PhysioNet's motor imagery data

    @property
    def repository(self) -> str:
        return f"braindecode/{self.recipe.name}-pretrained"


def _make_recipe(name: str, sfreq: float, band: tuple[float, float]) -> Recipe:
    return replace(_FINE_TUNING, name=name, model=name, sfreq=sfreq, band=band)


FOUNDATION_MODELS = {
    "cbramod": FoundationSpec("CBraModModel", _make_recipe("cbramod", 200, (0.3, 75)), 100, False),
    "labram": FoundationSpec("LabramModel", _make_recipe("labram", 200, (0.1, 75)), 100, True),
    # EEGPT's pretraining applies no filter. This band is a high-pass that only removes the offset.
    "eegpt": FoundationSpec("EEGPTModel", _make_recipe("eegpt", 256, (0.1, 128)), 1000, True),
}
CONFIG_NAME, WEIGHTS_NAME = "config.json", "model.safetensors"


def get_weights_source(recipe: Recipe) -> str:
    """Return the directory or the Hugging Face repository of a foundation model's weights."""
    return str(dict(recipe.model_arguments).get("weights") or FOUNDATION_MODELS[recipe.model].repository)


def stat_local_weights(recipe: Recipe) -> tuple[tuple[int, int], ...]:
    """Return the size and modification time of each local weights file, for the key of a cached result."""
    if recipe.model not in FOUNDATION_MODELS:
        return ()
    paths = [Path(get_weights_source(recipe), name) for name in (CONFIG_NAME, WEIGHTS_NAME)]
    return tuple((path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file())
