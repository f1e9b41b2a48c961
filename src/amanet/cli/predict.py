"""`amanet predict`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import amanet
from amanet.cli.parsing import SelectionGroup
from amanet.data.selection import Selection
from amanet.utils.csv_writer import write_csv


def predict(
    model_file: Annotated[Path, Parameter(name="MODEL")],
    /,
    *files: Path,
    adapt: Annotated[bool, Parameter(negative="--no-adapt")] = True,
    threshold: float | None = None,
    classes: str | None = None,
    model: str | None = None,
    selection: SelectionGroup = Selection(),
) -> None:
    """Print CSV with one row per trial: the predicted class, the decision and each class's probability.

    Parameters
    ----------
    model_file
        The model file, which supplies the default --events and --window, or pretrained.
    files
        Recordings or trials. Labels are optional.
    adapt
        Update the alignment within each session, from the preceding signal and without labels.
    threshold
        The probability below which the decision column is empty. Default: the model's.
    classes
        A subset of the model's classes, such as left,right,feet. For pretrained, the default is the classes
        of the files, or else left and right hand.
    model
        module:Class, if the model file contains a custom network.
    """
    decoder = amanet.Decoder.load(model_file, model)
    write_csv(
        amanet.predict(
            decoder, files, selection=selection, adapt=adapt, threshold=threshold, classes=classes
        ),
        sys.stdout,
    )
