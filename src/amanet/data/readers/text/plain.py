"""Plain tables: one row per sample, one column per channel, and optional time and marker columns."""

import re

import numpy as np

from amanet.data.channels import (
    generate_channel_names,
    get_grid_position,
    infer_channel_type,
    normalize_channel_name,
)
from amanet.data.readers.rates import apply_timestamps, determine_sfreq
from amanet.data.readers.standardization import describe_non_eeg, drop_auxiliary_columns
from amanet.data.readers.text.layout import TableLayout, build_transposed_error, split_unit
from amanet.data.readers.text.table import (
    TextTable,
    describe_row_counter,
    find_marker_column,
    is_row_counter,
    load_samples,
)
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.timestamps import compute_mean_interval, measure_sfreq, round_to_nominal_sfreq
from amanet.data.units import find_dominant_unit, find_unit, get_scale_factors
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

TIME_KEYS = (
    "time", "times", "timestamp", "timestamps", "t", "seconds", "sec", "datetime", "lsltimestamp", "unixtime",
)  # fmt: skip
COUNTER_KEYS = ("counter", "samplecounter", "packetcounter", "packagenum", "sampleindex")
MAX_UNNAMED_COLUMNS = 64  # more, in fewer rows, indicate one row per channel
_MARKER_KEY = re.compile(
    r"(marker|event|label|trigger|trig|stim|stimulus|sti|status|class|target|condition|cue|annotation"
    r"|trialtype|y)s?(id|code|value|name|type|label|channel)?\d*"
)
_INDEX_KEY = re.compile(
    r"|unnamed\d*|(index|idx|id|n|no|row|sample|trial|epoch|run|block|session|subject)s?(id|no|number|index)?"
)
_CHANNEL_KEY = re.compile(r"(eeg|exg)?(ch|chan|channel|electrode|e)?\d+|eeg.+")


def read_plain_table(layout: TableLayout, selection: Selection) -> Recording:
    time_column = _find_time_column(layout)
    marker_columns = [column for column, key in enumerate(layout.keys) if _MARKER_KEY.fullmatch(key)]
    if (requested_column := find_marker_column(layout, selection, None)) is not None:
        marker_columns = [requested_column]
    others = [column for column in range(layout.width) if column not in (time_column, *marker_columns)]
    channels = _select_channel_columns(layout, selection, others)
    if not channels:
        raise AmanetError(
            f"{layout.path.name} has no EEG column among {format_list(layout.header) or 'its columns'}. "
            "Save a table with one row per sample and one column per channel."
        )
    table = load_samples(layout, channels, time_column, [*marker_columns, *_find_counter_columns(layout)])
    if (
        not layout.header
        and not selection.axes
        and len(channels) > max(table.signal.shape[1], MAX_UNNAMED_COLUMNS)
    ):
        raise build_transposed_error(layout.path, f"{table.signal.shape[1]:,} rows of {layout.width:,}")
    times = _parse_seconds(table, time_column, selection)
    sfreq, notes = _determine_sfreq(table, time_column, times, selection)
    headings = [split_unit(layout.get_column_name(column)) for column in channels]
    names = [name for name, _ in headings] if layout.header else generate_channel_names(len(channels))
    units = [find_unit(unit) for _, unit in headings]
    dominant = find_dominant_unit(units)
    table.signal[:] *= get_scale_factors(units, dominant).astype(np.float32)[:, None]
    unused = [layout.get_column_name(column) for column in sorted({*others} - {*channels})]
    notes += describe_non_eeg([name for name in unused if not name.isdigit()])
    recordings = {
        column: table.build_recording(sfreq, names, column, selection, stored_unit=dominant, notes=notes)
        for column in (*marker_columns, None)
    }
    used = [column for column in marker_columns if len(recordings[column].event_names)]
    if len(used) > 1:
        raise AmanetError(
            f"{layout.path.name} has markers in columns {format_list(map(layout.get_column_name, used))}. "
            "Select one with `marker_column`."
        )
    counter = next(map(table.parse_times, _find_counter_columns(layout)), None)
    recording = apply_timestamps(recordings[next(iter(used or recordings))], times, selection, counter)
    return drop_auxiliary_columns(recording, selection)


def _find_counter_columns(layout: TableLayout) -> list[int]:
    return [column for column, key in enumerate(layout.keys) if key in COUNTER_KEYS][:1]


def _find_time_column(layout: TableLayout) -> int | None:
    """Find the time column by name, or else accept a first column that increases in near-equal steps."""
    if layout.header:
        return layout.find_column(*TIME_KEYS)
    steps = np.diff(layout.sample_numbers(0))
    return 0 if layout.width > 1 and len(steps) > 2 and 0 < steps.max() <= 2 * steps.min() else None


def _select_channel_columns(layout: TableLayout, selection: Selection, columns: list[int]) -> list[int]:
    if not layout.header:
        return list(filter(layout.sample_numbers, columns))
    requested = set(map(normalize_channel_name, (*selection.parse_renames(), *selection.parse_channels())))
    names = {column: split_unit(name)[0] for column, name in enumerate(layout.header) if column in columns}
    # Next to electrode names, a column that is not named like a channel may leak the labels.
    has_electrodes = any(map(get_grid_position, names.values()))

    def is_channel(column: int) -> bool:
        name, key, channel_type = names[column], layout.keys[column], infer_channel_type(names[column])
        is_electrode = get_grid_position(name) or channel_type in ("eog", "external")
        if is_electrode or normalize_channel_name(name) in requested:
            return True
        if channel_type != "eeg" or _INDEX_KEY.fullmatch(key) or _MARKER_KEY.fullmatch(key):
            return False
        return bool(layout.sample_numbers(column) and (_CHANNEL_KEY.fullmatch(key) or not has_electrodes))

    return list(filter(is_channel, names))


def _parse_seconds(table: TextTable, column: int | None, selection: Selection) -> np.ndarray | None:
    """Return the time column in seconds, or None if it is only a row counter."""
    times = table.times
    if column is None or times is None or not table.layout.sample_numbers(column):
        return times
    if scale := table.layout.get_time_scale(column):
        return times * scale
    if np.median(np.diff(times)) == 1 and times[0] < 1e11:
        return None
    # Sampling rates from 8 to 8,000 Hz, whose geometric mean is 253, admit only one time unit.
    sfreq = selection.sfreq or table.layout.stated_sfreq or 253
    lag = max(1, len(times) // 4)
    step = np.median(times[lag:] - times[:-lag]) / lag
    if not step > 0:
        return None
    seconds = times * min((1, 1e-3, 1e-6, 1e-9), key=lambda scale: abs(np.log(step * scale * sfreq)))
    return seconds if compute_mean_interval(seconds) < 1 else None


def _determine_sfreq(
    table: TextTable, time_column: int | None, times: np.ndarray | None, selection: Selection
) -> tuple[float, tuple[str, ...]]:
    """Return the sampling rate, and a note if it is measured from `times`."""
    layout, hint = table.layout, ""
    if layout.stated_sfreq is not None:
        return layout.stated_sfreq, ()
    if times is None and table.times is not None and is_row_counter(table.times):
        hint = describe_row_counter(layout, time_column)
    elif times is not None and not layout.header and not selection.sfreq:
        if measured := measure_sfreq(times):
            hint = f" If its first column is time, set `sfreq={round_to_nominal_sfreq(measured):g}`."
        times = None
    return determine_sfreq(times, selection, layout.path.name, hint)
