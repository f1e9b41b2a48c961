"""Detection of a text table's layout from its first lines: preamble, header, separator and number format."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, zip_longest
from pathlib import Path

from amanet.data.limits import MAX_CHANNELS
from amanet.data.units import find_unit
from amanet.exceptions import AmanetError

# Spaces and commas also occur within dates, names and numbers, so they have lower weights.
SEPARATOR_WEIGHTS = {"\t": 1, ";": 1, "|": 1, ",": 0.6, " ": 0.3}
COMMA_AND_SPACE = ", "  # OpenBCI's separator, which it keeps in locales with decimal commas

N_HEAD_LINES = 100
N_SAMPLE_ROWS = 12
MAX_LINE_LENGTH = 2**20
MISSING_VALUES = ("", "nan", "na", "n/a", "null", "none", "#n/a", "-", "?")
TIME_SCALES = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "μs": 1e-6}
_LOCALIZED_NUMBER = re.compile(r"[-+−]?(?=[.,]?\d)[\d.,\xa0\u202f]*(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")
_FLOAT_LITERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NAME_WITH_UNIT = re.compile(r"(.*?)(?:\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]|[_ /](\w{1,10}))")
_STATED_SFREQ = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bsfreq|\bsrate|\bfs)\b[^\d\n]{0,10}"
    r"(\d+(?:,\d+(?= ?Hz)|\.\d+)?) ?(k?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TableLayout:
    path: Path
    encoding: str
    preamble: list[str]  # all lines above the data
    header: tuple[str, ...]  # empty if the columns are unnamed
    rows: list[list[str]]  # a sample of the first data rows
    width: int
    separator: str
    decimal: str
    thousands: str | None

    @cached_property
    def keys(self) -> list[str]:
        return [normalize_column_name(name) for name in self.header]

    @cached_property
    def stated_sfreq(self) -> float | None:
        match = _STATED_SFREQ.search("".join(self.preamble))
        return float(match[1].replace(",", ".")) * (1000 if match[2] else 1) if match else None

    def find_column(self, *keys: str) -> int | None:
        """Return the column of the first of `keys` that is in the header."""
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def sample_numbers(self, column: int) -> list[float]:
        """Return the numeric values of `column` in the sample rows."""
        cells = (self.normalize_number(row[column]) for row in self.rows if column < len(row))
        return [float(cell) for cell in cells if _FLOAT_LITERAL.fullmatch(cell)]

    def normalize_number(self, text: str) -> str:
        text = text.replace("\xa0", "").replace("\u202f", "")  # non-breaking spaces separate thousands
        return text.replace(self.thousands or "\0", "").replace(self.decimal, ".").replace("−", "-")

    def get_column_name(self, column: int) -> str:
        return self.header[column] if column < len(self.header) and self.header[column] else str(column + 1)

    def get_time_scale(self, column: int) -> float | None:
        """Return the seconds per unit of `column`, or None if its name states no time unit."""
        return TIME_SCALES.get(split_unit(self.get_column_name(column))[1].casefold())


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """Split a column name such as `C3 (uV)`, `C3 [uV]` or `time_ms` into name and unit."""
    match = _NAME_WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", name[:200]))
    unit = (match[2] or match[3] or "").replace(" ", "") if match else ""
    return (match[1], unit) if match and _is_unit(unit) else (name, "")


def _is_unit(text: str) -> bool:
    return bool(find_unit(text)) or text.casefold() in TIME_SCALES


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without its unit, spaces or punctuation."""
    return re.sub(r"[\W_]", "", split_unit(name)[0].lower())


def is_number(cell: str) -> bool:
    return bool(_LOCALIZED_NUMBER.fullmatch(cell))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("%", "#"))


def _drop_missing(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.lower() not in MISSING_VALUES]


