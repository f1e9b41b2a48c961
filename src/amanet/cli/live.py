"""`amanet live`."""

import os
from pathlib import Path

import amanet
from amanet.cli.parsing import PageGroup, PolicyGroup, SourceGroup
from amanet.cli.terminal import interrupt_on_sigterm
from amanet.exceptions import AmanetError
from amanet.live.options import Page, Policy, Source
from amanet.utils.formatting import show_as_options

STDOUT_FILENO, STDERR_FILENO = 1, 2


def live(
    model_file: Path | None = None,
    /,
    *,
    model: str | None = None,
    classes: str | None = None,
    baseline: float | None = None,
    save: Path | None = None,
    outlet: str | None = None,
    output: list[str] | None = None,
    keys: str | None = None,
    duration: float | None = None,
    source: SourceGroup = Source(),
    policy: PolicyGroup = Policy(),
    page: PageGroup = Page(),
) -> None:
    """Decode a headset's signal in real time, to JSON lines, Lab Streaming Layer and a web page.

    Parameters
    ----------
    model_file
        A model file from amanet train or amanet practice. Default: the pretrained model.
    model
        module:Class, if the model file contains a custom network. Alone, it is the model file, as in replay.
    classes
        The model's classes to decode, such as left,right,feet. Default: all, or the pretrained model's
        left_hand,right_hand.
    baseline
        The seconds of rest to measure first. 0 skips it. Default: 20 for a pretrained or practice model,
        but at most a third of --duration; otherwise 0.
    save
        A new .fif file for the signal. The decisions are saved next to it as .jsonl.
    outlet
        The name of the LSL outlet, which is visible on the local network. Default: amanet if the source is
        an LSL stream, otherwise none. "" disables it.
    output
        Also send decisions to udp://HOST:PORT (JSON), osc://HOST:PORT or keyboard. Repeatable.
    keys
        The key to hold for each class, such as left=a,right=d. Default: the arrow keys.
    duration
        Stop after this many seconds. Default: run until Ctrl-C.
    """
    from amanet.decoding.decoder import resolve_decoder

    with interrupt_on_sigterm():
        amanet.run_live(
            resolve_decoder(model_file, model) if model_file else model,
            source,
            policy,
            classes=classes or (),
            baseline=baseline,
            save=save,
            outlet=outlet,
            output=output or (),
            keys=keys,
            duration=duration,
            page=page,
            on_line=lambda line: _write_line(STDOUT_FILENO, line),
            notify=lambda message: _write_line(STDERR_FILENO, show_as_options(message)),
        )


def _write_line(descriptor: int, text: str) -> None:
    # A thread that is blocked in print() on a full pipe holds a lock that Python needs at shutdown.
    try:
        with open(descriptor, "wb", buffering=0, closefd=False) as file:
            file.write(os.fsencode(text + "\n"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AmanetError(f"Cannot write the output: {error.strerror}. Redirect it elsewhere.") from error
