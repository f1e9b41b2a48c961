"""The controls: ridge classifiers of one part of the signal each, scored on the decoder's folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from amanet.data.subject_data import SubjectData
from amanet.evaluation import confounds
from amanet.evaluation.band_covariances import HIGH_BANDS, LOW_BANDS
from amanet.evaluation.control_context import Control, ControlContext
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.regions import PERIPHERAL_REGIONS, SENSORIMOTOR, has_known_positions
from amanet.evaluation.source_controls import (
    ALL_CHANNELS,
    SiteEffects,
    compute_site_effects,
    run_region_control,
    run_spectral_control,
)
from amanet.evaluation.splitters import Split
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing

SPECTRAL_BANDS = {"low_frequencies": LOW_BANDS, "high_frequencies": HIGH_BANDS}
CONTROLS: dict[str, Callable[[ControlContext], Control]] = {
    "eyes": confounds.run_eye_control,
    "muscles": confounds.run_muscle_control,
    "before_cue": confounds.run_pre_cue_control,
    "time": confounds.run_drift_control,
    **{name: partial(run_region_control, name) for name in (SENSORIMOTOR, ALL_CHANNELS, *PERIPHERAL_REGIONS)},
    **{name: partial(run_spectral_control, bands) for name, bands in SPECTRAL_BANDS.items()},
}
CONTROL_NAMES = {
    "eyes": "eye movements",
    "muscles": "muscle activity",
    "before_cue": "pre-cue signal",
    "time": "temporal drift",
    SENSORIMOTOR: "sensorimotor sites",
    ALL_CHANNELS: "all channels",
    **{region: f"{region} sites" for region in PERIPHERAL_REGIONS},
    "low_frequencies": "low frequencies",
    "high_frequencies": "high frequencies",
}


@dataclass(frozen=True, eq=False)
class SubjectControls:
    """All controls of one subject."""

    by_name: dict[str, Control]
    classes: np.ndarray  # the sorted labels
    fold: np.ndarray  # (n_trials,) the fold that held each trial out
    site_effects: SiteEffects | None


def run_controls(
    data: SubjectData, grouping: Grouping, split: Split, preprocessing: Preprocessing
) -> SubjectControls:
    """Run every control for a decoder with the given `preprocessing`."""
    context = ControlContext(data, grouping, split, preprocessing)
    controls, fold = {}, np.zeros(len(grouping.labels), int)
    for name, run_control in CONTROLS.items():
        if name == ALL_CHANNELS and has_known_positions(data.ch_names):
            continue
        try:
            controls[name] = run_control(context)
        except AmanetError as error:
            # Eye movements can reach the decoder even if no channel can measure them.
            is_exposed = name == "eyes" and preprocessing.band[0] < confounds.EOG_CUTOFF_HZ
            controls[name] = Control(str(error), None, is_exposed)
    if any(control.outputs is not None for control in controls.values()):
        for index, item in enumerate(context.split.folds):
            fold[item.test] = index
    return SubjectControls(controls, np.unique(grouping.labels), fold, compute_site_effects(context))
