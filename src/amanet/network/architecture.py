"""The single definition of AMANet's topology, as frozen layer specifications that each back end builds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field, PositiveInt

from amanet.exceptions import AmanetError
from amanet.utils.validation import Probability, options_class

AttentionKind = Literal["eca", "se", "cbam", "none"]
RemovableBlock = Literal["multiscale", "spatiotemporal", "separable"]
ATTENTION_KINDS, REMOVABLE_BLOCKS = get_args(AttentionKind), get_args(RemovableBlock)
TORCH_ATTENTION_KINDS = ("se", "cbam")  # these have no Numba kernel
TOTAL_POOLING = 32


class TensorSpec(NamedTuple):
    """The shape and initial value of a parameter, or of a buffer if `trainable` is false."""

    shape: tuple[int, ...]
    fan_in: int = 0  # if nonzero, the initial values are uniform in ±1/√fan_in, as in PyTorch
    constant: float = 0  # the initial value otherwise
    trainable: bool = True


@dataclass(frozen=True)
class LayerSpec:
    name: str  # the prefix of the layer's keys in a state dict

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        return {}


def collect_tensors(layers: Iterable[LayerSpec]) -> dict[str, TensorSpec]:
    """Return the tensors of `layers` by state dict key, in PyTorch's order."""
    return {f"{layer.name}.{key}": tensor for layer in layers for key, tensor in layer.tensors.items()}


def compute_padding(n_taps: int) -> tuple[int, int]:
    """Return the number of zeros before and after a signal for "same" padding."""
    return (n_taps - 1) // 2, n_taps // 2


@dataclass(frozen=True)
class ConvSpec(LayerSpec):
    """A convolution without bias. `size` counts channels for the spatial kind, and taps otherwise."""

    kind: Literal["temporal", "depthwise", "pointwise", "spatial"]
    n_in: int
    n_out: int
    size: int = 1

    @property
    def groups(self) -> int:
        return self.n_in if self.kind in ("depthwise", "spatial") else 1

    @property
    def kernel_shape(self) -> tuple[int, int]:
        return (self.size, 1) if self.kind == "spatial" else (1, self.size)

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        n_in = self.n_in // self.groups
        return {"weight": TensorSpec((self.n_out, n_in, *self.kernel_shape), n_in * self.size)}


@dataclass(frozen=True)
class LinearSpec(LayerSpec):
    n_in: int
    n_out: int

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        shapes = {"weight": (self.n_out, self.n_in), "bias": (self.n_out,)}
        return {key: TensorSpec(shape, self.n_in) for key, shape in shapes.items()}


@dataclass(frozen=True)
class BatchNormSpec(LayerSpec):
    n_maps: int
    momentum: float = 0.1
    eps: float = 1e-5

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        return {
            "weight": TensorSpec((self.n_maps,), constant=1),
            "bias": TensorSpec((self.n_maps,)),
            "running_mean": TensorSpec((self.n_maps,), trainable=False),
            "running_var": TensorSpec((self.n_maps,), constant=1, trainable=False),
            "num_batches_tracked": TensorSpec((), trainable=False),
        }


class EluSpec(LayerSpec):
    """The exponential linear unit."""


class FlattenSpec(LayerSpec):
    """The concatenation of all maps and time steps."""


class ChannelMeanSpec(LayerSpec):
    """The mean over EEG channels."""


@dataclass(frozen=True)
class AveragePoolSpec(LayerSpec):
    size: int  # along time


@dataclass(frozen=True)
class DropoutSpec(LayerSpec):
    probability: float


@dataclass(frozen=True)
class MultiScaleSpec(LayerSpec):
    """Parallel branches of `filters`, `norms` and ELU, whose concatenated maps pass through `merge`."""

    filters: tuple[ConvSpec, ...]
    norms: tuple[BatchNormSpec, ...]
    merge: ConvSpec

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        tensors = collect_tensors([*self.filters, *self.norms, self.merge])
        return {key.removeprefix(f"{self.name}."): tensor for key, tensor in tensors.items()}


