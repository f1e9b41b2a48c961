"""Figures of the scores in results.json."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from amanet.report.style import COLORS, FIGURE_SIZE, GRAY, TEXT_COLOR, add_legend, create_axes, format_label

Results = dict[str, Any]
CHANCE_STYLE: dict[str, Any] = {"color": "#d9d9d9", "linewidth": 0, "label": "below chance threshold"}


def plot_accuracy(results: Results) -> Figure:
    """Plot each subject's accuracy, confidence interval and folds against the chance threshold."""
    subjects = results["subjects"]
    if len(subjects) == 1:
        return _plot_folds(subjects[0])
    figure, axes = create_axes((FIGURE_SIZE[0], max(FIGURE_SIZE[1], 1 + 0.22 * len(subjects))))
    rows = np.arange(len(subjects))
    low, high = np.array([subject["interval"] for subject in subjects]).T
    axes.barh(rows, [subject["chance"]["limit"] for subject in subjects], 0.9, **CHANCE_STYLE)
    folds = np.array([(fold["accuracy"], row) for row in rows for fold in subjects[row]["folds"]])
    if len(folds) > len(subjects):
        axes.plot(*folds.T, "|", color=COLORS[1], markersize=7, label="fold", clip_on=False)
    axes.hlines(rows, low, high, color=COLORS[0])
    accuracies = [subject["accuracy"] for subject in subjects]
    axes.plot(accuracies, rows, "o", color=COLORS[0], markersize=5, label="accuracy", clip_on=False)
    axes.set_yticks(rows, [format_label(subject["subject"]) for subject in subjects])
    axes.set(xlim=(0, 1), ylim=(len(subjects) - 0.5, -0.5), xlabel="Accuracy", ylabel="Subject")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return add_legend(figure)


def _plot_folds(subject: Results) -> Figure:
    figure, axes = create_axes()
    accuracies = [fold["accuracy"] for fold in subject["folds"]]
    axes.axhspan(0, subject["chance"]["limit"], **CHANCE_STYLE)
    axes.axhline(subject["chance"]["level"], color=GRAY, linestyle=":", label="chance")
    axes.axhspan(*subject["interval"], color=COLORS[0], alpha=0.15, linewidth=0)
    axes.axhline(subject["accuracy"], color=COLORS[0], label="mean")
    axes.plot(np.arange(1, len(accuracies) + 1), accuracies, "o", color=COLORS[0], clip_on=False)
    axes.set(xlim=(0.5, len(accuracies) + 0.5), ylim=(0, 1), xlabel="Fold", ylabel="Accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return add_legend(figure)


def plot_confusion(results: Results) -> Figure:
    """Plot the row-normalized confusion matrix."""
    counts = np.array(results["confusion"])
    n_classes = len(counts)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, axes = create_axes(FIGURE_SIZE if n_classes <= 8 else (6, 5.5))
    axes.pcolormesh(fractions, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    if n_classes <= 8:
        for (row, column), count in np.ndenumerate(counts):
            text = f"{fractions[row, column]:.0%}\n{count:,}" if n_classes <= 4 else f"{count:,}"
            color = "white" if fractions[row, column] > 0.6 else TEXT_COLOR
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color)
    names = [
        textwrap.fill(format_label(name, 22), 11) if n_classes <= 4 else format_label(name)
        for name in results["classes"]
    ]
    axes.set_xticks(np.arange(n_classes) + 0.5, names, rotation=0 if n_classes <= 4 else 90)
    axes.set_yticks(np.arange(n_classes) + 0.5, names)
    axes.set(xlabel="Predicted", ylabel="True", ylim=(n_classes, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def plot_abstention(results: Results) -> Figure:
    """Plot accuracy against coverage, with the trials in descending order of confidence."""
    abstention = results["abstention"]
    figure, axes = create_axes()
    axes.plot(abstention["shares"], abstention["accuracies"], ".-", markersize=4, clip_on=False)
    axes.axhline(results["chance"]["level"], color=GRAY, linestyle=":", label="chance")
    if abstention["accuracy_decided"] is not None:
        point = abstention["share_decided"], abstention["accuracy_decided"]
        axes.plot(*point, "D", color=COLORS[1], label="decision threshold", clip_on=False)
    _set_percent_axes(axes, "Coverage (trials decided)")
    return add_legend(figure)


def plot_calibration(results: Results) -> Figure:
    """Plot the reliability diagram: accuracy against predicted probability."""
    calibration = results["calibration"]
    figure, axes = create_axes()
    axes.plot((0, 1), (0, 1), color=GRAY, linestyle=":", label="perfect calibration")
    sizes = 12 + 150 * np.array(calibration["n_trials"]) / max(calibration["n_trials"])
    axes.scatter(calibration["confidence"], calibration["accuracy"], sizes, alpha=0.85, clip_on=False)
    _set_percent_axes(axes, "Predicted probability")
    return add_legend(figure)


def _set_percent_axes(axes: Axes, xlabel: str) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel="Accuracy")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
