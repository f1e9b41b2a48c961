"""The compact form of encoded recordings that a model file stores."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from amanet.data.duplicates.encoding import TICK_RATE, TICKS_PER_CODE, Segment

N_TRACKS = 8  # stored derivations at any time, of 4 bytes per second each
N_FIXED_TRACKS = 2  # the others rotate through the remaining derivations
ROTATION_CODES = 32  # 8 s
ARRAY_LAYOUT = {
    "names": ("uint8", 1),
    "segments": ("int32", 2),
    "codes": ("uint8", 1),
    "fingerprints": ("uint64", 1),
}


@dataclass(frozen=True, eq=False)
class Signature:
    """Non-overlapping codes of some recordings or trials, by which their copies are recognized."""

    segments: tuple[Segment, ...] = field(default=(), repr=False)
    # `Trials.fingerprint`, which identifies exact copies of trials too short or narrowband to encode.
    fingerprints: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64), repr=False)

    def __bool__(self) -> bool:
        return bool(self.segments)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the files."""
        return tuple(dict.fromkeys(segment.name for segment in self.segments))

    @property
    def duration(self) -> float:
        """The total length in seconds."""
        return sum(segment.codes.shape[1] for segment in self.segments) * TICKS_PER_CODE / TICK_RATE

    @property
    def nbytes(self) -> int:
        return sum(segment.codes.size for segment in self.segments)

    @classmethod
    def from_segments(cls, segments: Iterable[Segment]) -> Self:
        """Subsample segments that have a code at every tick."""
        stored = []
        for segment in segments:
            codes = segment.codes[:, ::TICKS_PER_CODE]
            if len(codes) > N_TRACKS:
                # Runs often have equal cue times, so each segment starts the rotation pseudorandomly.
                columns, n_rotating = np.arange(codes.shape[1]), N_TRACKS - N_FIXED_TRACKS
                rows = columns // ROTATION_CODES * n_rotating + np.arange(n_rotating)[:, None]
                rows = (rows + zlib.crc32(codes[0].tobytes())) % (len(codes) - N_FIXED_TRACKS)
                codes = np.concatenate([codes[:N_FIXED_TRACKS], codes[N_FIXED_TRACKS + rows, columns]])
            if codes.size:
                stored.append(Segment(segment.name, codes.copy()))
        return cls(tuple(stored))

    @classmethod
    def concatenate(cls, signatures: Iterable[Signature]) -> Self:
        parts: list[Signature] = [cls(), *signatures]
        segments = tuple(segment for part in parts for segment in part.segments)
        return cls(segments, np.concatenate([part.fingerprints for part in parts]))

    def remove_names(self) -> Self:
        """Return a copy without file names, which can identify a subject."""
        return replace(self, segments=tuple(replace(segment, name="") for segment in self.segments))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that a model file stores. A row of "segments" is a name index and a shape."""
        indices = {name: index for index, name in enumerate(self.names)}
        table = [(indices[segment.name], *segment.codes.shape) for segment in self.segments]
        codes = [segment.codes.ravel() for segment in self.segments]
        arrays: dict[str, np.ndarray] = {
            "names": np.frombuffer("\0".join(indices).encode(errors="backslashreplace"), np.uint8),
            "segments": np.array(table, np.int32).reshape(-1, 3),
            "codes": np.concatenate([np.empty(0, np.uint8), *codes]),
        }
        return arrays | ({"fingerprints": self.fingerprints} if self.fingerprints.size else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Invert `to_arrays`, and raise ValueError if the arrays are inconsistent."""
        if not arrays:
            return cls()
        arrays = {"fingerprints": cls().fingerprints, **arrays}
        layout = {key: (array.dtype.name, array.ndim) for key, array in arrays.items()}
        if layout != ARRAY_LAYOUT:
            raise ValueError("signature has missing or mistyped arrays")
        names, codes = arrays["names"].tobytes().decode().split("\0"), arrays["codes"]
        segments, start = [], 0
        for index, n_rows, n_columns in arrays["segments"].tolist():
            if not (0 <= index < len(names) and n_rows > 0 and n_columns > 0):
                raise ValueError("signature.segments is out of range")
            stop = start + n_rows * n_columns
            segments.append(Segment(names[index], codes[start:stop].reshape(n_rows, n_columns)))
            start = stop
        if start != len(codes):
            raise ValueError("signature.codes does not match signature.segments")
        return cls(tuple(segments), arrays["fingerprints"])
