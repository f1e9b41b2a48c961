"""Figures of the signal: traces, spectra, and each class's mu and beta power over time."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import NullFormatter

from amanet.data.quality import split_into_blocks
from amanet.data.recording import Recording
from amanet.data.rhythms import BANDS, ClassRhythms, find_motor_channels
from amanet.data.trials import Trials, get_signal
from amanet.exceptions import AmanetError
from amanet.report import style
from amanet.report.style import COLORS, GRAY, format_label, get_series_style
from amanet.signal.spectra import compute_psd
from amanet.utils.files import write_atomically

TRACE_SECONDS = 10
MAX_TRACES = 16
MAX_EVENT_LABELS = 30
MAX_SPECTRUM_BLOCKS = 200
MAX_FREQUENCY = 100


@style.apply_style()
def save_overview(data: Recording | Trials, rhythms: ClassRhythms | None, path: Path, title: str) -> None:
    """Save the traces, the spectra and, if given, the rhythms as one image."""
    file_format = path.suffix[1:].lower()
    if file_format not in FigureCanvasBase.get_supported_filetypes():
        raise AmanetError(f"Cannot plot to {path.name}. Use the suffix .png, .svg or .pdf.")
    figure = Figure(figsize=(11, 9 if rhythms else 5))
    figure.suptitle(format_label(title, 100) + " (simulated)" * data.simulated, fontweight="bold")
    rows = figure.subfigures(2 if rhythms else 1, 1, squeeze=False)[:, 0]
    left, right = rows[0].subplots(1, 2, width_ratios=(3, 2))
    _draw_traces(left, data)
    _draw_spectra(right, data)
    if rhythms:
        _draw_rhythms(rows[1], rhythms)
        rows[1].legend(*rows[1].axes[0].get_legend_handles_labels(), loc="outside right upper")
    with write_atomically(path) as temporary:
        temporary.write_bytes(style.encode_figure(figure, file_format))


def plot_rhythms(rhythms: ClassRhythms) -> Figure:
    """Plot the rhythms at the report's figure size."""
    figure = Figure(figsize=style.FIGURE_SIZE)
    _draw_rhythms(figure, rhythms)
    return style.add_legend(figure)


def _draw_traces(axes: Axes, data: Recording | Trials) -> None:
    """Draw TRACE_SECONDS from the middle of a recording, with its events, or the middle trial."""
    channels = np.unique(np.linspace(0, len(data.ch_names) - 1, MAX_TRACES).astype(int))
    if isinstance(data, Recording):
        length = round(TRACE_SECONDS * data.sfreq)
        first = max(0, (data.signal.shape[1] - length) // 2)
        traces, start = data.signal[channels, first : first + length], first / data.sfreq
        visible = (data.event_onsets >= start) & (data.event_onsets <= start + traces.shape[1] / data.sfreq)
        for index in np.flatnonzero(visible)[:MAX_EVENT_LABELS]:
            onset, name = data.event_onsets[index], format_label(data.event_names[index], 14) + " "
            axes.axvline(onset, color=COLORS[1], linewidth=0.8)
            axes.text(
                onset,
                1,
                name,
                transform=axes.get_xaxis_transform(),
                rotation=90,
                ha="right",
                va="top",
                size=7,
            )
    else:
        traces, start = data.X[len(data) // 2, channels], data.tmin
    masked = np.ma.masked_invalid(traces.astype(np.float64))
    masked -= masked.mean(axis=1, keepdims=True)
    spacing = float(f"{6 * np.median(masked.std(axis=1).filled(0)):.1g}") or 1.0
    offsets = -spacing * np.arange(len(channels))
    axes.plot(start + np.arange(traces.shape[1]) / data.sfreq, masked.T + offsets, color=COLORS[0], lw=0.5)
    axes.set_yticks(offsets, [format_label(data.ch_names[index]) for index in channels])
    axes.set(xlabel="Time (s)", ylim=(offsets[-1] - spacing, 1.5 * spacing))
    axes.set_title(f"Unfiltered traces, {spacing:g} µV apart")
    axes.margins(x=0)


def _draw_spectra(axes: Axes, data: Recording | Trials) -> None:
    """Draw each channel's median power spectral density, with the motor channels highlighted."""
    blocks = split_into_blocks(get_signal(data), 2 * data.sfreq)
    blocks = blocks[:: -(-len(blocks) // MAX_SPECTRUM_BLOCKS)]
    motor_channels = find_motor_channels(data.ch_names)
    for index, name in enumerate(data.ch_names):
        valid = blocks[np.isfinite(blocks[:, index]).all(axis=1), index].astype(np.float64)
        valid = valid[np.ptp(valid, axis=1) > 0]
        if not len(valid):
            continue
        frequencies, density = compute_psd(valid, data.sfreq)
        visible = (frequencies > 0) & (frequencies <= MAX_FREQUENCY)
        line: dict[str, Any] = {"color": GRAY, "linewidth": 0.5, "alpha": 0.5}
        if index in motor_channels:
            line = {"label": format_label(name), "zorder": 3, **get_series_style(motor_channels.index(index))}
        axes.semilogy(frequencies[visible], np.median(density[:, visible], axis=0), **line)
    # The style disables the math text that logarithmic tick labels use by default.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="Frequency (Hz)", ylabel="µV² / Hz", title="Power spectral density")
    axes.margins(x=0)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _draw_rhythms(figure: FigureBase, rhythms: ClassRhythms) -> None:
    """Draw one row per band, one column per channel and one line per class."""
    grid = figure.subplots(len(BANDS), len(rhythms.ch_names), sharex=True, sharey="row", squeeze=False)
    for (band, channel), axes in np.ndenumerate(grid):
        for index, name in enumerate(rhythms.classes):
            power = rhythms.power[index, band, channel]
            axes.plot(rhythms.times, power, label=style.format_class_entry(name), **get_series_style(index))
        if rhythms.times[0] < 0:
            axes.axvline(0, color=GRAY, linewidth=0.8)
        axes.margins(x=0)
    for axes, name in zip(grid[0], rhythms.ch_names, strict=True):
        axes.set_title(format_label(name))
    for axes, (name, (low, high)) in zip(grid[:, 0], BANDS.items(), strict=True):
        axes.set_ylabel(f"{name.capitalize()}\n{low:g}–{high:g} Hz (dB)")
    figure.supxlabel("Time after the cue (s)", fontsize=9)
