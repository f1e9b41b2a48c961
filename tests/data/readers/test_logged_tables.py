"""Tables that a host program logged: arrival times, packet faults, auxiliary columns and Emotiv exports."""

import numpy as np
import pandas as pd
import pytest
from data.vendor_writers import make_levels
from data.writers import (
    make_noise,
    make_recording,
    make_xdf_stream,
    write_edf,
    write_recording,
    write_rows,
    write_xdf,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from amanet.api.inspect import inspect
from amanet.data.eeg_columns import find_eeg_columns
from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

SIGNAL = make_noise(3, 2500)
ARRIVALS = 1.6e12 + 40 * (np.arange(2500) // 10)  # packets of 10 samples at 250 Hz


def write_log(directory, rows, times=ARRIVALS, signal=SIGNAL):
    return write_rows(directory / "a.csv", ["Time,C3,Cz,C4"], zip(times[rows], *signal[:, rows], strict=True))


@settings(max_examples=10)
@given(seed=st.integers(0, 99), fraction=st.floats(0.01, 1), length=st.sampled_from([1, 10]))
def test_repeated_rows_and_packets_are_dropped(tmp_path_factory, seed, fraction, length):
    blocks = np.arange(2500).reshape(-1, length)
    is_repeated = np.random.default_rng(seed).random(len(blocks)) < fraction
    rows = blocks.repeat(1 + is_repeated, axis=0).ravel()
    inspection = inspect(write_log(tmp_path_factory.getbasetemp(), rows))
    assert inspection.sfreq == 250
    np.testing.assert_array_equal(inspection.data.signal, SIGNAL)
    assert any("duplicate" in problem for problem in inspection.problems) == is_repeated.any()


def test_equal_rows_are_kept_if_coincidental_or_clocked(tmp_path):
    assert read(write_log(tmp_path, np.arange(2500), signal=(SIGNAL / 20).round())).signal.shape[1] == 2500
    path = write_log(tmp_path, np.arange(2500), np.arange(2500) / 250, SIGNAL.repeat(2, axis=1))
    assert read(path).signal.shape[1] == 2500


@pytest.mark.parametrize("period", [5, 12, 43])
def test_lost_packets_do_not_lower_the_rate(tmp_path, period):
    times = 1.6e12 + np.arange(2500) // 8 * 31.25  # 256 Hz; losing one packet in 43 gives a mean of 250
    path = write_log(tmp_path, np.flatnonzero(np.arange(2500) // 8 % period != 3), times)
    for inspection in inspect(path), inspect(path, sfreq=256):
        assert inspection.sfreq == 256 and inspection.problems[0].startswith("Lost packets")


def test_short_log_of_packets_gives_the_nominal_rate(tmp_path):
    assert read(write_log(tmp_path, np.arange(300))).sfreq == 250


def test_irregular_arrivals_require_sfreq(tmp_path):
    path = write_log(
        tmp_path, np.arange(2500), 1.6e9 + np.sort(np.random.default_rng(0).uniform(0, 10.9, 2500))
    )
    with pytest.raises(AmanetError, match=r"arrived irregularly.*`sfreq`"):
        read(path)
    assert read(path, sfreq=250).sfreq == 250


def test_openbci_decimal_commas_and_counter(tmp_path):
    signal, samples = make_noise(8, 600) + 300, np.delete(np.arange(600), [255, 256, 400])
    rows = [
        [
            row % 256,
            *(f"{value:.2f}".replace(".", ",") for value in signal[:, row]),
            "0,000",
            "0,000",
            "0,000",
        ]
        for row in samples
    ]
    header = ["%OpenBCI Raw EEG Data", "%Sample Rate = 250.0 Hz"]
    recording = read(write_rows(tmp_path / "a.txt", header, rows, ", "))
    np.testing.assert_allclose(recording.signal, signal[:, samples], atol=0.006)
    assert "Lost packets: the sample counter skips 3 samples." in recording.notes
    with pytest.raises(AmanetError, match="commas both as decimal separator"):
        read(write_rows(tmp_path / "a.txt", header, rows, ","))


def test_decimal_commas_between_spaces_are_not_split(tmp_path):
    rows = [[str(value).replace(".", ",") for value in row] for row in SIGNAL[:2].T]
    np.testing.assert_array_equal(
        read(write_rows(tmp_path / "a.txt", [], rows, " "), sfreq=250).signal, SIGNAL[:2]
    )


@pytest.mark.parametrize("first_marked_row", [12, 300])
def test_muse_marker_column_needs_no_name(tmp_path, first_marked_row):
    rows = [[1.6e9 + index / 256, *row] for index, row in enumerate(make_noise(5, 1000).T)]
    rows[first_marked_row:] = [[*row, int(index == 500)] for index, row in enumerate(rows)][first_marked_row:]
    recording = read(write_rows(tmp_path / "a.csv", ["timestamps,TP9,AF7,AF8,TP10,Right AUX"], rows))
    assert recording.event_onsets.tolist() == [500 / 256]


@pytest.mark.parametrize("names", ["TP9,AF7,AF8,TP10", "C3,Cz,C4,Pz"])
def test_row_counter_named_timestamp_is_the_stated_cause(tmp_path, names):
    path = write_rows(
        tmp_path / "a.csv", [f"timestamp,{names}"], zip(range(1, 601), *make_noise(4, 600), strict=True)
    )
    with pytest.raises(AmanetError, match=r"`sfreq`.*timestamp is a row counter"):
        read(path)
    assert read(path, sfreq=256).signal.shape == (4, 600)


def make_auxiliary_columns():
    rng, index = np.random.default_rng(0), np.arange(2500)
    return {
        "counter": [index % 256],
        "clock": [ARRIVALS / 1000 - 1.6e9],
        "battery": [93.3 - index // 900 * 6.7],
        "quality": [rng.integers(0, 5, 2500)],
        "raw quality": [rng.integers(400, 600, 2500)],
        "marker": [make_levels([(700, 2)], 2500, 900)],
        "motion": [*rng.normal([[0], [1], [0]], 0.005, (3, 2500)), *rng.normal(0, 0.8, (3, 2500))],
    }


@pytest.mark.parametrize("kind", make_auxiliary_columns())
@pytest.mark.parametrize("is_first", [False, True])
def test_unnamed_auxiliary_columns_are_not_eeg(kind, is_first):
    columns = make_auxiliary_columns()[kind]
    signal = np.array([*columns, *SIGNAL] if is_first else [*SIGNAL, *columns])
    assert find_eeg_columns([""] * len(signal), signal=signal) == [
        index + is_first * len(columns) for index in range(3)
    ]


def test_faulty_electrodes_remain_eeg():
    signal = make_noise(8, 2500) * np.array([1, 500, 500, 500, 0.1, 1, 0, 0])[:, None]
    signal[6] = 187500.02
    assert find_eeg_columns([""] * 8, signal=signal) == list(range(8))


def test_auxiliary_columns_are_dropped_from_tables_and_streams(tmp_path):
    columns = make_auxiliary_columns()
    values = np.array([*make_noise(8, 2500), *columns["motion"], *columns["battery"], *columns["counter"]]).T
    assert len(read(write_rows(tmp_path / "a.csv", [], values), sfreq=250).ch_names) == 8
    assert "EEG 9" in read(tmp_path / "a.csv", sfreq=250, channels="EEG 1,EEG 9").ch_names
    path = write_xdf(tmp_path / "a.xdf", [make_xdf_stream("amp", "Data", 250, np.arange(2500) / 250, values)])
    assert len(read(path).ch_names) == 8
    assert find_eeg_columns([""] * 17, sfreq=250, device="UN-2020.01.01") == list(range(8))


def test_streams_on_different_clocks_are_the_stated_cause(tmp_path):
    eeg = make_xdf_stream("amp", "EEG", 250, 1.6e9 + np.arange(2500) / 250, SIGNAL.T)
    path = write_xdf(tmp_path / "a.xdf", [eeg, make_xdf_stream("cues", "Markers", 0, [51, 55], ["a", "b"])])
    with pytest.raises(AmanetError, match="different clocks"):
        read(path)
    assert [problem[:46] for problem in inspect(path).problems] == [
        "The EEG and the markers are on different clock"
    ]


def test_table_with_one_row_per_channel_requires_axes(tmp_path):
    path = write_rows(tmp_path / "a.csv", [], SIGNAL[:, :500])
    with pytest.raises(AmanetError, match="`axes='channels,samples'`"):
        read(path, sfreq=250)
    for rows in SIGNAL, [[name, *row] for name, row in zip(["C3", "Cz", "C4"], SIGNAL, strict=True)]:
        recording = read(write_rows(path, [], rows), sfreq=250, axes="channels,samples")
        np.testing.assert_array_equal(recording.signal, SIGNAL)
    assert recording.ch_names == ("C3", "Cz", "C4")


def test_event_table_may_be_a_spreadsheet(tmp_path):
    pd.DataFrame([["Day 1", None], ["onset", "label"], [1, "Füße"], [3.5, 2]]).to_excel(
        tmp_path / "cues.xlsx", header=False, index=False
    )
    recording = read(write_recording(tmp_path / "a.edf", make_recording(n_cues=2)), event_file="cues.xlsx")
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["Füße", "2"], [1, 3.5])


EMOTIV_SIGNAL = make_noise(2, 1280).round() + 4200
EMOTIV_COLUMNS = {  # EDF label → CSV name and values. The first marker is an interval.
    "COUNTER": ("EEG.Counter", np.arange(1280) % 128),
    "INTERPOLATED": ("EEG.Interpolated", make_levels([(1000, 1)], 1280, 32)),
    "T7": ("EEG.T7", EMOTIV_SIGNAL[0]),
    "Pz": ("EEG.Pz", EMOTIV_SIGNAL[1]),
    "RAW_CQ": ("EEG.RawCq", np.arange(1280) * 37 % 600),
    "FwBufferSize": ("EEG.FwBufferSize", np.arange(1280) * 11 % 90),
    "MarkerIndex": ("MarkerIndex", make_levels([(128, 1), (256, -1), (640, 2)], 1280)),
    "MarkerType": ("MarkerType", make_levels([(128, 1), (256, 1), (640, 2)], 1280)),
    "MarkerValueInt": ("MarkerValueInt", make_levels([(128, 22), (256, 22), (640, 23)], 1280)),
    "MARKER_HARDWARE": ("EEG.MarkerHardware", np.zeros(1280)),
    "EQ_T7": ("POW.T7.Alpha", np.arange(1280) * 7 % 5),
}


@pytest.mark.parametrize("variant", ["pro", "no title", "testbench", "edf"])
def test_emotiv_exports_give_the_eeg_and_marker_values(tmp_path, variant):
    names, columns = zip(*EMOTIV_COLUMNS.values(), strict=True)
    if variant == "edf":
        path = write_edf(
            tmp_path / "a.edf", [(label, "uV", 128, values) for label, (_, values) in EMOTIV_COLUMNS.items()]
        )
        path.write_bytes(b"20160817" + path.read_bytes()[8:])
    elif variant == "testbench":
        title = (
            f"title:a, recorded:01.01.20 10.00.00, sampling:128, labels:{' '.join(EMOTIV_COLUMNS)} , chan:10"
        )
        path = write_rows(tmp_path / "a.csv", [title], zip(*columns, strict=True), ", ")
    else:
        header = ["title:a, sampling rate:eeg_128;mot_64, version:2.1", ",".join(["Timestamp", *names])]
        rows = zip(1.6e9 + np.arange(1280) / 128, *columns, strict=True)
        path = write_rows(tmp_path / "a.csv", header[variant == "no title" :], rows)
    recording = read(path)
    assert (recording.sfreq, recording.ch_names, recording.rejected) == (
        128,
        ("T7", "Pz"),
        ((1000 / 128, 1032 / 128),),
    )
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["22", "23"], [1, 5])
    np.testing.assert_allclose(recording.signal, EMOTIV_SIGNAL, atol=0.01)
