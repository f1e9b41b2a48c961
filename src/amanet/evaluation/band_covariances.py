"""Each trial's spatial covariance in a few frequency bands, from which the source controls are computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import fft, signal

from amanet.data.subject_data import SubjectData
from amanet.decoding.montage import locate_channels
from amanet.exceptions import AmanetError
from amanet.signal.alignment import apply_to_eigenvalues

type Band = tuple[float, float]
LOW_BANDS: tuple[Band, ...] = ((1.0, 4.0), (4.0, 7.0))
HIGH_BANDS: tuple[Band, ...] = ((30.0, 42.0),)
REFERENCE_BAND = (10.0, 25.0)
SUBBAND_EDGES_HZ = (8.0, 13.0, 30.0)
MAX_CHANNELS = 80
CHUNK_TRIALS = 64
TAPER_SECONDS = 0.4  # at each end, against leakage of the mu rhythm into the other bands
MIN_BAND_BINS = 2
MIN_DENSITY_RATIO = 0.01  # relative to REFERENCE_BAND; less implies that a filter has removed the band
# Fractions of the mean eigenvalue that are added to the diagonal.
WHITENING_SHRINKAGE, TANGENT_SHRINKAGE = 0.01, 0.02


@dataclass(frozen=True, eq=False)
class BandCovariances:
    """Covariances (n_trials, n_chans, n_chans) per Hz. A band without enough frequency bins is absent."""

    ch_names: tuple[str, ...]
    unmixed: dict[Band, np.ndarray]  # the sub-bands of the decoder's band, whitened over all channels
    outside: dict[Band, np.ndarray]  # those of LOW_BANDS and HIGH_BANDS that the files contain

    @classmethod
    def from_subject(cls, data: SubjectData, decoder_band: Band) -> Self:
        try:
            # Artifacts spread over the scalp, so the channels that the decoder does not use reveal them too.
            trials = data.cut_unfiltered(_select_channels([*data.ch_names, *data.all_ch_names]))
        except AmanetError:
            trials = data.cut_unfiltered(_select_channels(data.ch_names))
        low, high = decoder_band
        subbands = list(
            pairwise([low, *(edge for edge in SUBBAND_EDGES_HZ if low + 2 < edge < high - 2), high])
        )
        covariances = _compute_band_covariances(
            trials.X, trials.sfreq, [*subbands, *LOW_BANDS, *HIGH_BANDS, REFERENCE_BAND]
        )
        densities = {band: np.median(np.diagonal(value, 0, 1, 2)) for band, value in covariances.items()}
        min_density = MIN_DENSITY_RATIO * densities.get(REFERENCE_BAND, 0)
        # Symmetric whitening keeps each channel at its site, and subtracts what other sites conduct to it.
        unmixed = {
            band: _whiten_covariances(covariances[band], WHITENING_SHRINKAGE)
            for band in subbands
            if band in covariances
        }
        outside = {
            band: covariances[band]
            for band in (*LOW_BANDS, *HIGH_BANDS)
            if densities.get(band, 0) > min_density
        }
        return cls(trials.ch_names, unmixed, outside)

    def compute_features(self, covariances: Sequence[np.ndarray], channels: Sequence[str]) -> np.ndarray:
        """Return the tangent-space vectors (n_trials, n_features) of `channels` in all `covariances`."""
        rows = [self.ch_names.index(name) for name in channels]
        upper = np.triu_indices(len(rows))
        weights = np.where(upper[0] == upper[1], 1, np.sqrt(2))
        features = []
        for matrices in covariances:
            block = matrices[:, rows][:, :, rows].astype(float)
            ridge = TANGENT_SHRINKAGE * np.median(np.diagonal(block, 0, 1, 2).mean(axis=1)) + 1e-30
            whitened = _whiten_covariances(block + ridge * np.eye(len(rows)), 0.0)
            logarithms = apply_to_eigenvalues(lambda values: np.log(values.clip(1e-12)), whitened)
            features.append(weights * logarithms[:, *upper])
        return np.hstack(features)


def _select_channels(ch_names: Sequence[str]) -> list[str]:
    """Return at most MAX_CHANNELS distinct channels. Of a dense cap, those of the 10-10 grid come first."""
    names = list(dict.fromkeys(ch_names))
    if len(names) <= MAX_CHANNELS:
        return names
    is_off_grid = (locate_channels(names) % 1 != 0).any(axis=1)
    if is_off_grid.all():
        return names[:: -(-len(names) // MAX_CHANNELS)]
    return [names[index] for index in np.argsort(is_off_grid, kind="stable")[:MAX_CHANNELS]]


def _compute_band_covariances(X: np.ndarray, sfreq: float, bands: Sequence[Band]) -> dict[Band, np.ndarray]:
    n_times = X.shape[-1]
    n_fft = fft.next_fast_len(n_times, real=True)
    frequencies = fft.rfftfreq(n_fft, 1 / sfreq)
    bins = {
        band: np.flatnonzero((frequencies >= max(band[0], 0.1)) & (frequencies < band[1])) for band in bands
    }
    bins = {band: indices for band, indices in bins.items() if len(indices) >= MIN_BAND_BINS}
    taper = signal.windows.tukey(n_times, min(1, 2 * TAPER_SECONDS * sfreq / n_times)).astype(np.float32)
    trend = np.linalg.qr(np.vander(np.arange(n_times, dtype=float), 2))[0].astype(np.float32)
    covariances = {band: np.empty((len(X), X.shape[1], X.shape[1]), np.float32) for band in bins}
    for start in range(0, len(X), CHUNK_TRIALS):
        chunk = X[start : start + CHUNK_TRIALS]
        spectra = fft.rfft((chunk - chunk @ trend @ trend.T) * taper, n_fft)
        for band, indices in bins.items():
            parts = np.ascontiguousarray(spectra[..., indices]).view(np.float32)
            covariances[band][start : start + CHUNK_TRIALS] = parts @ parts.mT / (len(indices) * n_times)
    return covariances


def _whiten_covariances(covariances: np.ndarray, shrinkage: float) -> np.ndarray:
    """Whiten by the mean of the trace-normalized `covariances`, which no single trial can dominate."""
    traces = np.trace(covariances, axis1=1, axis2=2)[:, None, None] + 1e-30
    mean = np.mean(covariances / traces, axis=0, dtype=float)
    whitener = apply_to_eigenvalues(lambda values: (values.clip(1e-12) + shrinkage / len(mean)) ** -0.5, mean)
    return whitener.astype(covariances.dtype) @ covariances @ whitener.astype(covariances.dtype)
