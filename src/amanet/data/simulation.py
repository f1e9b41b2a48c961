"""Simulated motor imagery: contralateral mu and beta desynchronization in 1/f noise."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy import signal

from amanet.data.channels import get_grid_position
from amanet.data.limits import check_sfreq, check_size
from amanet.data.recording import Recording
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list
from amanet.utils.validation import Probability, validate_arguments

DEFAULT_CH_NAMES = ("Fz", "FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")
DEFAULT_CLASSES = ("left_hand", "right_hand")
# Source positions on the 10-10 grid, keyed by the movement that desynchronizes each source.
SOURCES = {"left": (2.0, 0.0), "right": (-2.0, 0.0), "feet": (0.0, 0.0), "tongue": (-3.2, 0.6)}
REST = "rest"
MIN_SFREQ = 64
NOISE_MICROVOLTS = 9.0
MU_MICROVOLTS = 7.0
BETA_MICROVOLTS = 3.5
RESPONSE_SECONDS = 0.25


class Simulator:
    """A signal generator whose output is independent of chunking. `intent` is a class, or None for rest."""

    def __init__(
        self,
        classes: Sequence[str] = DEFAULT_CLASSES,
        *,
        ch_names: Sequence[str] = DEFAULT_CH_NAMES,
        sfreq: float = 250.0,
        strength: float = 0.4,
        subject: int = 0,
        seed: int = 0,
    ) -> None:
        check_sfreq(sfreq, "The simulation")
        check_size(len(ch_names), 1, "The simulation")
        if sfreq < MIN_SFREQ:
            raise AmanetError(f"A simulation requires a sampling rate >= {MIN_SFREQ} Hz, got {sfreq:g}.")
        self.sfreq = float(sfreq)
        self.ch_names = tuple(ch_names)
        self.intent: str | None = None
        self._strength = strength
        self._source_masks = {REST: np.zeros(len(SOURCES))} | _assign_sources(classes)
        self._rng = np.random.default_rng([subject, seed, 1])

        subject_rng = np.random.default_rng([subject, 0])
        # Distribute channels without a known position along the central line.
        default_x = np.linspace(-2.5, 2.5, len(ch_names))
        sensors = np.array([get_grid_position(ch_names[i]) or (x, 0.0) for i, x in enumerate(default_x)])
        sources = np.array(list(SOURCES.values())) + subject_rng.normal(0, 0.2, (len(SOURCES), 2))
        self._motor_mixing = _compute_mixing(sensors, sources, 1.1)
        background = _compute_mixing(sensors, subject_rng.uniform(-4, 4, (24, 2)), 2.0)
        background /= np.linalg.norm(background, axis=1, keepdims=True)
        self._noise_mixing = NOISE_MICROVOLTS * np.hstack([0.9 * background, 0.45 * np.eye(len(sensors))])

        mu_frequency = subject_rng.uniform(9.5, 12)
        self._mu = _StatefulFilter(_design_bandpass(mu_frequency, 1.5, sfreq), len(SOURCES))
        self._beta = _StatefulFilter(_design_bandpass(2 * mu_frequency, 3, sfreq), len(SOURCES))
        self._pink = _StatefulFilter(_design_pink_filter(sfreq), self._noise_mixing.shape[1])
        decay = np.exp(-1 / (RESPONSE_SECONDS * sfreq))
        self._response = _StatefulFilter(np.array([[1 - decay, 0, 0, 1, -decay, 0]]), len(SOURCES))
        self.generate_samples(round(2 * sfreq))  # discard the filters' transients

    def generate_samples(self, n_samples: int) -> np.ndarray:
        """Return the next samples (n_chans, n_samples) in float32 microvolts."""
        if (mask := self._source_masks.get(self.intent or REST)) is None:
            classes = format_list(self._source_masks)
            raise AmanetError(f"The simulation has no class {self.intent}. Choose from: {classes}.")
        if n_samples == 0:
            return np.empty((len(self.ch_names), 0), np.float32)
        white = self._rng.standard_normal((n_samples, 2 * len(SOURCES) + self._noise_mixing.shape[1])).T
        mu, beta, noise = np.split(white, [len(SOURCES), 2 * len(SOURCES)])
        attenuation = self._strength * self._response(np.repeat(mask[:, None], n_samples, axis=1))
        rhythms = MU_MICROVOLTS * self._mu(mu) + BETA_MICROVOLTS * self._beta(beta)
        eeg = self._motor_mixing @ (rhythms * (1 - attenuation)) + self._noise_mixing @ self._pink(noise)
        return eeg.astype(np.float32)


@validate_arguments
def simulate(
    n_trials: PositiveInt = 80,
    *,
    classes: Sequence[str] = DEFAULT_CLASSES,
    ch_names: Sequence[str] = DEFAULT_CH_NAMES,
    sfreq: float = 250.0,
    trial_seconds: PositiveFloat = 4.0,
    strength: Probability = 0.4,
    person: NonNegativeInt = 0,
    seed: NonNegativeInt = 0,
) -> Recording:
    """Simulate one run of motor imagery, with 2-3 s of rest between trials.

    Parameters
    ----------
    n_trials
        Total number of cues. The classes are balanced and shuffled.
    classes, ch_names
        Class and channel names. 10-10 channel names determine the sensor positions.
    sfreq, trial_seconds
        Sampling rate in Hz (at least 64), and duration of each trial.
    strength
        Fraction of the rhythms' amplitude that imagery removes. With 0, the classes are identical.
    person, seed
        Seed of the subject's source positions and frequencies, and seed of the noise and cue order.

    Returns
    -------
    Recording
        The signal and its cues, marked as simulated.
    """
    simulator = Simulator(
        classes, ch_names=ch_names, sfreq=sfreq, strength=strength, subject=person, seed=seed
    )
    check_size(len(ch_names), int(n_trials * min(trial_seconds + 3, 1e9) * sfreq), "The simulation")
    rng = np.random.default_rng([person, seed, 2])
    cues = rng.permutation(np.resize(np.array(classes, str), n_trials))
    chunks = [simulator.generate_samples(round(2.5 * sfreq))]
    for cue in cues:
        for intent, seconds in ((str(cue), trial_seconds), (None, rng.uniform(2, 3))):
            simulator.intent = intent
            chunks.append(simulator.generate_samples(round(seconds * sfreq)))
    return Recording(
        np.concatenate(chunks, axis=1),
        simulator.sfreq,
        simulator.ch_names,
        event_onsets=np.cumsum([chunk.shape[1] for chunk in chunks])[:-1:2] / sfreq,
        event_names=cues,
        name=f"simulated-{person}-{seed}",
        simulated=True,
        classes={str(cue): str(cue) for cue in np.unique(cues)},
        window=(0.0, trial_seconds),
        subject=str(person + 1),
    )


class _StatefulFilter:
    def __init__(self, sos: np.ndarray, n_rows: int) -> None:
        self._sos = sos
        self._state = np.zeros((len(sos), n_rows, 2))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        filtered, self._state = signal.sosfilt(self._sos, rows, zi=self._state)
        return filtered


def _assign_sources(classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Return each class's mask over SOURCES: derived from its name, or else the next unused mask."""
    all_masks = [tuple(bits >> i & 1 for i in range(len(SOURCES))) for bits in range(1, 2 ** len(SOURCES))]
    if not 0 < len(classes) <= len(all_masks):
        raise AmanetError(f"A simulation requires 1 to {len(all_masks)} classes, got {len(classes)}.")
    movements = [str(name) for name in classes if name != REST]
    masks: dict[str, tuple[int, ...]] = {}
    for name in movements:
        text = name.lower().replace("foot", "feet").replace("hands", "left right")
        mask = tuple(int(word in text) for word in SOURCES)
        if any(mask) and mask not in masks.values():
            masks[name] = mask
    unused = sorted((mask for mask in all_masks if mask not in masks.values()), key=sum)
    return {name: np.array(masks.get(name) or unused.pop(0), float) for name in movements}


