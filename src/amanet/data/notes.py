"""Notes about several files."""

import re
from collections.abc import Iterable

from amanet.utils.formatting import format_list

MAX_LISTED_FILES = 2
_FILE_NOTE = re.compile(r"(?:(\d+) files \((.+?)(?:, \.\.\.)?\)|(.+?\.\w{2,5}(?: #\d+)?)): (.+)", re.DOTALL)


def merge_file_notes(notes: Iterable[str]) -> list[str]:
    """Merge the notes of the form "FILE: text" that have the same text. The result can be merged again."""
    counts: dict[str, int] = {}
    names: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        count, listing, name, text = (
            match.groups() if (match := _FILE_NOTE.fullmatch(note)) else ("", "", "", note)
        )
        counts[text] = counts.get(text, 0) + int(count or bool(name))
        names.setdefault(text, []).extend(filter(None, [name or listing]))
    return [_format_note(text, names[text], count) for text, count in counts.items()]


def _format_note(text: str, names: list[str], n_files: int) -> str:
    if n_files < 2:
        return ": ".join([*names, text])
    listed = ", ".join(names).split(", ")[:MAX_LISTED_FILES]
    return f"{n_files} files ({format_list(listed)}{', ...' * (n_files > len(listed))}): {text}"
