"""Base models trained on other subjects, and the check that a base model is valid for a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from amanet.data.channels import match_channels
from amanet.data.trials import Trials, concatenate_on_shared_channels, convert_to_text
from amanet.decoding.decoder import Decoder
from amanet.evaluation.splitters import Split
from amanet.exceptions import AmanetError
from amanet.execution.jobs import Job
from amanet.models.recipes import Recipe
from amanet.utils.formatting import format_list


@dataclass(frozen=True, eq=False)
class TrainingPool:
    """All subjects' trials, on their common channels."""

    trials: Trials
    subjects: np.ndarray  # (n_trials,) names
    held_out: np.ndarray  # (n_trials,) mask of the fixed test sets

    @classmethod
    def from_subjects(cls, parts: Sequence[tuple[str, Trials, np.ndarray | None]]) -> TrainingPool:
        """Concatenate (name, trials, held_out) entries. A test-only subject still restricts the channels."""
        return cls(
            concatenate_on_shared_channels([trials for _, trials, _ in parts]),
            np.concatenate([[name] * len(trials) for name, trials, _ in parts]),
            np.concatenate(
                [np.zeros(len(trials), bool) if mask is None else mask for _, trials, mask in parts]
            ),
        )

    def make_job(self, subject: str, recipe: Recipe, seed: int) -> Job:
        """Return the job that fits a base model on the training trials of every subject except `subject`."""
        return Job(
            self.trials,
            np.flatnonzero((self.subjects != subject) & ~self.held_out),
            np.arange(0),
            recipe,
            seed,
        )


def select_channels(trials: Trials, ch_names: tuple[str, ...]) -> Trials:
    """Return `trials` on a base model's channels, without a copy if they already match."""
    if trials.ch_names == ch_names:
        return trials
    return replace(
        trials, X=trials.X[:, match_channels(ch_names, trials.ch_names, source="The data")], ch_names=ch_names
    )


def check_base(base: Decoder, trials: Trials, labels: np.ndarray, split: Split) -> None:
    """Raise if `base` was trained on the split's test trials, or must predict a class that it lacks."""
    test = np.sort(np.concatenate([fold.test for fold in split.folds]))
    base.check_unseen(trials[test])
    classes = convert_to_text(base.classes)
    if split.kind == "subject" and len(unknown := np.setdiff1d(labels[test], classes)):
        raise AmanetError(
            f"The base model has the classes {format_list(classes)}, but not {format_list(unknown)}. "
            "Rename them with `events='OLD=NEW'`."
        )
