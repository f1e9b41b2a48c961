"""`amanet train`."""

from dataclasses import asdict
from pathlib import Path

import amanet
from amanet.cli.configuration import ExperimentOptions
from amanet.cli.parsing import SelectionGroup, TrainingGroup
from amanet.cli.terminal import show_progress
from amanet.data.selection import Selection
from amanet.decoding.options import TrainingOptions


def train(
    *files: Path,
    out: Path,
    base: Path | None = None,
    unlabelled: bool = False,
    threshold: float | None = None,
    selection: SelectionGroup = Selection(),
    training: TrainingGroup = TrainingOptions(),
    experiment: ExperimentOptions = ExperimentOptions(),
) -> None:
    """Train a decoder and save it. Files from several subjects give a base model.

    Parameters
    ----------
    files
        Recordings or trials. Subjects are identified by file names, headers or --name-pattern.
    out
        The model file to write, such as me.amanet.
    base
        A model file to fine-tune, or pretrained to require the shipped model.
    unlabelled
        With --base: use no labels. Keep the base's weights, and align it to these files.
    threshold
        The probability below which the decoder abstains. Default: 0.6 for two classes, 0.4 for four.
    """
    with show_progress("Training") as progress:
        experiment.call_function(
            amanet.train,
            files,
            out,
            selection=selection,
            base=base,
            labelled=not unlabelled,
            threshold=threshold,
            progress=progress,
            **asdict(training),
        )
    print(f"Saved {out}")
