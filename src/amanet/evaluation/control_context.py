"""What the controls share: one subject's data and folds, and a cross-validated ridge classifier."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.linear_model import ridge_regression

from amanet.data.subject_data import SubjectData
from amanet.evaluation.band_covariances import BandCovariances
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.options import SplitOptions
from amanet.evaluation.splitters import Split, make_split
from amanet.signal.preprocessing import Preprocessing

MAX_CHANNELS = 32


@dataclass(frozen=True, eq=False)
class Control:
    """One control's held-out outputs. If it could not run, they are None and `detail` gives the cause."""

    detail: str
    outputs: np.ndarray | None = None  # (n_trials, n_classes), for the sorted labels
    # Whether the decoder's input contains the confound: by its band, or as outputs to be tested.
    exposure: bool | np.ndarray = True


@dataclass(frozen=True)
class ControlContext:
    """One subject's inputs to the controls, and the intermediate results that they share."""

    data: SubjectData
    grouping: Grouping
    decoder_split: Split
    preprocessing: Preprocessing

    @cached_property
    def split(self) -> Split:
        # A cross-subject split has no training trials of this subject, which the controls require.
        is_cross_subject = self.decoder_split.kind == "subject"
        return make_split(self.grouping, SplitOptions(), 0) if is_cross_subject else self.decoder_split

    @cached_property
    def covariances(self) -> BandCovariances:
        return BandCovariances.from_subject(self.data, self.preprocessing.band)

    @cached_property
    def decoded_channels(self) -> list[str]:
        return [name for name in self.covariances.ch_names if name in self.data.ch_names]

    def predict_held_out(
        self,
        features: np.ndarray,
        test_features: np.ndarray | None = None,
        *,
        standardize: bool = True,
        penalty: float = 1.0,
    ) -> np.ndarray:
        """Return the held-out outputs (n_trials, n_classes) of a class-balanced ridge classifier.

        It is fitted on `features` (n_trials, n_features) and applied to them, or to `test_features`.
        `penalty` is relative to the total variance of the features.
        """
        targets = (self.grouping.labels[:, None] == np.unique(self.grouping.labels)).astype(float)
        outputs = np.zeros(targets.shape)
        for fold in self.split.folds:
            counts = targets[fold.train].sum(axis=0)
            weights = targets[fold.train] @ (len(fold.train) / (np.count_nonzero(counts) * counts.clip(1)))
            train, test = (
                _center_features(X, fold.train, weights, standardize)
                for X in (features, features if test_features is None else test_features)
            )
            alpha = penalty * train[fold.train].var(axis=0).sum() + 1e-12
            coefficients = ridge_regression(
                train[fold.train], targets[fold.train], alpha, sample_weight=weights, check_input=False
            )
            outputs[fold.test] = test[fold.test] @ coefficients.T
        return outputs


def _center_features(X: np.ndarray, train: np.ndarray, weights: np.ndarray, standardize: bool) -> np.ndarray:
    centered = X - np.average(X[train], axis=0, weights=weights)
    return centered / (X[train].std(axis=0) + 1e-12) if standardize else centered
