"""The output of OpenViBE's convert_ov2mat: samples, sampleTime, samplingFreq, channelNames and stims."""

from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.readers.annotations import convert_times_to_onsets
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.signals import apply_events, create_recording
from amanet.data.readers.standardization import drop_auxiliary_columns
from amanet.data.readers.variables import Variables, list_texts
from amanet.data.recording import Recording


def is_openvibe(content: Any) -> bool:
    return isinstance(content, dict) and content.keys() >= {"samples", "sampleTime", "samplingFreq"}


def convert_openvibe(content: dict[str, Any], path: Path, variables: Variables) -> Recording:
    times, selection = np.ravel(content["sampleTime"]).astype(float), variables.selection
    signal, names = (
        np.reshape(content["samples"], (len(times), -1)).T,
        list_texts(content.get("channelNames")),
    )
    recording = create_recording(signal, float(content["samplingFreq"]), names, path.name, selection, None)
    recording = apply_timestamps(recording, times, selection)
    stimulations = np.reshape(content.get("stims", []), (-1, 3))  # time, code, duration
    onsets = convert_times_to_onsets(recording, stimulations[:, 0].astype(float))
    recording = apply_events(recording, selection, onsets, list_texts(stimulations[:, 1]))
    return drop_auxiliary_columns(recording, selection)
