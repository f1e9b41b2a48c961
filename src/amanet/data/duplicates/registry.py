"""Rejection of copies among the files of one command."""

from dataclasses import dataclass, field

import numpy as np

from amanet.data.duplicates.detection import find_duplicate_files
from amanet.data.duplicates.matching import find_matches
from amanet.data.duplicates.signature import Signature
from amanet.data.selection import Window
from amanet.exceptions import AmanetError

CAUSE = (
    "contain the same signal: one is a copy of the other, possibly filtered, re-referenced or cut differently"
)


def check_distinct_files(
    segments: np.ndarray, onsets: np.ndarray, fingerprints: np.ndarray, window: Window, is_test: np.ndarray
) -> None:
    """Raise if two of a subject's files repeat each other. Each array has one entry per trial."""
    if names := find_duplicate_files(segments, onsets, fingerprints, window):
        first, second = names
        test_names = {segment.name for segment in segments[is_test]}
        if first not in test_names and second in test_names:
            raise AmanetError(
                f"The test data repeats training data, so its score would be invalid. {first} and {second} "
                f"{CAUSE}. Set `test` to another recording."
            )
        raise AmanetError(f"{first} and {second} {CAUSE}. Pass one of them.")


@dataclass(eq=False)
class SubjectRegistry:
    """The signatures of the subjects loaded so far, which are in memory one at a time."""

    signatures: dict[str, Signature] = field(default_factory=dict)

    def add_subject(self, name: str, segments: np.ndarray) -> None:
        """Record a subject's segments, and raise if they repeat another subject's."""
        if name in self.signatures:
            return
        queries = list(dict.fromkeys(segments))
        references = Signature.concatenate(self.signatures.values()).segments
        matches = find_matches(queries, references)
        if len(matches.query):
            original = references[matches.reference[0]]
            other = next(key for key, signature in self.signatures.items() if original in signature.segments)
            raise AmanetError(
                f"{original.name} (subject {other}) and {queries[matches.query[0]].name} (subject {name}) "
                f"{CAUSE}. Pass one of them."
            )
        self.signatures[name] = Signature.from_segments(queries)
