"""OpenBCI GUI text files: named columns since version 5, only comments before that, or no header."""

import re
from dataclasses import replace

import numpy as np

from amanet.data.channels import generate_channel_names
from amanet.data.readers.rates import apply_timestamps, determine_sfreq
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import find_marker_column, load_samples
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

N_AUX_COLUMNS = 3  # accelerometer or analog columns, which follow the EEG in files without column names


def is_openbci(layout: TableLayout, selection: Selection) -> bool:
    if layout.header:
        return "exgchannel0" in layout.keys
    has_counter = bool(layout.rows[-1][0]) and all(value in range(256) for value in layout.sample_numbers(0))
    has_title = "openbci raw" in "".join(layout.preamble).lower()
    return has_title or (has_counter and _find_clock_column(layout) in (8, 12, 20))


def read_openbci(layout: TableLayout, selection: Selection) -> Recording:
    if layout.header:
        channels = [column for column, key in enumerate(layout.keys) if key.startswith("exgchannel")]
        names = [layout.header[column] for column in channels]
        time_column = layout.find_column("timestamp")
        marker_column = layout.find_column("markerchannel", "marker")
        # In version 5, the marker column follows the timestamp and is named Other.
        if marker_column is None and time_column and layout.keys[time_column + 1 :][:1] == ["other"]:
            marker_column = time_column + 1
    else:
        channels = list(range(1, 1 + _count_channels(layout)))
        names = generate_channel_names(len(channels))
        time_column, marker_column = _find_clock_column(layout), None
        if time_column is not None and layout.sample_numbers(time_column + 1):
            time_column += 1  # the same time in Unix milliseconds, which is faster to parse
        # Only some rows have the auxiliary columns.
        layout = replace(layout, width=max(layout.width, len(channels) + N_AUX_COLUMNS + 1))
    marker_column = find_marker_column(layout, selection, marker_column)
    table = load_samples(layout, channels, time_column, [0, marker_column])
    hint = " It is 250 for a Cyton, 125 with a Daisy, and 200 for a Ganglion."
    sfreq = layout.stated_sfreq or determine_sfreq(table.timestamps, selection, layout.path.name, hint)[0]
    # A session often starts with rows of zeros. The step to the electrode offsets is a discontinuity.
    n_zero_rows = int(np.argmax(table.signal[:, :16].any(axis=0)))
    breaks = (n_zero_rows,) if n_zero_rows else ()
    recording = table.build_recording(sfreq, names, marker_column, selection, breaks=breaks)
    has_counter = not layout.header or layout.keys[0] == "sampleindex"
    counter = table.parse_numbers(0)[n_zero_rows:] if has_counter else None
    return apply_timestamps(recording, table.timestamps, selection, counter)


def _find_clock_column(layout: TableLayout) -> int | None:
    cells = enumerate(layout.rows[-1])
    return next((column for column, cell in cells if re.fullmatch(r"\d\d?:\d\d:\d\d[.,]\d+", cell)), None)


def _count_channels(layout: TableLayout) -> int:
    if match := re.search(r"number of channels\W*(\d{1,3})", "".join(layout.preamble), re.IGNORECASE):
        return int(match[1])
    n_values = (_find_clock_column(layout) or min(map(len, layout.rows))) - 1
    for n_channels in (16, 8, 4):
        if n_channels <= n_values <= n_channels + N_AUX_COLUMNS:
            return n_channels
    raise AmanetError(f'{layout.path.name} lacks a first line such as "%Number of channels = 8". Add one.')
