"""Cross-validation of experiments on subjects. Each subject is loaded once, and folds run in batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Subject
from amanet.decoding.decoder import get_preprocessing
from amanet.decoding.pretrained import resolve_pretraining
from amanet.evaluation.grouping import Grouping, group_subject
from amanet.evaluation.holdout import find_held_out
from amanet.evaluation.plans import Experiment as Experiment
from amanet.evaluation.plans import Plan, PlanGroup, cut_trials, make_plan
from amanet.evaluation.scores import SubjectScores
from amanet.evaluation.splitters import Split
from amanet.evaluation.transfer import TrainingPool, select_channels
from amanet.evaluation.tuning import Search, make_subject_folds, run_searches
from amanet.exceptions import AmanetError
from amanet.execution.jobs import FoldResult, Job
from amanet.execution.runner import Runner
from amanet.utils.progress import Progress, ignore_progress, scale_progress

MAX_BATCH_BYTES = 2**28  # pending folds run when their trials exceed this size
BASE_WORK_FRACTION = 0.8  # the approximate cost of training base models, for progress reporting

type SubjectCallback = Callable[[SubjectData, Grouping, Split], None]


def run_experiments(
    subjects: Sequence[Subject],
    experiments: Sequence[Experiment],
    runner: Runner,
    *,
    progress: Progress = ignore_progress,
    keep_going: bool = False,
    on_subject: SubjectCallback | None = None,
) -> list[dict[str, SubjectScores | AmanetError]]:
    """Return each experiment's scores by subject name.

    All experiments must have the same `options.unordered`.
    With `keep_going`, an experiment that fails for a subject gives its error in place of the scores.
    `on_subject` receives each subject while it is in memory, with the first valid experiment's split.
    """
    schedule = _Schedule(subjects, experiments, runner, keep_going)
    scored = [subject for subject in subjects if subject.scored]
    if schedule.transfer_experiments:
        for subject in subjects:
            schedule.add_subject(subject, on_subject)
        schedule.train_bases(scale_progress(progress, BASE_WORK_FRACTION))
        schedule.run_plans(scale_progress(progress, 1 - BASE_WORK_FRACTION))
    else:
        n_pending = 0
        for subject in scored:
            schedule.add_subject(subject, on_subject)
            n_pending += 1
            n_bytes = sum(
                trials.X.nbytes
                for trials in {plan.trials for group in schedule.groups for plan in group.plans}
            )
            if n_bytes >= MAX_BATCH_BYTES or subject is scored[-1]:
                schedule.run_plans(scale_progress(progress, n_pending / len(scored)))
                n_pending = 0
    return [
        {subject.name: schedule.results[each, subject.name] for subject in scored} for each in experiments
    ]


class _Schedule:
    """The pending plans and the completed results of one run_experiments call."""

    def __init__(
        self, subjects: Sequence[Subject], experiments: Sequence[Experiment], runner: Runner, keep_going: bool
    ) -> None:
        self.subjects, self.experiments, self.runner, self.keep_going = (
            subjects,
            experiments,
            runner,
            keep_going,
        )
        self.groups: list[PlanGroup] = []
        self.results: dict[tuple[Experiment, str], SubjectScores | AmanetError] = {}
        self.pool_parts: dict[tuple, list] = defaultdict(list)
        self.transfer_experiments: dict[tuple, Experiment] = {}  # one per pool key
        for experiment in experiments:
            for subject in filter(experiment.needs_transfer, subjects):
                self.transfer_experiments |= {variant.pool_key: variant for variant in experiment.variants}
                if not any(other.has_train for other in subjects if other is not subject):
                    raise AmanetError(
                        "Training on other subjects requires at least two, but the files contain one. "
                        "Identify each file's subject with `name_pattern`."
                    )

    def add_subject(self, subject: Subject, on_subject: SubjectCallback | None) -> None:
        """Load `subject`, and extract all that the experiments need so that its files can be released."""
        with self._name_subject(subject):
            data = subject.load()
            grouping = group_subject(data, self.experiments[0].options)
            cut = cache(partial(cut_trials, data))
            resolve_cached = cache(resolve_pretraining)
            for key, experiment in self.transfer_experiments.items():
                held_out = find_held_out(data, grouping, experiment.options)
                self.pool_parts[key].append(
                    (subject.name, cut(get_preprocessing(experiment.recipe)), held_out)
                )
            groups = []
            for experiment in self.experiments if subject.scored else ():
                with self._record_error(experiment, subject):
                    plans = [
                        make_plan(variant, subject, data, grouping, cut, resolve_cached)
                        for variant in experiment.variants
                    ]
                    if len(plans) > 1 and plans[0].base and plans[0].split.kind == "subject":
                        raise AmanetError("This split trains nothing, so nothing can be tuned. Omit `tune`.")
                    groups.append(PlanGroup(experiment, subject, plans))
            if on_subject and groups:
                on_subject(data, groups[0].plans[0].grouping, groups[0].plans[0].split)
        self.groups += groups

    def train_bases(self, progress: Progress) -> None:
        """Give each plan that needs transfer a base model trained on the other subjects."""
        pools = {key: TrainingPool.from_subjects(parts) for key, parts in self.pool_parts.items()}
        resolve_cached, select_cached = cache(resolve_pretraining), cache(select_channels)
        jobs: dict[Plan, Job] = {}
        searches = {}
        for group in self._list_transfer_groups():
            for plan in group.plans:
                pool = pools[plan.experiment.pool_key]
                plan.resolve_pretraining(pool.trials, resolve_cached)
                jobs[plan] = pool.make_job(plan.subject.name, plan.recipe, plan.experiment.seed)
            # Without fine-tuning, the search is over the base model. Otherwise each candidate gets a base.
            if len(group.plans) > 1 and plan.split.kind == "subject":
                with self._record_error(group.experiment, group.subject):
                    folds = make_subject_folds(pool.subjects, jobs[plan].train)
                    searches[group] = [group.make_search([jobs[plan] for plan in group.plans], folds)]
        progress = self._run_searches(searches, progress)
        for group in searches.keys() & self._list_pending_groups():
            group.plans = [group.get_plan(0)]

        pairs = [(group, plan) for group in self._list_transfer_groups() for plan in group.plans]
        results = self.runner.run([jobs[plan] for _, plan in pairs], progress, keep_going=self.keep_going)
        for (group, plan), result in zip(pairs, results, strict=True):
            with self._name_subject(plan.subject), self._record_error(group.experiment, plan.subject):
                if isinstance(result, AmanetError):
                    raise result
                assert result.decoder is not None
                plan.ch_names = result.decoder.ch_names
                plan.trials = select_cached(plan.trials, result.decoder.ch_names)
                plan.set_base(result.decoder)

    def run_plans(self, progress: Progress) -> None:
        """Run the searches of all pending plans as one batch, and then their folds as another."""
        searches = {}
        for group in self._list_pending_groups():
            with self._name_subject(group.subject), self._record_error(group.experiment, group.subject):
                searches[group] = group.make_fold_searches()
        progress = self._run_searches(searches, progress)

        groups = self._list_pending_groups()
        jobs = [job for group in groups for job in group.make_jobs()]
        outputs = iter(self.runner.run(jobs, progress, keep_going=self.keep_going))
        for group in groups:
            plan, key = group.get_plan(0), (group.experiment, group.subject.name)
            folds = [next(outputs) for _ in plan.split.folds]
            if errors := [fold for fold in folds if isinstance(fold, AmanetError)]:
                self.results[key] = errors[0]
                continue
            results = [fold for fold in folds if isinstance(fold, FoldResult)]
            self.results[key] = replace(
                SubjectScores.from_folds(plan.subject.name, plan.grouping, plan.split, results),
                ch_names=plan.ch_names,
                no_pretraining_reason=plan.no_pretraining_reason,
                seed=group.experiment.seed,
                choices=group.choices,
            )
        self.groups = []

    def _run_searches(self, searches: Mapping[PlanGroup, Sequence[Search]], progress: Progress) -> Progress:
        """Set each group's choices, and return the progress callback for the fits that follow."""
        pairs = [(group, search) for group in searches for search in searches[group]]
        if not pairs:
            return progress
        n_jobs = sum(len(search.templates) * len(search.folds) for _, search in pairs)
        fraction = n_jobs / (n_jobs + len(pairs))
        choices = run_searches(
            [search for _, search in pairs],
            self.runner,
            scale_progress(progress, fraction),
            keep_going=self.keep_going,
        )
        for (group, _), choice in zip(pairs, choices, strict=True):
            if isinstance(choice, AmanetError):
                self.results[group.experiment, group.subject.name] = choice
            else:
                group.choices.append(choice)
        return scale_progress(progress, 1 - fraction)

    def _list_pending_groups(self) -> list[PlanGroup]:
        """Return the groups that have not failed."""
        return [group for group in self.groups if (group.experiment, group.subject.name) not in self.results]

    def _list_transfer_groups(self) -> list[PlanGroup]:
        return [
            group for group in self._list_pending_groups() if group.experiment.needs_transfer(group.subject)
        ]

    @contextmanager
    def _record_error(self, experiment: Experiment, subject: Subject) -> Iterator[None]:
        try:
            yield
        except AmanetError as error:
            if not self.keep_going:
                raise
            # A traceback would keep the subject's signal in memory.
            self.results[experiment, subject.name] = AmanetError(str(error))

    @contextmanager
    def _name_subject(self, subject: Subject) -> Iterator[None]:
        try:
            yield
        except AmanetError as error:
            if len(self.subjects) == 1:
                raise
            raise AmanetError(f"Subject {subject.name}: {error}") from error
