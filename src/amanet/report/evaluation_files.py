"""An evaluation's output files: results.json, predictions.csv, scores.csv, report.html and figures/."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from amanet.evaluation.results import Evaluation
from amanet.evaluation.verdict import TOO_FEW
from amanet.exceptions import AmanetError
from amanet.utils.csv_writer import write_csv
from amanet.utils.files import check_writable, write_together

SCORES_NAME = "scores.csv"
FILE_NAMES = ("predictions.csv", "report.html", "results.json")
LOCK_PATH = "folds/lock"
BEST, MEDIAN, WORST = "best-", "median-", "worst-"
FIGURE_NAMES = (
    *("accuracy", "confusion", "abstention", "calibration"),
    *("rhythms", "patterns", "features", "filters", "attention", "training"),
)


def check_output_directory(directory: Path) -> None:
    """Raise an error if the outputs cannot be written, before any training starts."""
    for path in (directory, directory / "figures", directory / "folds"):
        if path.exists() and not path.is_dir():
            raise AmanetError(f"Cannot write into {path}: it is a file. Set `out` to another directory.")
    if directory.exists():
        for name in (*FILE_NAMES, SCORES_NAME):
            check_writable(directory / name)


def write_evaluation(directory: Path, evaluation: Evaluation, extra_files: Mapping[str, bytes]) -> None:
    """Replace all outputs and delete stale figures, or change nothing."""
    from amanet.report.page import draw_score_figures, render_report

    results = evaluation.results
    figures = draw_score_figures(results)
    indices = _select_subjects(results["subjects"])
    for prefix, index in indices.items():
        figures |= {prefix + name: svg for name, svg in _draw_subject_figures(evaluation, index).items()}
    report = render_report(
        results, figures, {key: evaluation.scores[i].subject for key, i in indices.items()}
    )
    texts = (report, json.dumps(results, indent=1, allow_nan=False) + "\n")
    encoded = (encode_csv(_generate_prediction_rows(evaluation)), *map(encode_text, texts))
    contents = {directory / name: content for name, content in zip(FILE_NAMES, encoded, strict=True)}
    contents |= {directory / f"figures/{name}.svg": svg for name, svg in figures.items()}
    contents |= {directory / name: content for name, content in extra_files.items()}
    stale = {prefix + name for prefix in ("", BEST, MEDIAN, WORST) for name in FIGURE_NAMES} - figures.keys()
    write_together(contents, directory / LOCK_PATH, [directory / f"figures/{name}.svg" for name in stale])


def encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file name that is not UTF-8 contains surrogates


def encode_csv(rows: Iterable[Mapping[str, object]]) -> bytes:
    write_csv(rows, stream := io.StringIO())
    return encode_text(stream.getvalue())


def _select_subjects(subjects: list[dict[str, Any]]) -> dict[str, int]:
    """Return the indices of at most three subjects whose decoders are plotted, by figure name prefix."""
    indices = [index for index, subject in enumerate(subjects) if subject["verdict"] != TOO_FEW]
    indices.sort(key=lambda index: -subjects[index]["accuracy"])
    if len(subjects) == 1 or not indices:
        return {"": 0} if indices else {}
    prefixes = {len(indices) // 2: MEDIAN, len(indices) - 1: WORST, 0: BEST}
    return {prefixes[rank]: indices[rank] for rank in sorted(prefixes)}


def _draw_subject_figures(evaluation: Evaluation, index: int) -> dict[str, bytes]:
    from amanet.report import model_figures, page, score_figures, signal_figures, style, topomap

    with style.apply_style():
        figures = model_figures.plot_model(evaluation.scores[index], evaluation.experiment.recipe)
        if rhythms := evaluation.summaries[index].rhythms:
            figures["rhythms"] = signal_figures.plot_rhythms(rhythms)
        if effects := evaluation.controls[index].site_effects:
            figures["patterns"] = topomap.plot_site_effects(effects)
        if len(evaluation.scores) > 1:
            figures["confusion"] = score_figures.plot_confusion(evaluation.results["subjects"][index])
        return {name: page.encode_svg(figure) for name, figure in figures.items()}


def _generate_prediction_rows(evaluation: Evaluation) -> Iterator[dict[str, object]]:
    for scores, summary in zip(evaluation.scores, evaluation.summaries, strict=True):
        trials, predicted = summary.trials[scores.index], scores.predicted
        for row in range(len(trials)):
            by_class = dict(zip(scores.classes.tolist(), scores.probabilities[row].tolist(), strict=True))
            yield {
                "subject": scores.subject,
                "session": str(trials.session[row]),
                "run": str(trials.run[row]),
                "source": str(trials.source[row]),
                "trial": trials.position[row],
                "onset": None if np.isnan(trials.onset[row]) else round(float(trials.onset[row]), 4),
                "fold": scores.fold[row] + 1,
                "label": str(scores.labels[row]),
                "predicted": str(predicted[row]),
                "decision": str(predicted[row]) if scores.decided[row] else None,
                **{f"p_{name}": round(by_class.get(name, 0.0), 6) for name in evaluation.results["classes"]},
            }
