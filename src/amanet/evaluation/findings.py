"""The controls' findings in words: why a score is suspect, the remedy, and cautions."""

from collections.abc import Sequence

from amanet.evaluation.attribution import find_confounds, get_reference_control, lacks_sensorimotor_evidence
from amanet.evaluation.controls import CONTROL_NAMES
from amanet.evaluation.evidence import CONFOUND_ALPHAS, ControlResult, Evidence
from amanet.evaluation.regions import SENSORIMOTOR
from amanet.evaluation.source_controls import ALL_CHANNELS

LIKELY_CAUSES = {
    "frontal": "blinks or forehead muscles",
    "temporal": "jaw muscles",
    "occipital": "visual attention or neck muscles",
    "low_frequencies": "blinks or movement",
    "high_frequencies": "muscle activity",
}
FIXATION_ADVICE = "When recording, fixate one point, show the cue there, and blink between trials."
RELAXATION_ADVICE = "Record with the jaw, neck and brow relaxed."
SENSORIMOTOR_ADVICE = "Evaluate the sensorimotor sites alone with `channels`."
ELECTRODE_ADVICE = "Include C3 and C4 in `channels`, or record with electrodes there."
DRIFT_ADVICE = (
    "Record the classes in random order. If files are merely sorted by class, set `unordered=True`."
)
ADVICE = {
    "eyes": ("Evaluate with `band=(8, 30)`, which attenuates eye movements.", FIXATION_ADVICE),
    "muscles": ("Set `band=(8, 18)` against muscle activity.", RELAXATION_ADVICE),
    "before_cue": (
        "Check that the markers coincide with the cues. Record in random order, with longer rests.",
    ),
    "time": (DRIFT_ADVICE,),
    "frontal": (FIXATION_ADVICE, RELAXATION_ADVICE),
    "temporal": (RELAXATION_ADVICE,),
    "occipital": (FIXATION_ADVICE, RELAXATION_ADVICE),
    "low_frequencies": (FIXATION_ADVICE,),
    "high_frequencies": (RELAXATION_ADVICE,),
}
UNTESTED_EYES_CAUTION = (
    "The decoder's band passes eye movements, and no channel could test for them. Try `band=(8, 30)`."
)


def describe_suspicion(evidence: Evidence) -> str | None:
    """Return the sentences that say why the score may not come from imagery, or None if nothing does."""
    confounds, sentences = find_confounds(evidence), []
    reference = get_reference_control(evidence)
    if evidence.sensorimotor_fraction == 0 and lacks_sensorimotor_evidence(evidence):
        sentences.append("None of its channels lies over the sensorimotor cortex (FC5 to CP6).")
    elif lacks_sensorimotor_evidence(evidence):
        sentences.append("Its sensorimotor sites alone do not predict the class.")
    if sources := [control for control in confounds if control.name not in CONFOUND_ALPHAS]:
        sources.sort(key=lambda control: -control.correlation.value if control.correlation else 0)
        comparison = f", against {_format_control(reference)} in the decoder's band" if reference.test else ""
        sentences.append(
            f"The classes can be predicted from {_format_controls(sources)}{comparison}. "
            f"A common cause is {LIKELY_CAUSES[sources[0].name]}."
        )
    if named := [control for control in confounds if control.name in CONFOUND_ALPHAS]:
        sentences.append(
            f"The classes can be predicted from {_format_controls(named)}, to which the decoder is exposed."
        )
    return " ".join(sentences) or None


def describe_any_suspicion(evidence: Evidence) -> str | None:
    """Return `describe_suspicion` for all classes, or else for the first suspect pair."""
    return next(filter(None, map(describe_suspicion, (evidence, *evidence.pairs.values()))), None)


def get_suspicion_advice(evidence: Evidence) -> str:
    """Return the remedies for what `describe_suspicion` reports."""
    advice = [text for control in find_confounds(evidence) for text in ADVICE[control.name]]
    if evidence.sensorimotor_fraction == 0:
        advice.insert(0, ELECTRODE_ADVICE)
    elif lacks_sensorimotor_evidence(evidence):
        advice.insert(0, SENSORIMOTOR_ADVICE)
    return " ".join(dict.fromkeys(advice))


def list_cautions(evidence: Evidence, *, is_suspect: bool) -> list[str]:
    """Return the findings that did not decide the verdict, and the controls that could not run."""
    controls, cautions = evidence.controls.values(), []
    others = [
        control
        for control in controls
        if control.significant and control.name not in (SENSORIMOTOR, ALL_CHANNELS)
    ]
    if others and not is_suspect:
        cautions.append(f"The classes can also be predicted from {_format_controls(others)}.")
        if any(not control.exposed for control in others):
            cautions[0] += " Do not widen the band."
    if any(control.test is None and control.exposed for control in controls):
        cautions.append(UNTESTED_EYES_CAUTION)
    skipped: dict[str, list[str]] = {}
    for control in controls:
        if cause := control.detail if control.test is None else control.skip_note:
            skipped.setdefault(cause, []).append(CONTROL_NAMES[control.name])
    return cautions + [f"Not tested: {', '.join(names)}. {cause}" for cause, names in skipped.items()]


def _format_controls(controls: Sequence[ControlResult]) -> str:
    *others, last = map(_format_control, controls)
    return f"{', '.join(others)} and {last}" if others else last


def _format_control(control: ControlResult) -> str:
    return f"{CONTROL_NAMES[control.name]} ({control.test.accuracy if control.test else 0:.0%})"
