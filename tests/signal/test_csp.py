import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet import AmanetError
from amanet.signal.csp import compute_class_covariances, fit_csp_filters


def make_mixed_trials(n_classes, n_chans, seed=0):
    """Class k attenuates source k."""
    rng = np.random.default_rng(seed)
    y = np.arange(30 * n_classes) % n_classes
    sources = rng.normal(size=(len(y), n_chans, 200))
    sources[np.arange(len(y)), y] *= 0.3
    mixing = np.eye(n_chans) + 0.2 * rng.normal(size=(n_chans, n_chans))
    return (mixing @ sources).astype(np.float32), y, mixing


def compute_similarity(first, second):
    return np.abs(first @ second.T) / np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))


def test_two_class_filters_match_pyriemann():
    from pyriemann.spatialfilters import CSP

    X, y, _ = make_mixed_trials(2, 8)
    covariances = (X @ X.transpose(0, 2, 1)).astype(float)
    reference = CSP(nfilter=8).fit(covariances / np.trace(covariances, axis1=1, axis2=2)[:, None, None], y)
    matches = compute_similarity(fit_csp_filters(compute_class_covariances([X], y), 8), reference.filters_)
    np.testing.assert_allclose(matches.max(1), 1, atol=1e-5)
    assert sorted(matches.argmax(1)) == list(range(8))


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_leading_filters_recover_each_class_source(n_classes):
    X, y, mixing = make_mixed_trials(n_classes, 14)
    filters = fit_csp_filters(compute_class_covariances([X], y), 12)
    assert filters.shape == (12, 14)
    assert (compute_similarity(filters[:n_classes] @ mixing, np.eye(14)[:n_classes]).max(0) > 0.95).all()


@given(n_classes=st.integers(2, 3), n_chans=st.integers(3, 12), seed=st.integers(0, 99))
def test_average_reference_null_space_is_excluded(n_classes, n_chans, seed):
    X, y, _ = make_mixed_trials(n_classes, n_chans, seed)
    X -= X.mean(1, keepdims=True)
    filters = fit_csp_filters(compute_class_covariances([X], y), 12)
    assert len(filters) == (n_chans - 1) // 2 * 2
    assert compute_similarity(filters, np.ones((1, n_chans))).max() < 1e-3


def test_three_channels_give_two_filters_and_flat_channels_are_rejected():
    X, y, _ = make_mixed_trials(2, 3)
    assert len(fit_csp_filters(compute_class_covariances([X], y), 12)) == 2
    with pytest.raises(AmanetError, match="flat"):
        fit_csp_filters(compute_class_covariances([0 * X], y), 12)
