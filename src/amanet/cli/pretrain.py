"""`amanet pretrain`."""

from pathlib import Path

import amanet
from amanet.cli.parsing import SelectionGroup
from amanet.cli.terminal import show_progress
from amanet.data.selection import Selection


def pretrain(
    *files: Path,
    out: Path,
    steps: int | None = None,
    n_networks: int | None = None,
    checkpoints: Path | None = None,
    seed: int = 1234,
    jobs: int | None = None,
    selection: SelectionGroup = Selection(),
) -> None:
    """Train a model that decodes any montage without calibration, as "pretrained" does.

    Parameters
    ----------
    files
        Recordings of many subjects, with 10-20 channel names. Their montages and classes may differ.
    out
        The model file to write, such as lab.amanet.
    steps
        The number of training steps of each network. Default: as for the shipped model.
    n_networks
        The number of networks. Default: as for the shipped model.
    checkpoints
        A directory that keeps each finished network, so that an interrupted run resumes.
    seed
        The random seed. The same seed and data give the same model.
    jobs
        The number of networks to train concurrently. Default: one per core.
    """
    sizes = {
        name: size for name, size in {"steps": steps, "n_networks": n_networks}.items() if size is not None
    }
    with show_progress("Pretraining") as progress:
        amanet.pretrain(
            files,
            out,
            selection=selection,
            checkpoints=checkpoints,
            seed=seed,
            jobs=jobs,
            progress=progress,
            **sizes,
        )
    print(f"Saved {out}")
