"""Epoching, filtering, joining of files, and artifact handling."""

from dataclasses import replace

import numpy as np
import pytest
from data.writers import make_noise, make_recording, write_npz
from hypothesis import given
from hypothesis import strategies as st

from amanet.data.arrays import convert_to_trials
from amanet.data.selection import Selection
from amanet.data.subjects import open_subjects
from amanet.data.trials import Trials
from amanet.exceptions import AmanetError
from amanet.signal.preprocessing import Preprocessing

BAND = Preprocessing(250, (8, 30))


def load_data(*sources, labelled=True, **options):
    return open_subjects(sources, Selection(**options), labelled=labelled)[0].load()


def overwrite_samples(recording, rows, start, stop, value):
    signal = recording.signal.copy()
    signal[rows, start:stop] = value
    return replace(recording, signal=signal)


def test_unfiltered_trials_are_the_samples_after_each_cue():
    recording = make_recording()
    trials = load_data(recording, window=(0.5, 2)).cut(None)
    np.testing.assert_array_equal(trials.X[1], recording.signal[:, 750:900])
    assert (trials.tmin, trials.onset[1], trials.y[1]) == (0.5, 7, "right")


def test_recordings_are_filtered_continuously():
    recording = make_recording()
    expected = BAND.transform(recording.signal, recording.sfreq)
    np.testing.assert_allclose(load_data(recording).cut(BAND).X[3], expected[:, 4250:5250], atol=1e-5)


def test_epoched_data_is_filtered_from_the_first_sample():
    trials = convert_to_trials(make_noise(12, 200).reshape(4, 3, 200), [0, 1, 0, 1], 100)
    np.testing.assert_array_equal(
        load_data(trials, window=(0.4, 2)).cut(BAND).X, BAND.transform(trials.X, 100)[..., 100:]
    )
    with pytest.raises(AmanetError, match="its trials span 0 to 2 s"):
        load_data(trials).cut(BAND, window=(-1, 0))


def test_offsets_leave_no_transient_at_the_start_or_after_a_break():
    recording = replace(make_recording(breaks=(700,)), event_onsets=[0, 7], event_names=["left", "right"])
    offsets = np.where(np.arange(recording.signal.shape[1]) < 700, 250_000, -250_000)
    shifted = replace(recording, signal=recording.signal + offsets)
    np.testing.assert_allclose(load_data(shifted).cut(BAND).X, load_data(recording).cut(BAND).X, atol=0.05)


def test_preprocessing_is_causal():
    recording = make_recording()
    changed = overwrite_samples(
        recording, slice(None), 601, None, make_noise(3, recording.signal.shape[1] - 601, seed=1)
    )
    np.testing.assert_array_equal(load_data(changed).cut(BAND).X[0], load_data(recording).cut(BAND).X[0])


@given(st.lists(st.integers(1, 5199), max_size=3), st.floats(-1, 1), st.floats(0.2, 4))
def test_exactly_the_trials_that_cross_no_break_are_kept(breaks, start, length):
    trials = load_data(make_recording(breaks=tuple(breaks)), window=(start, start + length)).cut(BAND)
    starts = 200 + 500 * np.arange(10) + round(start * 100)
    expected = [
        not any(first < boundary < first + round(length * 100) for boundary in breaks) for first in starts
    ]
    assert trials.position.tolist() == (np.flatnonzero(expected) + 1).tolist()


def test_trial_selection_is_independent_of_cut_arguments():
    recording = make_recording(eog=make_noise(1, 5200, seed=3), eog_names=("VEOG",), breaks=(1300,))
    data = load_data(recording)
    eeg, eog = data.cut(BAND), data.cut(None, window=(-3, 0), channels=["veog"])
    assert eeg.fingerprint.tolist() == eog.fingerprint.tolist()
    assert len(set(eeg.fingerprint)) == len(eeg) == 9
    np.testing.assert_array_equal(eog.X[1], recording.eog[:, 400:700])
    with pytest.raises(AmanetError, match="no signal for the window"):
        data.cut(BAND, window=(0, 9))


def test_files_join_by_channel_name_across_spellings_orders_and_rates():
    first, second = (
        make_recording(("C3", "Cz", "C4", "Pz")),
        make_recording(("EEG:C4", "c3..", "EEG 9"), sfreq=128.0, seed=1),
    )
    data = load_data(first, second, rename="EEG 9=Cz")
    trials = data.cut(BAND)
    assert (trials.ch_names, trials.X.shape) == (("C3", "Cz", "C4"), (20, 3, 1000))
    np.testing.assert_array_equal(trials.X[10:, 2], load_data(second).cut(BAND).X[:, 0])
    assert "Pz" in " ".join(data.notes)


def test_missing_channel_error_names_the_file_and_the_remedy():
    data = load_data(
        make_recording(name="day1"),
        make_recording(("C3", "Cz", "EEG 4"), name="day2", seed=1),
        labelled=False,
    )
    assert data.cut(BAND, channels=["cz", "C3"]).X.shape == (20, 2, 1000)
    with pytest.raises(
        AmanetError, match=r"day2 has no channel C4, which the model requires.*`rename='EEG 4=C4'`"
    ):
        data.cut(BAND, channels=["C3", "C4"])


