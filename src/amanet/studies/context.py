"""The subjects, split options, seeds and runner that all studies of one call share."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from amanet.data.notes import merge_file_notes
from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Subject
from amanet.evaluation.controls import SubjectControls, run_controls
from amanet.evaluation.grouping import Grouping, group_subject
from amanet.evaluation.holdout import find_held_out
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.splitters import Split, make_split
from amanet.execution.runner import Runner
from amanet.signal.preprocessing import Preprocessing

logger = logging.getLogger(__name__)


class DataShape(NamedTuple):
    n_chans: int
    trial_seconds: float
    n_classes: int
    n_train: int = 0  # trials in the smallest training set


@dataclass
class StudyContext:
    subjects: list[Subject]
    options: SplitOptions
    seeds: Sequence[int]
    runner: Runner
    published: dict[str, float]  # the paper's accuracy by variant, if the data is the paper's
    dataset_name: str
    simulated: dict[str, bool] = field(default_factory=dict)  # by name, for each subject loaded so far
    controls: dict[tuple[Preprocessing, str], SubjectControls] = field(default_factory=dict)

    @property
    def scored_subjects(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.scored]

    @cached_property
    def shape(self) -> DataShape:
        """The shape of the first subject's data."""
        data = self.scored_subjects[0].load()
        grouping = group_subject(data, self.options)
        split = make_split(grouping, self.options, self.seeds[0], find_held_out(data, grouping, self.options))
        self._register_subject(data)
        trials = data.cut_unfiltered(data.ch_names[:1])
        n_train = min(len(fold.train) for fold in split.folds)
        return DataShape(len(data.ch_names), trials.X.shape[-1] / trials.sfreq, len(set(trials.y)), n_train)

    def cache_controls(
        self, preprocessing: Preprocessing, data: SubjectData, grouping: Grouping, split: Split
    ) -> None:
        """Run the confound controls, once per subject and preprocessing."""
        self._register_subject(data)
        if (preprocessing, data.name) not in self.controls:
            self.controls[preprocessing, data.name] = run_controls(data, grouping, split, preprocessing)

    def _register_subject(self, data: SubjectData) -> None:
        if data.name not in self.simulated:
            self.simulated[data.name] = data.simulated
            for note in merge_file_notes(data.notes):
                logger.info(note)
