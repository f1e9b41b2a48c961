"""Subjects, sessions and runs in file paths."""

import re
from collections.abc import Sequence
from pathlib import PurePath, PurePosixPath

from amanet.data import physionet
from amanet.exceptions import AmanetError

PATTERN_FIELDS = {"subject", "session", "run", "label"}
_SUBJECT_WORD = r"(?i:subject|subj|sub|sbj|participant|patient|person|proband|volunteer|vp)"
_EXPLICIT_IDS = (
    r"(?<![^\W_])(?i:sub)-(?P<subject>[A-Za-z0-9]+)",  # BIDS
    physionet.FILE_NAME.pattern,
    r"^(?P<subject>[AB]0\d)(0\d)?[TE](?![^\W_])",  # BCI Competition IV 2a and 2b
    rf"(?<![A-Za-z]){_SUBJECT_WORD}[ _.-]?(?P<subject>\d+)",
    r"(?<![A-Za-z])([Ss]ubject|[Pp]articipant)[ _-]?(?P<subject>[A-Z]\d*)(?![a-z])",
)
# S1 and p1 are excluded, since they denote a session or a part just as often.
_SHORT_IDS = (
    r"(?<![^\W_])(?=P|p\d\d).(?!300)(?P<subject>\d{1,3})(?![a-z\d])",
    r"(?<![^\W_])[Ss](?P<subject>\d{2,3})(?![a-z\d])",
)
_ENTITIES = {"session": r"(?<![^\W_])ses-([A-Za-z0-9]+)", "run": r"(?<![^\W_])run-(\d+)"}
_DATE = re.compile(r"\d\d?[-.]\d\d?[-.]\d{2,4}(?!\d)|((19|20)\d\d|\d{6})([-_.T: ]?\d)*")
# Words that distinguish the recordings of one subject.
_CONDITION_WORD = re.compile(
    r"(run|r|ses|sess|session|day|week|visit|block|part|take|trial|rec|recording|task|eeg|raw|data|epo|train"
    r"|training|test|testing|eval|evaluation|val|validation|holdout|calib|calibration|online|offline|feedback"
    r"|pre|post|before|after|old|new|first|second|third|early|earlier|late|later|morning|afternoon|evening"
    r"|today|yesterday|(mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun|left|right|hand"
    r"|fist|foot|feet|tongue|rest|baseline|mi|me|motor|imagery|imagined|execution|executed|real|movement)s?"
)
_POSSIBLE_ID = re.compile(rf"(s|p|id|user)\d+|{_SUBJECT_WORD}")


def apply_name_pattern(path: PurePath, pattern: str | None) -> tuple[dict[str, str], PurePath]:
    """Return the fields of `pattern` other than the label, and the path without its suffix and fields."""
    if pattern is None:
        return {}, path.parent / path.stem
    fields, masked_path = _match_pattern(path, pattern)
    return {name: value for name, value in fields.items() if name != "label"}, masked_path


def find_label(path: PurePath, pattern: str) -> str:
    """Return the text of `path` that {label} in `pattern` matches."""
    return _match_pattern(path, pattern)[0]["label"]


def pad_numbers(text: str) -> str:
    """Return a sort key in which 2 precedes 10."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), text)


def _match_pattern(path: PurePath, pattern: str) -> tuple[dict[str, str], PurePath]:
    pieces = re.split(r"(\{[^{}]*\}|\*+)", pattern)
    fields = [piece[1:-1] for piece in pieces[1::2] if piece[0] == "{"]
    if not fields or len(set(fields) & PATTERN_FIELDS) < len(fields):
        raise AmanetError(
            f"`name_pattern={pattern!r}` must contain {{subject}}, {{session}}, {{run}} or {{label}}, "
            "at most once each."
        )
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [f"(?P<{piece[1:-1]}>[^/]+?)" if piece[0] == "{" else "[^/]*" for piece in pieces[1::2]]
    for text in ((path.parent / path.stem).as_posix(), path.as_posix()):
        if match := re.search(f"(?:^|/){''.join(pieces)}$", text):
            for field in reversed(fields):
                text = f"{text[: match.start(field)]}_run0_{text[match.end(field) :]}"
            return match.groupdict(), PurePosixPath(text)
    raise AmanetError(f"The end of {path} does not match `name_pattern={pattern!r}`. Use * for other text.")


def infer_fields(parts: Sequence[str]) -> tuple[dict[str, str], bool]:
    """Return the fields in a path's components, and whether the subject is explicit (P01, unlike S01)."""
    *directories, stem = parts
    fields = {
        field: match[1]
        for part in parts
        for field, entity in _ENTITIES.items()
        if (match := re.search(entity, part))
    }
    for patterns in (_EXPLICIT_IDS, _SHORT_IDS[:1], _SHORT_IDS[1:]):
        matches = [re.search(pattern, stem) for pattern in patterns]
        matches += [re.match(pattern, part) for part in reversed(directories) for pattern in patterns]
        if match := next(filter(None, matches), None):
            return fields | match.groupdict(), patterns != _SHORT_IDS[1:]
    return fields, False


def find_subject_conflict(paths: Sequence[Sequence[str]]) -> tuple[int, int, int] | None:
    """Return the indices of two paths that may name different subjects, and the component's height."""
    seen: dict[tuple, tuple[int, list[str]]] = {}
    for index, parts in enumerate(paths):
        for height, part in enumerate(reversed(parts)):
            identifiers, numbers = _tokenize_name(part)
            # A file name counts only with an ID or a repeated run number, as in ada_run1 and bo_run1.
            is_counted = height or any(map(_POSSIBLE_ID.fullmatch, identifiers))
            if identifiers and (is_counted or numbers):
                key = (len(parts), height, () if is_counted else numbers)
                first_index, first_identifiers = seen.setdefault(key, (index, identifiers))
                if identifiers != first_identifiers:
                    return first_index, index, height
    return None


def _tokenize_name(name: str) -> tuple[list[str], tuple[str, ...]]:
    """Split a name into tokens that may identify a subject, and numbers of runs or sessions."""
    text = re.sub(r"(?<=\w)S(?=\d{3}R\d)", " ses", _DATE.sub("#", name))  # BCI2000: NameS001R01
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    identifiers, numbers = [], []
    for match in re.finditer(r"([^\W\d_]+)(\d*)|\d+", text):
        if _CONDITION_WORD.fullmatch(match[1]) if match[1] else match.start():
            numbers += [match[0]] if match[0][-1].isdigit() else []
        else:
            identifiers.append(match[0])
    return identifiers, tuple(numbers)
