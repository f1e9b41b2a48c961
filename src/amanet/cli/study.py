"""`amanet study`."""

from dataclasses import asdict
from pathlib import Path

import amanet
from amanet.cli.configuration import ExperimentOptions
from amanet.cli.parsing import SelectionGroup, SplitGroup, StudyGroup
from amanet.cli.terminal import show_progress, write_stderr
from amanet.data.selection import Selection
from amanet.decoding.options import StudyOptions
from amanet.evaluation.options import SplitOptions


def study(
    name: str,
    /,
    *files: Path,
    out: Path = Path("studies"),
    scheduler: str | None = None,
    selection: SelectionGroup = Selection(),
    training: StudyGroup = StudyOptions(),
    split_options: SplitGroup = SplitOptions(),
    experiment: ExperimentOptions = ExperimentOptions(),
) -> None:
    """Run one of the paper's experiments, or compare models.

    Parameters
    ----------
    name
        headline, compare, blocks, csp-eca, kernels, attention, stride, window, width, complexity or leakage;
        paper for all of those; or calibration, for accuracy against the number of training trials.
    files
        Recordings or a BIDS directory. Omit them with --dataset.
    out
        The output directory for tables, figures, scores.csv and cached folds, which later studies reuse.
    scheduler
        The address of a Dask scheduler to train on.
    """
    from amanet.report.study_tables import format_markdown

    options = asdict(training) | asdict(split_options)
    options["models"] = options.pop("model") or ()
    with show_progress("Running study") as progress:
        tables = experiment.call_function(
            amanet.study,
            name,
            files,
            out,
            selection=selection,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    print(*map(format_markdown, tables.values()), sep="\n", end="")
    write_stderr(f"The tables and figures are in {out}.")
