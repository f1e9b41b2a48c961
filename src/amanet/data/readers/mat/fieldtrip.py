"""FieldTrip's raw structure, continuous or in trials, and its timelock structure with trials.

MNE's readers require the original recording's info for the channel types, and discard the events.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.limits import check_size
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.signals import (
    apply_events,
    complete_channel_names,
    copy_to_float32,
    create_recording,
)
from amanet.data.readers.standardization import add_notes, apply_channel_types
from amanet.data.readers.variables import Variables, is_numeric, list_structs, list_texts
from amanet.data.recording import Recording
from amanet.data.timestamps import round_to_nominal_sfreq
from amanet.data.trials import Trials
from amanet.data.units import MICROVOLTS_PER_UNIT, find_dominant_unit, find_unit


def is_fieldtrip(content: Any) -> bool:
    return isinstance(content, dict) and content.keys() >= {"trial", "time", "label"}


def convert_fieldtrip(content: dict[str, Any], path: Path, variables: Variables) -> Recording | Trials:
    names, selection = list_texts(content["label"]), variables.selection
    signals, times = content["trial"], content["time"]
    if is_numeric(signals) and signals.ndim < 3:  # a single cell is loaded as its content
        signals = [signals]
    times = times if isinstance(times, list) else [times] * len(signals)
    signals = [
        np.reshape(signal, (len(names), len(time))) for signal, time in zip(signals, times, strict=True)
    ]
    sfreq = float(content.get("fsample") or round_to_nominal_sfreq((len(times[0]) - 1) / np.ptp(times[0])))
    types, unit_texts = (_get_channel_field(content, names, field) for field in ("chantype", "chanunit"))
    types = ["misc" if kind.startswith(("meg", "ref")) else kind for kind in types]
    unit = find_dominant_unit(map(find_unit, unit_texts))
    if len(signals) == 1:
        recording = create_recording(signals[0], sfreq, names, path.name, selection, unit)
        if unit not in ("uV", None):
            recording.signal[:] *= MICROVOLTS_PER_UNIT[unit]
        first_sample = np.ravel(content.get("sampleinfo", 1))[0]
        samples, markers = _find_events(content, variables)
        return apply_events(recording, selection, (samples - first_sample) / sfreq, markers, types=types)

    # Trials may differ in length, so they are cropped to the times that all of them have.
    tmin = max(float(time[0]) for time in times)
    starts = [round((tmin - time[0]) * sfreq) for time in times]
    n_times = min(len(time) - start for time, start in zip(times, starts, strict=True))
    if n_times < 2:
        raise variables.build_error(
            "has trials whose times do not overlap. Redefine them relative to their cues."
        )
    check_size(len(names), len(signals) * n_times, path.name)
    check_stated_sfreq(sfreq, selection, path.name)
    X = np.empty((len(signals), len(names), n_times), np.float32)
    for out, signal, start in zip(X, signals, starts, strict=True):
        copy_to_float32(signal[:, start : start + n_times], out)
    X *= MICROVOLTS_PER_UNIT[unit or "uV"]
    labels: Any = variables.find("labels") if "labels" in variables.requested else content.get("trialinfo")
    notes = []
    if is_numeric(labels) and labels.ndim == 2:
        labels = labels[:, 0]
        notes.append(
            "The labels are column 1 of trialinfo. Select another "
            "as in `variables='labels=data.trialinfo.2'`."
        )
    if n_times < max(map(len, times)):
        notes.append(f"The trials differ in length, and are cropped to {n_times / sfreq:.4g} s.")
    y = np.array(list_texts(labels) if isinstance(labels, list | np.ndarray) else "")
    ch_names = complete_channel_names(names, len(names), path.name)
    trials = Trials(
        X, y, sfreq, ch_names, source=np.array(path.name), tmin=round(tmin * sfreq) / sfreq, stored_unit=unit
    )
    if np.shape(bounds := content.get("sampleinfo", ())) == (len(X), 2):
        trials = replace(trials, onset=(np.asarray(bounds)[:, 0] - 1.0 + starts) / sfreq - tmin)
    return apply_channel_types(add_notes(trials, *notes), dict(zip(ch_names, types, strict=True)))


def _get_channel_field(content: dict[str, Any], names: list[str], field: str) -> list[str]:
    """Return a field of the original recording's header for each of `names`."""
    header = content["hdr"] if isinstance(content.get("hdr"), dict) else {}
    values = dict(zip(list_texts(header.get("label")), list_texts(header.get(field)), strict=False))
    return [values.get(name, "") for name in names]


def _find_events(content: dict[str, Any], variables: Variables) -> tuple[np.ndarray, list[str]]:
    """Return the samples and markers of the events that ft_read_event returned."""
    config = content["cfg"] if isinstance(content.get("cfg"), dict) else {}
    candidates = (
        parent.get(key) for parent in (variables.root, content, config) for key in ("event", "events")
    )
    events = next(filter(None, (list_structs(candidate, "sample") for candidate in candidates)), [])
    events = [event for event in events if np.size(event["sample"]) == 1]
    values, types = (list_texts([event.get(key) for event in events]) for key in ("value", "type"))
    markers = [value or kind for value, kind in zip(values, types, strict=True)]
    return np.array([event["sample"] for event in events], float), markers
