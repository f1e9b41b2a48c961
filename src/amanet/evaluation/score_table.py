"""Results by fold and seed: the rows of scores.csv, which have MOABB's column names, and their JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from amanet.evaluation.scores import SubjectScores
from amanet.evaluation.tuning import Choice, format_values

DEFAULT_DATASET_NAME = "files"


def generate_score_rows(
    dataset: str, pipeline: str, by_subject: Iterable[SubjectScores]
) -> Iterator[dict[str, Any]]:
    """Yield a row for each fold of each item of `by_subject`. `score` is the fold's accuracy."""
    for scores in by_subject:
        correct = scores.correct
        for index, (fold, result) in enumerate(zip(scores.split.folds, scores.fold_results, strict=True)):
            is_in_fold = scores.fold == index
            yield {
                "dataset": dataset,
                "subject": scores.subject,
                "session": "+".join(dict.fromkeys(map(str, scores.session[is_in_fold]))),
                "pipeline": pipeline,
                "seed": scores.seed,
                "fold": index + 1,
                "score": float(correct[is_in_fold].mean()),
                "split": scores.split.kind,
                "samples": len(fold.train),
                "samples_test": len(fold.test),
                "n_classes": len(set(scores.labels)),
                "channels": len(scores.ch_names),
                "time": round(result.cpu_seconds, 3),
                "tuned": format_values(scores.choices[index].values) if scores.choices else None,
            }


def serialize_seeds(by_seed: Sequence[Sequence[SubjectScores]]) -> list[dict[str, Any]]:
    """Return each seed's mean accuracy over the subjects."""
    return [
        {"seed": by_subject[0].seed, "accuracy": fmean(scores.accuracy for scores in by_subject)}
        for by_subject in by_seed
    ]


def serialize_choice(choice: Choice) -> dict[str, Any]:
    return {"selected": serialize_values(choice.values), "inner_accuracies": choice.accuracies}


def serialize_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return hyperparameters as JSON values. An object, such as a step of a pipeline, becomes its text."""
    return json.loads(json.dumps(dict(values), default=str))
