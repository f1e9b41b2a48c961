"""`amanet practice`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import amanet
from amanet.cli.parsing import PageGroup, SourceGroup
from amanet.cli.record import print_outcome
from amanet.cli.terminal import interrupt_on_sigterm, print_message
from amanet.live.options import Page, Source


def practice(
    *,
    profile: Path,
    classes: str | None = None,
    trials: int = 30,
    start: bool = False,
    duration: float | None = None,
    seed: int | None = None,
    replay: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    events: str | None = None,
    source: SourceGroup = Source(),
    page: PageGroup = Page(),
) -> None:
    """Practice with feedback in the browser, while the decoder learns from each trial.

    Parameters
    ----------
    profile
        The directory of your recordings, decoder and scores. It is created if necessary.
    classes
        A new profile's movements, from left_hand, right_hand, both_hands, feet and rest.
        Default: left_hand,right_hand.
    trials
        The number of cues per class.
    start
        Start the cues immediately, whether or not the page is open.
    duration
        Stop after this many seconds, even if cues remain.
    seed
        The random seed of the cue order. Default: a new order each time.
    replay
        Recordings to score and learn from, trial by trial, instead of a stream.
    events
        With --replay: each marker's class, such as T1=left,T2=right.
    """
    with interrupt_on_sigterm():
        summary = amanet.practice(
            profile,
            source,
            classes=classes or (),
            trials=trials,
            start=start,
            duration=duration,
            seed=seed,
            replay=replay or (),
            events=events,
            page=page,
            notify=print_message,
        )
    print_outcome(summary.describe_outcome())
