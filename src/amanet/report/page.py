"""report.html: a self-contained page that works offline."""

import base64
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from amanet.evaluation.controls import CONTROL_NAMES
from amanet.evaluation.verdict import TOO_FEW
from amanet.report import score_figures
from amanet.report.methods import CITATION, describe_command, describe_pretraining, format_methods
from amanet.report.study_tables import format_p_value
from amanet.report.style import apply_style, encode_figure
from amanet.utils.formatting import format_list, show_as_options

SCORE_FIGURES = {
    "accuracy": score_figures.plot_accuracy,
    "confusion": score_figures.plot_confusion,
    "abstention": score_figures.plot_abstention,
    "calibration": score_figures.plot_calibration,
}


@apply_style()
def draw_score_figures(results: dict[str, Any]) -> dict[str, bytes]:
    """Return the SVG figures that need only results.json. With too few trials, only counts are shown."""
    names = ["confusion"] if results["verdict"] == TOO_FEW else list(SCORE_FIGURES)
    return {name: encode_svg(SCORE_FIGURES[name](results)) for name in names}


def encode_svg(figure: Figure) -> bytes:
    # Keep text as text, so that the browser supplies glyphs that Matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return encode_figure(figure, "svg", metadata={"Date": None, "Creator": None})


def render_report(
    results: dict[str, Any], figures: Mapping[str, bytes], subject_prefixes: Mapping[str, str] | None = None
) -> str:
    """Return the page. `subject_prefixes` maps the prefix of a subject's figure names to the subject."""
    subjects = results["subjects"]
    loader = PackageLoader("amanet.report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": lambda value, digits=0: f"{value:.{digits}%}",
        "format_p_value": format_p_value,
        "describe_command": describe_command,
        "format_message": _format_message,
    }
    return environment.get_template("report.html").render(
        results=results,
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items()},
        subject_prefixes=subject_prefixes or {},
        verdict_counts=Counter(subject["verdict"] for subject in subjects),
        methods=format_methods(results),
        citation=CITATION,
        control_names=CONTROL_NAMES,
        pretraining=describe_pretraining(results),
        files=format_list((name for subject in subjects for name in subject["data"]["files"] if name), 4),
    )


def _format_message(text: str) -> Markup:
    """Escape `text`, and show its backticked parameters as command-line options."""
    parts = re.split("(`[^`]+`)", text)
    parts[1::2] = [Markup("<code>{}</code>").format(show_as_options(part).strip("`")) for part in parts[1::2]]
    return Markup().join(parts)
