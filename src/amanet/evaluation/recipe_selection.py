"""Selection of a recipe by cross-validation on all of a decoder's training data."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from amanet.data.subjects import Subject
from amanet.decoding.decoder import Decoder
from amanet.evaluation.cross_validation import Experiment, run_experiments
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.scores import SubjectScores
from amanet.evaluation.tuning import format_values
from amanet.execution.runner import open_runner
from amanet.models.hyperparameters import Candidate
from amanet.models.recipes import Recipe
from amanet.utils.progress import Progress

logger = logging.getLogger(__name__)


def select_recipe(
    subjects: Sequence[Subject],
    candidates: Sequence[Candidate],
    seed: int,
    base: Decoder | None,
    progress: Progress,
    **runner_options: Any,
) -> Recipe:
    """Return the most accurate candidate. Several subjects without a `base` are split by subject."""
    options = SplitOptions(split="subject" if len(subjects) > 1 and base is None else None)
    subjects = [replace(subject, text_labels=True) for subject in subjects]
    experiments = [Experiment(recipe, seed, options, base=base) for _, recipe in candidates]
    with open_runner(None, **runner_options) as runner:
        results = run_experiments(subjects, experiments, runner, progress=progress)
    accuracies = [
        fmean(scores.accuracy for scores in result.values() if isinstance(scores, SubjectScores))
        for result in results
    ]
    values, recipe = candidates[accuracies.index(max(accuracies))]
    logger.info("Cross-validation selected %s from %d candidates.", format_values(values), len(candidates))
    return recipe
