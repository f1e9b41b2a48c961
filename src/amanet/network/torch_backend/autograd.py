"""The Numba kernels as an autograd function, which `AMANet.forward` uses in custom training loops."""

import copy
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from amanet.network.architecture import Architecture, BatchNormSpec, DropoutSpec, MultiScaleSpec
from amanet.network.numba_backend.network import FusedAMANet
from amanet.network.numba_backend.spectral import MAX_TAPS
from amanet.network.torch_backend.adapter import TorchAttentionAdapter

# A fused network leaves its module's pool for as long as an autograd graph requires its buffers.
_POOLS: weakref.WeakKeyDictionary[nn.Module, list[tuple[Any, FusedAMANet]]] = weakref.WeakKeyDictionary()
_HOOK_REGISTRIES: weakref.WeakKeyDictionary[nn.Module, list[Any]] = weakref.WeakKeyDictionary()


def describe_structure(network: nn.Module) -> list[tuple[Any, ...]]:
    """Return the layer types, fixed settings and tensor shapes that the kernels assume."""
    return [
        (name, type(layer), isinstance(layer, nn.BatchNorm2d | nn.Dropout) or layer.extra_repr())
        for name, layer in list(network.named_modules())[1:]
    ] + [(key, tensor.shape) for key, tensor in (*network.named_parameters(), *network.named_buffers())]


def forward_fused(
    network: nn.Module, architecture: Architecture, initial_structure: list[Any], windows: Tensor
) -> Tensor | None:
    """Return the logits, or None if the kernels would not compute what the modules of `network` define."""
    if not _supports_input(architecture, windows) or describe_structure(network) != initial_structure:
        return None
    modules, parameters = dict(list(network.named_modules())[1:]), dict(network.named_parameters())
    if not (
        all(type(p) is nn.Parameter and _is_cpu_float(p) and p.is_contiguous() for p in parameters.values())
        and all(layer.training == network.training and _supports_layer(layer) for layer in modules.values())
        and not any(registry() for registry in _GLOBAL_HOOK_REGISTRIES)
    ):
        return None
    requires_grad = torch.is_grad_enabled() and any(p.requires_grad for p in parameters.values())
    layers = [_update_settings(spec, modules) for spec in architecture.layers]
    tensors = parameters | dict(network.named_buffers())
    key = (requires_grad, layers, [(id(tensor), tensor.data_ptr()) for tensor in tensors.values()])

    pool = _POOLS.setdefault(network, [])
    try:
        pooled_key, fused = pool.pop()
    except IndexError:
        pooled_key = None
    if pooled_key != key or fused.max_shape[0] < len(windows):
        state = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
        fused = FusedAMANet(layers, state, windows.shape, requires_grad, adapter=TorchAttentionAdapter)
    return _FusedFunction.apply(fused, (pool, key), network.training, windows, *parameters.values())


def _is_cpu_float(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def _supports_input(architecture: Architecture, windows: Tensor) -> bool:
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"))
        and type(windows) is Tensor
        and not _TransformProbe.is_transform_active()
        and _is_cpu_float(windows)
        and not windows.requires_grad
        and windows.shape[1:] == (architecture.n_chans, architecture.n_times)
        and len(windows) > 0
        and architecture.temporal_taps <= MAX_TAPS
    )


def _find_hook_registries(*register_functions: Callable[..., Any]) -> list[Any]:
    """Return weak references to hook dictionaries. PyTorch exposes them only through a hook's handle."""
    handles = [register(lambda *_: None) for register in register_functions]
    for handle in handles:
        handle.remove()
    return [handle.hooks_dict_ref for handle in handles]


_GLOBAL_HOOK_REGISTRIES = _find_hook_registries(
    nn.modules.module.register_module_forward_hook, nn.modules.module.register_module_forward_pre_hook
)


def _supports_layer(layer: nn.Module) -> bool:
    if isinstance(layer, nn.BatchNorm2d) and (layer.momentum is None or not layer.track_running_stats):
        return False
    if layer not in _HOOK_REGISTRIES:
        # Registration locks a module to one kind of backward hook. A shallow copy shares only the registries.
        probe = copy.copy(layer)
        try:
            _HOOK_REGISTRIES[layer] = _find_hook_registries(
                probe.register_full_backward_hook, probe.register_full_backward_pre_hook,
                probe.register_forward_hook, probe.register_forward_pre_hook,
            )  # fmt: skip
        except RuntimeError:  # the layer has a backward hook of the deprecated kind
            return False
    has_hooks = any(registry() for registry in _HOOK_REGISTRIES[layer])
    return not has_hooks and not (isinstance(layer, nn.Dropout) and layer.p >= 1)


def _update_settings(spec: Any, modules: dict[str, Any]) -> Any:
    """Return `spec` with the current dropout probability, momentum and epsilon of its module."""
    match spec:
        case DropoutSpec():
            return replace(spec, probability=modules[spec.name].p)
        case BatchNormSpec():
            return replace(spec, momentum=modules[spec.name].momentum, eps=modules[spec.name].eps)
        case MultiScaleSpec():
            return replace(spec, norms=tuple(_update_settings(norm, modules) for norm in spec.norms))
    return spec


class _TransformProbe(torch.autograd.Function):
    """Detects `torch.func` transforms, which reject any autograd function that lacks `setup_context`."""

    @staticmethod
    def forward(ctx: Any) -> None:
        pass

    @classmethod
    def is_transform_active(cls) -> bool:
        try:
            cls.apply()
        except RuntimeError:
            return True
        return False


class _FusedFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fused: FusedAMANet, origin: Any, training: bool, *tensors: Tensor) -> Tensor:
        ctx.fused, (pool, key) = fused, origin
        ctx.save_for_backward(*tensors)
        weakref.finalize(ctx, pool.append, (key, fused))
        seeds = torch.randint(2**62, (len(fused.layers),)).numpy() if training else None
        fused.pack_parameters(training)
        return torch.from_numpy(fused.forward(tensors[0].numpy(), seeds).copy())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors  # raises if a tensor was modified after `forward`
        ctx.fused.backward(d_logits.numpy())
        return None, None, None, None, *(torch.tensor(gradient) for gradient in ctx.fused.gradients.values())
