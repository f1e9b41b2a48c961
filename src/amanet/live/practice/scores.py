"""The scores of practice sessions, and their totals per day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from pydantic import NonNegativeInt

from amanet.live.web.outcome import count_significant_hits


@dataclass
class SessionScore:
    """Each trial is scored before the decoder learns from it."""

    started: datetime  # in local time
    class_counts: list[NonNegativeInt]  # the scored trials of each class
    n_hits: NonNegativeInt = 0
    n_pretrained_hits: NonNegativeInt = 0  # of the fixed pretrained model, on the same trials

    @property
    def n_trials(self) -> int:
        return sum(self.class_counts)


def summarize_sessions(sessions: Sequence[SessionScore]) -> dict[str, Any]:
    """Return the pooled accuracies, and the accuracy that is expected or can be reached by chance."""
    class_counts = list(map(sum, zip(*(session.class_counts for session in sessions), strict=True)))
    n_trials = sum(class_counts)
    # A learner can exploit unequal classes, so chance is the fraction of the largest.
    chance = max(class_counts) / n_trials
    return {
        "n_trials": n_trials,
        "accuracy": sum(session.n_hits for session in sessions) / n_trials,
        "pretrained_accuracy": sum(session.n_pretrained_hits for session in sessions) / n_trials,
        "chance": chance,
        "chance_threshold": (count_significant_hits(n_trials, chance) - 1) / n_trials,
    }


def summarize_days(sessions: Sequence[SessionScore]) -> list[dict[str, Any]]:
    """Return `summarize_sessions` for each date, in order."""
    scored = sorted(
        (session for session in sessions if session.n_trials), key=lambda item: item.started.date()
    )
    days = groupby(scored, lambda session: session.started.date().isoformat())
    return [{"date": date, **summarize_sessions(list(members))} for date, members in days]
