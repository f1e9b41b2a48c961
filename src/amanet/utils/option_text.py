"""Values in the text of a NAME=VALUE option."""

import ast
from collections.abc import Iterator
from typing import Any

NONE_TEXT = "None"  # also in TOML, which has no null
_CONSTANTS = {"true": True, "false": False, "none": None}


def parse_values(text: str) -> list[Any]:
    """Return the comma-separated values in `text`. Brackets make a list, and other words are strings."""
    return [_parse_value(item.strip()) for item in _split_items(text) if item.strip()]


def _parse_value(text: str) -> Any:
    if text[0] + text[-1] in ("[]", "()"):
        return parse_values(text[1:-1])
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        return _CONSTANTS.get(text.lower(), text)


def _split_items(text: str) -> Iterator[str]:
    start = depth = 0
    for index, character in enumerate(text):
        depth += (character in "[(") - (character in "])")
        if character == "," and not depth:
            yield text[start:index]
            start = index + 1
    yield text[start:]
