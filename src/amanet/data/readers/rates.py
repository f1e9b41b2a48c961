"""The sampling rate: its validation against `sfreq` and the timestamps, and its measurement."""

import math
from dataclasses import replace

import numpy as np

from amanet.data.limits import check_sfreq
from amanet.data.packets import count_lost_samples, find_packet_ends, is_sample_clock, measure_packet_sfreq
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.timestamps import NOMINAL_SFREQS, find_gaps, measure_sfreq, round_to_nominal_sfreq
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count

SFREQ_TOLERANCE = 0.08
CLOCK_TOLERANCE = 0.02  # of an amplifier's oscillator
MAX_JITTER_SECONDS = 0.5  # by which delayed timestamps can change the apparent duration


def check_stated_sfreq(sfreq: float, selection: Selection, source: str) -> None:
    """Raise if `selection.sfreq` contradicts the sampling rate that the file states."""
    if selection.sfreq and not math.isclose(sfreq, selection.sfreq, rel_tol=1e-3):
        raise AmanetError(
            f"{source} is sampled at {sfreq:g} Hz, which contradicts `sfreq={selection.sfreq:g}`. Omit it: "
            "it is for files that state no sampling rate, and resampling is automatic."
        )


def determine_sfreq(
    timestamps: np.ndarray | None, selection: Selection, source: str, hint: str = ""
) -> tuple[float, tuple[str, ...]]:
    """Return the rate of a file that states none, and a note if it is measured. `hint` ends the error."""
    if timestamps is None or (measured := measure_sfreq(timestamps)) is None:
        if selection.sfreq:
            return selection.sfreq, ()
        raise AmanetError(f"{source} does not state its sampling rate. Set `sfreq` in Hz.{hint}")
    packet_sfreq = measure_packet_sfreq(timestamps)
    if 2 <= len(ends := find_packet_ends(timestamps)) < len(timestamps) - 1:
        # The rows of the first packet were sampled before the first timestamp.
        measured = measure_sfreq(timestamps[ends[0] : ends[-1] + 1]) or measured
    sfreq = round_to_nominal_sfreq(packet_sfreq or measured)
    is_exact = is_sample_clock(timestamps) and packet_sfreq is None
    if selection.sfreq:
        if is_exact and sfreq.is_integer() and abs(selection.sfreq / sfreq - 1) >= CLOCK_TOLERANCE:
            check_stated_sfreq(sfreq, selection, source)
        return selection.sfreq, ()
    if not (is_exact or sfreq in NOMINAL_SFREQS or sfreq.is_integer()):
        raise AmanetError(
            f"{source} does not state its sampling rate. Its rows arrived irregularly, at {measured:.4g} per "
            "second, so packets may be lost or repeated. Set `sfreq` to the device's rate in Hz."
        )
    check_sfreq(sfreq, f"The time column of {source}")
    return sfreq, (f"The sampling rate of {sfreq:g} Hz is measured from the time column.",)


def apply_timestamps(
    recording: Recording,
    timestamps: np.ndarray | None,
    selection: Selection,
    counter: np.ndarray | None = None,
) -> Recording:
    """Mark the gaps, and report lost samples. `counter` is the device's cyclic sample counter.

    If `timestamps` contradict the rate, apply `selection.sfreq` or set `sfreq_error`.
    """
    sfreq, error = recording.sfreq, None
    if n_lost := 0 if counter is None else count_lost_samples(counter) or 0:
        note = f"Lost packets: the sample counter skips {format_count(n_lost, 'sample')}."
        recording = replace(recording, notes=(*recording.notes, note))
    if timestamps is None or (measured := measure_sfreq(timestamps)) is None:
        check_stated_sfreq(sfreq, selection, recording.name)
        return recording
    jitter, notes = MAX_JITTER_SECONDS / recording.duration, recording.notes
    packet_sfreq = measure_packet_sfreq(timestamps) if measured < 0.998 * sfreq else None
    has_losses = packet_sfreq is not None and abs(packet_sfreq / sfreq - 1) < CLOCK_TOLERANCE
    if has_losses or abs(measured / sfreq - 1) <= SFREQ_TOLERANCE + jitter:
        check_stated_sfreq(sfreq, selection, recording.name)
    elif selection.sfreq:
        sfreq = selection.sfreq
    else:
        error = (
            f"The nominal sampling rate is {sfreq:g} Hz, but the timestamps indicate {measured:.4g} Hz, so "
            "packets were lost or repeated, or the rate is wrong. Set `sfreq` to the device's true rate."
        )
    deficit = 1 - measured / sfreq
    if not error and not n_lost and (has_losses or deficit > CLOCK_TOLERANCE + jitter):
        notes += (f"Lost packets: the timestamps indicate that {deficit:.1%} of the samples are missing.",)
    elif not error and -deficit > CLOCK_TOLERANCE + jitter:
        notes += (f"Surplus rows: the timestamps indicate {measured:.4g} rows per second, not {sfreq:g}.",)
    return replace(
        recording,
        sfreq=sfreq,
        event_onsets=recording.event_onsets * (recording.sfreq / sfreq),  # events keep their samples
        breaks=tuple(sorted({*recording.breaks, *find_gaps(timestamps, measured)})),
        timestamps=timestamps,
        sfreq_error=error,
        notes=notes,
    )
