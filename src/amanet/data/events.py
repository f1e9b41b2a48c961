"""Mapping of event markers to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import median

from amanet.data.limits import MAX_CLASSES
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list, format_option

# The Graz event codes, used by the BCI competitions, BioSig and OpenViBE.
GRAZ_CUES = {"769": "left_hand", "770": "right_hand", "771": "feet", "772": "tongue"}
GRAZ_UNKNOWN_CUE = "783"
MIN_CUES_PER_CLASS = 5
REST_WORDS = {"rest", "idle", "relax"}
_BODY_WORDS = {
    "left", "right", "hand", "hands", "fist", "fists", "arm", "foot", "feet", "leg", "legs", "tongue",
}  # fmt: skip
_FILLER_WORDS = {"both", "mi", "imagery", "imagine", "imagined", "motor", "cue", "class"}
_START_WORDS = {"start", "started", "starts", "begin", "begins"}
_PROTOCOL_WORDS = _START_WORDS | {
    "end", "ends", "ended", "stop", "stopped", "fixation", "cross", "beep", "pause", "break", "baseline",
    "feedback", "boundary", "sync", "impedance",
}  # fmt: skip
_STRUCTURE_WORDS = {"trial", "block", "run", "session", "experiment", "recording", "task", "stimulus", "of"}
# GDF's and OpenViBE's codes for starts and ends, feedback, the fixation cross, beeps and rejections.
_PROTOCOL_CODES = set(map(str, (768, 781, 785, 786, 800, 1010, 1023, 32766, *range(32769, 32777), 33282)))


def parse_events(events: str | Sequence[str] | Mapping[str, str], markers: Sequence[str]) -> dict[str, str]:
    """Return marker → class. The file's `markers` determine which commas and = signs are part of a marker."""
    if isinstance(events, Mapping):
        pairs = [(str(marker), str(name)) for marker, name in events.items()]
    else:
        texts = [events] if isinstance(events, str) else events
        pairs = [pair for text in texts for pair in _parse_pairs(str(text), markers)]
    classes: dict[str, str] = {}
    for query, name in pairs:
        if not query or not name:
            raise AmanetError(f"{query}={name} in `events` is incomplete. Write MARKER=CLASS, as in T1=left.")
        for marker in _match_markers(query, markers) or [query]:
            if classes.setdefault(marker, name) != name:
                raise AmanetError(f"`events` maps {marker} to both {classes[marker]} and {name}. Keep one.")
    # Words match in any case. Single letters do not, since they may be different keys.
    by_key = {_normalize_marker(marker): name for marker, name in classes.items() if len(marker) > 1}
    return classes | {
        marker: by_key[key]
        for marker in markers
        if marker not in classes and (key := _normalize_marker(marker)) in by_key
    }


def _parse_pairs(text: str, markers: Sequence[str]) -> list[tuple[str, str]]:
    parts = text.split(",")
    max_length = 1 + max((marker.count(",") for marker in markers), default=0)
    pairs = []
    while parts:
        for length in range(min(max_length, len(parts)), 0, -1):
            item = ",".join(parts[:length]).strip()
            marker, _, name = item.rpartition("=")
            if "=" not in parts[length - 1] or _match_markers(item, markers):
                marker = name = item
            if _match_markers(marker.strip(), markers):
                break
        if item:
            pairs.append((marker.strip(), name.strip()))
        parts = parts[length:]
    return pairs


def _match_markers(query: str, markers: Sequence[str]) -> list[str]:
    """Return the markers that `query` denotes: `S1` matches `Stimulus/S  1` if that is unambiguous."""
    if query in markers:
        return [query]
    key = _normalize_marker(query)
    full_matches = [marker for marker in markers if _normalize_marker(marker) == key]
    suffix_matches = [
        marker for marker in markers if _normalize_marker(marker).split("/")[-1] in (key, f"s{key}")
    ]
    return full_matches or (suffix_matches if len(suffix_matches) == 1 else [])


def _normalize_marker(marker: str) -> str:
    return "".join(unicodedata.normalize("NFKC", marker).casefold().split())


def infer_class_mapping(sequences: Sequence[Sequence[str]]) -> dict[str, str] | None:
    """Return marker → class from each recording's markers in time order, or None if they are ambiguous."""
    counts = Counter(marker for sequence in sequences for marker in sequence)
    if counts.keys() & {*GRAZ_CUES, GRAZ_UNKNOWN_CUE}:
        # 773 to 780 are also Graz cues (up, down, ...), and ignoring them would lose a class.
        if counts.keys() & set(map(str, range(773, 781))):
            return None
        return {code: name for code, name in GRAZ_CUES.items() if code in counts}
    cues = [marker for marker in sorted(counts) if not _is_protocol_step(marker)]
    if cues and all(map(_is_movement, cues)):
        most_frequent = {_normalize_marker(marker): marker for marker in sorted(cues, key=counts.__getitem__)}
        return {marker: most_frequent[_normalize_marker(marker)] for marker in cues}
    cues = [marker for marker in cues if counts[marker] > 1]  # a single occurrence is a comment
    # Classes are presented in random order, so each sometimes follows itself. A protocol step between
    # cues never does, and prevents the cues from doing so.
    cue_set = set(cues)
    repeated = {
        first
        for sequence in sequences
        for first, second in pairwise(marker for marker in sequence if marker in cue_set)
        if first == second
    }
    sizes = [counts[marker] for marker in cues]
    is_balanced = 2 <= len(cues) <= MAX_CLASSES and MIN_CUES_PER_CLASS <= min(sizes) > max(sizes) / 2
    return {marker: marker for marker in cues} if is_balanced and repeated == cue_set else None


