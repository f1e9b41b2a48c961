"""PhysioNet runs and `channels` that conflict with `events` or with a trained model."""

from dataclasses import replace

import pytest
from data.writers import make_recording

import amanet
from amanet import AmanetError, Selection
from amanet.data.subjects import open_subjects

LEFT_RIGHT = Selection(events="T1=left,T2=right")


def make_run(run, subject=1):
    recording = make_recording(seed=100 * subject + run, name=f"S{subject:03}R{run:02}.edf")
    return replace(recording, event_names=["T1", "T2"] * 5)


def train_model(run, events, **options):
    return amanet.train(make_run(run), selection=Selection(events=events), epochs=1, jobs=1, **options)


@pytest.fixture(scope="module")
def decoder():
    return train_model(4, LEFT_RIGHT.events)


@pytest.mark.parametrize("events", ["T1=left,T2=right", "T1,T2", "T2=a"])
@pytest.mark.parametrize(
    ("sources", "test"), [([(4, 1), (6, 1)], []), ([(4, 1), (6, 2)], []), ([(4, 1)], [(6, 1)])]
)
def test_runs_of_different_tasks_cannot_share_events(events, sources, test):
    sources, test = ([make_run(*key) for key in keys] for keys in (sources, test))
    with pytest.raises(AmanetError, match=r"right fist in PhysioNet run 4, but .* feet in PhysioNet run 6"):
        open_subjects(sources, Selection(events=events), test=test)[0].load()


@pytest.mark.parametrize("run", range(3, 15))
def test_class_names_must_match_the_task_of_the_run(run):
    valid, invalid = "T1=LeftHand,T2=RightHand", "T1=fists,T2=feet"
    if run in (5, 6, 9, 10, 13, 14):
        valid, invalid = invalid, valid
    assert len(open_subjects(make_run(run), Selection(events=valid))[0].load()) == 10
    with pytest.raises(AmanetError, match=f"PhysioNet run {run}, but `events` names them"):
        open_subjects(make_run(run), Selection(events=invalid))[0].load()


def test_one_class_for_both_cues_is_valid_in_all_runs():
    (subject,) = open_subjects([make_run(4), make_run(6)], Selection(events="T1=move,T2=move"))
    assert len(subject.load()) == 20


@pytest.mark.parametrize("runs", [(4,), ()], ids=["recorded", "older-file"])
def test_a_left_right_model_rejects_a_fists_feet_run(decoder, runs):
    decoder = replace(decoder, physionet_runs=runs)
    assert len(amanet.predict(decoder, make_run(8))) == 10
    for use_model in (
        lambda: amanet.predict(decoder, make_run(6)),
        lambda: amanet.predict(decoder, make_run(6), selection=Selection(events="T1=fists,T2=feet")),
        lambda: amanet.train(make_run(6), base=decoder),
        lambda: amanet.evaluate(make_run(6), base=decoder),
        lambda: amanet.replay(make_run(6), decoder),
    ):
        with pytest.raises(AmanetError, match=r"run 6, but the model .* runs 3, 4, 7, 8, 11, 12"):
            use_model()


def test_a_model_with_uninformative_class_names_is_checked_by_its_saved_runs(tmp_path):
    train_model(6, "T1,T2", out=tmp_path / "model.amanet")
    decoder = amanet.Decoder.load(tmp_path / "model.amanet")
    assert len(amanet.predict(decoder, make_run(10))) == 10
    with pytest.raises(AmanetError, match="run 4, but the model was trained on both fists"):
        amanet.predict(decoder, make_run(4))
    older = replace(decoder, physionet_runs=())
    with pytest.raises(AmanetError, match="run 10, and the model does not record its runs"):
        amanet.predict(older, make_run(10))
    assert len(amanet.predict(older, make_run(10), selection=Selection(events="T1,T2"))) == 10


@pytest.mark.parametrize("channels", ["O1,O2", "C3,C4", "C3,Cz,C4,O1"])
def test_channels_other_than_the_models_are_rejected(decoder, channels):
    recording, selection = make_recording(("C3", "Cz", "C4", "O1", "O2")), Selection(channels=channels)
    for use_model in (
        lambda: amanet.predict(decoder, recording, selection=selection),
        lambda: amanet.train(recording, base=decoder, selection=selection),
        lambda: amanet.evaluate(recording, base=decoder, selection=selection),
    ):
        with pytest.raises(AmanetError, match="but the model was trained on C3, Cz, C4"):
            use_model()


@pytest.mark.parametrize("channels", [None, "c4,cz,c3"])
def test_results_list_the_channels_of_the_base(decoder, channels):
    recording = make_recording(("O1", "C4", "Cz", "C3"), n_cues=20)
    results = amanet.evaluate(
        recording, base=decoder, selection=Selection(channels=channels), split="subject", jobs=1
    )
    assert results["subjects"][0]["data"]["channels"] == ["C3", "Cz", "C4"]
