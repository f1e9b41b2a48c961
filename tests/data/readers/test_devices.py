"""The text files of OpenBCI, Muse, Unicorn, BrainFlow and OpenViBE."""

import numpy as np
import pandas as pd
import pytest
from data.writers import make_noise, write_rows

from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

N_SAMPLES = 1000
EEG = make_noise(16, N_SAMPLES)
INDEX = np.arange(N_SAMPLES) % 256
ZEROS = np.zeros((3, N_SAMPLES))
MARKERS = np.zeros(N_SAMPLES)
MARKERS[[250, 500]] = 1, 2


def make_burst_timestamps(sfreq, size=12):
    """Return Unix arrival times, which are equal within each packet."""
    return 1.6e9 + (np.arange(N_SAMPLES) // size + 1) * size / sfreq


def make_clock_times(sfreq, time_format="%H:%M:%S.%f"):
    return [
        text[:-3] for text in pd.to_datetime(make_burst_timestamps(sfreq), unit="s").strftime(time_format)
    ]


def write_columns(path, header, *values, separator=","):
    return write_rows(path, header, zip(*values, strict=True), separator)


def assert_recording(recording, sfreq, n_chans, has_markers=True):
    assert (recording.sfreq, recording.breaks) == (sfreq, ())
    np.testing.assert_array_equal(recording.signal, EEG[:n_chans])
    assert recording.event_names.tolist() == (["1", "2"] if has_markers else [])
    np.testing.assert_allclose(recording.event_onsets * sfreq, [250, 500] if has_markers else [])


@pytest.mark.parametrize(("marker", "per_second"), [("Marker Channel", 1000), ("Other", 1)])
def test_openbci_with_named_columns(tmp_path, marker, per_second):
    names = ["Sample Index", *(f"EXG Channel {row}" for row in range(8)), "Accel Channel 0", "Other", "Other"]
    header = ["%OpenBCI Raw EXG Data", "%Number of channels = 8", "%Sample Rate = 250 Hz"]
    header.append(", ".join([*names, "Timestamp", marker, "Timestamp (Formatted)"]))
    values = (
        INDEX,
        *EEG[:8],
        *ZEROS,
        make_burst_timestamps(250, 120) * per_second,
        MARKERS,
        make_clock_times(250),
    )
    assert_recording(read(write_columns(tmp_path / "a.txt", header, *values, separator=", ")), 250, 8)


@pytest.mark.parametrize(
    ("n_chans", "sfreq", "states_count", "n_trailing"),
    [(8, 250, False, 0), (8, 250, False, 4), (4, 200, True, 4), (16, 125, True, 5)],
)
def test_openbci_with_only_comments(tmp_path, n_chans, sfreq, states_count, n_trailing):
    header = ["%OpenBCI Raw EEG Data", f"%Number of channels = {n_chans}" if states_count else "%"]
    header += [
        f"%Sample Rate = {sfreq}.0 Hz",
        "%Other Columns = EEG data in microvolts, then Accel Data (in G)",
    ]
    trailing_columns = [*ZEROS, make_clock_times(sfreq), (make_burst_timestamps(sfreq) * 1000).astype(int)][
        :n_trailing
    ]
    path = write_columns(tmp_path / "a.txt", header, INDEX, *EEG[:n_chans], *trailing_columns, separator=", ")
    assert_recording(read(path), sfreq, n_chans, has_markers=False)


def test_headerless_openbci_sfreq_is_measured(tmp_path):
    path = write_columns(
        tmp_path / "a.csv", [], INDEX, *EEG[:8], *ZEROS, make_clock_times(250), separator=", "
    )
    assert_recording(read(path), 250, 8, has_markers=False)


def test_openbci_leading_zero_rows_end_in_a_break(tmp_path):
    header = ["%OpenBCI Raw EEG Data", "%Sample Rate = 250.0 Hz", "0" + ", 0.00" * 8]
    assert read(write_columns(tmp_path / "a.txt", header, INDEX, *EEG[:8] + 60000)).breaks == (1,)


def test_muse_lsl_has_its_nominal_rate_and_no_aux(tmp_path):
    times = (1.5e9 + np.arange(N_SAMPLES) / 256.03).round(3)
    recording = read(
        write_columns(
            tmp_path / "a.csv", ["timestamps,TP9,AF7,AF8,TP10,Right AUX,Marker0"], times, *EEG[:5], MARKERS
        )
    )
    assert_recording(recording, 256, 4)
    assert recording.ch_names == ("TP9", "AF7", "AF8", "TP10")


def write_mind_monitor(path, step=1):
    times = make_clock_times(256, "%Y-%m-%d %H:%M:%S.%f")
    rows = [[times[row], 0.5, *EEG[:4, row], 800, 1, 1] for row in range(0, N_SAMPLES, step)]
    for row, name in ((500, "2"), (250, "1")) if step == 1 else ():
        rows.insert(row, [times[row], *[""] * 8, name])
    header = "TimeStamp,Alpha_TP9,RAW_TP9,RAW_AF7,RAW_AF8,RAW_TP10,AUX_RIGHT,HeadBandOn,HSI_TP9,Elements"
    return write_rows(path, [header, f"{times[0]},,,,,,,,,/muse/event/connected"], rows)


def test_mind_monitor_marker_rows(tmp_path):
    assert_recording(read(write_mind_monitor(tmp_path / "a.csv")), 256, 4)


def test_decimated_mind_monitor_file_is_rejected(tmp_path):
    with pytest.raises(AmanetError, match="Recording Interval to Constant"):
        read(write_mind_monitor(tmp_path / "a.csv", step=256))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("trigger", [True, False])
def test_unicorn_validation_column_is_not_a_marker(tmp_path, header, trigger):
    names = [f"EEG {row}" for row in range(1, 9)] + [
        f"{sensor} {axis}" for sensor in ("Accelerometer", "Gyroscope") for axis in "XYZ"
    ]
    names += ["Battery Level", "Counter", "Validation Indicator"] + ["Trigger"] * trigger
    values = [*EEG[:14], np.full(N_SAMPLES, 93.3), 148049.0 + np.arange(N_SAMPLES), np.ones(N_SAMPLES)] + [
        MARKERS
    ] * trigger
    assert_recording(
        read(write_columns(tmp_path / "a.csv", [",".join(names)] * header, *values)),
        250,
        8,
        has_markers=trigger,
    )


def test_unicorn_breaks_where_its_counter_jumps(tmp_path):
    counter = np.arange(N_SAMPLES) + 100 * (np.arange(N_SAMPLES) >= 600)
    assert read(write_columns(tmp_path / "a.csv", [], *EEG[:15], counter, np.ones(N_SAMPLES))).breaks == (
        600,
    )


def test_brainflow_requires_and_validates_board(tmp_path):
    pytest.importorskip("brainflow")
    path = write_columns(
        tmp_path / "a.csv", [], INDEX, *EEG, *EEG[:13], make_burst_timestamps(125), MARKERS, separator="\t"
    )
    assert_recording(read(path, board="Cyton-Daisy"), 125, 16)
    for board, message in (
        (None, "`board`"),
        ("synthetic", "check `board='synthetic'`"),
        ("cyton", "writes 24"),
        ("cyten", "such as cyton"),
    ):
        with pytest.raises(AmanetError, match=message):
            read(path, board=board)


def test_openvibe_cells_hold_several_events(tmp_path):
    rows = [[row / 8, row // 4, *EEG[:2, row], "", "", ""] for row in range(12)]
    rows[2][4:], rows[6][4:] = ["32000:32010", "0.25000:0.25000", "0:0"], ["35000", "0.75250", "0"]
    recording = read(
        write_rows(tmp_path / "a.csv", ["Time:8Hz,Epoch,O1,O2,Event Id,Event Date,Event Duration"], rows)
    )
    assert (recording.sfreq, recording.event_names.tolist()) == (8, ["32000", "32010", "35000"])
    np.testing.assert_allclose(recording.event_onsets, [0.25, 0.25, 0.7525])


def test_legacy_openvibe_states_sfreq_in_the_first_row(tmp_path):
    rates = [512] + [""] * (N_SAMPLES - 1)
    path = write_columns(
        tmp_path / "a.csv",
        ["Time (s);C3;C4;Sampling Rate"],
        np.arange(N_SAMPLES) / 512,
        *EEG[:2],
        rates,
        separator=";",
    )
    assert_recording(read(path), 512, 2, has_markers=False)
