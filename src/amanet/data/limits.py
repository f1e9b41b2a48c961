"""Input size limits. Readers check a header against them before they load its signal."""

from pathlib import Path

from amanet.exceptions import AmanetError

MAX_CHANNELS = 1024
MAX_VALUES = 2_000_000_000  # channels × samples in one file: 8 GB as float32
MAX_CLASSES = 32
MAX_TRIALS = 100_000  # per subject
MIN_SFREQ = 1.0
MAX_SFREQ = 100_000.0


def check_size(n_chans: int, n_samples: int, source: str) -> None:
    """Reject a signal that is empty or exceeds the limits."""
    if n_chans < 1 or n_samples < 1:
        raise AmanetError(f"{source} contains no signal. Check that it was saved completely.")
    if n_chans > MAX_CHANNELS:
        raise AmanetError(
            f"{source} declares {n_chans:,} channels, and the limit is {MAX_CHANNELS:,}. "
            "Check that it is not corrupt, and that channels and samples are not swapped."
        )
    if int(n_chans) * int(n_samples) > MAX_VALUES:
        raise AmanetError(
            f"{source} declares {n_chans:,} channels × {n_samples:,} samples, and the limit is "
            f"{MAX_VALUES:,} values. Check that it is not corrupt, or split it into runs."
        )


def check_sfreq(sfreq: float, source: str) -> None:
    """Reject a sampling rate that is NaN or out of range."""
    if not MIN_SFREQ <= sfreq <= MAX_SFREQ:
        raise AmanetError(
            f"{source} specifies a sampling rate of {sfreq:g} Hz. "
            f"It must be from {MIN_SFREQ:g} to {MAX_SFREQ:,.0f} Hz."
        )


def check_file_size(path: Path, n_bytes: int) -> None:
    """Reject a file that is shorter than the `n_bytes` that its header declares."""
    if (size := path.stat().st_size) < n_bytes:
        raise AmanetError(
            f"{path.name} is truncated: it has {size:,} of {n_bytes:,} bytes. Copy or export it again."
        )
