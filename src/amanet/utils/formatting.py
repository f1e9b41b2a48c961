"""Formatting of lists, counts, options and commands in one-line messages."""

import ast
import re
import shlex
import sys
from collections.abc import Container, Iterable

MAX_ITEM_LENGTH = 60
# Parameters whose command-line option has a different name.
OPTION_NAMES = dict(streams="stream", n_seeds="seeds", n_jobs="jobs", random_state="seed", models="model")  # noqa: C408
_PARAMETER = re.compile(r"`([a-z][a-z0-9_]*)(?:=([^`]+))?`")


def format_list(items: Iterable[object], limit: int = 12) -> str:
    """Join the first `limit` items, each truncated to one short line, and count the remainder."""
    texts = [" ".join(str(item).split())[:MAX_ITEM_LENGTH] for item in items]
    remainder = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_option(option: str, value: str) -> list[str]:
    """Return an option as command-line words. A value with a leading dash is attached with an equals sign."""
    return [f"{option}={value}"] if value.startswith("-") else [option, value]


def format_command(words: Iterable[object]) -> str:
    """Join `words` into a command line, quoted for this platform's shells."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quote_for_windows(word: str) -> str:
    # subprocess.list2cmdline leaves commas and operators unquoted, and PowerShell would interpret them.
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    if re.search(r'[$`"%]', word):  # literal only in PowerShell's single quotes
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return f'"{word}"'


def show_as_options(text: str, known: Container[str] | None = None) -> str:
    """Rewrite each `name` or `name=literal` in a message as its command-line option.

    If `known` is given, a parameter whose option is not in it only loses its backticks.
    """

    def rewrite_parameter(match: re.Match[str]) -> str:
        name, literal = match.groups()
        option = "--" + OPTION_NAMES.get(name, name).replace("_", "-")
        try:
            value = True if literal is None else ast.literal_eval(literal)
        except ValueError, SyntaxError:  # a placeholder, such as NAME
            return f"{option} {literal}"
        if value is False:
            return "--unlabelled" if name == "labelled" else f"--no-{option[2:]}"
        if known is not None and option not in known:
            return match[0].strip("`")
        if value is True:
            return option
        if isinstance(value, tuple):
            return format_command([option, *value])
        values = value if isinstance(value, list) else [value]
        return format_command(word for item in values for word in format_option(option, str(item)))

    return _PARAMETER.sub(rewrite_parameter, text)
