"""The fields of results.json that state a verdict and its evidence."""

from dataclasses import replace
from typing import Any

from amanet.evaluation.attribution import find_confounds
from amanet.evaluation.chance import ALPHA, ChanceTest
from amanet.evaluation.evidence import ControlResult, Evidence
from amanet.evaluation.verdict import SUSPECT, TOO_FEW, Verdict, determine_verdict

MIN_PERMUTATIONS = round(1 / ALPHA) - 1  # fewer cannot reach significance


def add_verdict(metrics: dict[str, Any], evidence: Evidence, refit_test: ChanceTest) -> dict[str, Any]:
    """Return `metrics` with the verdict, in the same format for one subject and for the mean."""
    is_refitted = len(refit_test.null) >= MIN_PERMUTATIONS
    evidence = replace(evidence, test=refit_test) if is_refitted else evidence
    verdict = determine_verdict(evidence, kappa=metrics["kappa"], majority_share=metrics["majority_share"])
    permutations = {"accuracies": refit_test.null.tolist(), "p_value": refit_test.p_value}
    pairs = [_serialize_pair(pair, item, verdict.pairs[pair]) for pair, item in evidence.pairs.items()]
    if len(metrics["classes"]) == 2:
        pairs = [_serialize_pair(metrics["classes"], evidence, verdict)]
    # With three or more classes, the controls decide pair by pair.
    suspects = [(evidence, verdict)] + [(evidence.pairs[pair], item) for pair, item in verdict.pairs.items()]
    explaining = {
        control.name
        for item, result in suspects
        if result.name == SUSPECT
        for control in find_confounds(item)
    }
    return {
        **{name: metrics[name] for name in ("accuracy", "kappa", "n_trials")},
        "above_chance": evidence.test.is_significant() and verdict.name != TOO_FEW,
        "verdict": verdict.name,
        "reason": verdict.reason,
        "advice": verdict.advice,
        "cautions": list(verdict.cautions),
        "chance": _serialize_test(evidence.test) | {"method": "refitted" if is_refitted else "exchanged"},
        **metrics,
        "permutations": permutations if len(refit_test.null) else None,
        "pairs": pairs,
        "controls": {
            name: _serialize_control(control) | {"explains": name in explaining}
            for name, control in evidence.controls.items()
        },
    }


def _serialize_pair(classes: Any, evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    return {
        "classes": list(classes),
        "n_trials": evidence.n_trials,
        "accuracy": evidence.test.accuracy,
        "chance": _serialize_test(evidence.test),
        "verdict": verdict.name,
        "reason": verdict.reason,
        "sensorimotor_correlation": (
            evidence.correlation.value if evidence.correlation and evidence.sensorimotor_fraction else None
        ),
    }


def _serialize_test(test: ChanceTest, alpha: float = ALPHA) -> dict[str, Any]:
    return {"level": test.chance, "limit": test.get_threshold(alpha), "p_value": test.p_value}


def _serialize_control(control: ControlResult) -> dict[str, Any]:
    return {
        "ran": control.test is not None,
        "fires": control.significant,
        "exposed": control.exposed,
        "accuracy": control.test and control.test.accuracy,
        "chance": control.test and _serialize_test(control.test, control.alpha),
        "correlation": control.correlation and control.correlation.value,
        "detail": control.detail,
    }
