"""The verdict of an evaluation, with its explanation and advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from amanet.evaluation.evidence import Evidence, Pair
from amanet.evaluation.findings import DRIFT_ADVICE, describe_suspicion, get_suspicion_advice, list_cautions
from amanet.utils.formatting import format_count, format_list

WORKS, PARTIAL, SUSPECT = "works", "partial decoding", "suspect"
NO_EVIDENCE, TOO_FEW = "no evidence of decoding", "too few trials"
MIN_INDEPENDENT_TRIALS = 10
RECOMMENDED_TRIALS = 80
MIN_USABLE_KAPPA = 0.4  # 70% with two classes, the conventional minimum for BCI control
MIN_REPORTED_IMBALANCE = 0.03  # of the majority class's share over the chance level

WORKS_ADVICE = "Save a decoder with amanet train, and try it with amanet live."
MORE_TRIALS_ADVICE = "Record 40 or more trials of each class, in random order."
SETUP_ADVICE = (
    "Check the markers and electrodes with amanet inspect. If they are correct, record again with "
    "kinesthetic imagery (how the movement feels, not how it looks), or try a hand versus the feet."
)
PAIR_HEADINGS = {
    WORKS: "Told apart",
    SUSPECT: "Suspect",
    NO_EVIDENCE: "Not told apart",
    TOO_FEW: "Too few independent trials",
}


@dataclass(frozen=True)
class Verdict:
    """An evaluation's conclusion. `name` is WORKS, PARTIAL, SUSPECT, NO_EVIDENCE or TOO_FEW."""

    name: str
    reason: str
    advice: str
    cautions: Sequence[str] = ()
    pairs: dict[Pair, Verdict] = field(default_factory=dict)  # for three or more classes


def determine_verdict(evidence: Evidence, *, kappa: float, majority_share: float) -> Verdict:
    """Combine the decoder's chance test with the controls, for one subject or for the mean of several."""
    verdict, test = _judge_evidence(evidence), evidence.test
    # The overall test must pass first, which limits false positives among the pairs.
    pairs = {pair: _judge_evidence(item, test.is_significant()) for pair, item in evidence.pairs.items()}
    if verdict.name == TOO_FEW:
        return replace(verdict, pairs=dict.fromkeys(pairs, verdict))
    if pairs and test.is_significant():
        verdict = _combine_pairs(evidence, pairs)
    reason = verdict.reason
    if verdict.name in (WORKS, PARTIAL):
        is_below_majority = test.accuracy <= majority_share + 1e-9
        if is_below_majority or majority_share > test.chance + MIN_REPORTED_IMBALANCE:
            reason += f" Always predicting the most frequent class would give {majority_share:.0%}"
            reason += ", so the decoder does no better." if is_below_majority else "."
        if verdict.name == WORKS and is_below_majority:
            verdict = replace(verdict, name=PARTIAL, advice=MORE_TRIALS_ADVICE)
        elif verdict.name == WORKS and kappa < MIN_USABLE_KAPPA:
            reason += " The accuracy is too low for reliable control."
            verdict = replace(
                verdict, advice="Record more trials, or train with feedback in amanet practice."
            )
    cautions = list_cautions(evidence, is_suspect=verdict.name == SUSPECT)
    return replace(verdict, reason=reason, cautions=cautions, pairs=pairs)


def format_pair(pair: Sequence[str]) -> str:
    return " vs. ".join(format_list([name]) for name in pair)


def _judge_evidence(evidence: Evidence, is_overall_significant: bool = True) -> Verdict:
    test, units = evidence.test, _format_units(evidence)
    significant = test.is_significant()
    if evidence.n_independent < MIN_INDEPENDENT_TRIALS or (
        not significant and test.get_threshold() >= 1 - 1e-9
    ):
        if evidence.blocked:
            reason = f"The classes were recorded in {units}, so temporal drift could explain a perfect score."
            return Verdict(TOO_FEW, reason, DRIFT_ADVICE)
        reason = f"With {units} to score, no accuracy can be reliably distinguished from chance."
        return Verdict(TOO_FEW, reason, MORE_TRIALS_ADVICE)
    if suspicion := describe_suspicion(evidence):
        finding = ", but this may not be motor imagery." if significant else ", which is not above chance."
        return Verdict(
            SUSPECT, f"{_format_score(evidence)}{finding} {suspicion}", get_suspicion_advice(evidence)
        )
    reason = _describe_test(evidence)
    if significant and is_overall_significant:
        return Verdict(WORKS, reason, WORKS_ADVICE)
    if significant:
        reason += " The accuracy over all classes is not, so this pair may stand out by chance."
    advice = f"So few trials can hide a weak effect. {MORE_TRIALS_ADVICE}"
    return Verdict(
        NO_EVIDENCE, reason, advice if evidence.n_independent < RECOMMENDED_TRIALS else SETUP_ADVICE
    )


def _combine_pairs(evidence: Evidence, pairs: dict[Pair, Verdict]) -> Verdict:
    """Return the verdict of three or more classes whose accuracy is above chance."""
    groups = {name: [pair for pair in pairs if pairs[pair].name == name] for name in PAIR_HEADINGS}
    reason = _describe_test(evidence)
    if len(groups[WORKS]) == len(pairs):
        return Verdict(WORKS, f"{reason} Every pair of classes can be told apart.", WORKS_ADVICE)
    for name, members in groups.items():
        entries = [
            format_pair(pair) + ("" if name == TOO_FEW else f" ({evidence.pairs[pair].test.accuracy:.0%})")
            for pair in members
        ]
        if entries:
            reason += f" {PAIR_HEADINGS[name]}: {format_list(entries, 6)}."
    advice = MORE_TRIALS_ADVICE
    if groups[SUSPECT]:
        pair = groups[SUSPECT][0]
        reason += f" For {format_pair(pair)}: {describe_suspicion(evidence.pairs[pair])}"
        advice = pairs[pair].advice
    if groups[WORKS]:
        return Verdict(PARTIAL, reason, "Use only classes that can be told apart, selected with `events`.")
    return Verdict(SUSPECT if groups[SUSPECT] else NO_EVIDENCE, reason, advice)


def _describe_test(evidence: Evidence) -> str:
    test = evidence.test
    return (
        f"{_format_score(evidence)}, {'above' if test.is_significant() else 'not above'} the chance "
        f"threshold of {test.get_threshold():.0%} (with {_format_units(evidence)}, guessing averages "
        f"{test.chance:.0%} and rarely exceeds that threshold)."
    )


def _format_score(evidence: Evidence) -> str:
    return f"The decoder classified {evidence.test.accuracy:.0%} of the held-out trials correctly"


def _format_units(evidence: Evidence) -> str:
    return format_count(evidence.n_independent, "block" if evidence.blocked else "independent trial")
