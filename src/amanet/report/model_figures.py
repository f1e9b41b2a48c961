"""Figures of what a subject's decoder learned, from the arrays in its fold results."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amanet.evaluation.scores import SubjectScores
from amanet.models.recipes import Recipe
from amanet.report.style import (
    COLORS,
    GRAY,
    add_legend,
    create_axes,
    format_class_entry,
)

MARKERS = "o^sDvP"


def plot_model(scores: SubjectScores, recipe: Recipe) -> dict[str, Figure]:
    """Return, by name, the figures that the first fold's model supports."""
    arrays = scores.fold_results[0].explanation
    labels = arrays["labels"]
    figures = {}
    if len(arrays.get("loss", ())):
        figures["training"] = _plot_losses(
            [result.explanation["loss"] for result in scores.fold_results if "loss" in result.explanation]
        )
    if "features" in arrays and len(labels) >= 8 and np.ptp(arrays["features"], axis=0).any():
        figures["features"] = _plot_features(arrays["features"], labels, arrays["held_out"])
    if "temporal_filters" in arrays:
        figures["filters"] = _plot_frequency_responses(arrays["temporal_filters"], recipe)
    if "attention" in arrays:
        figures["attention"] = _plot_attention(arrays["attention"], labels)
    return figures


def _plot_losses(losses: Sequence[np.ndarray]) -> Figure:
    figure, axes = create_axes()
    for loss in losses:
        axes.plot(np.arange(len(loss)) + 1, loss, "-" if len(loss) > 1 else ".", c=COLORS[0], alpha=0.6, lw=1)
    axes.set(xlabel="Epoch", ylabel="Training loss", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure


def _plot_features(features: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Figure:
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=400, init="random", random_state=0)
    with threadpool_limits(1):  # the embedding must not depend on the number of cores
        points = tsne.fit_transform(features)
    figure, axes = create_axes()
    for index, name in enumerate(np.unique(labels)):
        color, marker = COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]
        train, test = (points[(labels == name) & mask].T for mask in (~held_out, held_out))
        axes.scatter(train[0], train[1], 14, marker=marker, fc="none", ec=color, alpha=0.45, lw=0.7)
        axes.scatter(test[0], test[1], 18, color=color, marker=marker, lw=0, label=format_class_entry(name))
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return add_legend(figure)


def _plot_frequency_responses(filters: np.ndarray, recipe: Recipe) -> Figure:
    from scipy.signal import freqz

    frequencies, responses = freqz(filters.T[..., None], worN=257, fs=recipe.sfreq, include_nyquist=True)
    gains = np.abs(responses)
    figure, axes = create_axes()
    axes.axvspan(*recipe.band, color=COLORS[4], alpha=0.15, linewidth=0, label="passband")
    axes.plot(frequencies, gains.T, color=GRAY, alpha=0.4, linewidth=0.7)
    axes.plot(frequencies, np.sqrt(np.mean(gains**2, axis=0)), c=COLORS[0], lw=2, label="RMS of all filters")
    max_frequency = min(1.5 * recipe.band[1], frequencies[-1])
    axes.set(xlim=(0, max_frequency), ylim=(0, None), xlabel="Frequency (Hz)", ylabel="Gain")
    return add_legend(figure)


def _plot_attention(weights: np.ndarray, labels: np.ndarray) -> Figure:
    figure, axes = create_axes()
    classes = np.unique(labels)
    for index, name in enumerate(classes):
        color, marker = COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)]
        class_weights = weights[labels == name]
        x = np.arange(1, weights.shape[1] + 1) + 0.5 * ((index + 0.5) / len(classes) - 0.5)
        axes.vlines(x, *np.percentile(class_weights, (10, 90), axis=0), color=color, linewidth=1)
        axes.plot(x, class_weights.mean(axis=0), marker, color=color, ms=4, label=format_class_entry(name))
    axes.set(xlabel="Feature map", ylabel="Attention weight")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return add_legend(figure)
