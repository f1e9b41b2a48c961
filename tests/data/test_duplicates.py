from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from data.writers import write_recording
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from amanet import AmanetError, Recording, Selection, Trials, simulate
from amanet.data.duplicates.detection import compute_signature, find_copies, find_duplicate_trials
from amanet.data.duplicates.encoding import encode_signal
from amanet.data.duplicates.signature import Signature
from amanet.data.subjects import open_subjects
from amanet.data.trials import assign_trial_ids, concatenate_trials

SFREQ = 160.0
MOTOR = ("C3", "Cz", "C4")
CHANNELS = ("Fz", "FC3", "FCz", "FC4", *MOTOR, "CP3", "CPz", "CP4", "O1", "O2", "T7")
N_TRIALS = 16
TIMES = np.arange(640) / SFREQ


@cache
def make_recording(seed=0, name="original.edf"):
    """Return noise with a cue every 8 s, so that half of the signal is outside the 4 s trials."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(len(CHANNELS), int((8 * N_TRIALS + 4) * SFREQ)))
    eeg = 5 * signal.lfilter([1], [1, -0.9], noise + noise[0])
    onsets, labels = 1 + 8 * np.arange(N_TRIALS), np.resize(["left", "right"], N_TRIALS)
    return Recording(eeg.astype(np.float32), SFREQ, CHANNELS, onsets, labels, name=name)


def cut_trials(recording, **options):
    return open_subjects(recording, Selection(**options))[0].load().cut(None)


def convert_to_array(trials):
    """Return the trials in reverse order and without their origin, as the estimator receives them."""
    return Trials(trials.X[::-1], trials.y[::-1], trials.sfreq, trials.ch_names)


def apply_filter(recording, band, method):
    sos = signal.butter(4, band, "bandpass", fs=SFREQ, output="sos")
    return replace(recording, signal=method(sos, recording.signal))


def derive_bipolar(recording, pairs, names=None):
    indices = np.array([[CHANNELS.index(name) for name in pair.split("-")] for pair in pairs])
    return replace(recording, signal=np.subtract(*recording.signal[indices.T]), ch_names=names or pairs)


def make_noise_trials(seed, interference=0.0, n_times=640):
    X = np.random.default_rng(seed).normal(size=(20, 3, n_times)) + interference
    return Trials(X.astype(np.float32), np.resize(["a", "b"], 20), SFREQ, MOTOR)


TRANSFORMS = {
    "average reference": lambda r: replace(r, signal=r.signal - r.signal.mean(axis=0)),
    "T7 reference": lambda r: replace(r, signal=r.signal[:-1] - r.signal[-1], ch_names=CHANNELS[:-1]),
    "bipolar chain": lambda r: derive_bipolar(r, ("C3-T7", "T7-O1", "O1-C4", "O2-O1", "Fz-O2")),
    "bipolar named by site": lambda r: derive_bipolar(r, ("FC3-CP3", "FCz-CPz", "FC4-CP4"), MOTOR),
    "zero-phase 1-40 Hz": lambda r: apply_filter(r, (1, 40), signal.sosfiltfilt),
    "causal 8-30 Hz": lambda r: apply_filter(r, (8, 30), signal.sosfilt),
    "resampled": lambda r: replace(r, signal=signal.resample_poly(r.signal, 25, 64, axis=1), sfreq=62.5),
    "rescaled and rounded": lambda r: replace(r, signal=np.round(5000 - 0.5 * r.signal)),
    "cropped": lambda r: replace(r, signal=r.signal[:, 77:], event_onsets=r.event_onsets - 77 / SFREQ),
    "shifted markers": lambda r: replace(r, event_onsets=r.event_onsets + 0.53),
    "reordered channels": lambda r: replace(r, signal=r.signal[::-1], ch_names=CHANNELS[::-1]),
}


@pytest.mark.parametrize("change", TRANSFORMS)
def test_modified_copy_is_recognized_as_recording_and_as_array(change):
    signature = Signature.concatenate(
        compute_signature(make_recording(seed, f"{seed}.edf")) for seed in (1, 0)
    )
    copy = replace(TRANSFORMS[change](make_recording()), name="copy.fif")
    assert "(copy.fif repeats the signal of 0.edf)" in find_copies(copy, signature).describe()
    assert find_copies(convert_to_array(cut_trials(copy)), signature).mask.mean() > 0.5
    assert not find_copies(TRANSFORMS[change](make_recording(2)), signature)


def test_file_is_recognized_under_any_window_and_channels():
    signature = compute_signature(cut_trials(make_recording(), window=(0, 2), channels="C3,C4"))
    assert find_copies(cut_trials(make_recording(), window=(4, 6), channels="T7,Fz"), signature).mask.all()


@pytest.mark.parametrize("channels", ["C3,C4", "FC3,FC4", "O1,O2,T7"])
def test_array_of_few_channels_is_recognized(channels):
    trials = convert_to_array(cut_trials(make_recording(), channels=channels))
    assert find_copies(trials, compute_signature(make_recording()))
    assert find_copies(make_recording(), compute_signature(trials))


def test_array_without_channel_names_is_recognized():
    trials = convert_to_array(cut_trials(make_recording()))
    unnamed = replace(trials, ch_names=tuple(f"EEG {number}" for number in range(1, len(CHANNELS) + 1)))
    assert find_copies(unnamed, compute_signature(make_recording()))


@settings(max_examples=10)
@given(
    subset=st.sets(st.integers(0, N_TRIALS - 1), min_size=2, max_size=N_TRIALS - 1), as_array=st.booleans()
)
def test_only_the_training_part_of_a_recording_is_a_copy(subset, as_array):
    trials = cut_trials(make_recording(), window=(0, 8))  # contiguous
    trials = convert_to_array(trials) if as_array else trials
    mask = find_copies(trials, compute_signature(trials[np.array(list(subset))])).mask
    assert set(np.flatnonzero(mask)) == subset


def test_concatenated_trials_keep_their_recordings():
    trials = concatenate_trials([cut_trials(make_recording(seed), channels="T7,Fz") for seed in (0, 1)])
    assert find_copies(trials, compute_signature(make_recording(1))).mask.tolist() == [0] * 16 + [1] * 16


INTERFERENCE = {
    "mains": np.outer([1, 0.2, -1], np.sin(2 * np.pi * 50 * TIMES)),
    "railway": np.outer([1, 0.2, -1], np.sin(2 * np.pi * 16.7 * TIMES)),
    "tones": np.sin(2 * np.pi * np.outer([11.3, 17.9, 25.3], TIMES)) + np.sin(2 * np.pi * 22.6 * TIMES),
    "square wave": np.outer([1, 0.2, -1], TIMES % 1 < 0.5),
    "spike": np.outer([10, 2, -10], TIMES == 2),
}


@pytest.mark.parametrize("kind", INTERFERENCE)
@settings(max_examples=6)
@given(seed=st.integers(1, 10**6), exponent=st.floats(-1, 3))
def test_shared_interference_is_not_a_copy(kind, seed, exponent):
    known, new = (make_noise_trials(number, 10**exponent * INTERFERENCE[kind]) for number in (0, seed))
    assert not find_copies(new, compute_signature(known))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda X: np.where((TIMES > 1) & (TIMES < 2.5), np.nan, X),
        lambda X: X * (TIMES < 2.5),
        lambda X: X * (TIMES > 1),
        lambda X: X * np.array([[1], [0], [0]]),
        lambda X: (X + 3 * np.sin(np.pi * TIMES)).clip(-1, 1),
        lambda X: np.where(TIMES == 2, 1e30, X),
    ],
    ids=["dropout", "trailing zeros", "leading zeros", "flat channels", "clipping", "outlier"],
)
def test_shared_defects_neither_cause_nor_prevent_a_match(corrupt):
    known, new = (replace(trials, X=corrupt(trials.X)) for trials in map(make_noise_trials, (0, 1)))
    assert not find_copies(new, compute_signature(known))
    assert not len(find_duplicate_trials(new))
    assert find_copies(known, compute_signature(known)).mask.mean() > 0.9


def test_simulations_with_different_seeds_are_distinct():
    signature = compute_signature(simulate(20))
    assert find_copies(simulate(20), signature)
    assert not find_copies(simulate(20, seed=1), signature)
    assert not find_copies(simulate(20, person=1), signature)


@pytest.mark.parametrize("n_times", [2, 80, 159, 160, 170, 200])
def test_exact_copies_of_short_trials_are_recognized(n_times):
    trials = make_noise_trials(0, n_times=n_times)
    assert find_copies(trials, compute_signature(trials[:10])).mask.tolist() == [1] * 10 + [0] * 10


def test_exact_copies_of_narrowband_trials_are_recognized():
    sos = signal.butter(4, (8, 11), "bandpass", fs=SFREQ, output="sos")
    trials = make_noise_trials(0)
    trials = replace(trials, X=30 * signal.sosfiltfilt(sos, trials.X))
    signature = Signature.from_arrays(
        Signature.concatenate([compute_signature(trials[:10]).remove_names()]).to_arrays()
    )
    assert find_copies(trials, signature).mask.tolist() == [1] * 10 + [0] * 10
    with pytest.raises(AmanetError, match="contain the same signal"):
        open_subjects([trials, trials[5:]])[0].load()


def test_fingerprints_of_format_1_identify_exact_trials():
    trials = make_noise_trials(0)
    copies = find_copies(trials, Signature(), assign_trial_ids(trials).fingerprint[:3])
    assert copies.describe().startswith("3 of these 20 trials")


def test_signature_is_compact_and_survives_serialization():
    recording = make_recording(name="/home/ada/sujet-é.edf")
    signature = Signature.from_arrays(compute_signature(recording).to_arrays())
    assert signature.names == ("sujet-é.edf",)
    assert signature.nbytes <= 32 * recording.duration
    assert find_copies(recording, signature).seconds == pytest.approx(recording.duration, abs=1)
    assert not Signature.from_arrays(Signature().to_arrays())


@pytest.mark.parametrize("key", ["names", "segments", "codes"])
def test_inconsistent_signature_arrays_are_rejected(key):
    arrays = Signature.concatenate(compute_signature(make_recording(0, name)) for name in "ab").to_arrays()
    for corrupted in (arrays[key][:1], arrays[key].astype(float)):
        with pytest.raises(ValueError, match=r"signature|reshape"):
            Signature.from_arrays(arrays | {key: corrupted})


def test_encoding_matches_the_codes_in_saved_models():
    times = np.arange(480) / SFREQ
    X = np.sin(2 * np.pi * (10 * times + np.outer([3, 1], times**2)))[None]
    assert encode_signal(X, SFREQ, ("C3", "C4"))[0, 0, ::16].tolist() == [
        0,
        64,
        213,
        213,
        151,
        237,
        187,
        187,
        34,
        34,
        72,
    ]


@pytest.mark.parametrize("change", ["average reference", "causal 8-30 Hz", "shifted markers"])
def test_copies_among_files_are_rejected(change, tmp_path):
    first = write_recording(tmp_path / "sub-1.edf", make_recording())
    copy = TRANSFORMS[change](make_recording())
    second = write_recording(tmp_path / "sub-2.fif", copy)
    with pytest.raises(AmanetError, match=r"sub-1\.edf \(subject 1\) and sub-2\.fif \(subject 2\) contain"):
        [subject.load() for subject in open_subjects([first, second])]
    copy = replace(copy, name="copy.fif")
    with pytest.raises(AmanetError, match=r"^original\.edf and copy\.fif contain the same signal"):
        open_subjects([make_recording(), make_recording(1, "other.edf"), copy])[0].load()
    with pytest.raises(AmanetError, match=r"repeats training data.*original\.edf and copy\.fif"):
        open_subjects(make_recording(), test=copy)[0].load()
    assert len(open_subjects([make_recording(), copy], labelled=False)[0].load()) == 2 * N_TRIALS


def test_halves_of_a_recording_are_distinct_files():
    recording, middle = make_recording(), 64
    first = replace(recording, signal=recording.signal[:, : int(middle * SFREQ)])
    second = replace(
        recording,
        signal=recording.signal[:, int((middle - 2) * SFREQ) :],  # they share 2 s outside the trials
        event_onsets=recording.event_onsets - middle + 2,
        name="second.edf",
    )
    assert open_subjects(first, test=second)[0].load().is_test.sum() == N_TRIALS / 2