@pytest.mark.parametrize(
    ("value", "reason"),
    [(0, "flat"), (187500, "flat"), (np.nan, "NaN"), (make_noise(1, 5200).clip(-9, 9), "railed")],
)
def test_one_bad_channel_is_dropped_and_reported(value, reason):
    data = load_data(overwrite_samples(make_recording(), 1, None, None, value))
    assert (data.ch_names, len(data)) == (("C3", "C4"), 10)
    assert f"Cz ({reason})" in " ".join(data.notes)
    with pytest.raises(AmanetError, match="no usable signal on Cz"):
        data.cut(BAND, channels=["C3", "Cz", "C4"])


@pytest.mark.parametrize(("rows", "value"), [(0, np.nan), (1, np.inf), (slice(None), 0)])
def test_a_short_dropout_drops_only_its_trial(rows, value):
    data = load_data(overwrite_samples(make_recording(), rows, 750, 790, value))
    trials = data.cut(BAND)
    assert trials.position.tolist() == [1, *range(3, 11)]
    assert "Dropped 1 trial with NaN, flat or outlier signal: 2." in " ".join(data.notes)
    np.testing.assert_allclose(trials.X[1:], load_data(make_recording()).cut(BAND).X[2:], atol=1e-3)


@pytest.mark.parametrize(
    ("index", "value", "n_kept"),
    [
        (np.s_[3, 0, 5], np.nan, 9),
        (np.s_[:2], np.nan, 8),
        (np.s_[:, :, 5], np.nan, 0),
        (np.s_[:4], np.inf, 0),
        (np.s_[:], 0, 0),
    ],
)
def test_few_bad_trials_are_dropped_and_many_are_an_error(tmp_path, index, value, n_kept):
    X = make_noise(30, 200).reshape(10, 3, 200)
    X[index] = value
    path = write_npz(tmp_path / "a.npz", X=X)
    if n_kept:
        assert np.isfinite(load_data(path).cut(BAND).X).sum() == n_kept * 3 * 500
    else:
        with pytest.raises(AmanetError, match="NaN" if value else "flat"):
            load_data(path)


def test_unlabeled_trials_load_only_for_prediction(tmp_path):
    path = write_npz(tmp_path / "a.npz", y=None)
    assert load_data(path, labelled=False, events={"T1": "left"}).cut(BAND).y.tolist() == [""] * 10
    with pytest.raises(AmanetError, match="without a label"):
        load_data(path)


def test_events_select_and_rename_the_labels_of_epoched_data(tmp_path):
    data = load_data(write_npz(tmp_path / "a.npz", y=np.arange(10) % 3), events="0=rest,2=feet")
    assert data.y.tolist() == ["rest", "feet"] * 3 + ["rest"]


def test_unique_labels_are_rejected_as_classes(tmp_path):
    with pytest.raises(AmanetError, match="10 different labels in 10 trials"):
        load_data(write_npz(tmp_path / "a.npz", y=np.arange(10)))


def test_trials_of_different_lengths_need_a_window(tmp_path):
    paths = write_npz(tmp_path / "a.npz"), write_npz(tmp_path / "b.npz", n_times=150, seed=1)
    with pytest.raises(AmanetError, match=r"`window=\(0, 1\.5\)`"):
        load_data(*paths)
    assert load_data(*paths, window=(0, 1.5)).cut(None).X.shape == (20, 3, 150)


def test_ambiguous_or_absent_classes_list_the_events():
    recording = replace(make_recording(), event_names=["T0", "T1", "T0", "T2"] * 2 + ["T0", "T1"])
    with pytest.raises(AmanetError, match=r"T0 × 5, T1 × 3, T2 × 2.*`events='T\d=left,T\d=right"):
        load_data(recording)
    with pytest.raises(AmanetError, match="no event T3"):
        load_data(recording, events="T1=left,T3=right")


def test_trials_that_overlap_are_reported():
    assert "8 of its trials overlap" in " ".join(load_data(make_recording(), window=(0, 6)).notes)
    assert "overlap" not in " ".join(load_data(make_recording(), window=(0, 5)).notes)


def test_two_classes_at_one_onset_are_rejected():
    with pytest.raises(AmanetError, match="both left and right at 2 s"):
        load_data(replace(make_recording(), event_onsets=[2, 2], event_names=["left", "right"]))


@pytest.mark.parametrize("window", [(4, 0), (0, float("nan")), (0, 1e9), (0, 0.001), (0, 600)])
def test_invalid_windows_are_rejected(window):
    with pytest.raises(AmanetError, match="`window"):
        load_data(make_recording(), window=window)


@given(st.floats(5, 38), st.sampled_from([-1, 1]), st.sampled_from([1, 3, 39]))
def test_outlier_samples_drop_only_their_trial(exponent, sign, length):
    recording = make_recording()
    corrupted = overwrite_samples(recording, 1, 800, 800 + length, sign * 10**exponent)
    for clean, with_outliers in (
        (recording, corrupted),
        (load_data(recording).cut(None), cut_without_screening(corrupted)),
    ):
        trials = load_data(with_outliers).cut(BAND)
        assert trials.position.tolist() == [1, *range(3, 11)]
        np.testing.assert_allclose(trials.X, np.delete(load_data(clean).cut(BAND).X, 1, axis=0), atol=0.01)


def cut_without_screening(recording):
    X = np.stack([recording.signal[:, start : start + 400] for start in range(200, 5000, 500)])
    return Trials(X, recording.event_names, recording.sfreq, recording.ch_names)
