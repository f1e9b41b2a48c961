"""Experiments, and their plans: the split, trials and base model with which each runs on a subject."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Subject
from amanet.data.trials import Trials
from amanet.decoding.decoder import Decoder, get_preprocessing
from amanet.decoding.loading import cut_for_decoder
from amanet.decoding.pretrained import PRETRAINED_NAME, SCRATCH_PREFIX
from amanet.decoding.transfer import check_recipe_matches
from amanet.decoding.validation import check_band_sfreq
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.holdout import find_held_out
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.pretraining import explain_no_pretraining
from amanet.evaluation.regions import find_kept_channels
from amanet.evaluation.splitters import Fold, Split, make_split
from amanet.evaluation.transfer import check_base, select_channels
from amanet.evaluation.tuning import Choice, Search, make_inner_folds
from amanet.exceptions import AmanetError
from amanet.execution.jobs import Job
from amanet.models.hyperparameters import Candidate
from amanet.models.recipes import Recipe
from amanet.signal.preprocessing import Preprocessing
from amanet.utils.formatting import format_list


@dataclass(frozen=True, eq=False)
class Experiment:
    """One training and test configuration. Equal `options` and `seed` give equal folds."""

    recipe: Recipe
    seed: int = 1234
    options: SplitOptions = field(default_factory=SplitOptions)
    shuffle_seed: int | None = None  # if set, permute the labels between units before splitting
    base: Decoder | None = None  # the decoder that every fold starts from
    explain: bool = False  # compute the arrays that the report plots
    ablate: bool = True  # also score each fold's decoder on its sensorimotor channels alone
    candidates: Sequence[Candidate] = ()  # if set, each fold selects one of these in place of `recipe`

    @cached_property
    def variants(self) -> list[Experiment]:
        """One experiment per candidate, or this one if there is no search."""
        return [replace(self, recipe=recipe, candidates=()) for _, recipe in self.candidates] or [self]

    def needs_transfer(self, subject: Subject) -> bool:
        """Return whether a base model for `subject` must be trained on the other subjects."""
        if self.base is not None and self.options.transfer:
            raise AmanetError("`transfer` trains its own base models. Remove either `transfer` or `base`.")
        is_cross_subject = self.options.transfer or self.options.split == "subject" or not subject.has_train
        return subject.scored and self.base is None and is_cross_subject

    @property
    def pool_key(self) -> tuple:
        """Equal for experiments whose base models train on the same trials."""
        return (
            get_preprocessing(self.recipe),
            str(self.options.test_sessions),
            self.options.split == "official",
        )


@dataclass(eq=False)
class Plan:
    """One experiment on one subject. With transfer, `base` is set after all subjects are loaded."""

    experiment: Experiment
    subject: Subject
    grouping: Grouping
    split: Split
    trials: Trials
    ch_names: Sequence[str]  # as the subject's files name them
    base: Decoder | None
    recipe: Recipe  # the experiment's, or its variant that trains from scratch
    no_pretraining_reason: str | None

    def resolve_pretraining(self, trials: Trials, resolve_cached: Callable[..., tuple]) -> None:
        """Train from scratch if the pretrained model does not suit `trials`, or was trained on them."""
        self.recipe, reason = resolve_cached(self.recipe, trials)
        if reason:
            self.no_pretraining_reason = reason.removeprefix(SCRATCH_PREFIX).strip()

    def set_base(self, base: Decoder) -> None:
        """Start every fold from `base`, after checking that it can be scored on the test trials."""
        if self.split.kind == "subject":
            base = base.specialize_for(self.trials)
            with suppress(AmanetError):  # check_base reports an unknown class
                base = base.select_classes(self.grouping.labels)
        if not base.is_template:
            self.ch_names = base.resolve_ch_names(self.ch_names)
            self.trials = select_channels(self.trials, base.ch_names)
        check_base(base, self.trials, self.grouping.labels, self.split)
        self.base = base

    def make_jobs(self) -> list[Job]:
        experiment, trials = self.experiment, self.trials
        if experiment.shuffle_seed is not None:
            trials = replace(trials, y=self.grouping.labels)
        # The report plots the first fold's features, and only the loss of the other folds.
        counts = [int(np.clip(2**21 // trials.X[0].size, 32, 150))] + [1] * (len(self.split.folds) - 1)
        return [
            Job(
                trials,
                fold.train,
                fold.test,
                self.recipe,
                experiment.seed,
                self.base,
                count * experiment.explain,
                find_kept_channels(self.ch_names) if experiment.ablate else (),
            )
            for fold, count in zip(self.split.folds, counts, strict=True)
        ]


@dataclass(eq=False)
class PlanGroup:
    """One experiment on one subject, with a plan for each of its variants. All have the same split."""

    experiment: Experiment
    subject: Subject
    plans: list[Plan]
    choices: list[Choice] = field(default_factory=list)  # one per fold, once the search has run

    def make_search(self, templates: Sequence[Job], folds: Sequence[Fold]) -> Search:
        return Search([values for values, _ in self.experiment.candidates], templates, folds)

    def make_fold_searches(self) -> list[Search]:
        """Return a search inside each fold's training set, unless there is nothing left to select."""
        if len(self.plans) == 1:
            return []
        first, templates = self.plans[0], [plan.make_jobs()[0] for plan in self.plans]
        return [
            self.make_search(
                templates,
                make_inner_folds(first.grouping, fold.train, first.split.kind, self.experiment.seed),
            )
            for fold in first.split.folds
        ]

    def get_plan(self, fold_index: int) -> Plan:
        """Return the plan that the search selected for a fold."""
        return self.plans[self.choices[fold_index].candidate_index if len(self.plans) > 1 else 0]

    def make_jobs(self) -> list[Job]:
        jobs = {plan: plan.make_jobs() for plan in self.plans}
        return [jobs[self.get_plan(index)][index] for index in range(len(self.plans[0].split.folds))]


def make_plan(
    experiment: Experiment,
    subject: Subject,
    data: SubjectData,
    grouping: Grouping,
    cut: Callable[..., Trials],
    resolve_cached: Callable[..., tuple],
) -> Plan:
    base, recipe, options = experiment.base, experiment.recipe, experiment.options
    grouping = grouping.shuffle_labels(experiment.shuffle_seed)
    if len(classes := np.unique(grouping.labels)) < 2:
        raise AmanetError(
            f"All trials are of one class, {format_list(classes)}. Select two or more with `events`."
        )
    split = make_split(grouping, options, experiment.seed, find_held_out(data, grouping, options))
    if split.kind != "subject" and (base or experiment.needs_transfer(subject)):
        split = replace(split, description=f"{split.description}, from a base model")
    if base is not None:
        check_recipe_matches(base, recipe)
    if base is None or base.is_template:
        check_band_sfreq(data.sfreq, recipe.band)
    trials = cut(get_preprocessing(recipe) if base is None or base.is_template else base)
    reason = explain_no_pretraining(recipe, base)
    plan = Plan(experiment, subject, grouping, split, trials, data.ch_names, None, recipe, reason)
    if base is None and not experiment.needs_transfer(subject):
        if split.kind == "subject" and recipe.pretrained:
            base = Decoder.load(PRETRAINED_NAME)  # with no training trials, it is the whole default recipe
        else:
            plan.resolve_pretraining(trials, resolve_cached)
    if base is not None:
        plan.set_base(base)
    return plan


def cut_trials(data: SubjectData, target: Preprocessing | Decoder) -> Trials:
    return cut_for_decoder(data, target) if isinstance(target, Decoder) else data.cut(target)
