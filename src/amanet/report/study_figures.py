"""The figure of a study's table."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from amanet.report.style import COLORS, GRAY, TEXT_COLOR, create_axes, format_label, get_series_style
from amanet.studies.table import Row, StudyTable, format_row_label

COST_LABELS = {
    "parameters": "Parameters",
    "macs": "Multiply-accumulates",
    "memory_bytes": "Feature maps (bytes)",
    "latency_ms": "Latency (ms)",
}


def plot_study(table: StudyTable) -> Figure:
    if any("n_training_trials" in row for row in table.rows):
        figure = _plot_learning_curves(table.rows)
    elif any("latency_ms" in row for row in table.rows):
        figure = _plot_costs(table.rows)
    else:
        figure = _plot_accuracies(table.rows)
    figure.suptitle(table.title)
    return figure


def _create_panels(rows: list[Row], n_panels: int, width: float) -> tuple[Figure, list[Axes]]:
    """Return adjacent panels that share a y axis with one tick per table row."""
    figure = Figure(figsize=(width, 1.5 + 0.3 * len(rows)))
    panels = list(figure.subplots(1, n_panels, sharey=True, squeeze=False)[0])
    labels = [format_label(format_row_label(row, 48), 64) for row in rows]
    panels[0].set_yticks(range(len(rows)), labels)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    for panel in panels:
        panel.grid(axis="x", alpha=0.25)
    return figure, panels


def _plot_accuracies(rows: list[Row]) -> Figure:
    paired = any("difference" in row for row in rows)
    figure, panels = _create_panels(rows, 1 + paired, 8 if paired else 6.5)
    for y, row in enumerate(rows):
        if "skipped" in row:
            continue
        accuracies = [100 * value for column, value in row.items() if column.startswith("subject ")]
        if len(accuracies) > 1:
            panels[0].plot(accuracies, [y + 0.22] * len(accuracies), "|", color=GRAY, ms=5, label="subject")
        _draw_interval(panels[0], y, row, "accuracy", "mean and 95% CI")
        if row.get("paper_accuracy") is not None:
            panels[0].plot(100 * row["paper_accuracy"], y, "D", color=COLORS[1], mfc="none", label="paper")
        if "difference" in row:
            _draw_interval(panels[1], y, row, "difference", None)
    panels[0].set_xlabel("Accuracy (%)")
    if paired:
        reference = next(row["variant"] for row in rows if "accuracy" in row)
        panels[1].axvline(0, color=TEXT_COLOR, linewidth=0.8)
        panels[1].set_xlabel(f"Difference from {format_label(reference, 30)} (points)")
    handles, labels = panels[0].get_legend_handles_labels()
    if legend := dict(zip(labels, handles, strict=True)):
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=3)
    return figure


def _draw_interval(panel: Axes, y: int, row: Row, column: str, label: str | None) -> None:
    panel.hlines(y, 100 * row[f"{column}_low"], 100 * row[f"{column}_high"], color=COLORS[0])
    panel.plot(100 * row[column], y, "o", color=COLORS[0], label=label)


def _plot_costs(rows: list[Row]) -> Figure:
    columns = {column: label for column, label in COST_LABELS.items() if any(row.get(column) for row in rows)}
    figure, panels = _create_panels(rows, len(columns), 9)
    for panel, (column, label) in zip(panels, columns.items(), strict=True):
        values = [row.get(column, 0) for row in rows]
        format_value = "{:.2f}".format if column == "latency_ms" else EngFormatter(places=1, sep="")
        bars = panel.barh(range(len(rows)), values, height=0.6)
        panel.bar_label(bars, [format_value(value) if value else "" for value in values], padding=2)
        panel.set(xlabel=label, xticks=[], xlim=(0, 1.4 * max(values)))
    return figure


def _plot_learning_curves(rows: list[Row]) -> Figure:
    figure, panel = create_axes((6, 3.8))
    scored = [row for row in rows if "accuracy" in row]
    for index, model in enumerate(dict.fromkeys(row["model"] for row in scored)):
        sizes, mean, low, high = (
            np.array([row[column] for row in scored if row["model"] == model])
            for column in ("n_training_trials", "accuracy", "accuracy_low", "accuracy_high")
        )
        suspect = any(row.get("suspect") for row in scored if row["model"] == model)
        panel.plot(
            sizes, 100 * mean, marker="o", label=model + " (suspect)" * suspect, **get_series_style(index)
        )
        panel.fill_between(
            sizes, 100 * low, 100 * high, color=get_series_style(index)["color"], alpha=0.12, linewidth=0
        )
    ticks = sorted({row["n_training_trials"] for row in scored})
    panel.set_xscale("symlog", linthresh=10, linscale=0.3)
    panel.set_xticks(ticks, map(str, ticks))
    panel.minorticks_off()
    panel.set(xlabel="Training trials", ylabel="Accuracy and 95% CI (%)")
    panel.grid(alpha=0.25)
    panel.legend()
    return figure
