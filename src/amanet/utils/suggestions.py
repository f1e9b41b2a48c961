"""The nearest valid names for a misspelled one."""

from collections.abc import Collection
from difflib import get_close_matches


def suggest_names(name: str, valid_names: Collection[str]) -> str:
    """Return a sentence that lists the valid names nearest to `name`, or all of them if none is near."""
    if matches := get_close_matches(name, valid_names):
        return f"Did you mean {' or '.join(matches)}?"
    return f"Choose from: {', '.join(sorted(valid_names))}."
