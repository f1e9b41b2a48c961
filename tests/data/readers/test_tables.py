"""Plain tables in common export variants, and event tables."""

import re

import numpy as np
import pytest
from data.writers import make_marker_column, make_noise, make_recording, write_recording, write_rows
from hypothesis import example, given
from hypothesis import strategies as st

from amanet.api.inspect import inspect
from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

REFERENCE = make_recording(n_cues=2)
TIMES = np.arange(1200) / 100
ROWS = list(zip(TIMES, *REFERENCE.signal, make_marker_column(REFERENCE), strict=True))
TEXT = "time,C3,Cz,C4,marker\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)

VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", " | "),
    "spaces": lambda text: text.replace(",", "  "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "BOM": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "empty rows": lambda text: (
        text.replace("\n0.0,", "\n\n0.0,").replace("\n3.0,", "\n,,,,\n\n3.0,") + ",,,,\n"
    ),
    "title": lambda text: "Motor imagery, day 2,,,\nExported,2024\n\n" + text,
    "commented header": lambda text: "# " + text,
    "capitals": lambda text: text.replace("time,C3,Cz,C4,marker", "TIME,c3,CZ,c4,Marker"),
    "row of units": lambda text: text.replace("marker\n", "marker\ns,uV,uV,uV,\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "zeros between markers": lambda text: text.replace(",\n", ",0\n"),
    "row numbers": lambda text: "".join(
        f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())
    ),
}


def assert_matches_reference(recording):
    assert (recording.sfreq, recording.ch_names, recording.breaks) == (100, REFERENCE.ch_names, ())
    np.testing.assert_allclose(recording.signal, REFERENCE.signal, rtol=1e-6)
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["left", "right"], [2, 7])


def write_table(directory, text):
    (directory / "a.csv").write_bytes(text.encode())
    return directory / "a.csv"


@pytest.mark.parametrize("variant", VARIANTS)
def test_table_variants_match_the_reference(tmp_path, variant):
    assert_matches_reference(read(write_table(tmp_path, VARIANTS[variant](TEXT))))


@pytest.mark.parametrize(
    ("name", "times"), [("time", TIMES * 1000), ("t (ms)", TIMES * 1000), ("Timestamp", TIMES + 1.7e9)]
)
def test_time_in_any_unit_gives_the_rate(tmp_path, name, times):
    rows = [(time, *row[1:]) for time, row in zip(times, ROWS, strict=True)]
    assert_matches_reference(read(write_rows(tmp_path / "a.csv", [f"{name},C3,Cz,C4,marker"], rows)))


@pytest.mark.parametrize("first", ["time", "sample"])
def test_unstated_sfreq_is_required(tmp_path, first):
    rows = [(index, *row[1:]) for index, row in enumerate(ROWS)]
    with pytest.raises(AmanetError, match="`sfreq`"):
        read(write_rows(tmp_path / "a.csv", [f"{first},C3,Cz,C4,marker"], rows))
    assert_matches_reference(read(tmp_path / "a.csv", sfreq=100))
    assert_matches_reference(
        read(write_rows(tmp_path / "a.csv", ["# Sampling rate: 100 Hz", f"{first},C3,Cz,C4,marker"], rows))
    )


@pytest.mark.parametrize(("unit", "factor"), [("V", 1e6), ("mV", 1e3)])
def test_unstated_unit_is_required(tmp_path, unit, factor):
    rows = [(row[0], *np.array(row[1:4], float) / factor, row[4]) for row in ROWS]
    with pytest.raises(AmanetError, match=f"`units='{unit}'`"):
        read(write_rows(tmp_path / "a.csv", ["time,C3,Cz,C4,marker"], rows))
    assert_matches_reference(read(tmp_path / "a.csv", units=unit))
    assert_matches_reference(
        read(write_rows(tmp_path / "a.csv", [f"time,C3 ({unit}),Cz [{unit}],C4_{unit},marker"], rows))
    )


def test_headerless_columns_are_selected_by_number(tmp_path):
    path = write_rows(tmp_path / "a.txt", [], [row[1:] for row in ROWS])
    assert_matches_reference(read(path, sfreq=100, marker_column="4", rename="EEG 1=C3,EEG 2=Cz,EEG 3=C4"))


