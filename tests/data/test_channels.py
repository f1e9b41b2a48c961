import pytest

from amanet.data.channels import (
    find_channels,
    get_grid_position,
    infer_channel_type,
    match_channels,
    standardize_channel_names,
)
from amanet.exceptions import AmanetError


@pytest.mark.parametrize("spelling", ["C3", "c3", "C3..", "EEG:C3", "EEG-C3", "EEG C3-REF", "C3-A2", " C3 "])
def test_site_spellings_match(spelling):
    assert match_channels(["C3"], ["FC3", "C3-C4", "C3h", spelling], source="a") == [3]


def test_legacy_site_names_and_padded_numbers_match():
    assert find_channels(["T7", "EEG 1", "EEG 10", "Oz"], ["EEG 010", "T3", "eeg001"]) == [1, 2, 0, None]


def test_two_derivations_of_a_site_match_neither():
    names = standardize_channel_names(["C3-A1", "C3-A2", "FP1"], {}, "a")
    assert (names, find_channels(["C3"], names)) == (("C3-A1", "C3-A2", "Fp1"), [None])


def test_renaming_can_swap_but_not_merge():
    assert standardize_channel_names(["C3", "C4"], {"c3": "C4", "c4": "C3"}, "a") == ("C4", "C3")
    with pytest.raises(AmanetError, match="several channels named C4"):
        standardize_channel_names(["C3", "C4"], {"C3": "C4"}, "a")


@pytest.mark.parametrize(
    ("channel_type", "names"),
    [
        ("eeg", ["Fz", "A1", "E12", "EEG 3", "EEG M1", "EXG Channel 0", "ch7"]),
        ("eog", ["HEOG", "EOG:ch01", "LOC-A2", "IO1"]),
        ("trigger", ["Status", "STI 014", "TRIGGER", "Marker0"]),
        ("other", ["ECG", "EMG_RH", "M2", "Right AUX", "Erg1", "Accel X", "GYROX", "CQ_AF3"]),
    ],
)
def test_channel_type_is_inferred_from_the_name(channel_type, names):
    assert [infer_channel_type(name) for name in names] == [channel_type] * len(names)


def test_grid_positions_follow_the_10_10_system():
    assert [get_grid_position(name) for name in ("C3", "Cz", "FC4", "T3", "E1")] == [
        (-2, 0),
        (0, 0),
        (2, 1),
        (-4, 0),
        None,
    ]
