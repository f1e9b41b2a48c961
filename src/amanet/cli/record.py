"""`amanet record`."""

from pathlib import Path

import amanet
from amanet.cli.parsing import PageGroup, ProtocolGroup, SourceGroup
from amanet.cli.terminal import interrupt_on_sigterm, print_message, write_stderr
from amanet.exceptions import AmanetError
from amanet.live.options import Page, Protocol, Source
from amanet.live.web.outcome import Outcome


def record(
    *,
    out: Path,
    model: Path | None = None,
    model_class: str | None = None,
    start: bool = False,
    duration: float | None = None,
    recover: bool = False,
    recover_to: Path | None = None,
    source: SourceGroup = Source(),
    protocol: ProtocolGroup = Protocol(),
    page: PageGroup = Page(),
) -> None:
    """Record calibration data from a headset, with cues in the browser.

    Parameters
    ----------
    out
        The .fif file to create. An existing file is never overwritten.
    model
        A model file that gives feedback during the cues.
    model_class
        module:Class, if the model file contains a custom network.
    start
        Start the cues immediately, whether or not the page is open.
    duration
        Stop after this many seconds, even if cues remain.
    recover
        Instead of recording, recover the data of a crashed recording to --out.
    recover_to
        With --recover: the .fif file to write, such as one on another disk. Default: --out.
    """
    if recover:
        print(f"Recovered {amanet.recover(out, recover_to)}.")
        return
    if recover_to is not None:
        raise AmanetError("`recover_to` requires `recover`.")
    with interrupt_on_sigterm():
        summary = amanet.record(
            out,
            source,
            protocol,
            model=model and amanet.Decoder.load(model, model_class),
            start=start,
            duration=duration,
            page=page,
            notify=print_message,
        )
    print_outcome(summary.describe_outcome())


def print_outcome(outcome: Outcome) -> None:
    """Print the result to standard output, and the next commands to standard error."""
    print(f"{outcome.title}.", *outcome.details, sep="\n", flush=True)
    for purpose, command in outcome.commands.items():
        write_stderr(f"{purpose}: {command}")
