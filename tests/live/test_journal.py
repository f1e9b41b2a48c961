import shutil

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amanet import AmanetError, read, recover
from amanet.cli import main
from amanet.live.recording.journal import HEADER, MARKERS, SAMPLES, Journal, check_new_recording

NAMES = ("C3", "left, a=1")
SIGNAL = np.random.default_rng(0).normal(0, 20, (2, 900)).astype(np.float32)
METADATA = {"simulated": True, "classes": {"a,b: é": "a,b: é"}, "window": (0, 1)}


@pytest.fixture(scope="module")
def interrupted_journal(tmp_path_factory):
    """What a recording to me.fif leaves on disk at the moment of a crash."""
    directory = tmp_path_factory.mktemp("journal")
    with Journal(directory / "me.fif", NAMES, 300, METADATA) as journal:
        journal.write(SIGNAL)
        journal.write_marker("a,b: é", 150, 300)
        journal.write_marker("EDGE boundary", 600, 0)
        return shutil.copytree(
            directory / "me.fif.partial", directory / "copy", ignore=shutil.ignore_patterns("lock")
        )


def test_mne_reads_the_journal_as_it_is(interrupted_journal):
    raw = mne.io.read_raw(interrupted_journal / HEADER, verbose="error")
    np.testing.assert_allclose(raw.get_data(units="uV"), SIGNAL, rtol=1e-6)


def test_recovery_gives_what_closing_gives(interrupted_journal, tmp_path):
    shutil.copytree(interrupted_journal, tmp_path / "me.fif.partial")
    with pytest.raises(AmanetError, match="--recover"):
        check_new_recording(tmp_path / "me.fif")
    for path in (recover(tmp_path / "me.fif"), interrupted_journal.with_name("me.fif")):
        recording = read(path)
        np.testing.assert_allclose(recording.signal, SIGNAL, rtol=1e-6)
        assert (recording.ch_names, recording.sfreq, recording.breaks) == (NAMES, 300, (600,))
        assert (recording.event_onsets.tolist(), recording.event_names.tolist()) == ([0.5], ["a,b: é"])
        assert {name: getattr(recording, name) for name in METADATA} == METADATA
        assert not path.with_name("me.fif.partial").exists()


def test_a_single_cue_with_a_long_name_is_saved(tmp_path):
    name = "imagine closing the left hand"
    with Journal(tmp_path / "me.fif", NAMES, 300, METADATA) as journal:
        journal.write(SIGNAL)
        journal.write_marker(name, 150, 300)
    assert read(tmp_path / "me.fif").event_names.tolist() == [name]


@settings(max_examples=15)
@given(name=st.sampled_from([HEADER, MARKERS, SAMPLES]), fraction=st.floats(0, 1))
def test_a_truncated_journal_gives_its_whole_samples_or_one_line(
    interrupted_journal, tmp_path_factory, name, fraction
):
    directory = shutil.copytree(interrupted_journal, tmp_path_factory.mktemp("cut") / "me.fif.partial")
    content = (directory / name).read_bytes()
    (directory / name).write_bytes(content[: round(fraction * len(content))])
    n_samples = (directory / SAMPLES).stat().st_size // 8
    try:
        raw = mne.io.read_raw(recover(directory.with_name("me.fif")), verbose="error")
    except AmanetError:
        assert name == HEADER or n_samples == 0
        assert (directory / SAMPLES).exists()
    else:
        np.testing.assert_allclose(raw.get_data(units="uV"), SIGNAL[:, :n_samples], rtol=1e-6)


def test_a_recording_in_progress_is_left_alone(tmp_path):
    path = tmp_path / "me.fif"
    with Journal(path, NAMES, 300, METADATA) as journal:
        journal.write(SIGNAL)
        for operation in (
            check_new_recording,
            recover,
            lambda path: Journal(path, NAMES, 300, METADATA).__enter__(),
        ):
            with pytest.raises(AmanetError, match="Another amanet"):
                operation(path)
    assert read(path).signal.shape == SIGNAL.shape


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / "me.fif"
    with (
        pytest.raises(AmanetError, match="never overwritten"),
        Journal(path, NAMES, 300, METADATA) as journal,
    ):
        journal.write(SIGNAL)
        path.write_text("existing")
    assert path.read_text() == "existing"
    path.unlink()
    assert read(recover(path)).signal.shape == SIGNAL.shape


def test_any_channel_name_and_eog_channels_are_kept(tmp_path):
    with Journal(
        tmp_path / "me.fif", ("électrode", "電極 gauche très longue"), 300, METADATA, ("Œil",)
    ) as journal:
        journal.write(SIGNAL[[0, 1, 0]])
    recording = read(tmp_path / "me.fif")
    assert (recording.ch_names, recording.eog_names) == (("électrode", "電極 gauche très longue"), ("Œil",))
    np.testing.assert_allclose(recording.eog, SIGNAL[:1], rtol=1e-6)


def test_a_full_disk_keeps_what_was_written(tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / "me.fif", resource.getrlimit(resource.RLIMIT_FSIZE)
    large = np.tile(SIGNAL, 300)
    resource.setrlimit(resource.RLIMIT_FSIZE, (large.nbytes + 1001, limits[1]))
    try:
        with pytest.raises(AmanetError, match="--recover"), Journal(path, NAMES, 300, METADATA) as journal:
            journal.write(large)
            journal.write(SIGNAL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read(recover(path)).signal.shape[1] == large.shape[1] + 125


def test_recovery_can_write_to_another_directory(interrupted_journal, tmp_path, monkeypatch):
    shutil.copytree(interrupted_journal, tmp_path / "full" / "me.fif.partial")
    save, directories = mne.io.BaseRaw.save, []
    monkeypatch.setattr(
        mne.io.BaseRaw, "save", lambda raw, path: directories.extend(path.parents) or save(raw, path)
    )
    out = tmp_path / "other" / "saved.fif"
    assert (
        main(["record", "--recover", "--out", str(tmp_path / "full" / "me.fif"), "--recover-to", str(out)])
        == 0
    )
    np.testing.assert_allclose(read(out).signal, SIGNAL, rtol=1e-6)
    assert tmp_path / "full" not in directories and list(out.parent.iterdir()) == [out]
