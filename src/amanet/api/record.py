"""`amanet.record` and `amanet.recover`: cued calibration recordings."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat

from amanet.exceptions import AmanetError
from amanet.live.acquisition import open_acquisition
from amanet.live.cued_session import CuedSession
from amanet.live.options import REST, Page, Policy, Protocol, Source
from amanet.live.recording.journal import check_new_recording, recover_journal
from amanet.live.web.outcome import Outcome, describe_score, format_path_argument
from amanet.live.web.server import PageServer
from amanet.utils.formatting import format_command, format_count, format_list
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import FilePath, validate_arguments


@dataclass(frozen=True)
class RecordingSummary:
    """The result of `record`."""

    path: Path | None  # None if the user quit before the first complete cue
    seconds: float
    counts: dict[str, int]  # completed cues per class
    complete: bool
    simulated: bool
    n_gaps: int
    n_judged: int  # the cues that ended with feedback
    n_agreed: int  # those at whose end the cued class had the highest probability
    chance: float | None = None  # the expected fraction of those

    def describe_outcome(self) -> Outcome:
        """Return the text of the last screen."""
        if self.path is None:
            return Outcome("Nothing was saved", ["The recording was stopped before its first complete cue."])
        cues = format_list((f"{name} × {count}" for name, count in self.counts.items()), 32) or "no cues"
        signal = "simulated signal" if self.simulated else "signal"
        status = "" if self.complete else " (stopped early)"
        details, commands = [f"Saved {self.path}: {self.seconds:.0f} s of {signal}, {cues}{status}."], {}
        if self.n_gaps:
            details.append(
                f"The stream lost samples {format_count(self.n_gaps, 'time')}. No trial will span a gap."
            )
        if self.n_judged and self.chance:
            details.append(f"The model matched {self.n_agreed} of {format_count(self.n_judged, 'cue')}.")
            details.append(describe_score(self.n_agreed, self.n_judged, self.chance))
        if len(self.counts) > 1:
            path = format_path_argument(self.path)
            words = ["amanet", "train", path, "--out", path.with_suffix(".amanet")]
            commands["Next"] = format_command(words)
            if len(movements := [name for name in self.counts if name != REST]) > 1 and REST in self.counts:
                commands["Or, without the rest class"] = format_command(
                    [*words, "--events=" + ",".join(movements)]
                )
        return Outcome("Recording complete" if self.complete else "Stopped early", details, commands)


@validate_arguments
def record(
    out: FilePath,
    source: Source = Source(),
    protocol: Protocol = Protocol(),
    *,
    model: Any = None,
    start: bool = False,
    duration: PositiveFloat | None = None,
    page: Page = Page(),
    notify: MessageCallback | None = None,
) -> RecordingSummary:
    """Show cues in the browser, and save the signal with them.

    Parameters
    ----------
    out
        The new FIF file. It is also saved after Ctrl-C, unless no cue is complete.
    source, protocol, page
        The signal source, the cue protocol and the web page.
    model
        A model file, `Decoder` or fitted classifier that provides feedback.
    start
        Start the cues without waiting for the page.
    duration
        The time limit in seconds.
    notify
        A callback for status messages.
    """
    out, decoder = Path(out), None
    if model is not None:
        from amanet.decoding.decoder import resolve_decoder

        decoder = resolve_decoder(model)
        if decoder.is_template:
            decoder = decoder.select_classes(protocol.classes or ("left", "right"))
        model_classes = tuple(map(str, decoder.requested_classes or decoder.classes))
        protocol = replace(
            protocol, classes=protocol.classes or tuple(name for name in model_classes if name != REST)
        )
        if not set(protocol.classes) & set(model_classes):
            raise AmanetError(
                f"The model has none of these classes. Choose `classes` from: {format_list(model_classes)}."
            )
    check_new_recording(out)
    with forward_messages(notify), PageServer("record", page.port) as server:
        with open_acquisition(
            server, source, protocol.get_cue_names(), decoder, protocol.seed
        ) as acquisition:
            if decoder:
                acquisition.start_decoding(decoder, Policy())
            session = CuedSession(acquisition, protocol, out, unattended=start, publish_markers=source.is_lsl)
            acquisition.announce_page(page)
            session.run_cues(duration)
        if not (session.is_cancelled or out.exists()):
            raise AmanetError("No signal arrived, so nothing was saved. Check the headset and its program.")
        summary = RecordingSummary(
            path=None if session.is_cancelled else out,
            seconds=acquisition.recorded_seconds,
            counts=dict(sorted(session.counts.items())),
            complete=session.is_complete,
            simulated=acquisition.stream.simulated,
            n_gaps=acquisition.n_gaps,
            n_judged=len(session.agreed),
            n_agreed=sum(session.agreed),
            chance=1 / len(model_classes) if decoder else None,
        )
        server.publish_outcome(summary.describe_outcome())
    return summary


@validate_arguments
def recover(path: FilePath, out: FilePath | None = None) -> Path:
    """Save the signal of an interrupted recording, and return the FIF file's path.

    Parameters
    ----------
    path
        The output file of the interrupted recording.
    out
        The file to write instead of `path`, for example on another disk.
    """
    recover_journal(Path(path), Path(out or path))
    return Path(out or path)
