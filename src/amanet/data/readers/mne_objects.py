"""Conversion of MNE Raw and Epochs objects to Recording and Trials."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amanet.data.limits import check_sfreq, check_size
from amanet.data.mne_export import DESCRIPTION_PREFIX
from amanet.data.readers.annotations import apply_annotations, normalize_marker
from amanet.data.readers.rates import check_stated_sfreq
from amanet.data.readers.standardization import describe_non_eeg
from amanet.data.readers.triggers import apply_triggers, find_trigger_channels
from amanet.data.recording import Recording
from amanet.data.selection import Selection, validate_window
from amanet.data.trials import Trials
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

if TYPE_CHECKING:
    import mne

CHUNK_SIZE = 2**19  # MNE returns float64; chunks fit in the CPU cache and limit peak memory


def convert_raw(
    raw: mne.io.BaseRaw,
    name: str,
    selection: Selection,
    *,
    stored_unit: str | None = "V",
    scale_factors: np.ndarray | None = None,
    misc_names: Collection[str] = (),
    trigger_mask: int = -1,
) -> Recording:
    """Convert `raw`. `scale_factors` converts each channel to microvolts if MNE's values are not in volts."""
    check_size(len(raw.ch_names), raw.n_times, name)
    check_sfreq(raw.info["sfreq"], name)
    check_stated_sfreq(raw.info["sfreq"], selection, name)
    names, types = raw.ch_names, np.array(raw.get_channel_types(), object)
    factors = np.where(np.isin(types, ("eeg", "eog")), 1e6, 1.0) if scale_factors is None else scale_factors
    types[[channel in misc_names for channel in names]] = "misc"
    eeg, eog, triggers, notes = _group_channels(names, types, selection, name)
    picks = np.array(eeg + eog + triggers)
    signal = np.empty((len(picks), raw.n_times), np.float32)  # represents 24-bit trigger codes exactly
    step = max(1, CHUNK_SIZE // len(names))
    for start in range(0, raw.n_times, step):
        chunk = raw.get_data(picks, start, start + step, verbose="error")
        np.multiply(chunk, factors[picks, None], out=signal[:, start : start + step], casting="unsafe")
    eeg_signal, eog_signal, levels = np.split(signal, [len(eeg), len(eeg + eog)])
    recording = Recording(
        eeg_signal,
        float(raw.info["sfreq"]),
        tuple(names[index] for index in eeg),
        name=name,
        eog=eog_signal if eog else None,
        eog_names=tuple(names[index] for index in eog),
        bads=tuple(raw.info["bads"]),
        stored_unit=stored_unit,
        notes=notes,
    )
    onsets = raw.annotations.onset - raw.first_time
    recording = apply_annotations(recording, onsets, raw.annotations.description, raw.annotations.duration)
    levels_by_name = {names[index]: row for index, row in zip(triggers, levels, strict=True)}
    recording = apply_triggers(recording, levels_by_name, selection, trigger_mask)
    return _apply_description(recording, raw.info["description"] or "")


def _apply_description(recording: Recording, description: str) -> Recording:
    """Restore the fields that `encode_description` stored."""
    if not description.startswith(DESCRIPTION_PREFIX):
        return recording
    fields = json.loads(description.removeprefix(DESCRIPTION_PREFIX))

    def restore_names(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(fields.get("ch_names", {}).get(name, name)) for name in names)

    return replace(
        recording,
        ch_names=restore_names(recording.ch_names),
        eog_names=restore_names(recording.eog_names),
        bads=restore_names(recording.bads),
        simulated=bool(fields["simulated"]),
        classes=fields["classes"] and {str(marker): str(name) for marker, name in fields["classes"].items()},
        window=fields["window"] and validate_window(fields["window"]),
    )


def convert_epochs(epochs: mne.BaseEpochs, name: str) -> Trials:
    check_size(len(epochs.ch_names), len(epochs.events) * len(epochs.times), name)
    types = np.array(epochs.get_channel_types(), object)
    eeg, eog, _, notes = _group_channels(epochs.ch_names, types, Selection(), name)
    epochs.drop_bad(verbose="error")  # MNE does this on first access; it fixes the epoch count
    signal = np.empty((len(epochs), len(eeg + eog), len(epochs.times)), np.float32)
    step = max(1, CHUNK_SIZE // (len(epochs.ch_names) * len(epochs.times)))
    for start in range(0, len(signal), step):
        volts = epochs.get_data(np.array(eeg + eog), slice(start, start + step), verbose="error")
        np.multiply(volts, 1e6, out=signal[start : start + step], casting="unsafe")
    labels = {code: normalize_marker(label) for label, code in epochs.event_id.items()}
    return Trials(
        signal[:, : len(eeg)],
        np.array([labels[code] for code in epochs.events[:, 2]]),
        float(epochs.info["sfreq"]),
        tuple(epochs.ch_names[index] for index in eeg),
        source=np.array(name),
        tmin=float(epochs.tmin),
        eog=signal[:, len(eeg) :] if eog else None,
        eog_names=tuple(epochs.ch_names[index] for index in eog),
        bads=tuple(epochs.info["bads"]),
        stored_unit="V",
        notes=notes,
    )


def _group_channels(
    names: list[str], types: np.ndarray, selection: Selection, source: str
) -> tuple[list[int], list[int], list[int], tuple[str, ...]]:
    """Return the indices of the EEG, EOG and trigger channels, and a note about the other channels."""
    triggers = find_trigger_channels(names, selection, source, np.flatnonzero(types == "stim").tolist())
    # Neuromag's STI 101 and STI 014 combine the single trigger lines, so they have priority.
    triggers.sort(key=lambda index: names[index].replace(" ", "") not in ("STI101", "STI014"))
    types[triggers] = "stim"
    eeg, eog = np.flatnonzero(types == "eeg").tolist(), np.flatnonzero(types == "eog").tolist()
    if not eeg:
        raise AmanetError(f"{source} has no EEG-type channel, only {format_list(names)}. Check the export.")
    others = np.delete(names, eeg + eog + triggers).tolist()
    return eeg, eog, triggers, describe_non_eeg(others)