def _compute_mixing(sensors: np.ndarray, sources: np.ndarray, sigma: float) -> np.ndarray:
    """Return the Gaussian gain of each source at each sensor, shape (n_sensors, n_sources)."""
    return np.exp(-((sensors[:, None] - sources) ** 2).sum(axis=2) / (2 * sigma**2))


def _design_bandpass(center: float, half_width: float, sfreq: float) -> np.ndarray:
    edges = (center - half_width, center + half_width)
    return _normalize_gain(signal.butter(2, edges, "bandpass", fs=sfreq, output="sos"), sfreq)


def _design_pink_filter(sfreq: float) -> np.ndarray:
    """Approximate -3 dB per octave with poles two octaves apart and a zero between each pair."""
    corners = np.arange(np.log(0.5), np.log(sfreq / 2), np.log(4))
    poles, zeros = (np.exp(-2 * np.pi * factor * np.exp(corners) / sfreq) for factor in (1, 2))
    return _normalize_gain(signal.zpk2sos(zeros, poles, 1), sfreq)


def _normalize_gain(sos: np.ndarray, sfreq: float) -> np.ndarray:
    """Scale a filter so that it preserves the variance of white noise."""
    sos[0, :3] /= np.linalg.norm(signal.sosfilt(sos, signal.unit_impulse(round(4 * sfreq))))
    return sos
