"""The usual spellings of motor-imagery classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from amanet.data.events import GRAZ_CUES, REST_WORDS
from amanet.data.physionet import FISTS_FEET, LATERAL, RUN_TASKS
from amanet.data.trials import convert_to_text

_FILLER = r"ovtk|gdf|stim(?:ulus)?|motor|imag(?:ery|ined|ine|ination)|mi|movement|move|cue|class|task|trial"
_HAND = r"(?:hand|fist|arm|grasp|h)"
# Each pattern matches a label in lowercase, without separators and filler words.
_PATTERNS = {
    "left_hand": rf"left{_HAND}?|l{_HAND}|{_HAND}(?:left|l)",
    "right_hand": rf"right{_HAND}?|r{_HAND}|{_HAND}(?:right|r)",
    "both_hands": r"(?:both)?(?:hands|fists|arms)|both(?:hand|fist)|(?:hands|fists)both|bh",
    "feet": r"(?:both)?(?:feet|foot|legs)|feetboth|bf",
    "tongue": r"tongue",
    "rest": "|".join([*sorted(REST_WORDS), "resting", "restingstate", "neutral"]),
}
# Alone, R could mean rest, so initials count only as a pair.
_INITIALS = {"l": "left_hand", "r": "right_hand"}
_PHYSIONET_CUES = {
    LATERAL: {"T0": "rest", "T1": "left_hand", "T2": "right_hand"},
    FISTS_FEET: {"T0": "rest", "T1": "both_hands", "T2": "feet"},
}


def standardize_classes(
    labels: Sequence | np.ndarray, events: Mapping[str, str] | None = None, physionet_runs: Iterable[int] = ()
) -> list[str]:
    """Return the standard name, such as left_hand, of each of the unique `labels`, or else its text.

    A label that is no known spelling is identified by its marker in `events`: a spelling, a Graz code or a
    cue of `physionet_runs`. Labels that would have the same standard name all keep their text.
    """
    texts: list[str] = convert_to_text(np.asarray(labels)).tolist()
    tasks = {RUN_TASKS[run] for run in physionet_runs if run in RUN_TASKS}
    cues = GRAZ_CUES | (_PHYSIONET_CUES[tasks.pop()] if len(tasks) == 1 else {})
    initials = _INITIALS if _INITIALS.keys() <= set(map(_normalize_label, texts)) else {}

    def identify_text(text: str) -> str | None:
        key = _normalize_label(text)
        names = (name for name, pattern in _PATTERNS.items() if re.fullmatch(pattern, key))
        return next(names, None) or initials.get(key) or cues.get(text)

    def standardize_label(text: str) -> str:
        marker_names = {identify_text(marker) for marker, label in (events or {}).items() if label == text}
        return identify_text(text) or (marker_names.pop() if len(marker_names) == 1 else None) or text

    names = list(map(standardize_label, texts))
    counts = Counter(names)
    return [name if counts[name] == 1 else text for name, text in zip(names, texts, strict=True)]


def _normalize_label(text: str) -> str:
    return re.sub(rf"^(?:{_FILLER})+|(?:{_FILLER})+$", "", re.sub(r"[\W_]", "", text.casefold()))
