import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.decoding.montage import (
    TEMPLATE_SITES,
    MontageError,
    compute_site_weights,
    find_mirror_channels,
    select_decoded_channels,
)

OTHER_SITES = ("Fp1", "Fp2", "F7", "F8", "T7", "T8", "O1", "O2", "TP9", "EEG 1", "FCC3h", "CCP4h", "F1", "P6")


def list_sites(ch_names):
    return [{TEMPLATE_SITES[i] for i in np.flatnonzero(row)} for row in compute_site_weights(ch_names)]


@pytest.mark.parametrize(
    ("ch_names", "expected"),
    [
        (["c4", "EEG C3-Ref", "Cz.."], [{"C4"}, {"C3"}, {"Cz"}]),
        (["C3-Cz", "C4-Cz"], [{"C3"}, {"C4"}]),
        (["C3-Cz", "Cz-C4"], [{"C3"}, {"C4"}]),
        (["C3-Fp1", "C4-Fp1", "Cz-Fp1"], [{"C3"}, {"C4"}, {"Cz"}]),
        (["FC3-CP3", "FCz-CPz", "FC4-CP4"], [{"C3"}, {"Cz"}, {"C4"}]),
        (["F3-C3", "C3-P3", "P3-O1"], [{"FC3"}, {"CP3"}, set()]),
        (["FCC3", "C4h", "T7", "Fp1", "O2"], [{"FC3", "C3"}, {"C2", "C4"}, set(), set(), set()]),
        (["C3", "C3h", "C1", "F5", "P5", "P3"], [{"C3"}, set(), {"C1"}, {"F3"}, set(), {"P3"}]),
    ],
)
def test_channels_map_to_the_nearest_uncovered_sites(ch_names, expected):
    assert list_sites(ch_names) == expected


@pytest.mark.parametrize(
    ("ch_names", "message"),
    [
        (["TP9", "AF7", "AF8", "TP10"], "Place electrodes at C3 and C4"),
        (["F3", "F4", "P3", "P4"], "sensorimotor"),
        (["C3", "O1"], "two channels"),
        (["EEG 1", "EEG 2"], "`rename='EEG 1=C3,EEG 2=C4'`"),
    ],
)
def test_unusable_montage_is_rejected_with_a_remedy(ch_names, message):
    with pytest.raises(MontageError, match=message):
        compute_site_weights(ch_names)


@given(
    st.sets(st.sampled_from(TEMPLATE_SITES + OTHER_SITES)).flatmap(
        lambda s: st.permutations(sorted(s | {"C3", "C4"}))
    )
)
def test_mapping_is_independent_of_the_order_and_of_unselected_channels(ch_names):
    expected = dict(zip(sorted(ch_names), list_sites(sorted(ch_names)), strict=True))
    selected = select_decoded_channels(ch_names)
    assert list_sites(selected) == [expected[name] for name in selected]
    assert {name for name, sites in expected.items() if sites} <= set(selected)
    assert "EEG 1" not in selected


def test_mirror_requires_a_counterpart_for_every_channel():
    assert find_mirror_channels(["C4", "Cz", "FC3-CP3", "C3", "FC4-CP4"]).tolist() == [3, 1, 4, 0, 2]
    for ch_names in (["C3", "Cz"], ["Cz", "Pz"], ["C3", "C4", "EEG 1"], ["C3-A1", "C3-A2", "C4"]):
        assert find_mirror_channels(ch_names) is None
