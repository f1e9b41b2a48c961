"""The rules that attribute a decoder's score to something other than motor imagery.

The constants were chosen on PhysioNet subjects 1-8, BCI IV 2b sessions 1-3 and OpenNeuro ds003810.
benchmarks/verdict.py measures the error rates.
"""

import numpy as np

from amanet.evaluation.chance import ChanceTest
from amanet.evaluation.controls import SPECTRAL_BANDS
from amanet.evaluation.evidence import CONFOUND_ALPHAS, ControlResult, Evidence
from amanet.evaluation.regions import PERIPHERAL_REGIONS, SENSORIMOTOR
from amanet.evaluation.source_controls import ALL_CHANNELS

MIN_CONFOUND_FRACTION = 1 / 3  # of the decoder's margin over chance that a confound must be able to explain
# Ratios compare Fisher z-transformed correlations with the class.
MIN_SOURCE_RATIO = 0.7  # of a source to the sensorimotor sites
MIN_SINGLE_BAND_RATIO = 0.8  # the same, if only one of the bands outside mu and beta predicts the class
MIN_DECODER_RATIO = 0.5  # of such a band to the decoder
MAX_REFERENCE_CORRELATION = 0.95  # higher correlations reflect the variation of an artifact, not its size
STRONG_CORRELATION = 0.8  # a source this strong leaves too few errors to show independent evidence
# Imagery can coincide with gaze. Within these limits, a decoder can prove to be independent of a band.
MAX_INDEPENDENT_RATIO, MAX_COUPLING = 1.5, 0.3
MAX_UNLOCATED_CORRELATION = 0.5  # without frontal sites, which would reveal a blink in the decoder's band


def find_confounds(evidence: Evidence) -> list[ControlResult]:
    """Return the controls that could explain the decoder's score."""
    minimum = MIN_CONFOUND_FRACTION * evidence.test.margin
    return [
        control
        for name, control in evidence.controls.items()
        if (
            0 < _get_explainable_margin(control) >= minimum
            if name in CONFOUND_ALPHAS
            else name in (*PERIPHERAL_REGIONS, *SPECTRAL_BANDS) and _explains_decoder(control, evidence)
        )
    ]


def lacks_sensorimotor_evidence(evidence: Evidence) -> bool:
    """Return whether the decoder is above chance, but its sensorimotor channels alone are not."""
    if not evidence.test.is_significant() or evidence.sensorimotor_fraction in (None, 1):
        return False
    if evidence.sensorimotor_fraction == 0:
        return True
    if evidence.correlation is None:  # several classes are judged pair by pair
        return False
    return not (evidence.correlation.is_significant or evidence.controls[SENSORIMOTOR].significant)


def get_reference_control(evidence: Evidence) -> ControlResult:
    """Return the control of the signal that motor imagery would change."""
    control = evidence.controls[SENSORIMOTOR]
    return evidence.controls.get(ALL_CHANNELS, control) if control.test is None else control


def _get_explainable_margin(control: ControlResult) -> float:
    if not (control.significant and control.exposed):
        return 0.0
    return min(test.margin for test in (control.test, control.exposure) if isinstance(test, ChanceTest))


def _explains_decoder(control: ControlResult, evidence: Evidence) -> bool:
    """Artifacts reach the sensorimotor sites by volume conduction, but are strongest at their source."""
    source, decoder = control.correlation, evidence.correlation
    if not (source and decoder and evidence.test.is_significant()):
        return False
    if not _rivals_reference(control, evidence, MIN_SOURCE_RATIO):
        return False
    if source.value >= STRONG_CORRELATION:
        return True
    if control.name in PERIPHERAL_REGIONS:
        # Imagery changes distant rhythms too, so a moderate effect there is no objection by itself.
        return not evidence.controls[SENSORIMOTOR].significant and source.value > decoder.value
    return _is_band_artifact(control, evidence)


def _rivals_reference(control: ControlResult, evidence: Evidence, min_ratio: float) -> bool:
    reference = get_reference_control(evidence).correlation
    strength = np.arctanh(min(reference.value, MAX_REFERENCE_CORRELATION)) if reference else 0
    return bool(
        control.correlation and control.significant and control.correlation.fisher_z > min_ratio * strength
    )


def _is_band_artifact(control: ControlResult, evidence: Evidence) -> bool:
    """Decide on a moderate effect below the mu band or above the beta band."""
    source, ablated, decoder = control.correlation, evidence.correlation, evidence.unablated_correlation
    assert source and ablated and decoder and control.residual and control.coupling
    if source.fisher_z < MIN_DECODER_RATIO * np.arctanh(min(decoder.value, STRONG_CORRELATION)):
        return False
    if all(_rivals_reference(evidence.controls[name], evidence, MIN_SOURCE_RATIO) for name in SPECTRAL_BANDS):
        return True  # the effect is broadband, unlike a rhythm
    is_decoder_independent = (
        control.residual.is_significant
        and control.coupling.value < MAX_COUPLING
        and source.fisher_z < MAX_INDEPENDENT_RATIO * ablated.fisher_z
        and (evidence.controls["frontal"].test is not None or source.value < MAX_UNLOCATED_CORRELATION)
    )
    return _rivals_reference(control, evidence, MIN_SINGLE_BAND_RATIO) and not is_decoder_independent
