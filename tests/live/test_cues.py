from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet import AmanetError
from amanet.live.options import Protocol
from amanet.live.recording.cues import CueScheduler


def run_protocol(scheduler, first=0):
    scheduler.start_cues(first)
    cues = []
    for n_samples in range(first, 10**6, 10):
        if scheduler.phase == "done":
            return [cue for cue in cues if cue]
        cues.append(scheduler.advance_clock(n_samples))


@given(trials=st.integers(1, 9), seed=st.integers(0, 99), rest=st.booleans())
def test_cues_are_balanced_throughout_and_apart(trials, seed, rest):
    protocol = Protocol(classes="a,b,c", trials=trials, rest=rest, seed=seed)
    cues = run_protocol(CueScheduler(protocol, 100))
    assert Counter(cue.name for cue in cues) == dict.fromkeys(["a", "b", "c", "rest"][: 3 + rest], trials)
    so_far = np.cumsum([[cue.name == name for name in protocol.get_cue_names()] for cue in cues], axis=0)
    assert np.ptp(so_far, axis=1).max() <= 2
    pauses = np.diff([cue.onset for cue in cues]) - 400
    assert pauses.min() >= 187 and pauses.max() <= 330


def test_each_calibration_has_its_own_order():
    first, second = ([cue.name for cue in run_protocol(CueScheduler(Protocol(), 10))] for _ in range(2))
    assert first != second


def test_an_interrupted_cue_is_repeated():
    scheduler = CueScheduler(Protocol(trials=1), 100)
    scheduler.start_cues(0)
    scheduler.advance_clock(400)
    interrupted = scheduler.current
    scheduler.suspend_cues()
    assert scheduler.advance_clock(5000) is None
    cues = run_protocol(scheduler, 5000)
    assert (len(cues), cues[0].name) == (3, interrupted.name)


def test_a_cue_falls_after_the_samples_in_transit():
    scheduler = CueScheduler(Protocol(), 100)
    scheduler.start_cues(0)
    scheduler.advance_clock(400, n_in_transit=12)
    assert scheduler.current.onset == 412
    assert scheduler.advance_clock(811) is None
    assert scheduler.advance_clock(812).onset == 412


@pytest.mark.parametrize(
    "options",
    [
        {"classes": "left,left"},
        {"classes": "left,"},
        {"classes": "bad hand,good hand"},
        {"classes": "a\nb,c"},
        {"classes": "left", "rest": False},
        {"trials": 0},
        {"trials": 10**9},
        {"cue_seconds": float("nan")},
        {"seed": -1},
    ],
)
def test_impossible_protocols_are_refused(options):
    with pytest.raises(AmanetError):
        Protocol(**options).get_cue_names()
