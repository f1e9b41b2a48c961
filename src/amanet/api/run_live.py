"""`amanet.run_live`: real-time decoding of a stream."""

import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat

from amanet.data.channels import match_channels
from amanet.decoding.decoder import Decoder, resolve_decoder
from amanet.decoding.montage import check_montage
from amanet.decoding.template import LATERAL_CLASSES
from amanet.exceptions import AmanetError
from amanet.live.acquisition import open_acquisition
from amanet.live.callback_queue import CallbackQueue
from amanet.live.control_session import ControlSession
from amanet.live.decoding.decision import Decision
from amanet.live.decoding.live_decoder import BASELINE_SECONDS
from amanet.live.electrode_setup import add_renames, find_channel_error, run_electrode_setup
from amanet.live.options import Names, Page, Policy, Protocol, Source
from amanet.live.outputs.dispatch import open_outputs
from amanet.live.publisher import DecisionPublisher
from amanet.live.recording.journal import check_new_recording
from amanet.live.web.outcome import Outcome, format_source_options
from amanet.live.web.server import PageServer
from amanet.utils.formatting import format_command, format_list
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import FilePath, validate_arguments

logger = logging.getLogger(__name__)

DEFAULT_OUTLET = "amanet"
MAX_BASELINE_FRACTION = 1 / 3  # of `duration`


@validate_arguments
def run_live(
    model: Any = None,
    source: Source = Source(),
    policy: Policy = Policy(),
    *,
    classes: Names = (),
    baseline: NonNegativeFloat | None = None,
    save: FilePath | None = None,
    outlet: str | None = None,
    output: str | Sequence[str] = (),
    keys: str | Mapping[str, str] | None = None,
    duration: PositiveFloat | None = None,
    page: Page = Page(),
    on_line: MessageCallback | None = None,
    on_decision: Callable[[Decision], object] | None = None,
    notify: MessageCallback | None = None,
) -> None:
    """Decode a stream in real time until Ctrl-C.

    Parameters
    ----------
    model
        A model file, `Decoder` or fitted classifier. Default: the pretrained model.
    source, policy, page
        The signal source, the decision policy and the web page.
    classes
        The model's classes to decode. Default: all, or the pretrained model's left_hand and right_hand.
    baseline
        The seconds of rest to measure first. 0 skips it. Default: 20 for a pretrained or practice model,
        but at most a third of `duration`; otherwise 0.
    save
        A new FIF file for the signal. The outputs are saved next to it, with the suffix .jsonl.
    outlet
        The name of the LSL output; "" disables it. Default: "amanet" for an LSL source, otherwise disabled.
    output, keys
        Further destinations: "udp://HOST:PORT", "osc://HOST:PORT" or "keyboard", and each class's key.
    duration
        The time limit in seconds.
    on_line, on_decision, notify
        Callbacks for each output, as a line of JSON and as a `Decision`, and for status messages. They run in
        other threads, and a slow one misses the oldest items.
    """
    decoder = resolve_decoder("pretrained" if model is None else model)
    if requested := Protocol(classes=classes).classes:
        decoder = decoder.select_classes(requested)
    class_names = list(
        map(str, (decoder.requested_classes or LATERAL_CLASSES) if decoder.is_template else decoder.classes)
    )
    out = None if save is None else Path(save)
    log_path = out.with_suffix(".jsonl") if out and out.suffix == ".fif" else None
    if log_path and os.path.lexists(log_path):
        raise AmanetError(f"{log_path} exists, and is never overwritten. Choose another `save` path.")
    outlet = DEFAULT_OUTLET if outlet is None and source.is_lsl else outlet
    if out:
        check_new_recording(out)
    # Such a decoder knows the electrodes' sites, but not this session's signal.
    is_unaligned = decoder.is_template or bool(decoder.alignment and not decoder.alignment.has_reference)
    if baseline is None:
        baseline = min(BASELINE_SECONDS, MAX_BASELINE_FRACTION * (duration or math.inf)) * is_unaligned
    details = ["No signal was decoded."]
    with forward_messages(notify), PageServer("live", page.port) as server, ExitStack() as outputs:
        send_to_outputs = outputs.enter_context(open_outputs(output, keys, class_names, on_decision))
        with (
            suppress(KeyboardInterrupt),
            open_acquisition(server, source, class_names, decoder) as acquisition,
            outputs,  # closed here, so that keys are released before a recording is converted
            CallbackQueue(on_line) as lines,
            CallbackQueue(partial(_append_line, log_path) if log_path else None) as log,
        ):
            stream, stream_names = acquisition.stream, acquisition.stream.ch_names
            check_channels = partial(_check_channels, decoder)
            if (
                is_unaligned
                and page.browser
                and (not duration or find_channel_error(check_channels, stream_names))
            ):
                acquisition.announce_page(page)
                run_electrode_setup(acquisition, check_channels)
                source = add_renames(source, stream_names, stream.ch_names)
            live_decoder = acquisition.start_decoding(decoder, policy)
            if out:
                acquisition.start_journal(out)
            acquisition.announce_page(page)
            if decoder.is_template:
                channels = format_list(live_decoder.decoder.ch_names)
                logger.info(f"The pretrained model decodes {format_list(class_names)} from {channels}.")
            if baseline:
                live_decoder.start_baseline(baseline)
                logger.info(f"Measuring a {baseline:.3g} s baseline: sit still, and imagine no movement.")
            publisher = DecisionPublisher(
                acquisition, outlet, [lines.put_item, log.put_item], send_to_outputs
            )
            session = ControlSession(acquisition, publisher)
            session.run_decoding(duration)
            details = session.describe_run()
            logger.info(" ".join(details))
        details += [f"Saved {path}." for path in (out, log_path) if path and path.exists()]
        command = format_command(["amanet", "practice", "--profile", "me", *format_source_options(source)])
        server.publish_outcome(
            Outcome("Stopped", details, {"Practice, and measure your accuracy against chance": command})
        )


def _check_channels(decoder: Decoder, ch_names: Sequence[str]) -> None:
    if decoder.is_template:
        check_montage(ch_names)
    else:
        match_channels(decoder.ch_names, ch_names, source="The stream")


def _append_line(path: Path, line: str) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
    except OSError as error:
        raise AmanetError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
