"""Each baseline's class, and the preprocessing and training of its paper."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from amanet.models.recipes import NETWORK_FIELDS, WINDOW_FIELDS, Recipe
from amanet.utils.optional import import_extra

# No augmentation: whole trials, all channels, no amplitude scaling.
PLAIN_RECIPE = Recipe(band=(8, 30), window_length=None, max_windows=None, csp_filters=None, amplitude_range=0)
BROADBAND = (0.5, 100.0)  # the acquisition band of BCI Competition IV, for papers that apply no filter


@dataclass(frozen=True)
class BaselineSpec:
    class_path: str  # module:Class, relative to this package
    recipe: Recipe
    recipe_fields: frozenset[str] = WINDOW_FIELDS  # the fields that the model reads
    braindecode_class: str | None = None


def _make_recipe(name: str, **changes: Any) -> Recipe:
    return replace(PLAIN_RECIPE, name=name, model=name, **changes)


def _define_network(name: str, braindecode_class: str | None = None, **changes: Any) -> BaselineSpec:
    class_path = "networks:BraindecodeNetwork" if braindecode_class else "networks:BundledNetwork"
    recipe = _make_recipe(name, **{"dropout": 0.5, **changes})
    return BaselineSpec(class_path, recipe, NETWORK_FIELDS | {"dropout"}, braindecode_class)


_CONVNET: dict[str, Any] = {"band": (4, 38), "schedule": "one-cycle"}
_TCN: dict[str, Any] = {"band": BROADBAND, "dropout": 0.3, "epochs": 1000, "batch_size": 64}
_SPECS = (
    # Wider than the filter bank's 4-40 Hz, so that the band-pass does not attenuate the outer bands.
    BaselineSpec("fbcsp:FilterBankCsp", _make_recipe("fbcsp", band=(2, 45))),
    _define_network("eegnet", "EEGNet", sfreq=128, band=(4, 40), epochs=500, batch_size=16),
    _define_network("incep-eegnet", sfreq=128, band=(0.5, 38)),
    _define_network("shallowconvnet", "ShallowFBCSPNet", **_CONVNET, learning_rate=0.000625),
    _define_network("deepconvnet", "Deep4Net", **_CONVNET, learning_rate=0.01, weight_decay=0.0005),
    _define_network("tcnet-fusion", **_TCN, learning_rate=0.0009),
    _define_network(
        "eeg-itnet", "EEGITNet", sfreq=125, band=BROADBAND, dropout=0.4, epochs=500, batch_size=16
    ),
    replace(_define_network("multiscale-cnn", sfreq=125), class_path="networks:MultiScaleCNNModel"),
    _define_network("shnn", sfreq=125, band=(2, 45), csp_filters=12),
    replace(_define_network("atcnet", "ATCNet", **_TCN), class_path="networks:ATCNetModel"),
    BaselineSpec("tangent_space:TangentSpace", _make_recipe("tangent-space")),
    BaselineSpec("csp_lda:CspLda", _make_recipe("csp-lda"), WINDOW_FIELDS | {"csp_filters"}),
)
BASELINES = {spec.recipe.name: spec for spec in _SPECS}


def load_braindecode_models() -> dict[str, Any]:
    """Return braindecode's network classes by name."""
    # The import warns about braindecode's use of deprecated MNE functions, which users cannot change.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return import_extra("braindecode.models.util", "baselines").models_dict
