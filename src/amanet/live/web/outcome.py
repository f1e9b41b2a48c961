"""The result of a live command, as its page's last screen and the terminal show it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from amanet.live.options import Source
from amanet.utils.formatting import format_option

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Outcome:
    title: str
    details: Sequence[str] = ()
    commands: dict[str, str] = field(default_factory=dict)  # purpose → command line
    failed: bool = False


def count_significant_hits(n_trials: int, chance: float, alpha: float = SIGNIFICANCE_LEVEL) -> int:
    """Return the smallest number of hits that is significant in a one-sided binomial test."""
    from scipy.special import bdtrc

    tails = bdtrc(range(n_trials + 1), n_trials, chance)  # P(hits > k)
    return 1 + int((tails <= alpha).argmax())


def describe_score(n_hits: int, n_trials: int, chance: float) -> str:
    """Return a sentence that compares `n_hits` of `n_trials` with the probability `chance`."""
    n_required = count_significant_hits(n_trials, chance)
    if n_required > n_trials:
        return f"That is too few trials to compare with chance ({chance:.0%})."
    verdict = "above" if n_hits >= n_required else "not significantly above"
    return f"That is {verdict} chance ({chance:.0%}): it takes {n_required} of {n_trials} at the 5% level."


def format_duration(seconds: float) -> str:
    minutes, remainder = divmod(math.floor(seconds + 0.5), 60)
    return f"{minutes} min {remainder} s" if minutes else f"{remainder} s"


def format_path_argument(path: Path) -> Path:
    """Return `path` in a form that the command line does not parse as an option."""
    return path.absolute() if str(path).startswith("-") else path


def format_source_options(source: Source) -> list[str]:
    """Return the command-line words that select `source` again."""
    words = []
    for option in fields(source):
        value, name = getattr(source, option.name), "--" + option.name.replace("_", "-")
        if value != option.default and option.name != "speed":
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            words += [name] if value is True else format_option(name, text)
    return words
