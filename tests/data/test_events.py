import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from amanet.data.events import (
    format_events_option,
    infer_class_mapping,
    is_start_end_pair,
    parse_events,
    suggest_class_mapping,
)
from amanet.exceptions import AmanetError

MARKERS = [
    "T1",
    "T2",
    "switch,3,0",
    "switch,3,1",
    "a=b",
    "Stimulus/S  1",
    "Stimulus/S 12",
    "Response/R  1",
    "-1",
    *["up", "UP", "a", "A"],
]
SHUFFLED = list("1122121221")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T1=left, T2=right", {"T1": "left", "T2": "right"}),
        (["t1=hand", "T2=hand"], {"T1": "hand", "T2": "hand"}),
        ("T1,T2", {"T1": "T1", "T2": "T2"}),
        ("switch,3,0=up,switch,3,1=down", {"switch,3,0": "up", "switch,3,1": "down"}),
        (["switch,3,0", "a=b"], {"switch,3,0": "switch,3,0", "a=b": "a=b"}),
        ("up=1,a=2", {"up": "1", "UP": "1", "a": "2"}),
        ("a=b=c", {"a=b": "c"}),
        ("S1=left,12=right", {"Stimulus/S  1": "left", "Stimulus/S 12": "right"}),
        ({"T1": 0, "T9": 1}, {"T1": "0", "T9": "1"}),
    ],
)
def test_events_are_parsed_against_the_files_markers(text, expected):
    assert parse_events(text, MARKERS) == expected


@pytest.mark.parametrize("text", ["T1=", "=left", "T1=left,T1=right"])
def test_malformed_events_are_rejected(text):
    with pytest.raises(AmanetError, match="`events`"):
        parse_events(text, MARKERS)


def test_formatted_events_option_round_trips():
    classes = {"-1": "-1", "switch,3,0": "up", "T1": "T1"}
    values = [word.removeprefix("--events=") for word in format_events_option(classes) if word != "--events"]
    assert parse_events(values, MARKERS) == classes


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        (["768", "769", "781", "768", "770"], ["left_hand", "right_hand"]),
        (["Trial start", "LeftHand", "rest", "Trial start", "both_feet"], ["LeftHand", "both_feet", "rest"]),
        (["left", "LEFT", "left", "right"], ["left", "left", "right"]),
        (["hello", *SHUFFLED], ["1", "2"]),
        ([marker for cue in SHUFFLED for marker in ("T0", f"T{cue}")], None),
        (list("1212121212"), None),
        (["769", "770", "780"], None),
        (["left", "right", "arithmetic", "arithmetic"], None),
        ([], None),
    ],
)
def test_classes_are_inferred_only_if_unambiguous(markers, expected):
    mapping = infer_class_mapping([markers])
    assert (mapping and list(mapping.values())) == expected


def test_suggestion_ignores_a_rest_marker_between_cues():
    assert list(suggest_class_mapping([marker for cue in SHUFFLED for marker in ("T0", f"T{cue}")])) == [
        "T1",
        "T2",
    ]


@given(st.lists(st.sampled_from("123"), min_size=15, max_size=60), st.sets(st.integers(0, 44), max_size=2))
def test_trial_start_and_end_markers_are_not_suggested(cues, lost):
    markers = [marker for cue in cues for marker in ("1111", cue, "9")]
    markers = ["111", *(marker for index, marker in enumerate(markers) if index not in lost), "99"]
    counts = [markers.count(cue) for cue in "123"]
    assume(min(counts) >= max(3, max(counts) / 4))
    assert list(suggest_class_mapping(markers)) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["trial_start", "trial_end"], []),
        (["block start", "Trial Started", "768", "800"], []),
        (["trial_start", "cue_start {}", "cue_end {}"], ["cue_start 1", "cue_start 2"]),
    ],
)
def test_named_protocol_steps_are_not_suggested(steps, expected):
    assert list(suggest_class_mapping([step.format(cue) for cue in SHUFFLED for step in steps])) == expected


@pytest.mark.parametrize(
    ("markers", "duration", "expected"), [("19", 4, True), ("19", 3, False), (["left", "rest"], 4, False)]
)
def test_start_and_end_alternate_at_unequal_intervals(markers, duration, expected):
    onsets = [6 * trial + offset for trial in range(9) for offset in (0, duration)]
    assert is_start_end_pair(set(markers), list(markers) * 9, onsets) == expected
