"""The controls for specific confounds: eye movements, muscle activity, the pre-cue signal and drift."""

from collections.abc import Sequence

import numpy as np

from amanet.data.channels import get_grid_position
from amanet.data.subject_data import SubjectData
from amanet.data.trials import Trials
from amanet.evaluation.control_context import MAX_CHANNELS, Control, ControlContext
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing
from amanet.signal.spectra import compute_psd
from amanet.utils.formatting import format_list

EOG_BAND = (0.5, 4.0)
EOG_CUTOFF_HZ = 6.0  # a band that starts lower passes eye movements
EMG_BAND = (42.0, 95.0)
EMG_DOMINANT_HZ = 35.0  # above this, muscle activity exceeds brain activity
EMG_MIN_HZ = 18.0  # below this, muscle activity is negligible
MIN_POWER_RATIO = 2e-3  # relative to 10-25 Hz; less implies that a filter has removed the band
PRE_CUE_SECONDS = 1.0


def run_eye_control(context: ControlContext) -> Control:
    data = context.data
    try:
        # Eye movements reach the whole scalp, so channels that the decoder does not use are informative too.
        trials = _cut_eye_channels(data, data.all_ch_names)
    except AmanetError:
        trials = _cut_eye_channels(data, data.ch_names)
    n_times = trials.X.shape[-1]
    n_bins = int(np.clip(4 * n_times / data.sfreq, 1, min(16, n_times)))
    features = (_compute_eye_features(trial, n_bins) for trial in trials.X)
    time_course, power = map(np.array, zip(*features, strict=True))
    time_course = np.arcsinh(time_course / (np.abs(time_course).mean() + 1e-12))
    outputs = context.predict_held_out(np.concatenate([time_course, _compute_log_power(power)], axis=1))
    detail = f"{EOG_BAND[0]:g}-{EOG_BAND[1]:g} Hz on {format_list(trials.ch_names, 6)}."
    return Control(detail, outputs, context.preprocessing.band[0] < EOG_CUTOFF_HZ)


def _compute_eye_features(trial: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a trial's means in `n_bins` time bins, and its power."""
    # Lateral gaze is a difference between channels, so separate it from the larger common-mode blinks.
    common_mode = trial.mean(axis=0, keepdims=True, dtype=float)
    components = np.concatenate([trial - common_mode, common_mode])
    bins = np.array_split(components, n_bins, axis=1)
    return np.concatenate([samples.mean(axis=1) for samples in bins]), components.var(axis=1)


def _cut_eye_channels(data: SubjectData, ch_names: Sequence[str]) -> Trials:
    positions = {name: position for name in ch_names if (position := get_grid_position(name))}
    frontal = [name for name, (x, y) in positions.items() if y >= 3 or (y >= 2 and abs(x) >= 4)]
    if not frontal and not data.eog_names:
        # Fall back to the frontal row. If no position is known, any channel may be on the forehead.
        frontal = [name for name, (_, y) in positions.items() if y >= 2] if positions else list(ch_names)
    if not frontal and not data.eog_names:
        raise AmanetError("There is no EOG or frontal channel.")
    return data.cut(Preprocessing(data.sfreq, EOG_BAND), channels=[*data.eog_names, *frontal][:MAX_CHANNELS])


def run_muscle_control(context: ControlContext) -> Control:
    data = context.data
    low, high = EMG_BAND[0], min(EMG_BAND[1], 0.45 * data.sfreq)
    if high < low + 4 or round((data.window[1] - data.window[0]) * data.sfreq) < data.sfreq / 2:
        raise AmanetError(f"The sampling rate or trial length is too low to measure power above {low:g} Hz.")
    # Use peripheral channels, because high-frequency power over the motor cortex may be neural.
    channels = tuple(name for name in data.ch_names if max(map(abs, get_grid_position(name) or (0, 0))) >= 3)
    if len(channels) < 4:
        channels = data.ch_names
    channels = channels[:: -(-len(channels) // MAX_CHANNELS)]
    X = data.cut_unfiltered(channels).X
    chunks = np.split(X, range(64, len(X), 64))  # bounds the memory of the segments
    spectra = [compute_psd(chunk, data.sfreq, int(data.sfreq / 2)) for chunk in chunks]
    frequencies, density = spectra[0][0], np.concatenate([chunk for _, chunk in spectra])
    outside_mains = (np.abs(frequencies - 50) > 3) & (np.abs(frequencies - 60) > 3)

    def compute_band_power(start: float, stop: float) -> np.ndarray:
        return density[..., (frequencies >= start) & (frequencies <= stop) & outside_mains].mean(axis=-1)

    power = compute_band_power(low, high)
    if np.median(power) < MIN_POWER_RATIO * np.median(compute_band_power(10, 25)):
        raise AmanetError(f"The files were low-pass filtered and contain no signal above {low:g} Hz.")
    features = _compute_log_power(power)
    cutoff = context.preprocessing.band[1]
    exposure: bool | np.ndarray = cutoff > EMG_DOMINANT_HZ
    if EMG_MIN_HZ + 2 < cutoff <= EMG_DOMINANT_HZ:
        # Muscle activity is broadband, so its classifier transfers to the beta band. Imagery's does not.
        beta_power = compute_band_power(max(cutoff - 8, EMG_MIN_HZ), cutoff)
        exposure = context.predict_held_out(features, _compute_log_power(beta_power))
    detail = f"Power at {low:g}-{high:.0f} Hz on {format_list(channels, 4)}."
    return Control(detail, context.predict_held_out(features), exposure)


def run_pre_cue_control(context: ControlContext) -> Control:
    data = context.data
    end = min(0.0, data.window[0])
    intervals = np.diff(context.grouping.trials.onset)
    if np.mean((intervals >= 0) & (intervals < data.window[1] - end + PRE_CUE_SECONDS)) > 0.25:
        raise AmanetError("There is no rest interval between consecutive trials.")
    window, channels = (end - PRE_CUE_SECONDS, end), data.sample_channels(MAX_CHANNELS)
    try:
        X = data.cut(context.preprocessing, window=window, channels=channels).X
    except AmanetError as error:
        raise AmanetError("The files contain no signal from before the cue.") from error
    outputs = context.predict_held_out(_compute_log_power(np.mean(np.square(X, dtype=float), axis=-1)))
    return Control(f"Power in the decoder's band, {PRE_CUE_SECONDS:g} s before each trial.", outputs)


def run_drift_control(context: ControlContext) -> Control:
    if not context.grouping.ordered:
        raise AmanetError("The trials are not in chronological order.")
    # Only the position within a run or session can generalize to another one.
    groups = context.grouping.run if context.split.kind == "run" else context.grouping.session
    position = np.empty(len(groups))
    for group in np.unique(groups):
        position[groups == group] = np.linspace(0, 1, np.sum(groups == group))
    # Drift is slow, so use only low-order cosines: a periodic cue order is not a confound.
    n_cosines = int(np.clip(np.median(np.bincount(groups)) // 20, 1, 4))
    outputs = context.predict_held_out(np.cos(np.pi * position[:, None] * np.arange(1, n_cosines + 1)))
    return Control("Each trial's position in the recording, without any signal.", outputs)


def _compute_log_power(power: np.ndarray) -> np.ndarray:
    return np.log(power.astype(float) + 1e-30)
