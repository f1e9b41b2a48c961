"""Reading a file of any supported format, or an MNE object."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from amanet.data.readers.bids import apply_sidecars, is_bids_path
from amanet.data.readers.discovery import find_recordings
from amanet.data.readers.errors import check_file, convert_read_errors
from amanet.data.readers.formats import get_format
from amanet.data.readers.labelled_files import apply_path_label, combine_labelled_files, has_path_labels
from amanet.data.readers.mne_objects import convert_epochs, convert_raw
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.standardization import standardize_data
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials, get_signal
from amanet.data.units import diagnose_unit
from amanet.exceptions import AmanetError
from amanet.utils.validation import replace_options, validate_arguments


@validate_arguments
def read(path: Any, selection: Selection | None = None, **options: Any) -> Recording | Trials:
    """Read the EEG of one file or MNE object.

    Parameters
    ----------
    path : str, path-like, mne.io.Raw or mne.Epochs
        The file, a directory that contains one recording, or an MNE object.
    selection : Selection, optional
        The data options, such as `sfreq`, `units`, `rename` and `encoding`.
    **options
        Fields of `Selection`, which override `selection`.

    Returns
    -------
    Recording or Trials
        The unfiltered signal in microvolts: `Trials` if the source is epoched, otherwise a `Recording`.
    """
    selection = replace_options(selection or Selection(), options)
    if not isinstance(path, str | os.PathLike):
        data = convert_source(path, selection)
        return standardize_data(data, selection, get_source_name(data))
    paths = find_recordings(Path(path), selection)
    if len(paths) > 1 and has_path_labels(selection):
        files = {os.path.relpath(file, path): read(file, selection) for file in paths}
        if len(files := combine_labelled_files(files, selection)) == 1:
            return next(iter(files.values()))
    if len(paths) > 1:
        raise AmanetError(f"{path} contains {len(paths)} recordings. Read one, such as {paths[0]}")
    return _check_signal(read_file(paths[0], selection), selection, paths[0].name)


def read_file(path: Path, selection: Selection) -> Recording | Trials:
    """Read one file, without rejecting an implausible unit or sampling rate."""
    format_name = get_format(path)
    read_format = getattr(import_module(f"{__package__}.{format_name}"), f"read_{format_name}")
    with convert_read_errors(path, selection.encoding):
        data = read_format(path, selection)
        if is_bids_path(path):
            data = apply_sidecars(data, path, selection)
    if selection.event_file and isinstance(data, Recording):
        from amanet.data.readers.event_table import apply_event_table

        table_path = Path(str(selection.event_file).replace("{name}", path.stem))
        table_path = table_path if table_path.exists() else path.parent / table_path
        with convert_read_errors(table_path, selection.encoding):
            check_file(table_path)
            data = apply_event_table(data, table_path, selection.encoding)
    if has_path_labels(selection):
        data = apply_path_label(data, path, selection)
    return standardize_data(data, selection, path.name)


def convert_source(source: Any, selection: Selection) -> Recording | Trials:
    """Convert an MNE Raw or Epochs object. Return a Recording or Trials unchanged."""
    if isinstance(source, Recording | Trials):
        check_stated_sfreq(source.sfreq, selection, get_source_name(source))
        return source
    data: Recording | Trials
    if hasattr(source, "annotations") and hasattr(source, "n_times"):  # first: EGI's Raw has `event_id` too
        data = convert_raw(source, "raw", selection)
    elif hasattr(source, "event_id"):
        data = convert_source(convert_epochs(source, "epochs"), selection)
    else:
        raise AmanetError(
            f"Cannot read a {type(source).__name__}. Pass paths, Recordings, Trials, or MNE Raw or Epochs "
            "objects. Wrap arrays in amanet.Trials(X, y, sfreq, ch_names)."
        )
    return _check_signal(data, selection, type(source).__name__)


def get_source_name(data: Recording | Trials) -> str:
    return data.name if isinstance(data, Recording) else "trials"


def find_signal_problems(data: Recording | Trials, selection: Selection) -> list[str]:
    """Return the error messages for an implausible sampling rate or unit."""
    unit_error = None if selection.units else diagnose_unit(get_signal(data), data.sfreq, data.stored_unit)
    return [message for message in (data.sfreq_error, unit_error) if message]


def _check_signal(data: Recording | Trials, selection: Selection, source: str) -> Recording | Trials:
    if problems := find_signal_problems(data, selection):
        raise AmanetError(f"{source}: {problems[0]}")
    return data
