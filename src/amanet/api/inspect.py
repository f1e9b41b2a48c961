"""`amanet.inspect`: a file's contents, its problems, and the command that evaluates it."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from amanet.api.model_inspection import ModelInspection, inspect_model, is_model_path
from amanet.data.events import format_events_option
from amanet.data.grouping import group_files
from amanet.data.inspection import Inspection, inspect_data
from amanet.data.readers.discovery import find_recordings
from amanet.data.readers.dispatch import get_source_name, read, read_file
from amanet.data.readers.labelled_files import combine_labelled_files, has_path_labels
from amanet.data.selection import Selection
from amanet.data.subject_data import Files
from amanet.utils.formatting import OPTION_NAMES, format_command, format_option
from amanet.utils.validation import replace_options, validate_arguments


@validate_arguments
def inspect(path: Any, selection: Selection | None = None, **options: Any) -> Inspection | ModelInspection:
    """Summarize a recording and check its quality, or describe a model.

    Parameters
    ----------
    path
        A file, a directory (its first recording is read), a Recording, Trials, an MNE Raw or Epochs,
        a model file, or "pretrained".
    selection, **options
        The data options, and fields of `Selection` that override them.

    Returns
    -------
    Inspection or ModelInspection
        Channels, amplitudes, events and classes, the `problems` found, and a suggested `command`.
    """
    selection = replace_options(selection or Selection(), options)
    if not isinstance(path, str | os.PathLike):
        data = read(path, selection)
        return inspect_data({get_source_name(data): data}, Path(get_source_name(data)), selection)[0]
    if is_model_path(path):
        return inspect_model(path)
    paths = find_recordings(Path(path), selection)
    if has_path_labels(selection):
        shown_path, (files, note) = Path(path), _read_labelled_files(Path(path), selection)
    else:
        shown_path, files = paths[0], {paths[0].name: read_file(paths[0], selection)}
        note = f"This is the first of the directory's {len(paths)} recordings."
    inspection, suggested = inspect_data(files, shown_path, selection)
    if len(paths) > 1:
        inspection.notes.insert(0, note)
    command = _format_evaluate_command(os.fspath(path), suggested) if suggested else None
    return replace(inspection, command=command)


def _read_labelled_files(path: Path, selection: Selection) -> tuple[Files, str]:
    """Return the first subject's files, whose paths name their classes, and a note about them."""
    inputs = group_files([path], [], selection)
    subject = inputs[0].subjects[0]
    selected = [file for file in inputs if subject in file.subjects]
    files = {name: data for file in selected for name, data in file.read_subject(subject, selection).items()}
    note = f"These are the directory's {len(inputs)} files."
    if len(selected) < len(inputs):
        note = f"These are the {len(selected)} files of subject {subject}, of the directory's {len(inputs)}."
    return combine_labelled_files(files, selection), note


def _format_evaluate_command(path: str, selection: Selection) -> str:
    words = ["amanet", "evaluate", f"./{path}" if path.startswith("-") else path]
    for field in fields(selection):
        value = getattr(selection, field.name)
        option = "--" + OPTION_NAMES.get(field.name, field.name).replace("_", "-")
        if not value or value == field.default:
            continue
        if field.name == "window":
            words += [option, *(f"{edge:g}" for edge in value)]
        elif field.name == "events" and isinstance(value, Mapping):
            words += format_events_option(value)
        else:
            if isinstance(value, Mapping):
                value = [f"{old}={new}" for old, new in value.items()]
            for item in value if isinstance(value, list | tuple) else [value]:
                words += (
                    [option]
                    if item is True
                    else format_option(
                        option, str(item).removesuffix(".0") if isinstance(item, float) else str(item)
                    )
                )
    return format_command([*words, "--out", "results"])
