"""The shared figure style, which is safe for color vision deficiency, and plotting helpers."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# The Okabe-Ito palette, with its low-contrast yellow last.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
LINE_STYLES = ("-", "--", "-.", ":")
TEXT_COLOR = "#222222"
GRAY = "#767676"
FIGURE_SIZE = (4.2, 3.1)  # inches: legible on a phone, and two fit in a row on a desktop
MAX_LEGEND_ENTRIES = 9

_RC_PARAMS: dict[Any, Any] = {
    "axes.edgecolor": GRAY,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 11,
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "savefig.dpi": 130,
    "svg.hashsalt": "amanet",  # deterministic element IDs
    "text.parse_math": False,  # a $ in a class name is literal
    **dict.fromkeys(("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), TEXT_COLOR),
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Apply the style, as a context manager or a decorator. Draw and encode figures inside it."""
    # Start from the defaults, because other libraries, such as MOABB, change the global style.
    with matplotlib.style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def encode_figure(figure: Figure, file_format: str, **options: Any) -> bytes:
    """Return the contents of a figure's file, so that the caller can write it atomically."""
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, **options)
    return stream.getvalue()


def get_series_style(index: int) -> dict[str, Any]:
    """Return the color and line style of a class or model, so that color is never the only distinction."""
    line_style = LINE_STYLES[(index + index // len(COLORS)) % len(LINE_STYLES)]
    return {"color": COLORS[index % len(COLORS)], "linestyle": line_style}


def create_axes(size: tuple[float, float] = FIGURE_SIZE) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size)
    return figure, figure.add_subplot()


def format_label(name: str, max_length: int = 18) -> str:
    """Return `name` truncated for an axis, without characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def add_legend(figure: Figure) -> Figure:
    """Add a legend for the first axes above `figure`, unless it would exceed MAX_LEGEND_ENTRIES."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) <= MAX_LEGEND_ENTRIES:
        figure.legend(
            handles, labels, loc="outside upper center", ncols=3, handletextpad=0.5, columnspacing=1.2
        )
    return figure


def format_class_entry(name: str) -> str:
    return " " + format_label(name, 14)  # a legend omits labels that start with an underscore
