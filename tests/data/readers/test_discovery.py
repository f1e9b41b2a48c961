import mne
import pytest
from data.writers import (
    make_noise,
    make_raw,
    make_recording,
    write_edf,
    write_gdf,
    write_npz,
    write_recording,
)

from amanet.data.readers.discovery import (
    find_recordings,
    get_source_path,
    get_source_paths,
    get_subject_code,
    read_subject_code,
    read_subject_names,
)
from amanet.data.selection import Selection


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
@pytest.mark.parametrize(
    ("patient", "expected"),
    [("P07 F 02-MAY-1951 Doe_Jane", "P07"), ("Subject 7", "Subject 7"), ("X X X X", None), ("", None)],
)
def test_edf_subject_code_requires_only_the_header(tmp_path, suffix, patient, expected):
    path = write_edf(tmp_path / f"a{suffix}", [("Cz", "uV", 100, range(100))], patient=patient)
    path.write_bytes(path.read_bytes()[:256])
    assert read_subject_code(path, Selection()) == expected


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("patient", "expected"), [("A05 Doe", "A05"), ("X   X", None), ("", None)])
def test_gdf_subject_code(tmp_path, version, patient, expected):
    path = write_gdf(
        tmp_path / "a.gdf", make_noise(1, 100), 100, ["Cz"], [], version=version, patient=patient
    )
    assert read_subject_code(path, Selection()) == expected


@pytest.mark.parametrize(
    ("subject_info", "expected"),
    [({"his_id": "P07", "id": 3}, "P07"), ({"id": 3}, "3"), ({"his_id": "0", "id": 0}, None), (None, None)],
)
def test_fif_files_and_mne_objects_have_the_same_subject_code(tmp_path, subject_info, expected):
    raw = make_raw(make_recording(n_cues=2))
    raw.info["subject_info"] = subject_info
    for source in raw, mne.Epochs(raw):
        source.save(tmp_path / "a.fif", overwrite=True)
        assert get_subject_code(source) == read_subject_code(tmp_path / "a.fif", Selection()) == expected


def test_source_paths_of_mne_objects(tmp_path):
    recording = make_recording(n_cues=2)
    paths = [write_recording(tmp_path / name, recording) for name in ("a.fif", "b.fif")]
    raws = [mne.io.read_raw(path) for path in paths]
    mne.Epochs(raws[0]).save(tmp_path / "a-epo.fif")
    assert get_source_path(raws[0]) == paths[0]
    assert get_source_path(mne.read_epochs(tmp_path / "a-epo.fif")) == tmp_path / "a-epo.fif"
    assert get_source_paths(concatenated := mne.concatenate_raws(raws)) == paths
    assert [get_source_path(source) for source in (concatenated, make_raw(recording), recording)] == [
        None
    ] * 3


def test_subject_names_are_empty_unless_the_format_defines_them(tmp_path):
    assert read_subject_names(write_npz(tmp_path / "a.npz", subject=[4, 2] * 5), Selection()) == ["4", "2"]
    assert read_subject_names(write_npz(tmp_path / "b.npz"), Selection()) == []
    assert read_subject_names(tmp_path / "A01T.gdf", Selection()) == ["A01"]


def test_subdirectories_are_searched_only_if_the_top_level_has_no_recordings(tmp_path):
    for name in "s10/a.edf", "s2/a.edf", ".trash/a.edf":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert find_recordings(tmp_path, Selection()) == [tmp_path / "s2/a.edf", tmp_path / "s10/a.edf"]
    (tmp_path / "b.edf").touch()
    assert find_recordings(tmp_path, Selection()) == [tmp_path / "b.edf"]
