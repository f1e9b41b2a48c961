import json
import pickle
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from decoding_helpers import ALIGNED, PAPER, fit_decoder, make_trials
from hypothesis import given, settings
from hypothesis import strategies as st

from amanet import AmanetError, Decoder, Recipe, load
from amanet.data.duplicates.signature import Signature
from amanet.decoding import serialization
from amanet.decoding.model_header import ModelHeader

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "me.amanet"
    replace(
        fit_decoder(replace(PAPER, align=True)), events={"T1": "left", "T2": "right"}, threshold=0.7
    ).save(path)
    return path


def rewrite_model_file(model_path, change):
    """Return a copy with a valid checksum, after `change(header, arrays)`."""
    text, arrays = serialization.read_model_file(model_path)
    change(header := json.loads(text), arrays)
    path = model_path.with_name("changed.amanet")
    path.write_bytes(serialization.encode_model_file(json.dumps(header), arrays))
    return path


def encode_with_dtype(dtype, n_items):
    """Return a safetensors file with a two-byte array of a dtype that NumPy lacks."""
    entry = {"dtype": dtype, "shape": [n_items], "data_offsets": [0, 2]}
    header = json.dumps({"__metadata__": {"amanet_format": "1"}, "weights": entry}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(2)


def is_accepted(path):
    """Return whether the file loads. It must either give probabilities or raise a one-line error."""
    try:
        probabilities = Decoder.load(path).predict_proba(make_trials()[:2], adapt=True)
    except AmanetError as error:
        assert "\n" not in str(error) and len(str(error)) < 600
        return False
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    return True


@pytest.mark.parametrize("recipe", [ALIGNED, PAPER])
@pytest.mark.parametrize("adapt", [False, True])
def test_round_trip_preserves_predictions(recipe, adapt, tmp_path):
    decoder, trials = fit_decoder(recipe), make_trials(seed=1)
    decoder.save(tmp_path / "me.amanet")
    loaded = Decoder.load(tmp_path / "me.amanet")
    np.testing.assert_array_equal(
        loaded.predict_proba(trials, adapt=adapt), decoder.predict_proba(trials, adapt=adapt)
    )
    assert loaded.recipe == recipe


def test_round_trip_preserves_training_metadata(model_path):
    loaded = Decoder.load(model_path)
    assert (loaded.events, loaded.window, loaded.threshold) == ({"T1": "left", "T2": "right"}, (0, 4), 0.7)
    assert (loaded.ch_names, loaded.sfreq, loaded.simulated) == (("C3", "Cz", "C4"), 250, True)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.amanet")), ids=lambda path: path.stem)
def test_released_model_files_reproduce_stored_predictions(path):
    with np.load(path.with_suffix(".npz")) as stored:
        for adapt, expected in (False, stored["probabilities"]), (True, stored["adapted"]):
            np.testing.assert_allclose(
                load(path).set_params(adapt=adapt).predict_proba(stored["X"]), expected, atol=1e-4
            )


def test_physionet_runs_are_stored_only_if_present(model_path, tmp_path):
    assert "physionet_runs" not in serialization.read_model_file(model_path)[0]
    trials = replace(make_trials(), source=np.array("S001R04.edf"))
    Decoder.fit(trials, ALIGNED, seed=0).align_to(make_trials(1)).save(tmp_path / "me.amanet")
    assert Decoder.load(tmp_path / "me.amanet").physionet_runs == (4,)


def test_failed_save_preserves_existing_file(model_path, monkeypatch):
    before = model_path.read_bytes()

    def write_until_full(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(AmanetError, match="No space"):
        fit_decoder().save(model_path)
    assert model_path.read_bytes() == before and not list(model_path.parent.glob(".*"))


def test_diverged_model_is_not_saved(tmp_path):
    decoder = replace(fit_decoder(), amplitudes=np.full(3, np.nan))
    with pytest.raises(AmanetError, match="not finite"):
        decoder.save(tmp_path / "me.amanet")


@settings(max_examples=150)
@given(data=st.data())
def test_any_modified_byte_is_detected(model_path, data):
    content = bytearray(model_path.read_bytes())
    n_text = len(content[: 8 + int.from_bytes(content[:8], "little")].rstrip())  # spaces pad the JSON
    index = data.draw(st.integers(0, n_text - 1) | st.integers(n_text + 8, len(content) - 1))
    content[index] ^= data.draw(st.integers(1, 255))
    (path := model_path.with_name("flipped.amanet")).write_bytes(content)
    with pytest.raises(AmanetError):
        Decoder.load(path)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:100],
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: b"\xff" * 8 + content[8:],
        lambda content: pickle.dumps({"weights": 1}),
        lambda content: safetensors.numpy.save({"weights": np.ones(2)}),
        lambda content: encode_with_dtype("BF16", n_items=1),
        lambda content: encode_with_dtype("F8_E5M2", n_items=2),
    ],
)
def test_truncated_files_and_other_formats_raise(model_path, corrupt, tmp_path):
    (tmp_path / "bad.amanet").write_bytes(corrupt(model_path.read_bytes()))
    with pytest.raises(AmanetError, match=r"bad\.amanet is corrupted or not a model file"):
        load(tmp_path / "bad.amanet")


