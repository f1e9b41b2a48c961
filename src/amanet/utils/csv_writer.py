"""CSV output that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def write_csv(rows: Iterable[Mapping[str, object]], stream: TextIO) -> None:
    """Write rows under a header of the first row's keys. Text that looks like a formula gets a leading '."""
    writer = csv.writer(stream, lineterminator="\n")
    columns = None
    for row in rows:
        if columns is None:
            columns = list(row)
            writer.writerow(map(_escape_formula, columns))
        writer.writerow(_escape_formula(row.get(column)) for column in columns)


def _escape_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", "\n")  # the csv module leaves it unquoted, and it would start a new row
    is_formula = cell.startswith("\t") or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell) else cell
