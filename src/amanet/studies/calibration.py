"""Accuracy as a function of the number of training trials."""

from dataclasses import replace
from statistics import fmean

from amanet.evaluation.cross_validation import Experiment
from amanet.studies.base import Study, compare_variants, score_experiments
from amanet.studies.context import StudyContext
from amanet.studies.table import Row, StudyTable
from amanet.utils.progress import Progress

MIN_CLASS_TRIALS = 5
MAX_TRAIN_FRACTION = 0.75  # a larger subset is too close to the full training set to show a trend
PLATEAU_POINTS = 3


class CalibrationStudy(Study):
    """Each recipe, trained on the first 5, 10, 20, ... trials of each class and on all trials."""

    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        curves = {model: self._plan_curve(model, context) for model in self.variants}
        experiments = {name: curve[name] for curve in curves.values() for name in curve}
        results = score_experiments(experiments, context, progress)
        rows: list[Row] = []
        method = self.describe_method(results, context)
        method.append(
            "Differences are from all trials, on the same test trials, with Holm's correction of p."
        )
        for model, curve in curves.items():
            points, _ = compare_variants({name: results[name] for name in curve}, context)
            for row in points:
                if isinstance(result := results[row["variant"]], list):
                    n_train = fmean(len(fold.train) for scores in result for fold in scores.split.folds)
                    row |= {"model": model, "n_training_trials": round(n_train)}
            rows += reversed(points)
            method.append(f"{model}: {_describe_trend(points)}")
        return self.make_table(rows, method, results, context)

    def _plan_curve(self, model: str, context: StudyContext) -> dict[str, Experiment]:
        """Return the experiments in descending order of training set size."""
        options, shape = context.options, context.shape
        sizes = [MIN_CLASS_TRIALS * shape.n_classes * 2**step for step in reversed(range(20))]
        sizes = [size for size in sizes if size <= MAX_TRAIN_FRACTION * shape.n_train] + [
            0
        ] * options.transfer
        return {f"{model}, all trials": self.make_experiment(model, options)} | {
            f"{model}, {size} trials": self.make_experiment(model, replace(options, train_trials=size))
            for size in sizes
        }


def _describe_trend(rows: list[Row]) -> str:
    """State whether more trials would help. `rows` is in descending order of training set size."""
    if len(rows) < 2 or "difference" not in rows[1] or "accuracy" not in rows[0]:
        return "there are too few trials to estimate a trend. Record more."
    full, subset = rows[:2]
    low, gain, high = (-100 * subset[key] for key in ("difference_high", "difference", "difference_low"))
    change = (
        f"going from {subset['n_training_trials']} to {full['n_training_trials']} trials changed accuracy by "
        f"{gain:+.1f} points ({low:+.1f} to {high:+.1f})"
    )
    if low > 0:
        return f"{change}. Accuracy is still increasing, so record more trials."
    if high < PLATEAU_POINTS:
        return f"{change}. Accuracy has reached a plateau, so more trials would add little."
    return f"{change}. The interval is too wide to show whether more trials would help."
