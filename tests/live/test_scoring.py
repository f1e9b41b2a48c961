import numpy as np
import pytest

from amanet.live.decoding.decision import Decision
from amanet.live.decoding.scoring import CuedRun, estimate_chance_level, score_runs


def test_each_cue_and_each_activation_is_counted_once():
    held = {(11.5, 13): "left", (13.5, 14): "right", (21, 22): "left", (23, 24): "right", (36, 37): "rest",
            (42, 43): "left", (54.5, 58): "right"}  # fmt: skip

    def create_decision(time):
        label = next((name for (start, stop), name in held.items() if start <= time < stop), None)
        return Decision(time, None, "ok" if time > 2 else "starting", label)

    decisions = [create_decision(step / 10) for step in range(1, 601)]
    cues = ["left", "right", "left", "rest", "right"]
    score = score_runs([CuedRun(decisions, np.array([10, 20, 30, 40, 50]), cues, 4)])
    assert (score.n_cues, score.hits, score.wrong, score.missed) == (4, 2, 1, 1)
    assert score.seconds_to_decision == pytest.approx((1.5 + 4.5) / 2)
    assert score.rest_seconds == pytest.approx(60 - 4 * 5 - 2)
    assert score.false_activations_per_minute == pytest.approx(60 / 38)
    assert score.withheld == pytest.approx(2 / 60)


def create_run(cued_classes, decided_classes):
    """Return a run with a cue every 12 s, and a decision 2 s after each."""
    labels = [decided_classes[step // 120] if 20 <= step % 120 < 30 else None for step in range(2400)]
    decisions = [Decision((step + 1) / 10, None, "ok", label) for step, label in enumerate(labels)]
    return CuedRun(decisions, 12.0 * np.arange(20), cued_classes, 4)


def test_chance_level_separates_control_from_responding_to_any_cue():
    classes = np.random.default_rng(0).permutation(["left", "right"] * 10).tolist()
    correct, constant = create_run(classes, classes), create_run(classes, ["left"] * 20)
    assert estimate_chance_level([correct]).hits == pytest.approx(10, abs=0.3)
    assert score_runs([correct]).hits > estimate_chance_level([correct]).threshold
    assert score_runs([constant]).hits <= estimate_chance_level([constant]).threshold


def test_chance_level_of_one_class_is_the_fraction_of_time_that_cues_cover():
    assert estimate_chance_level([create_run(["grasp"] * 20, ["grasp"] * 20)]).hits == pytest.approx(8, abs=1)
