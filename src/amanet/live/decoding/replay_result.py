"""The result of `replay`, and the scores that other thresholds would give."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from amanet.live.decoding.decision import Decision
from amanet.live.decoding.scoring import ChanceLevel, ControlScore, CuedRun, score_runs
from amanet.live.options import Policy
from amanet.utils.formatting import format_count
from amanet.utils.validation import replace_options

if TYPE_CHECKING:
    from amanet.live.decoding.live_decoder import LiveDecoder

CURVE_SETTINGS = {"max_false_activations": (0.5, 1, 2, 4, 8), "threshold": (0.9, 0.8, 0.7, 0.6)}


@dataclass(frozen=True)
class ReplayResult:
    """The live decoder's decisions on recordings, and their score.

    Attributes
    ----------
    score : ControlScore
        The score of all recordings together.
    decisions : list of Decision
        The outputs of all recordings in order. `time` restarts with each.
    simulated : bool
    speed : float
        How many times faster than real time it ran.
    chance : ChanceLevel
    curve_option, curve : str, dict
        The policy option that sets the threshold, and the score for several of its values.
    files : list of tuple
        The name and score of each recording.
    lost_channels : dict
        The seconds for which each lost channel was excluded.
    """

    score: ControlScore
    decisions: list[Decision]
    simulated: bool
    speed: float
    chance: ChanceLevel
    curve_option: str
    curve: dict[float, ControlScore]
    files: list[tuple[str, ControlScore]]
    lost_channels: dict[str, float]
    n_trained_on: int = 0  # replay refuses to score cues that the model was trained on

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the decisions, as JSON types."""
        return asdict(self.score) | {
            "simulated": self.simulated,
            "n_trained_on": self.n_trained_on,
            "speed": self.speed,
            "chance": asdict(self.chance),
            "lost_channels": self.lost_channels,
            "curve": [{self.curve_option: value} | asdict(score) for value, score in self.curve.items()],
            "files": [{"file": name} | asdict(score) for name, score in self.files],
        }

    def summary(self) -> str:
        """Return the score, the trade-off between hits and false activations, and each file's score."""
        score = self.score
        delay, rate = score.seconds_to_decision, score.false_activations_per_minute
        false = f"{score.false_activations} in {score.rest_seconds:.0f} s of rest"
        rows = {"Cues": f"{score.n_cues}{' (simulated)' if self.simulated else ''}"}
        if score.n_cues:
            verdict = "above chance" if score.hits > self.chance.threshold else "not above chance"
            rows |= {
                "Hits": f"{_format_cues(score.hits, score)}, {verdict}",
                "Chance level": f"{self.chance.hits / score.n_cues:.0%} on average, and up to "
                f"{format_count(self.chance.threshold, 'hit')} (95th percentile)",
                "Wrong decisions": _format_cues(score.wrong, score),
                "Missed": _format_cues(score.missed, score),
                "Time to a decision": "no hits" if delay is None else f"{delay:.1f} s (median over hits)",
            }
        rows["False activations"] = (
            "no rest to measure in" if rate is None else f"{rate:.1f} per minute ({false})"
        )
        rows["Signal withheld"] = f"{score.withheld:.0%} (start, artifacts and gaps)"
        if self.lost_channels:
            durations = (f"{name} for {seconds:.0f} s" for name, seconds in self.lost_channels.items())
            rows["Lost channels"] = ", ".join(durations)
        rows["Speed"] = f"{self.speed:.0f} times real time"
        curve = [(f"{value:g}", point) for value, point in self.curve.items()]
        tables = [
            "\n".join(f"{name:<20}{value}" for name, value in rows.items()),
            _format_scores(f"`{self.curve_option}`", curve),
        ]
        return "\n\n".join(tables + [_format_scores("File", self.files)] * (len(self.files) > 1))


def score_other_thresholds(
    runs: Sequence[CuedRun], live_decoders: Sequence[LiveDecoder]
) -> tuple[str, dict[float, ControlScore]]:
    """Return the option that sets the threshold, and the score that each of several values would give."""
    policy, pairs = live_decoders[0].policy, list(zip(runs, live_decoders, strict=True))
    option = "max_false_activations" if policy.threshold is None else "threshold"
    values = sorted({*CURVE_SETTINGS[option], getattr(policy, option)}, reverse=option == "threshold")
    return option, {
        value: score_runs(
            runs, [_decide_again(*pair, replace_options(policy, {option: value})) for pair in pairs]
        )
        for value in values
    }


def _decide_again(run: CuedRun, live_decoder: LiveDecoder, policy: Policy) -> list[str | None]:
    rule, labels = live_decoder.create_rule(policy), []
    for decision in run.decisions:
        selected = None
        if decision.probabilities and decision.z_scores:
            evidence = rule.compute_evidence(decision.probabilities, decision.z_scores)
            selected = rule.select_class(decision.probabilities, evidence)
        else:
            rule.reset_state()
        labels.append(None if selected is None else str(live_decoder.classes[selected]))
    return labels


def _format_cues(count: int, score: ControlScore) -> str:
    return f"{count} ({count / score.n_cues:.0%})" if score.n_cues else "-"


def _format_scores(heading: str, scores: Sequence[tuple[str, ControlScore]]) -> str:
    width = max(len(heading), *(len(name) for name, _ in scores)) + 2
    lines = [f"{heading:<{width}}{'Hits':>10}{'Wrong':>11}  False activations per minute"]
    for name, score in scores:
        rate = score.false_activations_per_minute
        counts = f"{_format_cues(score.hits, score):>10}{_format_cues(score.wrong, score):>11}"
        lines.append(f"{name:<{width}}{counts}  {'-' if rate is None else f'{rate:.1f}'}")
    return "\n".join(lines)
