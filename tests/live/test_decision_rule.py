import pytest

from amanet.decoding.decision_policy import compute_z_threshold
from amanet.live.decoding.decision_rule import DecisionRule
from amanet.live.options import Policy


def select_classes(rule, steps):
    return [rule.select_class(p, rule.compute_evidence(p, z_scores)) for p, z_scores in steps]


def test_a_fixed_threshold_requires_enough_confidence_for_the_dwell_time():
    rule = DecisionRule(Policy(threshold=0.7, dwell=0.2), 0.1, [False, False], 0.6)
    steps = [((first, 1 - first), (0, 0)) for first in [0.9, 0.9, 0.6, 0.9, 0.9, 0.9, 0.9, 0.1, 0.1, 0.1]]
    assert select_classes(rule, steps) == [None, None, None, None, None, 0, 0, None, None, 1]


def test_the_automatic_rule_is_idle_without_evidence_and_has_hysteresis():
    rule, threshold = DecisionRule(Policy(dwell=0.1), 0.1, [False, False], 0.6), compute_z_threshold(2, 2)
    steps = [((0.9, 0.1), (value * threshold, 0)) for value in [0.9, 0.9, 1.1, 1.1, 0.7, 0.1, 0.7, 0.7]]
    assert select_classes(rule, steps) == [None, None, None, 0, 0, None, None, None]


def test_the_models_threshold_still_applies():
    rule = DecisionRule(Policy(dwell=0), 0.1, [False, False], 0.95)
    assert select_classes(rule, [((0.9, 0.1), (9, 0)), ((0.96, 0.04), (9, 0))]) == [None, 0]


def test_a_rest_class_is_decided_by_its_probability_and_has_no_evidence():
    rule = DecisionRule(Policy(dwell=0), 0.1, [False, True, False], 0.47)
    assert select_classes(rule, [((0.1, 0.8, 0.1), (0, 0, 0)), ((0.3, 0.4, 0.3), (0, 9, 0))]) == [1, None]
    assert rule.compute_evidence((0.3, 0.4, 0.3), (0, 9, 0)) == [0, 0, 0]


@pytest.mark.parametrize(
    ("is_rest", "evidence", "expected"),
    [
        ([False, False], [0.5, 0], -0.5),
        ([False, True, False], [0, 0, 3], 1),
        ([False, True], [0.4, 0], 0.4),
        ([False, False, False], [0.2, 2, 0], 1),
    ],
)
def test_control_is_an_axis_for_two_movements_and_a_magnitude_otherwise(is_rest, evidence, expected):
    assert DecisionRule(Policy(), 0.1, is_rest, 0.6).compute_control(evidence) == expected