def is_start_end_pair(cues: Collection[str], markers: Sequence[str], onsets: Sequence[float]) -> bool:
    """Return whether two `cues` alternate at unequal intervals, as a trial's start and end do."""
    events = [(marker, onset) for marker, onset in zip(markers, onsets, strict=True) if marker in cues]
    if len(cues) != 2 or len(events) < 4 or any(map(_is_movement, cues)):
        return False
    steps = [(first[0], second[0], second[1] - first[1]) for first, second in pairwise(events)]
    if sum(first == second for first, second, _ in steps) > 0.1 * len(steps):
        return False
    short, long = sorted(
        median([seconds for first, _, seconds in steps if first == cue] or [0]) for cue in cues
    )
    return short < 0.9 * long


def suggest_class_mapping(markers: Sequence[str]) -> dict[str, str]:
    """Return the likely cues among `markers`, which are in time order. The user must confirm them."""
    sequence = [marker for marker in markers if not _is_protocol_step(marker)]
    movements = set(filter(_is_movement, sequence))
    cues = (
        movements
        if len(movements) > 1
        else _find_alternatives(sequence) or _find_alternatives(_list_class_starts(markers))
    )
    return {marker: marker for marker in sorted(cues)}


def _find_alternatives(sequence: Sequence[str]) -> set[str]:
    """Return two or more repeated markers of which each trial has one, or else none."""
    counts, n_trials = Counter(sequence), 0
    counts = Counter({marker: count for marker, count in counts.most_common(2 * MAX_CLASSES) if count > 1})
    # A marker of every trial, such as its start or end, never follows itself, and outnumbers each class.
    while counts:
        ((marker, count),) = counts.most_common(1)
        n_repeats = sum(
            first == second == marker for first, second in pairwise(filter(counts.__contains__, sequence))
        )
        rarer = [n for n in counts.values() if n <= 0.8 * count]
        if n_repeats > 0.1 * count or len(rarer) < 2 or sum(rarer) < 0.6 * count:
            break
        n_trials = counts.pop(marker)
    frequent = dict(counts.most_common(MAX_CLASSES))
    groups = [
        {marker for marker, n in frequent.items() if 0.7 * top <= n <= top} for top in frequent.values()
    ]
    cues = max(groups, key=len, default=set())
    if len(cues) < 2 or counts.total() <= 1.25 * n_trials:  # the classes may be unbalanced
        cues = {marker for marker, n in frequent.items() if n >= max(frequent.values()) / 5}
    return cues if len(cues) > 1 else set()


def _list_class_starts(markers: Sequence[str]) -> list[str]:
    """Return the start markers that also name a class, such as left_start or "cue_start 1"."""
    words = {marker: split_words(marker) for marker in set(markers)}
    return [
        marker
        for marker in markers
        if set() < words[marker] & _PROTOCOL_WORDS <= _START_WORDS
        and words[marker] - _START_WORDS - _STRUCTURE_WORDS - _FILLER_WORDS
    ]


def _is_protocol_step(marker: str) -> bool:
    return marker in _PROTOCOL_CODES or bool(split_words(marker) & _PROTOCOL_WORDS)


def format_events_option(classes: Mapping[str, str]) -> list[str]:
    """Return the command-line words that specify `classes`."""
    return [word for value in _format_pairs(classes) for word in format_option("--events", value)]


def _format_pairs(classes: Mapping[str, str]) -> list[str]:
    pairs = [marker if marker == name else f"{marker}={name}" for marker, name in classes.items()]
    return pairs if any("," in pair for pair in pairs) else [",".join(pairs)]


def build_events_error(
    cause: str, markers: Sequence[str], names: Sequence[str] = ("left", "right")
) -> AmanetError:
    """Return an error that lists the markers and shows an `events` value with the classes `names`."""
    if not len(markers):
        return AmanetError(f"{cause} It has no events. Set `event_file` to a table of them.")
    counts = format_list(f"{marker} × {count}" for marker, count in Counter(markers).most_common())
    values = _format_pairs(
        dict(zip(suggest_class_mapping(markers) or ("MARKER1", "MARKER2"), names, strict=False))
    )
    return AmanetError(
        f"{cause} Its events are: {counts}. Map the cues to classes, "
        f"in this form: `events={values[0] if len(values) == 1 else values!r}`"
    )


@lru_cache(maxsize=4096)
def split_words(text: str) -> frozenset[str]:
    """Return the lowercase words of `text`, split at punctuation and camel case."""
    return frozenset(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def _is_movement(marker: str) -> bool:
    words = split_words(marker) - _FILLER_WORDS
    return bool(words) and words <= _BODY_WORDS | REST_WORDS
