"""The split options, shared by the Python interface and the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, SkipValidation

from amanet.exceptions import AmanetError
from amanet.utils.validation import options_class

SplitName = Literal["session", "run", "time", "trial", "subject", "official"]
SeedCount = Annotated[int, Field(ge=1, le=100)]


@options_class(kw_only=True)
class SplitOptions:
    """How to split the data into training and test sets.

    Parameters
    ----------
    split
        The unit to hold out. Default: the strictest of session, run and time that the data supports;
        trial for the paper's recipe, which the paper's studies use by default.
    folds
        The number of folds. Default: one per session or run, otherwise 5; 10 for the paper's recipe.
    test
        A file or directory to score instead of cross-validating. Repeatable; paired by subject.
    test_sessions
        The sessions to score, such as 4-5. The other sessions are the training set.
    train_trials
        Train on only this many trials, the earliest. With 0, a base model is scored without fine-tuning.
    transfer
        Fine-tune each subject's decoder from a base model trained on all other subjects in the files.
    unordered
        The trials were sorted or shuffled before saving, so they are not in chronological order.
    """

    split: SplitName | None = None
    folds: Annotated[int, Field(ge=2)] | None = None
    # These two have the command line's types. Python can also pass in-memory sources and a list of sessions.
    test: Annotated[list[Path] | None, SkipValidation] = None
    test_sessions: Annotated[str | None, SkipValidation] = None
    train_trials: NonNegativeInt | None = None
    transfer: bool = False
    unordered: bool = False

    def __post_init__(self) -> None:
        if self.test is not None:
            from amanet.data.subjects import list_sources  # slow to import, and --help does not need it

            object.__setattr__(self, "test", list_sources(self.test))
        if self.test_sessions and self.split not in (None, "subject"):
            raise AmanetError(f"`test_sessions` already defines the split. Remove `split={self.split!r}`.")


PAPER_SPLIT = SplitOptions(split="trial", folds=10)


def check_seed_range(seed: int, n_seeds: int) -> None:
    if seed + n_seeds > 2**32:
        raise AmanetError(f"`seed` plus `n_seeds` must not exceed {2**32}, got {seed + n_seeds}.")


def apply_recipe_split(options: SplitOptions, recipe_name: str) -> SplitOptions:
    """Default to the paper's split for the paper's recipe, unless `options` defines another."""
    if (
        recipe_name != "paper"
        or options.test
        or options.test_sessions
        or options.split not in (None, "trial")
    ):
        return options
    return replace(options, split=PAPER_SPLIT.split, folds=options.folds or PAPER_SPLIT.folds)
