"""Steps that follow every reader: channel names, channel types and the unit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from amanet.data.channels import (
    describe_unused_renames,
    find_channels,
    infer_channel_type,
    standardize_channel_names,
)
from amanet.data.eeg_columns import find_eeg_columns, parse_channel_type
from amanet.data.limits import check_size
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials, get_signal
from amanet.data.units import MICROVOLTS_PER_UNIT, diagnose_unit, parse_unit
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list


def standardize_data[Data: Recording | Trials](data: Data, selection: Selection, source: str) -> Data:
    """Return `data` with standard channel names, only EEG channels, and `selection.units` applied."""
    signal, n_channels = get_signal(data), len(data.ch_names)
    if signal.shape[-2] != n_channels:
        raise AmanetError(f"{source} has {n_channels} channel names for a signal of shape {signal.shape}.")
    check_size(n_channels, signal.size // max(1, n_channels), source)
    if isinstance(data, Recording) and not np.isfinite(data.event_onsets).all():
        raise AmanetError(f"{source} has an event whose onset is NaN or infinite. Remove it.")
    names = standardize_channel_names(data.ch_names, selection.parse_renames(), source)
    bads = tuple(new for old, new in zip(data.ch_names, names, strict=True) if old in data.bads)
    # Most formats declare every channel as EEG, so the type is inferred from the name.
    types = [infer_channel_type(name) for name in names]
    for index in find_channels(selection.parse_channels(), names):
        if index is not None and types[index] in ("external", "other"):
            types[index] = "eeg"
    if "eeg" not in types:
        types = ["eeg" if channel_type == "external" else channel_type for channel_type in types]
    data = add_notes(data, *describe_unused_renames(names, selection.parse_renames()))
    data = _split_channels(replace(data, ch_names=names, bads=bads), types, source)
    if selection.units:
        return _apply_unit(data, parse_unit(selection.units))
    if data.stored_unit is None:
        return add_notes(data, "No unit is stated, so microvolts are assumed. Set `units` to override this.")
    return data


def apply_channel_types[Data: Recording | Trials](data: Data, stated_types: Mapping[str, str]) -> Data:
    """Separate the EOG channels, and drop the other channels whose stated type is not EEG."""
    types = [parse_channel_type(stated_types.get(name, "")) for name in data.ch_names]
    return _split_channels(data, types, getattr(data, "name", "The file"))


def drop_auxiliary_columns[Data: Recording | Trials](
    data: Data, selection: Selection, device: str = ""
) -> Data:
    """Drop the counters, motion sensors and status columns that no name identifies."""
    signal, names = get_signal(data), data.ch_names
    signal = signal if signal.ndim == 2 else np.concatenate(signal[:: -(-len(signal) // 4)], axis=1)
    kept = find_eeg_columns(names, signal=signal, sfreq=data.sfreq, device=device)
    requested = find_channels([*selection.parse_channels(), *selection.parse_renames()], names)
    types = [
        "eeg" if index in kept or index in requested or infer_channel_type(name) != "eeg" else "other"
        for index, name in enumerate(names)
    ]
    return _split_channels(data, types, getattr(data, "name", "The file"))


def add_notes[Data: Recording | Trials](data: Data, *notes: str) -> Data:
    return replace(data, notes=tuple(dict.fromkeys(data.notes + notes)))


def describe_non_eeg(names: Sequence[str]) -> tuple[str, ...]:
    return (f"Excluded as not EEG: {format_list(names)}.",) if names else ()


def _split_channels[Data: Recording | Trials](data: Data, types: Sequence[str], source: str) -> Data:
    signal, names = get_signal(data).astype(np.float32, copy=False), data.ch_names
    eeg, eog = (np.flatnonzero(np.equal(types, channel_type)).tolist() for channel_type in ("eeg", "eog"))
    if not eeg:
        raise AmanetError(f"{source} has no EEG channel, only {format_list(names)}. Check `rename`.")
    others = [name for index, name in enumerate(names) if types[index] not in ("eeg", "eog")]
    eog_parts = ([] if data.eog is None else [data.eog]) + ([signal[..., eog, :]] if eog else [])
    is_contiguous = eeg[-1] - eeg[0] == len(eeg) - 1  # a slice avoids a copy of the signal
    return _replace_signal(
        data,
        signal[..., slice(eeg[0], eeg[-1] + 1) if is_contiguous else eeg, :],
        ch_names=tuple(names[index] for index in eeg),
        eog=np.concatenate(eog_parts, axis=-2) if eog_parts else None,
        eog_names=data.eog_names + tuple(names[index] for index in eog),
        bads=tuple(names[index] for index in eeg if names[index] in data.bads),
        notes=data.notes + describe_non_eeg(others),
    )


def _apply_unit[Data: Recording | Trials](data: Data, unit: str) -> Data:
    # `units` may be intended for another file, so a plausible stated unit has priority.
    if data.stored_unit and not diagnose_unit(get_signal(data), data.sfreq, data.stored_unit):
        return data
    factor = np.float32(MICROVOLTS_PER_UNIT[unit] / MICROVOLTS_PER_UNIT[data.stored_unit or "uV"])
    signal = get_signal(data) if factor == 1 else get_signal(data) * factor
    eog = None if data.eog is None else data.eog * factor
    return _replace_signal(data, signal, eog=eog, stored_unit=unit)


def _replace_signal[Data: Recording | Trials](data: Data, signal: np.ndarray, **changes: Any) -> Data:
    changes["signal" if isinstance(data, Recording) else "X"] = signal
    return replace(data, **changes)
