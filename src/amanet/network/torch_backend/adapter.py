"""A PyTorch module as a fused layer, for the attention variants that have no kernel."""

import torch

from amanet.network.architecture import AttentionSpec
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.torch_backend.attention import ATTENTION_MODULES


class TorchAttentionAdapter(FusedLayer):
    def __init__(self, shape: MapShape, spec: AttentionSpec, context: LayerContext) -> None:
        self.shape, self._requires_grad = shape, context.requires_grad
        views = {key: context.get_parameter(spec, key) for key in spec.tensors}
        with torch.device("meta"):
            self._module = ATTENTION_MODULES[spec.kind](spec.n_maps)
        self._module.load_state_dict({key: torch.from_numpy(views[key][0]) for key in views}, assign=True)
        self._gradients = [gradient for _, gradient in views.values()]
        self._out, self._d_maps = shape.allocate_maps(), shape.allocate_maps()

    def _view_as_tensor(self, maps: Array) -> torch.Tensor:
        return torch.from_numpy(maps[:, None, :, : self.shape.n_maps]).permute(0, 3, 1, 2)

    def forward(self, maps: Array, seed: int | None) -> Array:
        out = self._out[: len(maps)]
        with torch.set_grad_enabled(self._requires_grad):
            self._input = self._view_as_tensor(maps).requires_grad_(self._requires_grad)
            self._output = self._module(self._input)
        self._view_as_tensor(out).copy_(self._output.detach())
        return out

    def backward(self, d_out: Array) -> Array:
        d_maps, inputs = self._d_maps[: len(d_out)], [self._input, *self._module.parameters()]
        gradients = torch.autograd.grad(self._output, inputs, self._view_as_tensor(d_out), retain_graph=True)
        self._view_as_tensor(d_maps).copy_(gradients[0])
        for target, gradient in zip(self._gradients, gradients[1:], strict=True):
            target[...] = gradient.numpy()
        return d_maps

    def get_activations(self) -> dict[str, Array]:
        return {"attention": self._module.compute_gates(self._input).detach().numpy()}
