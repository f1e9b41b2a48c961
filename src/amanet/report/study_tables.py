"""A study's table as CSV, Markdown and LaTeX."""

import io
import re
from collections.abc import Callable

from amanet.studies.table import Row, StudyTable, format_row_label
from amanet.utils.csv_writer import write_csv
from amanet.utils.formatting import show_as_options

_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\, LaTeX would parse a bracket or an asterisk as that command's argument.
    "[": "{[}",
    "*": "{*}",
    "×": r"$\times$",
    "µ": r"\textmu{}",
}


def _make_interval_formatter(column: str, sign: str) -> Callable[[Row], str]:
    template = f"{{:{sign}.1f}} ({{:{sign}.1f}} to {{:{sign}.1f}})"
    return lambda row: template.format(*(100 * row[column + end] for end in ("", "_low", "_high")))


def _make_ratio_formatter(column: str, unit: float, digits: int) -> Callable[[Row], str]:
    def format_cell(row: Row) -> str:
        ratio = row.get(f"{column}_ratio")
        return f"{row[column] / unit:,.{digits}f}" + ("" if ratio is None else f" ({ratio:.2f}×)")

    return format_cell


def format_p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "< 0.001"


# The heading and cell formatter of each row key.
_COLUMNS: dict[str, tuple[str, Callable[[Row], str]]] = {
    "variant": ("Variant", format_row_label),
    "n_training_trials": ("Training trials", lambda row: str(row["n_training_trials"])),
    "accuracy": ("Accuracy, %", _make_interval_formatter("accuracy", "")),
    "paper_accuracy": ("Paper, %", lambda row: f"{100 * row['paper_accuracy']:.2f}"),
    "kappa": ("Kappa", lambda row: f"{row['kappa']:.2f}"),
    "difference": ("Difference", _make_interval_formatter("difference", "+")),
    "p_value": ("p", lambda row: format_p_value(row["p_value"])),
    "p_corrected": ("Corrected p", lambda row: format_p_value(row["p_corrected"])),
    "cpu_seconds": ("CPU, s", lambda row: f"{row['cpu_seconds']:,.1f}"),
    "parameters": ("Parameters", _make_ratio_formatter("parameters", 1, 0)),
    "macs": ("MACs, millions", _make_ratio_formatter("macs", 1e6, 2)),
    "memory_bytes": ("Memory, kB", _make_ratio_formatter("memory_bytes", 1e3, 0)),
    "n_windows": ("Windows", lambda row: str(row["n_windows"])),
    "latency_ms": ("Latency, ms", _make_ratio_formatter("latency_ms", 1, 2)),
}


def format_csv(table: StudyTable) -> str:
    """Return every value at full precision, including each subject's accuracy."""
    columns = dict.fromkeys(
        column for row in table.rows for column, value in row.items() if value is not None
    )
    stream = io.StringIO()
    rows = [{"study": table.title} | {column: row.get(column) for column in columns} for row in table.rows]
    for row in rows:
        if reason := row.get("skipped"):
            row["skipped"] = show_as_options(reason)
    write_csv(rows, stream)
    return stream.getvalue()


def format_markdown(table: StudyTable) -> str:
    def escape_text(text: str) -> str:
        # Escape only brackets that could form a link, so that a printed pip command can be copied.
        return re.sub(r"([\\`*_|&]|](?=[(\[:])|<(?! ))", r"\\\1", " ".join(text.split()))

    cells = [[escape_text(cell) for cell in row] for row in _format_cells(table)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)])} |"
        for first, *rest in cells
    ]
    return "\n".join(
        [f"## {escape_text(table.title)}", "", *lines, "", *map(escape_text, _list_footnotes(table)), ""]
    )


def format_latex(table: StudyTable) -> str:
    """Return a table that requires the booktabs package."""

    def escape_text(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX_ESCAPES)).replace("--", "-{}-")

    cells = _format_cells(table)
    heading, *body = (" & ".join(map(escape_text, row)) + r" \\" for row in cells)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape_text(' '.join([f'{table.title}.', *_list_footnotes(table)]))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _format_cells(table: StudyTable) -> list[list[str]]:
    columns = {
        key: column for key, column in _COLUMNS.items() if any(row.get(key) is not None for row in table.rows)
    }
    cells = [[heading for heading, _ in columns.values()]]
    for row in table.rows:
        cells.append(
            ["" if row.get(key) is None else format_cell(row) for key, (_, format_cell) in columns.items()]
        )
    return cells


def _list_footnotes(table: StudyTable) -> list[str]:
    suspects: dict[str, list[str]] = {}
    for row in table.rows:
        if row.get("suspect"):
            suspects.setdefault(row["suspect"], []).append(row["variant"])
    return [
        *table.method,
        *(f"Suspected confound ({'; '.join(names)}): {reason}" for reason, names in suspects.items()),
        *(
            f"Skipped {row['variant']}: {show_as_options(row['skipped'])}"
            for row in table.rows
            if "skipped" in row
        ),
    ]
