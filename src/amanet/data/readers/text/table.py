"""Loading the columns of a text table, and converting them to a Recording."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from amanet.data.events import parse_events
from amanet.data.limits import check_sfreq, check_size
from amanet.data.packets import find_original_rows
from amanet.data.readers.annotations import apply_annotations, normalize_marker
from amanet.data.readers.standardization import add_notes
from amanet.data.readers.text.layout import (
    COMMA_AND_SPACE,
    MISSING_VALUES,
    TableLayout,
    is_number,
    normalize_column_name,
)
from amanet.data.readers.triggers import find_level_starts, is_held_at_start
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list

CHUNK_SIZE = 2**21  # cells


@dataclass(frozen=True, eq=False)
class TextTable:
    layout: TableLayout
    signal: np.ndarray  # (n_channels, n_rows) float32
    columns: dict[int, pd.Series]  # the other requested columns, with the types that pandas inferred
    notes: tuple[str, ...]
    times: np.ndarray | None = None  # the time column, as `parse_times` returns it

    @property
    def timestamps(self) -> np.ndarray | None:
        """The times in seconds, for a device that writes Unix seconds or milliseconds."""
        return self.times / 1000 if self.times is not None and self.times[0] > 1e11 else self.times

    def parse_numbers(self, column: int) -> np.ndarray:
        return _parse_numbers(self.columns[column], column, self.layout)

    def parse_times(self, column: int | None) -> np.ndarray | None:
        """Return a numeric column unchanged, and a column of dates or times of day in seconds."""
        if column is None:
            return None
        if self.layout.sample_numbers(column):
            times = self.parse_numbers(column)
        else:
            text = self.columns[column].astype(str).str.strip().str.replace(",", ".")
            if text.head(20).str.fullmatch(r"\d\d?:\d\d:[\d.]+").any():
                deltas = pd.to_timedelta(text, errors="coerce")
            else:
                dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
                deltas = dates - pd.Timestamp(0, tz="UTC")
            times = deltas.dt.total_seconds().to_numpy(float)
        valid = np.isfinite(times)
        if valid.sum() < max(2, len(times) / 2):
            return None
        return times if valid.all() else np.interp(np.arange(len(times)), np.flatnonzero(valid), times[valid])

    def build_recording(
        self,
        sfreq: float,
        names: Sequence[str],
        marker_column: int | None,
        selection: Selection,
        **fields: Any,
    ) -> Recording:
        """Return the signal, with an event wherever `marker_column` changes to a value that is not idle."""
        check_sfreq(sfreq, self.layout.path.name)
        recording = Recording(self.signal, float(sfreq), tuple(names), name=self.layout.path.name, **fields)
        recording = add_notes(recording, *self.notes)
        if marker_column is None:
            return recording
        codes, values = pd.factorize(self.columns[marker_column])
        texts = [normalize_marker(value) for value in values]
        is_zero_class = "0" in parse_events(selection.events or (), ["0", *texts[:100]])
        idle_values = MISSING_VALUES if is_zero_class else (*MISSING_VALUES, "0")
        texts = ["" if text.lower() in idle_values else text for text in texts]
        markers, inverse = np.unique([*texts, ""], return_inverse=True)
        levels = inverse[codes]  # a missing value has the code -1, which selects the appended ""
        starts = find_level_starts(levels)
        # A numeric column is a trigger channel. A text label is an annotation, even in the first row.
        if is_number(first := markers[levels[0]]) and is_held_at_start(starts):
            recording = add_notes(recording, f"Ignored marker {first} in row 1: its onset is unknown.")
            starts = starts[1:]
        starts = starts[markers[levels[starts]] != ""]
        return apply_annotations(recording, starts / sfreq, markers[levels[starts]])


def load_samples(
    layout: TableLayout, channels: Sequence[int], time_column: int | None, others: Sequence[int | None]
) -> TextTable:
    """Load a table with one row per sample, parse its times, and drop the rows that were written twice."""
    table = load_table(layout, channels, [time_column, *others])
    table = replace(table, times=table.parse_times(time_column))
    originals = find_original_rows(table.signal, table.times)
    rows = np.flatnonzero(originals != np.arange(len(originals)))
    rows = rows[(table.signal[:, rows] == table.signal[:, originals[rows]]).all(axis=0)]
    for column in table.columns.keys() - {time_column} if len(rows) else ():
        codes = pd.factorize(table.columns[column])[0]  # a new counter value or marker is a new row
        rows = rows[codes[rows] == codes[originals[rows]]]
    if not len(rows):
        return table
    kept = np.delete(np.arange(len(originals)), rows)
    return TextTable(
        layout,
        table.signal.take(kept, axis=1),
        {column: cells.iloc[kept] for column, cells in table.columns.items()},
        (*table.notes, f"Repeated packets: dropped {format_count(len(rows), 'duplicate row')}."),
        None if table.times is None else table.times[kept],
    )


def load_table(
    layout: TableLayout,
    channels: Sequence[int],
    others: Sequence[int | None],
    text_columns: Sequence[int] = (),
) -> TextTable:
    """Load the columns `channels` as one array and `others` as series. `text_columns` are not converted."""
    source, n_channels = layout.path.name, len(channels) or 1
    extra_columns = list(dict.fromkeys(column for column in others if column is not None))
    if layout.width <= max([*channels, *extra_columns], default=0):
        raise AmanetError(f"{source} has too few columns for its format. Export it again.")
    # A table declares no size. This estimate is a lower bound unless later rows are twice as long.
    row_bytes = 2 * max(sum(map(len, row)) + len(row) for row in layout.rows)
    check_size(n_channels, 1 + layout.path.stat().st_size // row_bytes, source)
    with layout.path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        if not any(file.read()):  # left by a crash or an interrupted download; pandas would ignore them
            raise AmanetError(f"{source} is truncated: it ends in zero bytes. Copy it again.")
    blocks, extra_chunks, n_rows, n_empty_rows = [], [], 0, 0
    content: Path | io.StringIO = layout.path
    if layout.separator == COMMA_AND_SPACE:  # pandas' C parser takes one character
        content = io.StringIO(layout.path.read_text(layout.encoding).replace(COMMA_AND_SPACE, "\t"))
    with pd.read_csv(
        content,
        sep={" ": r"\s+", COMMA_AND_SPACE: "\t"}.get(layout.separator, layout.separator),
        header=None,
        names=range(layout.width),
        skiprows=len(layout.preamble),
        decimal=layout.decimal,
        thousands=layout.thousands,
        dtype=dict.fromkeys(text_columns, str) or None,
        skipinitialspace=True,
        encoding=layout.encoding,
        chunksize=max(1, CHUNK_SIZE // layout.width),
        low_memory=False,
    ) as chunks:
        for chunk in chunks:
            if not isinstance(chunk.index, pd.RangeIndex):  # pandas uses surplus cells as an index
                raise ValueError(f"its first row has more than {layout.width} cells")
            block = np.empty((len(channels), len(chunk)), np.float32)
            for row, column in enumerate(channels):
                block[row] = _parse_numbers(chunk[column], column, layout)
            if np.isnan(block[:1]).any() or not channels:
                has_values = chunk[[*channels, *extra_columns]].notna().any(axis=1).to_numpy()
                n_empty_rows += len(chunk) - has_values.sum()
                block, chunk = block[:, has_values], chunk[has_values]
            n_rows += len(chunk)
            check_size(n_channels, n_rows or 1, source)
            blocks.append(block)
            extra_chunks.append({column: chunk[column].copy() for column in extra_columns})
    check_size(n_channels, n_rows, source)
    columns = {column: pd.concat([chunk[column] for chunk in extra_chunks]) for column in extra_columns}
    notes = (f"Skipped {format_count(n_empty_rows, 'empty row')}.",) if n_empty_rows else ()
    return TextTable(layout, np.concatenate(blocks, axis=1) if len(blocks) > 1 else blocks[0], columns, notes)


def _parse_numbers(cells: pd.Series, column: int, layout: TableLayout) -> np.ndarray:
    """Return `cells` as float64, or raise an error that names the first non-numeric cell."""
    if cells.dtype.kind in "fiu":
        return cells.to_numpy(float)
    # pandas keeps the whole column as text if it cannot parse one cell.
    text = cells.map(lambda cell: layout.normalize_number(cell.strip()) if type(cell) is str else str(cell))
    numbers = pd.to_numeric(text, errors="coerce")
    is_invalid = numbers.isna() & ~text.str.lower().isin(MISSING_VALUES)
    if is_invalid.any():
        row = is_invalid.idxmax()
        raise AmanetError(
            f'{layout.path.name} has "{format_list([cells[row]])}" in column '
            f"{layout.get_column_name(column)}, data row {row + 1:,}. Replace it with a number."
        )
    return numbers.to_numpy(float)


def is_row_counter(times: np.ndarray) -> bool:
    """Return whether a time column counts rows. A Unix time that advances by 1 does not."""
    return len(times) > 1 and bool(np.median(np.diff(times)) == 1 and times[0] < 1e9)


def describe_row_counter(layout: TableLayout, column: int | None) -> str:
    return f" Its column {layout.get_column_name(column or 0)} is a row counter, not a time."


def find_marker_column(layout: TableLayout, selection: Selection, default: int | None) -> int | None:
    """Return the column that `selection.marker_column` gives by name or number, or else `default`."""
    if (name := selection.marker_column) is None:
        return default
    if name in layout.header:
        return layout.header.index(name)
    if (column := layout.find_column(normalize_column_name(name))) is not None:
        return column
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return int(name) - 1
    choices = format_list(layout.header, 30) or f"1 to {layout.width}"
    raise AmanetError(f"{layout.path.name} has no column {name}. Set `marker_column` to one of: {choices}.")
