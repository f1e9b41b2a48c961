import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from amanet.signal.class_balance import MAX_BIAS, ClassBalance, compute_class_variance


def make_predictions(y, separation, seed, n_classes=2):
    logits = np.random.default_rng(seed).normal(size=(len(y), n_classes))
    return softmax(logits + separation * np.eye(n_classes)[y], axis=1)


def observe_session(probabilities, class_variance):
    balance = ClassBalance(probabilities.shape[1])
    for row in probabilities:
        balance.update_statistics(row, 4, class_variance)
    return balance


@pytest.mark.parametrize("n_classes", [2, 4])
def test_logit_variance_tells_one_class_from_several(n_classes):
    y = np.arange(200) % n_classes
    variance = compute_class_variance(make_predictions(y, 4, 0, n_classes), y)
    assert variance == pytest.approx((n_classes - 1) * 200 / 220, rel=0.2)
    assert observe_session(make_predictions(y, 4, 1, n_classes), variance).one_class_probability < 0.1
    assert observe_session(make_predictions(0 * y, 4, 1, n_classes), variance).one_class_probability > 0.8


@given(bias=st.floats(-30, 30))
def test_bias_removal_is_bounded_and_opposes_the_mean_prediction(bias):
    balance = observe_session(softmax(np.tile([0, bias], (50, 1)), axis=1), 1.0)
    first, second = np.log(balance.remove_bias(np.full(2, 0.5), 1))
    assert -1e-9 <= (first - second) * np.sign(bias) <= min(abs(bias), 2 * MAX_BIAS) + 1e-9
