"""Recipes: the hyperparameters of preprocessing, augmentation, the model and training, as frozen data."""

from dataclasses import fields, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf

from amanet.exceptions import AmanetError
from amanet.network.architecture import TOTAL_POOLING, AttentionKind, RemovableBlock
from amanet.utils.validation import Probability, options_class

# The upper bounds are far above real use. They limit what an untrusted model file can allocate.
MAX_TIMES, MAX_NETWORKS = 30_000, 32
Length = Annotated[int, Field(ge=1, le=MAX_TIMES)]
Size = Annotated[int, Field(ge=1, le=1024)]
Count = Annotated[int, Field(ge=1, le=100_000)]
NonNegative = Annotated[float, Field(ge=0, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=100_000)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
type ModelArgument = bool | int | float | str | tuple[ModelArgument, ...] | None


@options_class
class Recipe:
    """The hyperparameters of a decoder. The field defaults are the paper's; see also `DEFAULT_RECIPE`.

    Parameters
    ----------
    name, model : str
        A label for reports, and the name of the model.
    sfreq, band, align
        The model's sampling rate and pass band in Hz, and whether each session is whitened.
    window_length, window_stride, max_windows
        The sliding windows, in samples at `sfreq`. None uses whole trials, and all windows that fit.
    random_windows : bool
        Train on one randomly positioned window per trial and epoch, instead of on all windows.
    csp_filters : int or None
        The number of CSP filters. None keeps the channels.
    amplitude_range, amplitude_law, flip_polarity, splice_share
        Augmentation: the maximum relative gain change and its distribution, whether half of the windows
        are negated, and the fraction of windows that are spliced from segments of same-class trials.
    kernel_sizes, n_filters, depth, n_separable_filters, attention, without, dropout
        The architecture, as in `AMANet`. `dropout` also applies to the built-in baseline networks.
    n_networks : int
        The number of networks in the "blend" ensemble.
    epochs, batch_size, learning_rate, schedule, weight_decay, label_smoothing
        Training with AdamW and the cross-entropy loss.
    pretrained : bool
        Whether "blend" fine-tunes the pretrained model. In a fitted decoder, whether it did.
    model_arguments : tuple of (str, value)
        The keyword arguments of a custom network.
    """

    name: str = "paper"
    model: InstanceOf[str] = "amanet"  # plain `str` validation would convert a CustomModel
    sfreq: Rate = 250.0
    band: tuple[NonNegative, NonNegative] = (0.5, 100.0)
    align: bool = False
    window_length: Length | None = 500
    window_stride: Length = 75
    max_windows: Length | None = 5
    random_windows: bool = False
    csp_filters: Size | None = 12
    amplitude_range: Fraction = 0.1
    amplitude_law: Literal["uniform", "normal"] = "uniform"
    flip_polarity: bool = False
    splice_share: Probability = 0.0
    kernel_sizes: Annotated[tuple[Size, ...], Field(min_length=1, max_length=16)] = (8, 16, 24)
    n_filters: Annotated[int, Field(ge=1, le=128)] = 8
    depth: Annotated[int, Field(ge=1, le=8)] = 2
    n_separable_filters: Annotated[int, Field(ge=1, le=256)] = 16
    attention: AttentionKind = "eca"
    without: tuple[RemovableBlock, ...] = ()
    dropout: Fraction = 0.3
    n_networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)] = 5
    epochs: Count = 300
    batch_size: Count = 32
    learning_rate: Rate = 0.001
    schedule: Literal["constant", "one-cycle"] = "constant"
    weight_decay: NonNegative = 0.0
    label_smoothing: Fraction = 0.0
    pretrained: bool = False
    model_arguments: tuple[tuple[str, ModelArgument], ...] = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `dataclasses.replace` passes every field; unpickling and JSON validation pass none.
        name = args[0] if args else kwargs.get("name")
        if str(name) in ("default", "matched") and len(args) + len(kwargs) < len(fields(cls)):
            raise AmanetError(
                f"Recipe({name!r}) would only rename the paper's recipe. Pass `recipe={name!r}`, or use "
                "dataclasses.replace(amanet.DEFAULT_RECIPE, ...) to modify the default recipe."
            )
        return super().__new__(cls)

    def resolve_window(self, n_times: int) -> tuple[int, int]:
        """Return the window length and stride for trials of `n_times` samples."""
        length = self.window_length or n_times
        if length <= n_times or not (self.random_windows or self.model == "blend"):
            return length, self.window_stride
        # Unlike the paper's fixed windows, these shrink to fit short trials, with a margin for sliding.
        length = min(n_times, max(1, n_times * 7 // 8 // TOTAL_POOLING) * TOTAL_POOLING)
        return length, max(1, (n_times - length) // 3)


PAPER_RECIPE = Recipe()
# "matched" applies the default's alignment, band and training to any model, from scratch. For a baseline,
# "default" selects its paper's recipe instead.
MATCHED_RECIPE = replace(
    PAPER_RECIPE,
    name="matched",
    model="blend",
    sfreq=125.0,
    band=(8.0, 30.0),
    align=True,
    window_length=256,
    window_stride=40,
    max_windows=None,
    random_windows=True,
    csp_filters=None,
    flip_polarity=True,
    splice_share=0.5,
    epochs=200,
    learning_rate=0.01,
    schedule="one-cycle",
    weight_decay=0.05,
    label_smoothing=0.1,
)
DEFAULT_RECIPE = replace(
    MATCHED_RECIPE,
    name="default",
    sfreq=62.5,
    window_length=128,
    window_stride=24,
    n_networks=3,
    epochs=50,
    pretrained=True,
)
RECIPES = {recipe.name: recipe for recipe in (DEFAULT_RECIPE, PAPER_RECIPE, MATCHED_RECIPE)}
# The default for options that rule out the pretrained model. Its rate allows bands above 31 Hz.
CUSTOMIZED_RECIPE = replace(MATCHED_RECIPE, name="default")
TEMPLATE_MODEL = "template"  # the model that `amanet pretrain` writes

# The fields that each kind of model reads.
SIGNAL_FIELDS = frozenset({"name", "model", "sfreq", "band", "align"})
WINDOW_FIELDS = frozenset({"window_length", "window_stride", "max_windows"})
AMANET_FIELDS = frozenset(
    {"kernel_sizes", "n_filters", "depth", "n_separable_filters", "attention", "without"}
)
ALL_FIELDS = frozenset(field.name for field in fields(Recipe))
NETWORK_FIELDS = ALL_FIELDS - AMANET_FIELDS - {"dropout", "n_networks", "pretrained"}
# The fields that a template model's weights depend on.
TEMPLATE_FIELDS = ("sfreq", "band", "align", "window_length", "csp_filters", *sorted(AMANET_FIELDS))
