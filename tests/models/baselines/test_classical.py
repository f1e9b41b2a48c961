"""The classical models compared with reference implementations."""

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from scipy import signal, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from amanet.exceptions import AmanetError
from amanet.models.base import Resources, Task
from amanet.models.registry import get_model_class, resolve_recipe


def fit_model(name, X, y, **changes):
    recipe = resolve_recipe(model=name, **changes)
    model = get_model_class(recipe)(recipe, X.shape[1], X.shape[2], y.max() + 1)
    model.fit(Task(X.astype(np.float32), y, 0), Resources())
    return model


def make_mixed_trials(n_classes, n_trials=60):
    """Simulated trials of six mixed sources, in which class k amplifies source k."""
    rng = np.random.default_rng(0)
    y = np.arange(n_trials) % n_classes
    sources = rng.standard_normal((n_trials, 6, 500)) * rng.lognormal(0, 0.15, (n_trials, 6, 1))
    sources[np.arange(n_trials), y] *= 1.25
    return (np.eye(6) + 0.2 * rng.standard_normal((6, 6))) @ sources, y


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tangent_space_equals_pyriemann(n_classes):
    X, y = make_mixed_trials(n_classes)
    reference = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=1000))
    expected = reference.fit(X[:42], y[:42]).predict_proba(X[42:])
    np.testing.assert_allclose(
        fit_model("tangent-space", X[:42], y[:42]).predict_proba(X[42:]), expected, atol=1e-3
    )


def test_csp_lda_equals_pyriemann_on_trials_of_equal_power():
    X, y = make_mixed_trials(2)
    X -= X.mean(-1, keepdims=True)
    X /= X.std((1, 2), keepdims=True)  # csp-lda normalizes each covariance by its trace
    classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    expected = make_pipeline(Covariances(), CSP(6), classifier).fit(X[:42], y[:42]).predict_proba(X[42:])
    np.testing.assert_allclose(
        fit_model("csp-lda", X[:42], y[:42]).predict_proba(X[42:]), expected, atol=1e-3
    )


def test_fbcsp_selects_the_discriminative_band():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 4, 500)), np.arange(60) % 2
    X[np.arange(60), y] += 0.5 * np.sin(2 * np.pi * 22 * np.arange(500) / 250)
    state = fit_model("fbcsp", X, y).state
    frequencies = np.arange(6, 39, 4)
    gains = [abs(signal.freqz(taps, worN=frequencies, fs=250)[1]) for taps in state["responses"]]
    selected = frequencies[np.argmax(gains, axis=1)][state["selection"].argmax(1)]
    assert np.mean(selected == 22) >= 1 / 3  # one band of nine


def test_fbcsp_classifies_by_parzen_densities():
    X, y = make_mixed_trials(3)
    model = fit_model("fbcsp", X[:42], y[:42])
    state = model.state
    selected = model.compute_diagnostics(X[42:])["features"] @ state["selection"].T
    posteriors = []
    for label in range(3):
        joint = []
        for members in (y[:42] == label, y[:42] != label):
            densities = [
                stats.gaussian_kde(samples := state["samples"][row, members], compute_bandwidth(samples))(
                    selected[:, row]
                )
                for row in np.flatnonzero(state["owner"][:, label])
            ]
            joint.append(members.mean() * np.prod(densities, axis=0))
        posteriors.append(joint[0] / sum(joint))
    np.testing.assert_allclose(model.predict_proba(X[42:]), (posteriors / sum(posteriors)).T, atol=1e-6)


def compute_bandwidth(samples):
    """Silverman's rule, as the factor that SciPy multiplies the sample standard deviation by."""
    return (4 / (3 * len(samples))) ** 0.2 * samples.std() / samples.std(ddof=1)


@pytest.mark.parametrize("name", ["tangent-space", "csp-lda", "fbcsp"])
def test_predictions_average_windows_and_are_scale_invariant(name):
    X, y = make_mixed_trials(2, 20)
    model = fit_model(name, X, y, window_length=250, window_stride=250)
    halves = (model.predict_proba(X[..., :250]) + model.predict_proba(X[..., 250:])) / 2
    np.testing.assert_allclose(model.predict_proba(X), halves, atol=1e-9)
    in_volts = fit_model(name, X * 1e-6, y, window_length=250, window_stride=250)
    np.testing.assert_allclose(in_volts.predict_proba(X * 1e-6), halves, atol=1e-3)


@pytest.mark.parametrize("name", ["tangent-space", "csp-lda", "fbcsp"])
def test_one_channel_is_accepted_and_flat_signal_is_rejected(name):
    X, y = np.random.default_rng(0).standard_normal((20, 1, 500)), np.arange(20) % 2
    X[y == 1] *= 3
    assert (fit_model(name, X, y).predict_proba(X).argmax(1) == y).all()
    with pytest.raises(AmanetError, match="flat"):
        fit_model(name, 0 * X, y)
