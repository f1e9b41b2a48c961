"""The training options of `train`, `evaluate` and `study`. The docstrings are the command line's help."""

from typing import Any

from amanet.utils.validation import Seed, options_class

RECIPE_OPTIONS = ("pretrained", "band", "epochs", "window_length", "window_stride")


@options_class(kw_only=True)
class TrainingOptions:
    """The model to train and the hardware to train it on.

    Parameters
    ----------
    recipe
        default (for a baseline, its published recipe); paper, the exact published method; or matched, the
        default's alignment, band and training for any `model`.
    model
        Another model, such as eegnet or tangent-space, a braindecode class, or module:Class.
    pretrained
        Whether the default recipe fine-tunes the pretrained model, or trains from scratch. Default: it
        fine-tunes if the model suits the channels and classes, and was not trained on the data.
    band
        LOW HIGH of the band-pass filter, in Hz. Default: the recipe's.
    epochs
        The number of passes over the training data. Default: the recipe's.
    window_length
        The sliding window's length, in samples: at 125 Hz for the default recipe, at 250 Hz for paper.
    window_stride
        The step between sliding windows, in the same samples.
    seed
        The random seed. The same seed and data give the same model.
    jobs
        The number of CPU cores to use. Default: all.
    device
        cpu, cuda or cuda:N. Default: the GPU if there is one.
    """

    recipe: Any = "default"
    model: Any = None
    pretrained: bool | None = None
    band: tuple[float, float] | None = None
    epochs: int | None = None
    window_length: int | None = None
    window_stride: int | None = None
    seed: Seed = 1234
    jobs: int | None = None
    device: str | None = None


@options_class(kw_only=True)
class StudyOptions(TrainingOptions):
    """The training options of a study.

    Parameters
    ----------
    recipe
        paper, default, or matched (the default's alignment, band and training for every model). If omitted,
        AMANet uses the default in compare and calibration and otherwise the paper's, and each baseline its
        published recipe. With paper, compare uses the paper's split.
    model
        A model for compare, complexity or calibration: a name, a recipe, a braindecode class or module:Class.
        Repeatable; the first is the reference. Default: AMANet and, except in calibration, every baseline.
    n_seeds
        The number of seeds to average over, counting up from `seed`.
    """

    recipe: Any = None
    model: list[str] | None = None
    n_seeds: int = 1
