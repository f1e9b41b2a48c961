"""Metrics of held-out predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from amanet.evaluation.scores import SubjectScores

N_CALIBRATION_BINS = 10
COVERAGE_LEVELS = np.linspace(0.1, 1, 19)  # fractions of trials without abstention
AVERAGED_METRICS = (
    *("accuracy", "kappa", "balanced_accuracy", "majority_share"),
    *("auc", "bits_per_trial", "bits_per_minute"),
)


def compute_subject_metrics(scores: SubjectScores, seconds_per_trial: float) -> dict[str, Any]:
    """Return one subject's metrics. An undefined metric is None."""
    n_units = len(np.unique(scores.unit))
    interval = stats.binomtest(round(scores.accuracy * n_units), n_units).proportion_ci(method="wilson")
    present = np.isin(scores.classes, scores.labels)
    classes = scores.classes[present]
    recalls = metrics.recall_score(scores.labels, scores.predicted, labels=classes, average=None)
    aucs = [
        metrics.roc_auc_score(scores.labels == name, column)
        for name, column in zip(classes, scores.probabilities.T[present], strict=True)
        if len(classes) > 1
    ]
    bits = compute_itr(scores.accuracy, len(scores.classes))
    return {
        "accuracy": scores.accuracy,
        "kappa": scores.kappa,
        "n_trials": len(scores.labels),
        "n_independent": n_units,
        "interval": [float(interval.low), float(interval.high)],
        "balanced_accuracy": float(recalls.mean()),
        "majority_share": float(np.unique(scores.labels, return_counts=True)[1].max() / len(scores.labels)),
        "recall": dict(zip(classes.tolist(), recalls.tolist(), strict=True)),
        "auc": float(np.mean(aucs)) if aucs else None,
        "bits_per_trial": bits,
        "bits_per_minute": bits * 60 / seconds_per_trial,
        "seconds_per_trial": seconds_per_trial,
        **compute_pooled_metrics([scores]),
    }


def compute_pooled_metrics(by_subject: Sequence[SubjectScores]) -> dict[str, Any]:
    """Return the confusion matrix, calibration curve and abstention curve of all subjects' trials."""
    labels, predicted, correct, decided = (
        np.concatenate([getattr(scores, name) for scores in by_subject])
        for name in ("labels", "predicted", "correct", "decided")
    )
    confidence = np.concatenate([scores.probabilities.max(axis=1) for scores in by_subject])
    classes = np.unique(np.concatenate([scores.classes for scores in by_subject]))
    bins = np.minimum((confidence * N_CALIBRATION_BINS).astype(int), N_CALIBRATION_BINS - 1)
    bin_masks = [bins == index for index in np.unique(bins)]
    bin_confidence = np.array([confidence[mask].mean() for mask in bin_masks])
    bin_accuracy = np.array([correct[mask].mean() for mask in bin_masks])
    counts = np.array([mask.sum() for mask in bin_masks])
    # Trials with equal confidence are kept together, because no threshold can separate them.
    coverage_masks = [confidence >= np.quantile(confidence, 1 - coverage) for coverage in COVERAGE_LEVELS]
    return {
        "classes": classes.tolist(),
        "confusion": metrics.confusion_matrix(labels, predicted, labels=classes).tolist(),
        "calibration": {
            "error": float(np.average(np.abs(bin_confidence - bin_accuracy), weights=counts)),
            "confidence": bin_confidence.tolist(),
            "accuracy": bin_accuracy.tolist(),
            "n_trials": counts.tolist(),
        },
        "abstention": {
            "share_decided": float(decided.mean()),
            "accuracy_decided": float(correct[decided].mean()) if decided.any() else None,
            "shares": [float(mask.mean()) for mask in coverage_masks],
            "accuracies": [float(correct[mask].mean()) for mask in coverage_masks],
        },
    }


def average_metrics(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Average the metrics of one subject per row, with Student's t interval over subjects."""
    means: dict[str, Any] = {}
    for name in AVERAGED_METRICS:
        values = [row[name] for row in rows if row[name] is not None]
        means[name] = float(np.mean(values)) if values else None
    for name in ("n_trials", "n_independent"):
        means[name] = sum(row[name] for row in rows)
    means["recall"] = {
        name: float(np.mean([row["recall"][name] for row in rows if name in row["recall"]]))
        for name in sorted({name for row in rows for name in row["recall"]})
    }
    if len(rows) == 1:
        return means | {"interval": rows[0]["interval"]}
    # A few similar subjects must not give a narrower interval than their trial counts support.
    within_subject = np.sqrt(sum((np.diff(row["interval"])[0] / 2) ** 2 for row in rows)) / len(rows)
    between_subjects = stats.t.ppf(0.975, len(rows) - 1) * stats.sem([row["accuracy"] for row in rows])
    accuracy, margin = means["accuracy"], max(within_subject, between_subjects)
    return means | {"interval": np.clip([accuracy - margin, accuracy + margin], 0, 1).tolist()}


def compute_itr(accuracy: float, n_classes: int) -> float:
    """Return Wolpaw's information transfer rate in bits per trial; 0 at or below chance."""
    if accuracy <= 1 / n_classes:
        return 0.0
    probabilities = [accuracy] + [(1 - accuracy) / (n_classes - 1)] * (n_classes - 1)
    return float(np.log2(n_classes) - stats.entropy(probabilities, base=2))
