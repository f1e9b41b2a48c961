"""Scalp maps of the class differences, viewed from above with the nose at the top."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from amanet.decoding.montage import locate_channels
from amanet.evaluation.source_controls import SiteEffects
from amanet.report.style import FIGURE_SIZE, GRAY, TEXT_COLOR, format_label

MIN_INTERPOLATED_CHANNELS = 16  # with fewer channels, interpolation would show detail that was not measured
MAX_CLASSES = 5
LANDMARKS = ("C3", "C4")
COLOR_MAP = "RdBu_r"


def plot_site_effects(effects: SiteEffects) -> Figure:
    """Plot one map per class and band. Two classes are mirror images, so only the first is drawn."""
    n_rows = 1 if len(effects.classes) == 2 else min(len(effects.classes), MAX_CLASSES)
    figure = Figure(figsize=(FIGURE_SIZE[0], max(FIGURE_SIZE[1], 0.8 + 1.5 * n_rows)))
    grid = figure.subplots(n_rows, len(effects.bands), squeeze=False)
    positions = locate_channels(effects.ch_names)
    located = np.flatnonzero(np.isfinite(positions[:, 0]))
    channels = located[np.unique(positions[located], axis=0, return_index=True)[1]]
    for row, column in product(*map(range, grid.shape)):
        draw_topomap(grid[row, column], positions[channels], effects.correlations[row, column, channels])
        band = "{:g}–{:g} Hz".format(*effects.bands[column])
        grid[row, column].set_title(f"{format_label(effects.classes[row])}\n{band}", fontsize=9)
    key = figure.colorbar(
        ScalarMappable(Normalize(-1, 1), COLOR_MAP), ax=grid, location="bottom", shrink=0.7, aspect=25
    )
    key.set_ticks([-1, 0, 1], labels=["−1\nless power", "0", "+1\nmore power"])
    key.set_label("Correlation of power with the class")
    return figure


def draw_topomap(axes: Axes, grid_positions: np.ndarray, values: np.ndarray) -> None:
    """Draw `values` in [-1, 1] at `grid_positions` (n_chans, 2), given in steps of the 10-10 grid."""
    xy = _project_positions(grid_positions)
    if len(xy) >= MIN_INTERPOLATED_CHANNELS:
        from mne.viz import plot_topomap

        plot_topomap(values, xy, axes=axes, cmap=COLOR_MAP, vlim=(-1, 1), contours=0, sphere=1.0, show=False)
    else:
        angles = np.linspace(0, 2 * np.pi, 100)
        axes.plot(np.cos(angles), np.sin(angles), color=TEXT_COLOR, linewidth=0.8)
        axes.plot((-0.15, 0, 0.15), (0.99, 1.15, 0.99), color=TEXT_COLOR, linewidth=0.8)
        axes.scatter(xy[:, 0], xy[:, 1], 90, values, cmap=COLOR_MAP, vmin=-1, vmax=1, edgecolors=GRAY, lw=0.5)
        axes.set_aspect("equal")
        axes.set_axis_off()
    outline = [withStroke(linewidth=2, foreground="white")]
    for name, (x, y) in zip(LANDMARKS, _project_positions(locate_channels(LANDMARKS)), strict=True):
        axes.plot(x, y, "o", markersize=10, markerfacecolor="none", color=TEXT_COLOR)
        axes.annotate(name, (x, y), (0, 7), textcoords="offset points", ha="center", path_effects=outline)


def _project_positions(grid_positions: np.ndarray) -> np.ndarray:
    """Map the grid's concentric squares to circles, so that Fp1, O2, T7 and T8 have the same radius."""
    radii = np.abs(grid_positions).max(axis=1, keepdims=True) / 5
    return radii * grid_positions / np.maximum(np.linalg.norm(grid_positions, axis=1, keepdims=True), 1e-9)
