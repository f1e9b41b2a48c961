"""The output of BioSig's sload: the signal s, and the header h or HDR."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.events import GRAZ_CUES, GRAZ_UNKNOWN_CUE
from amanet.data.readers.competition import apply_competition_conventions, get_trial_spans
from amanet.data.readers.mat.cues import apply_cues
from amanet.data.readers.signals import apply_events, create_recording
from amanet.data.readers.standardization import add_notes
from amanet.data.readers.variables import Variables, is_numeric, list_texts
from amanet.data.recording import Recording
from amanet.data.units import find_dominant_unit, find_unit, get_scale_factors


def _find_header(content: dict[str, Any]) -> dict[str, Any] | None:
    headers = (content.get(name) for name in ("h", "HDR", "H", "hdr"))
    return next((header for header in headers if isinstance(header, dict) and "SampleRate" in header), None)


def is_biosig(content: Any) -> bool:
    return isinstance(content, dict) and is_numeric(content.get("s")) and _find_header(content) is not None


def convert_biosig(content: dict[str, Any], path: Path, variables: Variables) -> Recording:
    header, selection = _find_header(content) or {}, variables.selection
    signal, sfreq = content["s"].reshape(len(content["s"]), -1).T, float(np.max(header["SampleRate"]))
    # The header describes every channel of the original file, even if only some were loaded.
    names, unit_texts = (
        texts if len(texts := list_texts(header.get(key))) == len(signal) else []
        for key in ("Label", "PhysDim")
    )
    units = list(map(find_unit, unit_texts))
    recording = create_recording(signal, sfreq, names, path.name, selection, find_dominant_unit(units))
    if {*units} - {"uV", None}:
        recording.signal[:] *= get_scale_factors(units, recording.stored_unit).astype(np.float32)[:, None]
    events = header["EVENT"] if isinstance(header.get("EVENT"), dict) else {}
    markers, labels = np.array(list_texts(events.get("TYP")), object), list_texts(header.get("Classlabel"))
    is_cue = np.isin(markers, [*GRAZ_CUES, GRAZ_UNKNOWN_CUE])
    flags = np.ravel(header.get("ArtifactSelection", [])) > 0
    if labels and not is_cue.any() and np.size(header.get("TRIG", ())) == len(labels):
        samples = np.ravel(header["TRIG"]) - 1.0
        recording = apply_cues(
            recording, samples, labels, selection, flags if len(flags) == len(labels) else None
        )
        return add_notes(
            recording, "The variable TRIG is taken as the cue. If the cue is later, set `window`."
        )
    if is_cue.sum() == len(labels):
        codes = dict(zip("1234", GRAZ_CUES, strict=True))
        markers[is_cue] = [
            codes.get(label, marker) if marker == GRAZ_UNKNOWN_CUE else marker
            for label, marker in zip(labels, markers[is_cue], strict=True)
        ]
    event_sfreq = next((rate for rate in np.ravel(events.get("SampleRate", [])) if rate > 0), sfreq)
    onsets = (np.ravel(events.get("POS", [])) - 1.0) / event_sfreq
    recording = apply_competition_conventions(
        apply_events(recording, selection, onsets, markers), path, selection
    )
    if len(flags) != is_cue.sum():
        return recording
    return replace(recording, rejected=(*recording.rejected, *get_trial_spans(onsets[is_cue][flags])))