def test_missing_oversized_and_newer_files_raise(model_path, tmp_path, monkeypatch):
    for path in tmp_path, tmp_path / "absent.amanet":
        with pytest.raises(AmanetError, match="no model file"):
            load(path)
    (newer := tmp_path / "newer.amanet").write_bytes(safetensors.numpy.save({}, {"amanet_format": "3"}))
    with pytest.raises(AmanetError, match=r"format 3, newer.*Upgrade"):
        load(newer)
    monkeypatch.setattr(serialization, "MAX_FILE_BYTES", 1000)
    with pytest.raises(AmanetError, match="limit"):
        load(model_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header.update(n_times=10**9),
        lambda header, _: header.update(ch_names=[str(number) for number in range(5000)]),
        lambda header, _: header.update(classes=["right", "left"]),
        lambda header, _: header.update(classes=[1, 300], class_type="int8"),
        lambda header, _: header.update(window=[0, 3000]),
        lambda header, _: header["recipe"].update(n_filters=10**6),
        lambda header, _: header["recipe"].update(kernel_sizes=[8] * 1000),
        lambda header, _: header["recipe"].update(window_stride=0),
        lambda header, _: header["recipe"].update(sfreq=1e12),
        lambda header, _: header["recipe"].update(model="os:getcwd"),
        lambda header, _: header["recipe"].update(unknown_field=1),
    ],
)
def test_header_is_validated_before_model_is_restored(model_path, change, monkeypatch):
    monkeypatch.setattr(serialization, "_restore_model", lambda *_: pytest.fail("a model was built"))
    with pytest.raises(AmanetError):
        Decoder.load(rewrite_model_file(model_path, change))


SCALARS = st.none() | st.booleans() | st.integers(-2, 40) | st.integers() | st.floats() | st.text(max_size=4)


def test_rewritten_file_without_changes_is_accepted(model_path):
    assert is_accepted(rewrite_model_file(model_path, lambda *_: None))


def set_header_field(model_path, name, value):
    def change_header(header, _):
        (header["recipe"] if "." in name else header)[name.rpartition(".")[2]] = value

    return rewrite_model_file(model_path, change_header)


@settings(max_examples=80)
@given(
    name=st.sampled_from([*ModelHeader.model_fields, *(f"recipe.{field.name}" for field in fields(Recipe))]),
    value=SCALARS | st.lists(SCALARS, max_size=3) | st.tuples(st.floats(0, 200), st.floats(0, 200)),
)
def test_any_header_value_gives_probabilities_or_a_one_line_error(model_path, name, value):
    is_accepted(set_header_field(model_path, name, value))


@given(threshold=st.floats(-1, 2) | st.floats(), epochs=st.integers(-2, 40) | st.integers())
def test_header_value_is_accepted_exactly_within_range(model_path, threshold, epochs):
    assert is_accepted(set_header_field(model_path, "threshold", threshold)) == (0 <= threshold <= 1)
    assert is_accepted(set_header_field(model_path, "recipe.epochs", epochs)) == (1 <= epochs <= 100_000)


WEIGHTS = {"model.network.classifier.output.bias", "model.network.classifier.output.weight", "model.spatial"}
POSITIVE_ARRAYS = {"alignment.reference", "alignment.scatter", "amplitudes"}
SIGNED_ARRAYS = WEIGHTS | {"alignment.class_offsets"}
HASH_ARRAYS = {"fingerprints"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("corrupt", "expected_accepted"),
    [
        (lambda array: None, set()),
        (lambda array: array.ravel()[1:], {"fingerprints"}),
        (lambda array: array[None], set()),
        (lambda array: array * np.nan, set()),
        (lambda array: array * 0, SIGNED_ARRAYS | HASH_ARRAYS),
        (lambda array: -array, SIGNED_ARRAYS | HASH_ARRAYS),
        (lambda array: array * 1e30, WEIGHTS | POSITIVE_ARRAYS - {"amplitudes"}),
        (lambda array: array.astype(bool), SIGNED_ARRAYS | POSITIVE_ARRAYS),
        (lambda array: array.astype(np.complex64), SIGNED_ARRAYS | POSITIVE_ARRAYS),
    ],
)
def test_corrupted_array_is_accepted_only_if_still_valid(model_path, corrupt, expected_accepted):
    def corrupt_array(name):
        def change_arrays(_, arrays):
            if (corrupted := corrupt(arrays.pop(name))) is not None:
                arrays[name] = corrupted

        return rewrite_model_file(model_path, change_arrays)

    names = POSITIVE_ARRAYS | SIGNED_ARRAYS | HASH_ARRAYS
    assert {name for name in names if is_accepted(corrupt_array(name))} == expected_accepted
    is_accepted(corrupt_array("model.losses"))  # unused by prediction, so either outcome is valid


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*format-1.amanet")), ids=lambda path: path.stem)
def test_format_1_migrates_to_the_current_format(path, tmp_path):
    old = Decoder.load(path)
    assert len(old.fingerprints) and not old.signature and not (old.uses_pretrained or old.recipe.pretrained)
    old.save(migrated := tmp_path / "migrated.amanet")
    assert b'"amanet_format":"2"' in migrated.read_bytes() and b"sketches" not in migrated.read_bytes()
    np.testing.assert_array_equal(Decoder.load(migrated).fingerprints, old.fingerprints)
    with np.load(path.with_suffix(".npz")) as stored:
        np.testing.assert_allclose(
            load(migrated).predict_proba(stored["X"]), stored["probabilities"], atol=1e-4
        )


def test_format_1_fingerprints_still_identify_training_trials():
    trials = make_trials()
    old = replace(fit_decoder(), signature=Signature(), fingerprints=trials.fingerprint[:3])
    tuned = Decoder.fit(make_trials(1), ALIGNED, seed=0, base=old)
    assert np.flatnonzero(tuned.find_copies(trials).mask).tolist() == [0, 1, 2]
