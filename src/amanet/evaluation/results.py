"""A complete evaluation: cross-validation, the chance test, the controls and the verdict."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from amanet.data.selection import parse_ranges
from amanet.data.subject_data import SubjectData
from amanet.data.subjects import Subject
from amanet.decoding.decoder import get_preprocessing
from amanet.evaluation.chance import ChanceTest, pool_tests
from amanet.evaluation.controls import SubjectControls, run_controls
from amanet.evaluation.cross_validation import Experiment, run_experiments
from amanet.evaluation.evidence import collect_evidence, pool_evidence
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.metrics import average_metrics, compute_pooled_metrics, compute_subject_metrics
from amanet.evaluation.score_table import serialize_choice, serialize_seeds, serialize_values
from amanet.evaluation.scores import SubjectScores
from amanet.evaluation.splitters import Split
from amanet.evaluation.summary import DataSummary, summarize_data
from amanet.evaluation.verdict_fields import add_verdict
from amanet.execution.cache import get_library_versions, hash_code, hash_decoder
from amanet.execution.runner import Runner
from amanet.utils.progress import Progress, ignore_progress

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Evaluation:
    """The contents of results.json, and each subject's inputs to the report."""

    results: dict[str, Any]
    experiment: Experiment
    scores: list[SubjectScores]
    summaries: list[DataSummary]
    controls: list[SubjectControls]
    repeats: Sequence[SubjectScores] = ()  # the scores of the seeds after the first


def evaluate_subjects(
    subjects: Sequence[Subject],
    experiment: Experiment,
    runner: Runner,
    *,
    permutations: int = 0,
    n_seeds: int = 1,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Score `experiment` on each subject, with `permutations` refits on shuffled labels."""
    summaries: list[DataSummary] = []
    controls: list[SubjectControls] = []

    def analyze_subject(data: SubjectData, grouping: Grouping, split: Split) -> None:
        summaries.append(summarize_data(data, grouping, with_rhythms=experiment.explain))
        controls.append(run_controls(data, grouping, split, get_preprocessing(experiment.recipe)))

    seeds = np.random.SeedSequence(experiment.seed).generate_state(permutations).tolist()
    repeat = replace(experiment, explain=False, ablate=False)
    experiments = [experiment, *(replace(repeat, shuffle_seed=seed) for seed in seeds)]
    experiments += [replace(repeat, seed=experiment.seed + step) for step in range(1, n_seeds)]
    all_scores, *refits = (
        [scores for scores in result.values() if isinstance(scores, SubjectScores)]
        for result in run_experiments(
            subjects, experiments, runner, progress=progress, on_subject=analyze_subject
        )
    )
    refits, repeats = refits[:permutations], refits[permutations:]
    rows: list[dict[str, Any]] = []
    evidence, refit_tests = [], []
    for index, (scores, summary) in enumerate(zip(all_scores, summaries, strict=True)):
        evidence.append(collect_evidence(scores, controls[index], blocked=summary.blocked))
        refit_tests.append(ChanceTest(scores.accuracy, np.array([refit[index].accuracy for refit in refits])))
        metrics = compute_subject_metrics(scores, summary.seconds_per_trial)
        rows.append(
            {"subject": scores.subject}
            | add_verdict(metrics, evidence[-1], refit_tests[-1])
            | _serialize_folds(scores)
            | {"pretrained": _serialize_pretraining([scores]), "messages": scores.messages}
            | {"data": summary.description | {"channels": list(scores.ch_names)}}
        )
        for message in scores.messages:
            logger.warning("Subject %s: %s", scores.subject, message)
    is_cross_subject = len(rows) > 1 and all(row["split"]["kind"] == "subject" for row in rows)
    is_cross_subject &= any(map(experiment.needs_transfer, subjects))
    metrics = average_metrics(rows) | compute_pooled_metrics(all_scores)
    pooled = pool_evidence(evidence, cross_subject=is_cross_subject)
    results = add_verdict(metrics, pooled, pool_tests(refit_tests))
    results |= {
        "simulated": any(summary.trials.simulated for summary in summaries),
        "pretrained": _serialize_pretraining(all_scores),
        "seeds": serialize_seeds([all_scores, *repeats]),
        "subjects": rows,
        "settings": _serialize_settings(experiment, permutations, runner.device),
        "versions": get_library_versions() | {"code": hash_code()[:16]},
        "format_version": FORMAT_VERSION,
    }
    return Evaluation(
        results, experiment, all_scores, summaries, controls, [item for run in repeats for item in run]
    )


def _serialize_pretraining(by_subject: Sequence[SubjectScores]) -> dict[str, Any]:
    unused = [scores for scores in by_subject if scores.no_pretraining_reason]
    reason = unused[0].no_pretraining_reason if unused else None
    if len({scores.no_pretraining_reason for scores in by_subject}) > 1:
        reason = f"For subject {unused[0].subject}: {reason}"
    return {"used": len(unused) < len(by_subject), "n_used": len(by_subject) - len(unused), "reason": reason}


def _serialize_folds(scores: SubjectScores) -> dict[str, Any]:
    folds = [
        {
            "n_train": len(fold.train),
            "n_test": len(fold.test),
            "accuracy": float(scores.correct[scores.fold == index].mean()),
            "cpu_seconds": round(result.cpu_seconds, 3),
            "tuning": serialize_choice(scores.choices[index]) if scores.choices else None,
        }
        for index, (fold, result) in enumerate(zip(scores.split.folds, scores.fold_results, strict=True))
    ]
    split = {name: getattr(scores.split, name) for name in ("kind", "description", "reason")}
    return {"split": split, "folds": folds}


def _serialize_settings(experiment: Experiment, permutations: int, device: str) -> dict[str, Any]:
    options = experiment.options
    names = ("split", "folds", "test_sessions", "train_trials", "transfer")
    test_sessions = parse_ranges(options.test_sessions, "test_sessions")
    return {
        "recipe": asdict(experiment.recipe),
        "protocol": {name: getattr(options, name) for name in names} | {"test_sessions": test_sessions},
        "candidates": [serialize_values(values) for values, _ in experiment.candidates],
        "seed": experiment.seed,
        "shuffle_labels": experiment.shuffle_seed is not None,
        "permutations": permutations,
        "base": experiment.base and hash_decoder(experiment.base),
        "device": device,
    }