@dataclass(frozen=True)
class AttentionSpec(LayerSpec):
    """A gate on each feature map."""

    kind: AttentionKind
    n_maps: int

    @property
    def n_taps(self) -> int:
        """The kernel size: along the maps for ECA (the paper's equation 3, made odd), or time for CBAM."""
        return int((math.log2(self.n_maps) + 1) / 2) | 1 if self.kind == "eca" else 7

    @property
    def n_hidden(self) -> int:
        """The bottleneck width of SE and CBAM."""
        return max(1, self.n_maps // 4)

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        n_maps, n_hidden = self.n_maps, self.n_hidden
        excite = LinearSpec("excite.0", n_maps, n_hidden), LinearSpec("excite.2", n_hidden, n_maps)
        return {
            "eca": {"mix.weight": TensorSpec((1, 1, self.n_taps), self.n_taps)},
            "se": collect_tensors(excite),
            "cbam": collect_tensors([*excite, ConvSpec("locate", "temporal", 2, 1, self.n_taps)]),
            "none": {},
        }[self.kind]


@options_class
class Architecture:
    """The hyperparameters that determine AMANet's layers. `amanet.AMANet` documents them."""

    n_chans: PositiveInt
    n_outputs: PositiveInt
    n_times: int
    kernel_sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (8, 16, 24)
    n_filters: PositiveInt = 8
    depth: PositiveInt = 2
    n_separable_filters: PositiveInt = 16
    temporal_taps: PositiveInt = 16
    separable_taps: PositiveInt = 32
    attention: AttentionKind = "eca"
    dropout: Probability = 0.3
    without: tuple[RemovableBlock, ...] = ()

    def __post_init__(self) -> None:
        if self.n_times < TOTAL_POOLING:
            raise AmanetError(
                f"AMANet requires at least {TOTAL_POOLING} samples per window, got {self.n_times}. "
                "Use longer windows, or `recipe='matched'`, which has twice the default's sampling rate."
            )

    @property
    def n_parameters(self) -> int:
        return sum(math.prod(each.shape) for each in collect_tensors(self.layers).values() if each.trainable)

    @property
    def requires_torch(self) -> bool:
        return self.attention in TORCH_ATTENTION_KINDS

    @cached_property
    def multiscale(self) -> MultiScaleSpec:
        sizes, n_maps = (16,) if "multiscale" in self.without else self.kernel_sizes, self.n_filters
        return MultiScaleSpec(
            "multiscale",
            tuple(ConvSpec(f"multiscale.filters.{i}", "temporal", 1, n_maps, n) for i, n in enumerate(sizes)),
            tuple(BatchNormSpec(f"multiscale.norms.{i}", n_maps) for i in range(len(sizes))),
            ConvSpec("multiscale.merge", "pointwise", len(sizes) * n_maps, n_maps),
        )

    @cached_property
    def layers(self) -> tuple[LayerSpec, ...]:
        """The layers in execution order. The first component of a name is the paper's block."""
        n_maps, n_hidden = self.n_filters, 2 * self.n_separable_filters
        layers: list[LayerSpec] = [self.multiscale]
        if "spatiotemporal" in self.without:
            layers += [ChannelMeanSpec("spatiotemporal.mean"), AveragePoolSpec("spatiotemporal.pool", 4)]
        else:
            n_maps *= self.depth
            layers += [
                ConvSpec("spatiotemporal.spatial", "spatial", self.n_filters, n_maps, self.n_chans),
                BatchNormSpec("spatiotemporal.spatial_norm", n_maps),
                EluSpec("spatiotemporal.spatial_elu"),
                ConvSpec("spatiotemporal.temporal", "temporal", n_maps, n_maps, self.temporal_taps),
                BatchNormSpec("spatiotemporal.temporal_norm", n_maps),
                EluSpec("spatiotemporal.temporal_elu"),
                AveragePoolSpec("spatiotemporal.pool", 4),
                DropoutSpec("spatiotemporal.dropout", self.dropout),
            ]
        layers.append(AttentionSpec("attention", self.attention, n_maps))
        if "separable" in self.without:
            layers.append(AveragePoolSpec("separable.pool", 8))
        else:
            n_in, n_maps = n_maps, self.n_separable_filters
            layers += [
                ConvSpec("separable.depthwise", "depthwise", n_in, n_in, self.separable_taps),
                ConvSpec("separable.pointwise", "pointwise", n_in, n_maps),
                BatchNormSpec("separable.norm", n_maps),
                EluSpec("separable.elu"),
                AveragePoolSpec("separable.pool", 8),
                DropoutSpec("separable.dropout", self.dropout),
            ]
        return (
            *layers,
            FlattenSpec("classifier.flatten"),
            LinearSpec("classifier.hidden", n_maps * (self.n_times // TOTAL_POOLING), n_hidden),
            EluSpec("classifier.elu"),
            DropoutSpec("classifier.dropout", self.dropout),
            LinearSpec("classifier.output", n_hidden, self.n_outputs),
        )
