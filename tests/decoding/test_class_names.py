import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.decoding.class_names import standardize_classes

SPELLINGS = {
    "left_hand": ["left", "left_hand", "LeftHand", "LH", "769", "left fist", "MI_left", "OVTK_GDF_Left"],
    "right_hand": ["right", "Right Hand", "rh", "770", "imagine right", "hand/right", "right-hand imagery"],
    "both_hands": ["hands", "both_fists", "fists", "Both Hands"],
    "feet": ["feet", "foot", "both feet", "771", "legs"],
    "rest": ["rest", "Idle", "relax"],
    "tongue": ["tongue", "772"],
}


@given(
    st.fixed_dictionaries({}, optional={name: st.sampled_from(texts) for name, texts in SPELLINGS.items()})
)
def test_any_mixture_of_spellings_is_standardized(labels):
    assert standardize_classes(list(labels.values())) == list(labels)


@pytest.mark.parametrize(
    ("labels", "events", "runs", "expected"),
    [
        ([769.0, 770.0], None, (), ["left_hand", "right_hand"]),
        (["L", "R"], None, (), ["left_hand", "right_hand"]),
        (["a", "b"], {"770": "a", "769": "b"}, (), ["right_hand", "left_hand"]),
        ([1, 2], {"right": "1", "left": "2"}, (), ["right_hand", "left_hand"]),
        (["left", "right"], {"770": "left", "769": "right"}, (), ["left_hand", "right_hand"]),
        (["T0", "T1", "T2"], None, (4, 8), ["rest", "left_hand", "right_hand"]),
        (["T1", "T2"], None, (6,), ["both_hands", "feet"]),
    ],
)
def test_labels_are_identified_by_spelling_and_then_by_marker(labels, events, runs, expected):
    assert standardize_classes(labels, events, runs) == expected


@pytest.mark.parametrize(
    ("labels", "events", "runs"),
    [
        (["0", "1"], None, ()),
        (["R", "M"], None, ()),
        (["left_foot", "right_foot"], None, ()),
        (["left", "left_hand"], None, ()),
        (["T1", "T2"], None, ()),
        (["T1", "T2"], None, (4, 6)),
        (["move", "x"], {"769": "move", "770": "move"}, ()),
    ],
)
def test_ambiguous_labels_keep_their_text(labels, events, runs):
    assert standardize_classes(labels, events, runs) == labels
