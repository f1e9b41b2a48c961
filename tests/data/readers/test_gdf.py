"""GDF and the conventions of BCI Competition IV."""

import struct

import numpy as np
import pytest
from data.writers import make_noise, write_gdf
from scipy.io import savemat

from amanet.data.readers.dispatch import read
from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.exceptions import AmanetError

NAMED_2A = {0: "Fz", 7: "C3", 9: "Cz", 11: "C4", 19: "Pz"}
LABELS = [4, 2, 1, 3, 2, 1]


def write_2a(path, has_labels=True, seed=0):
    """Write two runs of three 8 s trials, each after 100 samples at -100 µV. Trial 2 is rejected."""
    numbers = iter(range(17))
    names = [f"EEG-{NAMED_2A[row] if row in NAMED_2A else next(numbers)}" for row in range(22)]
    signal, events = make_noise(25, 5000, seed), []
    for run, start in enumerate((0, 2500)):
        signal[:, start : start + 100] = -100
        events.append((start, 32766))
        for trial in range(3):
            first = start + 100 + 800 * trial
            events += [(first, 768), (first + 200, 768 + LABELS[3 * run + trial] if has_labels else 783)]
    events.append((900, 1023))
    return write_gdf(path, signal, 100, [*names, "EOG-left", "EOG-central", "EOG-right"], sorted(events))


def load_subject(path, labelled=True, **options):
    return open_subjects(path, Selection(**options), labelled=labelled)[0].load()


@pytest.mark.parametrize(
    ("version", "unit", "factor"), [(1, "uV", 1), (1, "µV", 1), (1, "mV", 1e3), (2, "mV", 1e3), (2, "V", 1e6)]
)
def test_units_of_both_versions_give_microvolts(tmp_path, version, unit, factor):
    signal = make_noise(2, 300)
    path = write_gdf(
        tmp_path / "a.gdf", signal / factor, 100, ["C3", "C4"], [(50, 5)], version=version, unit=unit
    )
    recording = read(path)
    np.testing.assert_allclose(recording.signal, signal, atol=1e-3)
    assert (recording.event_names.tolist(), recording.event_onsets.tolist()) == (["5"], [0.5])


def test_third_header_and_float_record_duration(tmp_path):
    signal = make_noise(2, 300)
    path = write_gdf(tmp_path / "a.gdf", signal, 100, ["C3", "C4"], [(50, 5)])
    content = bytearray(path.read_bytes())
    content[:8], content[184], content[768:768] = b"GDF 2.51", 4, bytes(256)
    struct.pack_into("<d", content, 244, 0.4)
    path.write_bytes(content)
    recording = read(path)
    np.testing.assert_allclose(recording.signal, signal, atol=1e-3)
    assert (recording.sfreq, recording.event_onsets.tolist()) == (250, [0.2])


def test_training_file_requires_no_options(tmp_path):
    data = load_subject(write_2a(tmp_path / "A01T.gdf"))
    trials = data.cut(None)
    assert trials.y.tolist() == ["tongue", "left_hand", "feet", "right_hand", "left_hand"]
    assert (trials.run.tolist(), trials.position.tolist()) == (list("11222"), [1, 3, 4, 5, 6])
    assert (len(trials.ch_names), trials.ch_names[1], trials.ch_names[7]) == (22, "FC3", "C3")
    assert data.eog_names == ("EOG-left", "EOG-central", "EOG-right")
    assert len(load_subject(tmp_path / "A01T.gdf", keep_rejected=True)) == 6


def test_trials_overlapping_run_gaps_are_dropped(tmp_path):
    trials = load_subject(write_2a(tmp_path / "A01T.gdf"), window=(-2.5, 1), keep_rejected=True).cut(None)
    assert trials.position.tolist() == [2, 3, 5, 6]


@pytest.mark.parametrize("subdirectory", [".", "true_labels", "elsewhere"])
def test_labels_come_from_the_separate_file(tmp_path, subdirectory):
    (tmp_path / subdirectory).mkdir(exist_ok=True)
    savemat(tmp_path / subdirectory / "A01E.mat", {"classlabel": np.array(LABELS, np.uint8)[:, None]})
    labels = tmp_path / subdirectory if subdirectory == "elsewhere" else None
    data = load_subject(write_2a(tmp_path / "A01E.gdf", has_labels=False), labels=labels)
    assert data.y.tolist() == load_subject(write_2a(tmp_path / "A01T.gdf")).y.tolist()


def test_unlabeled_cues_allow_prediction_but_not_training(tmp_path):
    path = write_2a(tmp_path / "A01E.gdf", has_labels=False)
    assert load_subject(path, labelled=False).y.tolist() == [""] * 5
    with pytest.raises(AmanetError, match="`labels`"):
        load_subject(path)


@pytest.mark.parametrize(
    ("name", "stored", "message"),
    [
        ("A01T.mat", {"classlabel": LABELS}, "does not match A01E"),
        ("A01E.mat", {"classlabel": LABELS[1:]}, "has 5 labels"),
        ("A01E.mat", {"data": LABELS}, "has no variable classlabel"),
    ],
)
def test_mismatched_label_file_is_rejected(tmp_path, name, stored, message):
    savemat(tmp_path / name, stored)
    with pytest.raises(AmanetError, match=message):
        read(write_2a(tmp_path / "A01E.gdf", has_labels=False), labels=tmp_path / name)


def test_file_names_give_subjects_sessions_and_the_official_split(tmp_path):
    names = ("B0101T", "B0104E", "B0201T")
    subjects = open_subjects(
        [write_2a(tmp_path / f"{name}.gdf", seed=seed) for seed, name in enumerate(names)]
    )
    assert [subject.name for subject in subjects] == ["B01", "B02"]
    data = subjects[0].load()
    assert data.cut(None).session.tolist() == ["1"] * 5 + ["4"] * 5
    assert data.official_test.tolist() == [False] * 5 + [True] * 5


def test_excessive_channel_count_is_rejected(tmp_path):
    path = write_gdf(tmp_path / "a.gdf", make_noise(1, 100), 100, ["Cz"], [], version=1)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 252, 2**32 - 1)
    path.write_bytes(content)
    with pytest.raises(AmanetError, match="the limit is 1,024"):
        read(path)
