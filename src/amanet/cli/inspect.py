"""`amanet inspect`."""

import statistics
import textwrap
from dataclasses import replace
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import amanet
from amanet.api.model_inspection import ModelInspection
from amanet.cli.parsing import SelectionGroup
from amanet.cli.terminal import print_message
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list, show_as_options

if TYPE_CHECKING:
    from amanet.data.inspection import Inspection

MAX_EVENT_ROWS = 20
DEFAULT_PLOT_PATH = Path("inspect.png")


def inspect(
    file: Path,
    /,
    *,
    json: bool = False,
    plot: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    selection: SelectionGroup = Selection(),
) -> None:
    """Show a file's contents, its problems, and the command to run next.

    Parameters
    ----------
    file
        A recording, a file of trials, a directory such as a BIDS dataset, a model file, or pretrained.
    json
        Print the result as JSON.
    plot
        Plot the traces, the spectra and each class's mu and beta power to a .png, .svg or .pdf file
        (inspect.png if no path is given).
    """
    if plot and len(plot) > 1:
        raise AmanetError("`plot` takes one path. Put the recording before it.")
    result = amanet.inspect(file, selection)
    if isinstance(result, ModelInspection):
        if plot is not None:
            raise AmanetError(f"`plot` requires a recording, and {file} is a model.")
        print(dumps(result.to_dict(), indent=2) if json else _format_model(result))
        return
    problems, notes = ([*map(show_as_options, texts)] for texts in (result.problems, result.notes))
    result = replace(result, problems=problems, notes=notes)
    if plot is not None:
        from amanet.report.signal_figures import save_overview

        plot_path = plot[0] if plot else DEFAULT_PLOT_PATH
        save_overview(result.data, result.compute_rhythms(), plot_path, Path(result.file).name)
        print_message(f"Saved {plot_path}")
    print(dumps(result.to_dict(), indent=2) if json else _format_inspection(result))


def _format_inspection(result: Inspection) -> str:
    length = f"{result.duration:.5g} s ({result.n_samples:,} samples)"
    if result.kind == "trials":
        length = f"{format_count(len(result.data), 'trial')} of {length}"  # type: ignore[arg-type]
    amplitudes = [amplitude for amplitude in result.amplitudes.values() if amplitude is not None] or [0]
    rows = {
        "File": [result.file + (" (simulated)" if result.simulated else "")],
        "Rate": [f"{result.sfreq:g} Hz"],
        "Length": [length],
        "Channels": [f"{result.n_channels} EEG: {format_list(result.channels, 72)}"],
        "EOG": [f"{format_list(result.eog_channels)} (eye channels)"] * bool(result.eog_channels),
        "Amplitude": [
            f"{statistics.median(amplitudes):.3g} µV standard deviation per second (channels from "
            f"{min(amplitudes):g} to {max(amplitudes):g}); offsets up to {result.largest_offset:,g} µV"
        ],
        "Events": _format_event_rows(result),
        "Trials": [format_list(f"{name} × {count}" for name, count in result.classes.items())],
        "Problems": result.problems or ["None found."],
        "Notes": result.notes,
    }
    return _format_rows(rows, result.command)


def _format_model(result: ModelInspection) -> str:
    channels = f"{result.n_channels}: {format_list(result.channels, 72)}"
    sources = format_list(result.training_files, 3) or "signal"
    training = [f"{result.training_seconds / 60:,.1f} minutes of {sources}"] * bool(result.training_seconds)
    rows = {
        "File": [result.file + (" (trained on simulated data)" if result.simulated else "")],
        "Model": [
            result.model
            + (
                ", derived from the pretrained model"
                if result.uses_pretrained and not result.any_montage
                else ""
            )
        ],
        "Classes": [format_list(result.classes, 32)],
        "Events": [format_list(f"{marker}={name}" for marker, name in result.events.items())],
        "Channels": ["Any 10-10 montage that covers the motor cortex." if result.any_montage else channels],
        "Window": [f"{result.window[0]:g} to {result.window[1]:g} s after the cue"],
        "Signal": [
            f"{result.band[0]:g}-{result.band[1]:g} Hz at {result.model_sfreq:g} Hz"
            + (", aligned to each session" if result.aligned else "")
        ],
        "Threshold": [f"{result.threshold:.3g}, below which it abstains"],
        "Training": [*training, result.description],
    }
    return _format_rows(rows, result.command)


def _format_rows(rows: dict[str, list[str]], command: str | None) -> str:
    wrapper = textwrap.TextWrapper(
        110, subsequent_indent=" " * 13, break_on_hyphens=False, break_long_words=False
    )
    lines = []
    for heading, texts in rows.items():
        for index, text in enumerate(texts):
            wrapper.initial_indent = f"{'' if index else heading:<11}"
            lines += wrapper.wrap(text)
    if command:
        lines += ["", "Next:", f"  {command}"]
    # Text from the file must not reach the terminal as control codes.
    return "\n".join("".join(char if char.isprintable() else "?" for char in line) for line in lines)


def _format_event_rows(result: Inspection) -> list[str]:
    names = sorted(sorted(result.events, key=lambda name: -result.events[name])[:MAX_EVENT_ROWS])
    width = max((len(format_list([name])) for name in names), default=0)
    rows = []
    for name in names:
        interval = f", {result.event_spacing[name]:.3g} s to the next" if name in result.event_spacing else ""
        rows.append(f"{format_list([name]):<{width}} × {result.events[name]:,}{interval}")
    if len(result.events) > len(rows):
        rows.append(f"and {format_count(len(result.events) - len(rows), 'other event type')}")
    return rows or ["None."]
