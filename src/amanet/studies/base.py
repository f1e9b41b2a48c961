"""The base study: recipes scored on the same folds and compared with paired tests."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from statistics import fmean

import numpy as np

from amanet.decoding.decoder import get_preprocessing
from amanet.evaluation.comparison import compare_scores
from amanet.evaluation.cross_validation import Experiment, run_experiments
from amanet.evaluation.evidence import collect_evidence, pool_evidence
from amanet.evaluation.findings import describe_any_suspicion
from amanet.evaluation.metrics import average_metrics, compute_subject_metrics
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.score_table import generate_score_rows
from amanet.evaluation.scores import SubjectScores
from amanet.exceptions import AmanetError
from amanet.models.custom import get_custom_name
from amanet.models.hyperparameters import Candidate
from amanet.models.recipes import PAPER_RECIPE, Recipe
from amanet.models.registry import is_option_used
from amanet.signal.preprocessing import Preprocessing
from amanet.studies.context import StudyContext
from amanet.studies.table import Row, StudyTable
from amanet.utils.formatting import format_count
from amanet.utils.progress import Progress, scale_progress

logger = logging.getLogger(__name__)

VariantResult = list[SubjectScores] | AmanetError  # the scores of every seed and subject, or the error


@dataclass(frozen=True)
class Study:
    """Variants that are scored on the same folds. The first is the reference."""

    name: str
    title: str
    variants: Mapping[str, Recipe]
    candidates: Mapping[str, Sequence[Candidate]] = field(default_factory=dict)  # of the tuned variants

    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        results = self.score_variants(context, progress)
        rows, method = compare_variants(results, context)
        return self.make_table(rows, self.describe_method(results, context) + method, results, context)

    def make_table(
        self, rows: list[Row], method: list[str], results: Mapping[str, VariantResult], context: StudyContext
    ) -> StudyTable:
        scores = [
            row | {"study": self.name}
            for name, result in results.items()
            if isinstance(result, list)
            for row in generate_score_rows(context.dataset_name, name, result)
        ]
        return StudyTable(self.name, self.title, rows, method, scores)

    def make_experiment(self, name: str, options: SplitOptions) -> Experiment:
        return Experiment(self.variants[name], options=options, candidates=self.candidates.get(name, ()))

    def score_variants(self, context: StudyContext, progress: Progress) -> dict[str, VariantResult]:
        experiments = {name: self.make_experiment(name, context.options) for name in self.variants}
        return score_experiments(experiments, context, progress)

    def describe_method(self, results: Mapping[str, VariantResult], context: StudyContext) -> list[str]:
        """Return sentences that state the model, the data, the split and the training budget."""
        scores = next((result for result in results.values() if isinstance(result, list)), None)
        if scores is None:
            return []
        splits = "; ".join(dict.fromkeys(item.split.description for item in scores))
        recipes = [
            item.recipe
            for name in self.variants
            for item in self.make_experiment(name, context.options).variants
        ]
        epochs = {recipe.epochs for recipe in recipes if is_option_used(recipe, "epochs")}
        has_networks = bool(epochs)
        budget = format_count(epochs.pop(), "epoch") if len(epochs) == 1 else "each recipe's number of epochs"
        seeds = f"seed{'s' * (len(context.seeds) > 1)} {', '.join(map(str, context.seeds))}"
        n_scored = sum(len(item.labels) for item in scores) // len(context.seeds)
        subjects = format_count(len(context.scored_subjects), "subject")
        name, recipe = next(iter(self.variants.items()))
        model = get_custom_name(recipe.model) or recipe.model
        return [
            f"{name} is the model {model} with the {recipe.name} recipe.",
            f"{subjects}, {format_count(n_scored, 'scored trial')}: {splits}.",
            f"Networks train for {budget}, with {seeds}." if has_networks else f"The run uses {seeds}.",
            *(
                _describe_search(name, candidates)
                for name, candidates in self.candidates.items()
                if candidates
            ),
            *_describe_pretraining(results),
            "Ranges are 95% confidence intervals. CPU time is the mean for one subject's folds.",
        ]


def _describe_search(name: str, candidates: Sequence[Candidate]) -> str:
    grid = {key: dict.fromkeys(str(item.values[key]) for item in candidates) for key in candidates[0].values}
    listed = " and ".join(f"{key} from {', '.join(values)}" for key, values in grid.items())
    return f"{name} selects {listed} by cross-validation inside each training set."


def _describe_pretraining(results: Mapping[str, VariantResult]) -> list[str]:
    """State which variants started from the pretrained model."""
    used = []
    for name, result in results.items():
        reasons = (
            {item.subject: item.no_pretraining_reason for item in result} if isinstance(result, list) else {}
        )
        if n_used := sum(reason is None for reason in reasons.values()):
            used.append(name if n_used == len(reasons) else f"{name} ({n_used} of {len(reasons)} subjects)")
    return [f"Started from amanet's pretrained model: {'; '.join(used) or 'none'}."]


def score_experiments(
    experiments: Mapping[str, Experiment], context: StudyContext, progress: Progress
) -> dict[str, VariantResult]:
    """Run each experiment with every seed, on every subject."""
    results: dict[str, VariantResult] = {}
    # Group by preprocessing, so that one filtered copy of a subject's trials is in memory at a time.
    groups: dict[Preprocessing, list[str]] = {}
    n_chans = context.shape.n_chans
    for name, experiment in experiments.items():
        try:
            _check_csp_filters(experiment.recipe, n_chans)
            groups.setdefault(get_preprocessing(experiment.recipe), []).append(name)
        except AmanetError as error:
            results[name] = error
            progress(1 / len(experiments))
    for preprocessing, names in groups.items():
        runs = run_experiments(
            context.subjects,
            [replace(experiments[name], seed=seed) for name in names for seed in context.seeds],
            context.runner,
            progress=scale_progress(progress, len(names) / len(experiments)),
            keep_going=True,
            on_subject=partial(context.cache_controls, preprocessing),
        )
        for name, seed_runs in zip(names, batched(runs, len(context.seeds), strict=True), strict=True):
            results[name] = result = merge_results([item for run in seed_runs for item in run.items()])
            if isinstance(result, list) and experiments[name].shuffle_seed is None:
                controls = context.controls
                results[name] = [
                    replace(item, controls=controls[preprocessing, item.subject]) for item in result
                ]
    _log_messages(results[name] for name in experiments if experiments[name].shuffle_seed is None)
    return {name: results[name] for name in experiments}


def _log_messages(results: Iterable[VariantResult]) -> None:
    """Log the messages of each subject's first decoder that has any."""
    messages: dict[str, list[str]] = {}
    for scores in (scores for result in results if isinstance(result, list) for scores in result):
        messages[scores.subject] = messages.get(scores.subject) or scores.messages
    for subject, texts in messages.items():
        for text in texts:
            logger.warning("Subject %s: %s", subject, text)