def test_columns_that_could_leak_labels_are_excluded(tmp_path):
    rows = [(*row, index // 600, index % 7) for index, row in enumerate(ROWS)]
    assert_matches_reference(
        read(write_rows(tmp_path / "a.csv", ["time,C3,Cz,C4,marker,trial,cursor"], rows))
    )


def test_held_code_is_one_event_and_zero_is_a_class_when_named(tmp_path):
    path = write_rows(
        tmp_path / "a.csv",
        ["Cz,label"],
        zip(make_noise(1, 400)[0], np.repeat([1, 0, 2, 0], 100), strict=True),
    )
    assert read(path, sfreq=100).event_names.tolist() == ["2"]
    assert "Ignored marker 1 in row 1: its onset is unknown." in read(path, sfreq=100).notes
    assert read(path, sfreq=100, events="0=rest,1=move").event_names.tolist() == ["0", "2", "0"]


@pytest.mark.parametrize(("first_rows", "expected"), [([1, 0], "1"), (["rest", "rest"], "rest")])
def test_impulse_or_text_label_in_the_first_row_is_an_event(tmp_path, first_rows, expected):
    rows = zip(make_noise(1, 400)[0], first_rows + [0] * 398, strict=True)
    recording = read(write_rows(tmp_path / "a.csv", ["Cz,label"], rows), sfreq=100)
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == ([expected], [0])


def test_timestamp_gap_is_a_break(tmp_path):
    recording = read(write_rows(tmp_path / "a.csv", ["time,C3,Cz,C4,marker"], ROWS[:300] + ROWS[400:]))
    assert (recording.sfreq, recording.breaks, recording.event_onsets.tolist()) == (100, (300,), [2, 6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("\n5.0,", "\n5.0,oops"), r'"oops.*" in column C3, data row 501'),
        (TEXT.replace("\n0.0,", "\n#DIV/0!,"), "in column time, data row 1\\."),
        (TEXT.replace(".", ","), "names 5 columns, but its rows have"),
        (TEXT.replace("\n5.0,", "\n5.0,1,2,"), "line 502"),
        (TEXT.replace("marker", "marker,label").replace("left", "left,1"), "Select one with `marker_column`"),
        ("C3;C4\n" + "1,234;987\n" * 9, "decimal or a thousands separator"),
        ("time,C3,Cz\n", "no numeric rows"),
        ("time,marker\n0.1,1\n0.2,2\n", "no EEG column"),
        (",".join(["1.5"] * 20000), "one row per sample"),
        (TEXT.encode("utf-16").decode("latin1"), "NUL characters"),
    ],
    ids=lambda value: value[-20:],
)
def test_invalid_or_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(AmanetError, match=message):
        read(write_table(tmp_path, text))


@example([])
@given(st.lists(st.tuples(st.integers(0, 400), st.text(',;\t "\n%#-.e01aNé', max_size=4)), max_size=6))
def test_fuzzed_table_is_read_or_rejected_by_name(tmp_path_factory, edits):
    text = TEXT[:400]
    for position, replacement in edits:
        text = text[:position] + replacement + text[position + 1 :]
    try:
        assert inspect(write_table(tmp_path_factory.getbasetemp(), text)).n_samples > 0
    except AmanetError as error:
        assert text != TEXT[:400], "An unmodified table must be readable."
        assert "a.csv" in str(error)


@pytest.mark.parametrize(
    "table",
    [
        "onset,duration,trial_type\n1,4,up\n3.5,n/a,down\n",
        "Cues of day 1\nLabel;Time (ms)\nup;1000\ndown;3500,0\n",
        "sample\tevent\n100\tup\n350\tdown\n",
    ],
)
def test_event_table_replaces_the_events(tmp_path, table):
    (tmp_path / "run_events.csv").write_text(table)
    recording = read(write_recording(tmp_path / "run.edf", REFERENCE), event_file="{name}_events.csv")
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["up", "down"], [1, 3.5])


def test_event_table_can_use_the_recording_clock(tmp_path):
    rows = [(row[0] + 1.7e9, *row[1:4]) for row in ROWS[:300] + ROWS[400:]]
    events = write_rows(tmp_path / "cues.csv", ["timestamp,marker"], [(1.7e9 + 1, 1), (1.7e9 + 8, 2)])
    recording = read(write_rows(tmp_path / "a.csv", ["time,C3,Cz,C4"], rows), event_file=events)
    np.testing.assert_allclose(recording.event_onsets, [1, 7], atol=1e-4)


@pytest.mark.parametrize(
    ("table", "message"),
    [("onset,label\n1000,a\n3500,b\n", "are outside"), ("1,a\n3,b\n", "Name one column onset")],
)
def test_invalid_event_table_is_rejected(tmp_path, table, message):
    with pytest.raises(AmanetError, match=message):
        read(write_recording(tmp_path / "run.edf", REFERENCE), event_file=write_table(tmp_path, table))
