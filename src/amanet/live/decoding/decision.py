"""The live decoder's output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal[
    "ok",
    "starting",
    "baseline",
    "paused",
    "artefact",
    "flat",
    "broken",
    "gap",
    "wrong rate",
    "wrong unit",
    "stale",
    "no signal",
]


@dataclass(frozen=True)
class Decision:
    """One output of the live decoder. Unless `status` is "ok", it has no label and no probabilities.

    Attributes
    ----------
    time, timestamp
        The last sample used, in seconds of signal received and on the stream's clock.
    status, detail
        "ok" or the signal's fault, and a description of that fault or of the lost channels.
    label
        The decided class, or None in the idle state.
    probabilities, unsmoothed
        The probabilities with and without smoothing, in the order of the model's classes.
    evidence
        Each class's evidence, from 0 to 1 at the threshold. It is 0 for a rest class.
    control
        A continuous value, near 0 in the idle state. With two movement classes it ranges from -1 for the
        first to 1 for the second. Otherwise it is the largest evidence.
    lost_channels
        The channels that are excluded from decoding.
    z_scores
        Each class's evidence in standard deviations of its noise, before the threshold is applied.
    """

    time: float
    timestamp: float | None
    status: Status
    label: Any = None
    probabilities: tuple[float, ...] | None = None
    unsmoothed: tuple[float, ...] | None = None
    detail: str = ""
    evidence: tuple[float, ...] | None = None
    control: float = 0.0
    lost_channels: tuple[str, ...] = ()
    z_scores: tuple[float, ...] | None = field(default=None, repr=False)

    def to_dict(self, classes: Sequence[Any], simulated: bool) -> dict[str, Any]:
        """Return the fields of an output line, given the model's `classes`."""

        def label_values(values: tuple[float, ...] | None) -> Any:
            return values and {str(name): round(p, 6) for name, p in zip(classes, values, strict=True)}

        fields = {
            "time": round(self.time, 6),
            "timestamp": self.timestamp,
            "decision": None if self.label is None else str(self.label),
            "status": self.status,
            "probabilities": label_values(self.probabilities),
            "unsmoothed": label_values(self.unsmoothed),
            "control": round(self.control, 6),
            "evidence": label_values(self.evidence),
        }
        optional = {"lost_channels": list(self.lost_channels), "simulated": bool(simulated)}
        return fields | {key: value for key, value in optional.items() if value}
