"""What an evaluation retains of a subject's data after the signal is released from memory."""

import hashlib
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from amanet.data.rhythms import ClassRhythms, compute_subject_rhythms
from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials
from amanet.evaluation.grouping import Grouping
from amanet.execution.cache import hash_trials

HASH_BATCH_CHANNELS = 16


@dataclass(frozen=True)
class DataSummary:
    trials: Trials  # metadata only, without the signal
    blocked: bool  # whether the independent units are blocks
    seconds_per_trial: float
    description: dict[str, Any]  # "data" in results.json
    rhythms: ClassRhythms | None


def summarize_data(data: SubjectData, grouping: Grouping, *, with_rhythms: bool) -> DataSummary:
    """Return the summary of `data` that the results and the report require."""
    trials, digest = grouping.trials, hashlib.sha256()
    for channels in batched(data.ch_names, HASH_BATCH_CHANNELS, strict=False):
        digest.update(hash_trials(data.cut_unfiltered(channels)).encode())
    intervals = np.diff(trials.onset)
    intervals = intervals[intervals > 0]
    seconds = max(data.window[1] - data.window[0], float(np.median(intervals)) if len(intervals) else 0)

    notes = list(data.notes)
    n_cues, n_units = grouping.cue.max() + 1, grouping.unit.max() + 1
    if n_cues < len(trials):
        notes.append(
            f"The {len(trials):,} trials form {n_cues:,} independent trials: duplicates, and overlapping or "
            "contiguous windows of one class, stay on one side of every split and count once."
        )
    if n_units < n_cues:
        notes.append(f"The classes were recorded in {n_units:,} blocks. Signals drift, so each counts once.")
    description = {
        "files": list(dict.fromkeys(trials.source.tolist())),
        "sha256": digest.hexdigest(),
        "n_trials": len(trials),
        "sfreq": data.sfreq,
        "window": list(data.window),
        "events": data.events,
        "ordered": grouping.ordered,
        "notes": notes,
    }
    rhythms = compute_subject_rhythms(data, grouping.labels) if with_rhythms else None
    return DataSummary(trials, bool(n_units < n_cues), seconds, description, rhythms)
