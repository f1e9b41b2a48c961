"""Data options among the keywords of a function that also takes hyperparameters."""

from collections.abc import Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

# sfreq could also mean the model's rate, so it is left for the recipe to reject.
SELECTION_KEYWORDS = frozenset(field.name for field in fields(Selection)) - {"sfreq"}


def extract_selection(
    selection: Selection | None, keywords: Mapping[str, Any]
) -> tuple[Selection, dict[str, Any]]:
    """Return `selection` with the data options in `keywords` applied, and the remaining keywords."""
    options = {name: value for name, value in keywords.items() if name in SELECTION_KEYWORDS}
    remaining = {name: value for name, value in keywords.items() if name not in options}
    for name in remaining.keys() - {"sfreq"}:
        if matches := get_close_matches(name, SELECTION_KEYWORDS, 1, cutoff=0.9):
            raise AmanetError(f"There is no option {name!r}. Did you mean {matches[0]}?")
    return replace(selection or Selection(), **options), remaining
