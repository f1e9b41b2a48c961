"""Layer specifications compiled into fused layers, with the forward and backward pass."""

from collections.abc import Callable, Sequence

import numpy as np

from amanet.network import architecture as specs
from amanet.network.numba_backend.attention import FusedECA
from amanet.network.numba_backend.dense import FusedElu, FusedLinear
from amanet.network.numba_backend.depthwise import FusedDepthwiseConv
from amanet.network.numba_backend.dropout import FusedDropout
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext
from amanet.network.numba_backend.multiscale import FusedMultiScaleConv
from amanet.network.numba_backend.norm import FusedAveragePool, FusedBatchNormElu
from amanet.network.numba_backend.spectral import FusedSpectralConv
from amanet.network.numba_backend.threads import Mapper
from amanet.network.parameters import State, split_vector

# Keyed by the kind of a specification, or by its type if it has no kinds.
_LAYER_CLASSES: dict[object, Callable[..., FusedLayer]] = {
    "temporal": FusedSpectralConv,
    "depthwise": FusedDepthwiseConv,
    "pointwise": FusedLinear,
    "eca": FusedECA,
    specs.LinearSpec: FusedLinear,
    specs.EluSpec: FusedElu,
    specs.AveragePoolSpec: FusedAveragePool,
    specs.DropoutSpec: FusedDropout,
}


class FusedAMANet:
    """Computes `layers` in place on the arrays of `state`, for inputs up to `max_shape`. Not thread-safe.

    `mapper` distributes the first layer over threads. `adapter` builds the attention that has no kernel.
    """

    first_layer_class = FusedMultiScaleConv

    def __init__(
        self, layers: Sequence[specs.LayerSpec], state: State, max_shape: Sequence[int], requires_grad: bool,
        mapper: Mapper = map, adapter: Callable[..., FusedLayer] | None = None,
    ) -> None:  # fmt: skip
        keys = [key for key, tensor in specs.collect_tensors(layers).items() if tensor.trainable]
        self.gradient = np.zeros(sum(state[key].size for key in keys), np.float32)
        self.gradients, self.max_shape = split_vector(self.gradient, layers), tuple(max_shape)
        context = LayerContext(state, self.gradients, requires_grad)
        multiscale, channel_reduction, *rest = layers
        assert isinstance(multiscale, specs.MultiScaleSpec)
        first_layer = self.first_layer_class(self.max_shape, multiscale, channel_reduction, context, mapper)
        self.layers: list[FusedLayer] = [first_layer]
        while rest:
            shape = self.layers[-1].shape
            match rest:  # each pattern consumes the specifications that its layer implements
                case [specs.BatchNormSpec() as norm, specs.EluSpec(), specs.AveragePoolSpec(_, n), *rest]:
                    self.layers.append(FusedBatchNormElu(shape, norm, context, pool_size=n))
                case [specs.BatchNormSpec() as norm, specs.EluSpec(), *rest]:
                    self.layers.append(FusedBatchNormElu(shape, norm, context, pool_size=1))
                case [specs.AttentionSpec(kind="none") | specs.FlattenSpec(), *rest]:
                    pass
                case [spec, *rest]:
                    layer_class = _LAYER_CLASSES.get(getattr(spec, "kind", type(spec)), adapter)
                    assert layer_class, f"{spec} has no kernel and requires an adapter."
                    self.layers.append(layer_class(shape, spec, context))
        self._d_logits = self.layers[-1].shape.allocate_maps()

    def pack_parameters(self, training: bool) -> None:
        """Read the parameters. Call this before the first `forward`, and after they or the mode change."""
        for layer in self.layers:
            layer.pack_parameters(training)

    def forward(self, windows: Array, seeds: Array | None = None) -> Array:
        """Return logits that are valid until the next call. `seeds`, one per layer, selects training mode."""
        maps = self._prepare_input(windows)
        layer_seeds = [None] * len(self.layers) if seeds is None else seeds.tolist()
        for layer, seed in zip(self.layers, layer_seeds, strict=True):
            self._features, maps = maps, layer.forward(maps, seed)
        return maps[:, 0, : self.layers[-1].shape.n_maps]

    def _prepare_input(self, windows: Array) -> Array:
        if windows.shape[1:] != self.max_shape[1:] or not 0 < len(windows) <= self.max_shape[0]:
            raise ValueError(f"windows has shape {windows.shape}, but max_shape is {self.max_shape}.")
        return np.ascontiguousarray(windows, np.float32)

    def backward(self, d_logits: Array) -> None:
        """Fill `gradient` for the last `forward`."""
        d_maps = self._d_logits[: len(d_logits)]
        d_maps[:, 0, : d_logits.shape[1]] = d_logits
        for layer in reversed(self.layers):
            d_maps = layer.backward(d_maps)

    def get_activations(self) -> dict[str, Array]:
        """Return copies of the last layer's input ("features") and of the gates of the last `forward`."""
        activations = {"features": self._features[:, 0, : self.layers[-2].shape.n_maps]}
        for layer in self.layers:
            activations |= layer.get_activations()
        return {name: array.copy() for name, array in activations.items()}
