"""PhysioNet's motor imagery runs, in which the meaning of the markers T1 and T2 depends on the run."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from amanet.data.events import REST_WORDS, split_words
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

# BCI2000 prefixes other recordings with a subject name, and there S is the session.
FILE_NAME = re.compile(r"(?<![^/+])S(?P<subject>\d{3})R(?P<run>\d\d)(?!\d)", re.IGNORECASE)
CUES = ("T1", "T2")
LATERAL, FISTS_FEET = "left fist and right fist", "both fists and both feet"
RUN_TASKS = dict.fromkeys((3, 4, 7, 8, 11, 12), LATERAL) | dict.fromkeys((5, 6, 9, 10, 13, 14), FISTS_FEET)
TASK_WORDS = {
    LATERAL: {"left", "right", "lefthand", "righthand", "l", "r", "lh", "rh"},
    FISTS_FEET: {"both", "fists", "hands", "feet", "foot", "legs"},
}


def find_physionet_runs(file_names: Iterable[str]) -> tuple[int, ...]:
    """Return the sorted numbers of the task runs in names such as S001R04.edf."""
    runs = {int(match["run"]) for name in set(file_names) for match in FILE_NAME.finditer(name)}
    return tuple(sorted(runs & RUN_TASKS.keys()))


def suggest_class_names(file_names: Iterable[str]) -> tuple[str, str]:
    """Return the class names for an example `events` value."""
    tasks = {RUN_TASKS[run] for run in find_physionet_runs(file_names)}
    return ("fists", "feet") if tasks == {FISTS_FEET} else ("left", "right")


def check_physionet_runs(
    file_names: Iterable[str], events: Mapping[str, str], decoder: Any = None, *, is_explicit: bool = False
) -> None:
    """Reject runs whose task differs from that of the other runs, of `events` or of `decoder`."""
    runs, names = find_physionet_runs(file_names), [events[cue] for cue in CUES if cue in events]
    named_tasks = _infer_tasks(names)
    # One class for both cues, as in movement against rest, is valid in every run.
    if not runs or not names or (len(names) == 2 and len(set(names)) == 1 and not named_tasks):
        return
    tasks = {RUN_TASKS[run] for run in runs}
    cause = f"T1 and T2 mean {_describe_runs(runs)}"
    if len(tasks) > 1:
        raise AmanetError(f"{cause}, so one `events` mapping cannot label both. Use the runs of one task.")
    if decoder is not None and not decoder.is_template:  # a template serves both tasks
        _check_model_task(decoder, tasks, cause, is_explicit)
    if named_tasks - tasks:
        example = "T1=left,T2=right" if LATERAL in tasks else "T1=fists,T2=feet"
        raise AmanetError(
            f"{cause}, but `events` names them {format_list(names)}. Set `events={example!r}`, "
            f"or use {_describe_task(named_tasks - tasks)}."
        )


def _check_model_task(decoder: Any, tasks: set[str], cause: str, is_explicit: bool) -> None:
    classes = [name for name in map(str, decoder.classes) if not split_words(name) & REST_WORDS]
    uses_cues = bool({*(decoder.events or ()), *classes} & set(CUES))
    # Older model files do not record their runs, so their class names are the only evidence.
    model_tasks = {RUN_TASKS[run] for run in decoder.physionet_runs if uses_cues and run in RUN_TASKS}
    model_tasks = model_tasks or _infer_tasks(classes)
    if model_tasks and not model_tasks & tasks:
        raise AmanetError(
            f"{cause}, but the model was trained on {format_list(sorted(model_tasks))}. "
            f"Use {_describe_task(model_tasks)}, or train a model on these runs."
        )
    # Without evidence, assume the more common left/right task, unless `events` confirms the other.
    if uses_cues and not model_tasks and FISTS_FEET in tasks and not is_explicit:
        raise AmanetError(
            f"{cause}, and the model does not record its runs. If it was trained on "
            f"{_describe_task(tasks)}, confirm that by setting `events`. Otherwise, use "
            f"{_describe_task({LATERAL})}."
        )


def _infer_tasks(class_names: Iterable[str]) -> set[str]:
    """Return the tasks that the class names describe. A side takes precedence, as in left_foot."""
    return {
        task
        for words in map(split_words, class_names)
        for task in [task for task, task_words in TASK_WORDS.items() if words & task_words][:1]
    }


def _describe_runs(runs: Iterable[int]) -> str:
    by_task = {task: [run for run in runs if RUN_TASKS[run] == task] for task in TASK_WORDS}
    return ", but ".join(
        f"{task} in PhysioNet {'runs' if len(numbers) > 1 else 'run'} {format_list(numbers)}"
        for task, numbers in by_task.items()
        if numbers
    )


def _describe_task(tasks: set[str]) -> str:
    return "runs " + format_list(run for run, task in RUN_TASKS.items() if task in tasks)
