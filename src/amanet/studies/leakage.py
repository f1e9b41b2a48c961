"""Folds by trial compared with folds by window. Window folds are invalid, and exist only in this module."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.model_selection import StratifiedKFold

from amanet.data.subject_data import SubjectData
from amanet.decoding.decoder import get_preprocessing
from amanet.decoding.pretrained import resolve_pretraining
from amanet.evaluation.cross_validation import Experiment
from amanet.evaluation.grouping import group_subject
from amanet.evaluation.options import PAPER_SPLIT
from amanet.evaluation.scores import SubjectScores
from amanet.evaluation.splitters import Fold, Split
from amanet.exceptions import AmanetError
from amanet.execution.jobs import FoldResult, Job
from amanet.execution.runner import Runner
from amanet.signal.windows import compute_window_starts, extract_windows
from amanet.studies.base import Study, merge_results, score_experiments, summarize_variant
from amanet.studies.context import StudyContext
from amanet.studies.table import StudyTable
from amanet.utils.progress import Progress, scale_progress

WARNING = (
    "Folds by window are INVALID: overlapping windows of one trial are in both the training and the test "
    "set, so a network can score by recognizing the trial. They are scored per window. Shuffled labels "
    "carry no information, so any score above chance with them is leakage."
)


class LeakageStudy(Study):
    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        (recipe,) = self.variants.values()
        subjects = [replace(item, test_loaders=()) for item in context.scored_subjects if item.has_train]
        n_folds = context.options.folds or PAPER_SPLIT.folds
        options = replace(PAPER_SPLIT, folds=n_folds, unordered=context.options.unordered)
        context = replace(context, subjects=subjects, options=options, published={}, controls={})
        experiments = {
            "true labels": Experiment(recipe, options=options),
            "shuffled labels": Experiment(recipe, options=options, shuffle_seed=context.seeds[0]),
        }
        by_trial = score_experiments(experiments, context, scale_progress(progress, 0.5))

        progress = scale_progress(progress, 0.5 / (len(subjects) * len(experiments) * len(context.seeds)))
        by_window: dict[str, list] = {labels: [] for labels in experiments}
        for subject in subjects:
            data = subject.load()
            for (labels, experiment), seed in product(experiments.items(), context.seeds):
                try:
                    scores = _score_window_folds(
                        data, replace(experiment, seed=seed), context.runner, progress
                    )
                    by_window[labels].append((subject.name, scores))
                except AmanetError as error:
                    by_window[labels].append((subject.name, error))
        results = {f"folds by trial, {labels}": by_trial[labels] for labels in experiments}
        results |= {
            f"INVALID folds by window, {labels}": merge_results(by_window[labels]) for labels in experiments
        }
        rows = [summarize_variant(name, result, context) for name, result in results.items()]
        return self.make_table(rows, [*self.describe_method(by_trial, context), WARNING], results, context)


def _score_window_folds(
    data: SubjectData, experiment: Experiment, runner: Runner, progress: Progress
) -> SubjectScores:
    """Extract the windows first, then assign them to folds as if they were independent trials."""
    recipe, seed, n_folds = experiment.recipe, experiment.seed, experiment.options.folds or 0
    grouping = group_subject(data, experiment.options).shuffle_labels(experiment.shuffle_seed)
    trials = data.cut(get_preprocessing(recipe))
    length, stride = recipe.resolve_window(trials.X.shape[-1])
    starts = compute_window_starts(trials.X.shape[-1], length, stride, recipe.max_windows)
    if len(starts) < 2:
        raise AmanetError("Window folds require at least 2 windows per trial. Reduce `window_length`.")
    trial_index = np.repeat(np.arange(len(trials)), len(starts))
    X = extract_windows(trials.X, starts, length).reshape(len(trial_index), -1, length)
    # Windows inherit their trial's unit, so that confidence intervals count trials.
    columns = {
        key: getattr(grouping, key)[trial_index] for key in ("labels", "session", "run", "cue", "unit")
    }
    windows = replace(replace(trials, X=trials.X[..., :1], eog=None)[trial_index], X=X, y=columns["labels"])

    if np.unique(windows.y, return_counts=True)[1].min() < n_folds:
        raise AmanetError(f"A class has fewer than {n_folds} windows. Reduce `folds`.")
    splitter = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
    folds = [Fold(train, test) for train, test in splitter.split(trial_index, windows.y)]
    recipe, _ = resolve_pretraining(replace(recipe, window_length=None), trials)
    results = runner.run([Job(windows, fold.train, fold.test, recipe, seed) for fold in folds], progress)
    split = Split("window", f"{n_folds} INVALID folds by window", "It demonstrates leakage.", folds)
    fold_results = [result for result in results if isinstance(result, FoldResult)]
    grouping = replace(grouping, trials=grouping.trials[trial_index], **columns)
    scores = SubjectScores.from_folds(data.name, grouping, split, fold_results)
    return replace(scores, seed=seed, ch_names=trials.ch_names)
