"""The datasets of a study, each with its own data and split options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from amanet.data.selection import Selection
from amanet.data.subjects import list_sources
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.score_table import DEFAULT_DATASET_NAME
from amanet.exceptions import AmanetError
from amanet.utils.suggestions import suggest_names

SELECTION_KEYS = frozenset(field.name for field in fields(Selection))
SPLIT_KEYS = frozenset(field.name for field in fields(SplitOptions))
DATASET_KEYS = SELECTION_KEYS | SPLIT_KEYS | {"sources"}


@dataclass(frozen=True)
class Dataset:
    sources: list[Any]
    selection: Selection
    options: SplitOptions
    name: str | None = None  # None if the study has no named datasets

    @property
    def label(self) -> str:
        return self.name or self.selection.dataset or DEFAULT_DATASET_NAME


def parse_datasets(default: Dataset, datasets: Mapping[str, Mapping[str, Any]] | None) -> list[Dataset]:
    """Return `default` with each item's options applied, or `default` itself if there are no items."""
    if datasets and len({name.casefold() for name in datasets}) < len(datasets):
        raise AmanetError("Two dataset names differ only in case, so their files would collide. Rename one.")
    return [_apply_options(default, name, options) for name, options in (datasets or {}).items()] or [default]


def _apply_options(default: Dataset, name: str, options: Mapping[str, Any]) -> Dataset:
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name):
        raise AmanetError(
            f"The dataset name {name!r} becomes part of file names. Use up to 80 letters, digits and hyphens."
        )
    if unknown := options.keys() - DATASET_KEYS:
        key = min(unknown)
        raise AmanetError(f"The dataset {name} has no option {key!r}. {suggest_names(key, DATASET_KEYS)}")
    if options.keys() & {"sources", "dataset"}:  # either one replaces both defaults
        options = {"sources": (), "dataset": None, **options}
    return Dataset(
        list_sources(options.get("sources", default.sources)),
        replace(default.selection, **{key: options[key] for key in options.keys() & SELECTION_KEYS}),
        replace(default.options, **{key: options[key] for key in options.keys() & SPLIT_KEYS}),
        name,
    )
