"""`amanet evaluate`."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import amanet
from amanet.cli.configuration import ExperimentOptions
from amanet.cli.parsing import SelectionGroup, SplitGroup, TrainingGroup
from amanet.cli.terminal import print_message, show_progress
from amanet.data.selection import Selection
from amanet.decoding.options import TrainingOptions
from amanet.evaluation.options import SplitOptions
from amanet.utils.formatting import format_list, show_as_options

SCORE_LEGEND = (
    "Chance threshold: the accuracy that guessing exceeds in only 1 of 20 evaluations.\n"
    "Kappa: the accuracy rescaled so that 0 is chance and 1 is perfect."
)


def evaluate(
    *files: Path,
    out: Path = Path("amanet-results"),
    base: Path | None = None,
    permutations: int = 0,
    shuffle_labels: bool = False,
    n_seeds: int = 1,
    scheduler: str | None = None,
    split_options: SplitGroup = SplitOptions(),
    selection: SelectionGroup = Selection(),
    training: TrainingGroup = TrainingOptions(),
    experiment: ExperimentOptions = ExperimentOptions(),
) -> None:
    """Test whether a decoder works on these files: scores, confound controls and a report.

    Parameters
    ----------
    files
        Recordings or trials. Subjects are identified by file names, headers or --name-pattern.
    out
        The output directory for results.json, predictions.csv and report.html. A stopped run resumes from it.
    base
        A model file, or pretrained, to fine-tune in each fold. With --train-trials 0 it is scored unchanged.
    permutations
        Test against chance by retraining on this many label permutations. Significance requires 19 or more.
    shuffle_labels
        Shuffle the labels first, to show this evaluation's result when there is no effect.
    n_seeds
        The number of seeds to run, counting up from --seed. The verdict and the report describe the first.
    scheduler
        The address of a Dask scheduler to train on.
    """
    with show_progress("Evaluating") as progress:
        results = experiment.call_function(
            amanet.evaluate,
            files,
            out,
            selection=selection,
            base=base,
            permutations=permutations,
            shuffle_labels=shuffle_labels,
            n_seeds=n_seeds,
            scheduler=scheduler,
            progress=progress,
            **asdict(split_options),
            **asdict(training),
        )
    print_results(results, out)


def print_results(results: dict[str, Any], out: Path) -> None:
    """Print the score table and the verdict, and the data's notes on standard error."""
    from rich.console import Console
    from rich.table import Column, Table

    from amanet.data.notes import merge_file_notes
    from amanet.evaluation.verdict import TOO_FEW, format_pair
    from amanet.report.methods import describe_command, describe_pretraining

    subjects = results["subjects"]
    for note in merge_file_notes(note for subject in subjects for note in subject["data"]["notes"]):
        print_message(note)
    columns = [Column(name, justify="right") for name in ("Trials", "Accuracy", "Chance threshold", "Kappa")]
    table = Table("Subject", *columns, "Verdict", box=None, pad_edge=False)
    rows = [(format_list([subject["subject"]]), subject) for subject in subjects]
    for name, row in rows + [("Mean", results)] * (len(subjects) > 1):
        scores = [f"{row['accuracy']:.1%}", f"{row['chance']['limit']:.1%}", f"{row['kappa']:.2f}"]
        table.add_row(
            name, f"{row['n_trials']:,}", *["-"] * 3 if row["verdict"] == TOO_FEW else scores, row["verdict"]
        )

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(table, SCORE_LEGEND)
    if len(results["pairs"]) > 1 and results["verdict"] != TOO_FEW:
        pairs = Table("Pair", Column("Accuracy", justify="right"), "Verdict", box=None, pad_edge=False)
        for pair in results["pairs"]:
            accuracy = "-" if pair["verdict"] == TOO_FEW else f"{pair['accuracy']:.1%}"
            pairs.add_row(format_pair(pair["classes"]), accuracy, pair["verdict"])
        console.print(pairs)
    if len(accuracies := [row["accuracy"] for row in results["seeds"]]) > 1:
        summary = f"mean {fmean(accuracies):.1%}, standard deviation {100 * stdev(accuracies):.1f} points"
        console.print(f"Accuracy over {len(accuracies)} seeds: {summary}. The table shows the first seed.")
    console.print(f"Tested by {' or '.join(dict.fromkeys(row['split']['description'] for row in subjects))}.")
    console.print(show_as_options(describe_pretraining(results)), end="\n\n")
    flags = ["simulated data"] * results["simulated"] + ["labels shuffled"] * results["settings"][
        "shuffle_labels"
    ]
    console.print(
        f"Verdict: {results['verdict']}" + (f" ({format_list(flags)})" if flags else ""), style="bold"
    )
    for text in (results["reason"], *results["cautions"], f"Next: {results['advice']}"):
        console.print(show_as_options(text))
    if command := results["command"]:
        console.print(f"{describe_command(command)}\n  {command}")
    console.print(f"Report: {out / 'report.html'}")