def merge_results(results: Sequence[tuple[str, SubjectScores | AmanetError]]) -> VariantResult:
    """Return all subjects' scores or the first error: means over different subjects are not comparable."""
    scores = [result for _, result in results if isinstance(result, SubjectScores)]
    for subject, result in results:
        if isinstance(result, AmanetError):
            return AmanetError(f"Subject {subject}: {result}") if scores else result
    return scores


def _check_csp_filters(recipe: Recipe, n_chans: int) -> None:
    # With three channels, the paper reduces its twelve filters to one pair.
    required = 2 if recipe.csp_filters == PAPER_RECIPE.csp_filters else recipe.csp_filters or 0
    if required > n_chans:
        raise AmanetError(f"{required} CSP filters require {required} channels, but the data has {n_chans}.")


def summarize_variant(variant: str, result: VariantResult, context: StudyContext) -> Row:
    """Return a variant's means over subjects and seeds, followed by each subject's accuracy."""
    if isinstance(result, AmanetError):
        return {"variant": variant, "skipped": str(result)}
    by_subject: dict[str, list[SubjectScores]] = {}
    for scores in result:
        by_subject.setdefault(scores.subject, []).append(scores)
    by_seed = [
        average_metrics([compute_subject_metrics(scores, 1.0) for scores in seed_scores])
        for seed_scores in zip(*by_subject.values(), strict=True)
    ]
    accuracy, kappa, (low, high) = (
        np.mean([metrics[key] for metrics in by_seed], axis=0).tolist()
        for key in ("accuracy", "kappa", "interval")
    )
    evidence = [
        collect_evidence(first, first.controls) for first, *_ in by_subject.values() if first.controls
    ]
    return {
        "variant": variant,
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "kappa": kappa,
        "cpu_seconds": fmean(scores.cpu_seconds for scores in result),
        "paper_accuracy": context.published.get(variant),
        "suspect": describe_any_suspicion(pool_evidence(evidence)) if evidence else None,
        **{f"subject {name}": fmean(item.accuracy for item in scores) for name, scores in by_subject.items()},
    }


def compare_variants(
    results: Mapping[str, VariantResult], context: StudyContext
) -> tuple[list[Row], list[str]]:
    """Return the rows, each tested against the first variant that ran, and a description of the test."""
    rows = {name: summarize_variant(name, result, context) for name, result in results.items()}
    scored = {name: result for name, result in results.items() if isinstance(result, list)}
    if len(scored) < 2:
        return list(rows.values()), []
    reference = next(iter(scored))
    for name, test in compare_scores(scored.pop(reference), scored).items():
        rows[name] |= {
            "difference": test.difference,
            "difference_low": test.interval[0],
            "difference_high": test.interval[1],
            "p_value": test.p_value,
            "p_corrected": test.p_corrected,
        }
    method = [f"Differences are from {reference}, paired by {test.paired_by}, with Holm's correction of p."]
    if test.paired_by == "trial":
        method.append(
            "With so few subjects, the tests apply only to these subjects and these trained models."
        )
    return list(rows.values()), method
