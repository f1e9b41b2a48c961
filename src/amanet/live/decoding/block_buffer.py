"""Splitting of a stream into equal blocks, so that decoding is independent of the chunk size."""

from dataclasses import dataclass

import numpy as np

from amanet.exceptions import AmanetError
from amanet.live.timestamp_monitor import BLOCKS_PER_SECOND, TimestampMonitor


@dataclass(frozen=True, eq=False)
class Block:
    """At most a tenth of a second of signal, with the result of its timestamp checks."""

    samples: np.ndarray  # (n_chans, n), float32 microvolts
    end: int  # the number of samples received, including this block
    timestamp: float | None  # of the last sample
    is_late: bool = False
    gap_index: int | None = None  # the first sample after a gap, up to a second before this block
    measured_sfreq: float | None = None


class BlockBuffer:
    """Buffers chunks of any length and returns the complete blocks."""

    def __init__(self, n_chans: int, sfreq: float) -> None:
        self.block_size = max(1, int(sfreq // BLOCKS_PER_SECOND))
        self.n_samples = 0  # including the buffered samples
        self.chunk_seconds = 0.0  # the stream's typical chunk duration, which scales the gap threshold
        self._monitor = TimestampMonitor(sfreq)
        self._samples = np.empty((n_chans, 0), np.float32)
        self._timestamps = np.empty(0)

    def push(self, chunk: np.ndarray, timestamps: np.ndarray | None = None) -> list[Block]:
        """Append samples (n_chans, n). Gap detection requires their timestamps (n,), in seconds."""
        chunk, timestamps = self._validate_chunk(chunk, timestamps)
        first = self.n_samples - self._samples.shape[1]
        self.n_samples += chunk.shape[1]
        samples = np.concatenate([self._samples, chunk], axis=1)
        timestamps = np.concatenate([self._timestamps, timestamps])
        n_complete = samples.shape[1] - samples.shape[1] % self.block_size
        self._samples, self._timestamps = samples[:, n_complete:].copy(), timestamps[n_complete:].copy()
        return [
            self._create_block(
                samples[:, end - self.block_size : end], timestamps[end - self.block_size : end], first + end
            )
            for end in range(self.block_size, n_complete + 1, self.block_size)
        ]

    def _create_block(self, samples: np.ndarray, timestamps: np.ndarray, end: int) -> Block:
        if not np.isfinite(timestamps).all():
            return Block(samples, end, None)
        gap_index = self._monitor.update(timestamps, end, self.chunk_seconds)
        return Block(
            samples,
            end,
            float(timestamps[-1]),
            self._monitor.is_late,
            gap_index,
            self._monitor.measured_sfreq,
        )

    def _validate_chunk(
        self, chunk: np.ndarray, timestamps: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        try:
            with np.errstate(over="ignore"):
                chunk = np.asarray(chunk, np.float32)
            timestamps = None if timestamps is None else np.asarray(timestamps, np.float64)
        except (TypeError, ValueError) as error:
            raise AmanetError(f"A chunk and its timestamps must be arrays of numbers: {error}") from error
        if chunk.ndim != 2 or len(chunk) != len(self._samples):
            raise AmanetError(
                f"A chunk must be shaped ({len(self._samples)} channels, samples), not {chunk.shape}. "
                "Transpose it, or pass the stream's ch_names."
            )
        if timestamps is None:
            return chunk, np.full(chunk.shape[1], np.nan)
        if timestamps.shape != chunk.shape[1:]:
            raise AmanetError(f"Expected one timestamp per sample ({chunk.shape[1]}), got {timestamps.size}.")
        return chunk, timestamps