def detect_layout(path: Path, encoding: str, *, is_transposed: bool = False) -> TableLayout:
    """Return the layout. A table that `is_transposed` has one column per sample, and no limit on them."""
    lines = _read_head(path, encoding, is_transposed)
    content = [line for line in lines if line.strip(' \t\n,;|"') and not _is_comment(line)]
    # Sample only the second half of a short table, which excludes its header.
    sample = content[-min(N_SAMPLE_ROWS, max(1, len(content) // 2)) :]
    separator = _detect_separator(sample[-2:])
    rows = [split_line(line, separator) for line in sample]
    width = max(map(len, rows), default=0)
    if width > MAX_CHANNELS + 64 and not is_transposed:  # devices add up to 64 columns that are not channels
        raise build_transposed_error(path, f"{width:,}")
    columns = map(_drop_missing, zip_longest(*rows, fillvalue=""))
    numeric = [column for column, cells in enumerate(columns) if sum(map(is_number, cells)) > len(cells) / 2]
    if not numeric:
        raise AmanetError(f"{path.name} has no numeric rows near its start. Save it as CSV with a header.")

    data_lines = (row for row, line in enumerate(lines) if _is_data(split_line(line, separator), numeric))
    header, n_preamble_lines = _find_header(lines, next(data_lines, 0), separator, width)
    if header and numeric[-1] == len(header) and _is_unnamed_marker(rows, len(header)):
        header += ("marker",)
    if not header and separator == ",":
        _check_split_decimals(content, path)
    if header and numeric[-1] >= len(header):
        raise AmanetError(
            f"{path.name} names {len(header)} columns, but its rows have {numeric[-1] + 1}. If commas are "
            "both decimal separator and delimiter, save it with semicolons. Otherwise name every column."
        )
    cells = [cell for row in rows for cell in row if "," in cell or separator != ","]
    decimal, thousands = _detect_number_format(cells, path)
    preamble, width = lines[:n_preamble_lines], max(width, len(header))
    return TableLayout(path, encoding, preamble, header, rows, width, separator, decimal, thousands)


def build_transposed_error(path: Path, n_columns: str) -> AmanetError:
    return AmanetError(
        f"{path.name} has {n_columns} columns, so its rows may be channels. If so, set "
        "`axes='channels,samples'`, or save it with one row per sample."
    )


def _is_unnamed_marker(rows: list[list[str]], column: int) -> bool:
    """Distinguish a marker column without a name from the decimals of a value that a comma split."""
    cells = [row[column] if column < len(row) else "" for row in rows]
    has_points = any("." in cell for row in rows for cell in row[:column])
    return has_points and sum(cell in ("", "0", "0.0") for cell in cells) > len(cells) / 2


def _check_split_decimals(lines: list[str], path: Path) -> None:
    """Reject decimal commas between commas. Only decimals have a leading zero in some rows alone."""
    rows = [line.strip().split(",") for line in lines]
    if any(_FLOAT_LITERAL.fullmatch(cell) and "." in cell for row in rows[-2:] for cell in row):
        return
    for cells in list(zip(*rows[len(rows) // 10 :], strict=False))[1:]:
        if 0 < sum(bool(re.fullmatch(r"0\d+", cell)) for cell in cells) < len(cells):
            raise AmanetError(
                f"{path.name} uses commas both as decimal separator and as delimiter. Save it with "
                "semicolons between the columns, or with decimal points."
            )


def _read_head(path: Path, encoding: str, is_transposed: bool) -> list[str]:
    lines = []
    with path.open(encoding=encoding) as file:
        for line in islice(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), N_HEAD_LINES):
            if "\0" in line:
                raise AmanetError(f"{path.name} contains NUL characters. Check its suffix and `encoding`.")
            if len(line) == MAX_LINE_LENGTH and is_transposed:
                raise AmanetError(
                    f"{path.name} has rows of over a million characters. Save one row per sample."
                )
            if not is_transposed and (
                len(line) == MAX_LINE_LENGTH or line.count(",") + line.count("\t") > 10_000
            ):
                raise build_transposed_error(path, "thousands of")
            lines.append(line.removeprefix("\ufeff"))
    return lines


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line or separator == COMMA_AND_SPACE:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _detect_separator(lines: list[str]) -> str:
    best = max(SEPARATOR_WEIGHTS, key=lambda separator: _score_separator(lines, separator))
    # A comma between digits is a decimal comma if another separator leaves every number with at most one.
    for separator in (COMMA_AND_SPACE, " ") if best == "," and '"' not in "".join(lines) else ():
        cells = [cell for line in lines for cell in split_line(line, separator)]
        numbers = [cell for cell in cells if is_number(cell) and ("," in cell or "." in cell)]
        if len(numbers) >= 2 * len(lines) > 0 and all(map(_DECIMAL_COMMA.fullmatch, numbers)):
            return separator
    return best


def _score_separator(lines: list[str], separator: str) -> float:
    """Return the weighted fraction of numeric cells after splitting `lines` at `separator`."""
    if not any(separator in line.strip() for line in lines):
        return 0.01 if separator == "," else 0
    cells = [cell for line in lines for cell in split_line(line, separator) if cell]
    fraction = sum(is_number(cell) and not cell.endswith(",") for cell in cells) / max(1, len(cells))
    return fraction * SEPARATOR_WEIGHTS[separator]


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    """Distinguish a data row, even with an invalid cell, from a title or a header with numeric names."""
    values = _drop_missing(cells[column] for column in numeric if column < len(cells))
    numbers = list(filter(is_number, values))
    if len(numbers) == len(values):
        return len(values) > len(numeric) / 4 and not _is_comment(cells[0])
    return len(numbers) > len(numeric) / 2 and not all(map(str.isdigit, numbers))


def _find_header(lines: list[str], first_row: int, separator: str, width: int) -> tuple[tuple[str, ...], int]:
    """Return the column names and the number of lines above the data."""
    cells = split_line(lines[first_row], separator)
    values = list(filter(None, cells))
    numbers = [float(value) for value in values if _FLOAT_LITERAL.fullmatch(value)]
    if len(values) > 2 and numbers == list(range(len(values))):
        return (), first_row + 1  # pandas numbers unnamed columns from 0
    rows = [split_line(line.lstrip("%# "), separator) for line in lines[:first_row]]
    unit_row = next(filter(_is_unit_row, rows), [])
    candidates = [
        (sum(not is_number(cell) for cell in _drop_missing(row)), index)
        for index, row in enumerate(rows)
        if row is not unit_row
        and sum(map(bool, row)) >= max(min(width, 2), 0.6 * len(values))
        and not (_is_comment(lines[index]) and (len(row) != len(cells) or "=" in lines[index]))
    ]
    if not candidates:
        return (), first_row
    index = max(candidates)[1]
    units = [unit.strip("()[]") for unit in unit_row] + [""] * len(rows[index])
    names = [
        f"{name} ({unit})" if _is_unit(unit) else name for name, unit in zip(rows[index], units, strict=False)
    ]
    # Below the header, any row with a number is data, so that an invalid cell in it is reported.
    numeric_rows = (row for row in range(index + 1, first_row) if any(map(is_number, rows[row])))
    return tuple(names), next(numeric_rows, first_row)


def _is_unit_row(cells: list[str]) -> bool:
    return sum(bool(find_unit(cell.strip("()[]"))) for cell in cells) > sum(map(bool, cells)) / 3


def _detect_number_format(cells: list[str], path: Path) -> tuple[str, str | None]:
    """Return the decimal separator and the thousands separator."""
    with_comma = [cell.lstrip("+-−") for cell in cells if "," in cell and is_number(cell)]
    if not with_comma:
        return ".", None
    if any(re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,}", cell) for cell in with_comma):
        return ".", ","
    if any(re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", cell) for cell in with_comma):
        return ",", "."
    n_integers = sum(bool(re.fullmatch(r"-?[1-9]\d\d", cell)) for cell in cells)
    if n_integers > len(cells) / 4 and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in with_comma):
        raise AmanetError(
            f"In {path.name}, the comma in {with_comma[0]} could be a decimal or a thousands separator. "
            "Save it without thousands separators."
        )
    return ",", None
