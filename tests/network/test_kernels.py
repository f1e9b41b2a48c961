"""Parity of the Numba kernels and the batched pass with the standard modules in float64."""

import copy
import os
import platform
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from amanet import AMANet
from amanet.network.architecture import ATTENTION_KINDS, REMOVABLE_BLOCKS, DropoutSpec
from amanet.network.numba_backend.dropout import FusedDropout
from amanet.network.numba_backend.layer import MapShape
from amanet.network.numba_backend.network import FusedAMANet
from amanet.network.numba_backend.processor import LANES
from amanet.network.torch_backend.adapter import TorchAttentionAdapter
from amanet.network.torch_backend.batched import BatchedAMANet

VARIANTS = st.fixed_dictionaries(
    {
        "n_chans": st.integers(1, 7),
        "n_outputs": st.integers(2, 20),
        "n_times": st.integers(32, 200),
        "kernel_sizes": st.lists(st.integers(2, 50), min_size=1, max_size=4),
        "n_filters": st.integers(1, 24),
        "depth": st.integers(1, 3),
        "n_separable_filters": st.integers(1, 40),
        "temporal_taps": st.integers(1, 32),
        "separable_taps": st.integers(1, 40),
        "attention": st.sampled_from(ATTENTION_KINDS),
        "without": st.sets(st.sampled_from(REMOVABLE_BLOCKS)),
    }
)
PAPER_SHAPE = {"n_chans": 12, "n_outputs": 4, "n_times": 500}


def make_network(**variant):
    """Return a network whose batch norms have non-trivial parameters and statistics."""
    torch.manual_seed(0)
    network = AMANet(**{"n_chans": 3, "n_outputs": 2, "n_times": 96} | variant)
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for tensor in (norm.weight, norm.running_var):
                tensor.data.uniform_(0.5, 1.5)
            for tensor in (norm.bias, norm.running_mean):
                tensor.data.normal_(0, 0.3)
    return network


def fuse_network(network, batch_size, requires_grad=True):
    state = {key: tensor.numpy() for key, tensor in network.state_dict().items()}
    shape = (batch_size, network.n_chans, network.n_times)
    return FusedAMANet(
        network.architecture.layers, state, shape, requires_grad, adapter=TorchAttentionAdapter
    )


def assert_near(actual, expected, floor=1e-2):
    scale = max(float(expected.detach().abs().max()), floor)
    torch.testing.assert_close(torch.as_tensor(actual).double(), expected.double(), rtol=0, atol=3e-4 * scale)


def assert_same_gradients(gradients, plain):
    largest = max(float(parameter.grad.abs().max()) for parameter in plain.parameters())
    for gradient, parameter in zip(gradients, plain.parameters(), strict=True):
        assert_near(gradient, parameter.grad, floor=largest / 30)


def copy_masks(fused, plain, seeds, n_windows):
    """Apply the dropout masks of `fused` to `plain`."""
    layers = [
        (layer, seed)
        for layer, seed in zip(fused.layers, seeds, strict=True)
        if isinstance(layer, FusedDropout)
    ]
    modules = [module for module in plain.modules() if isinstance(module, nn.Dropout)]
    for module, (layer, seed) in zip(modules, layers, strict=True):
        ones = layer.shape.allocate_maps()[:n_windows] + 1
        mask = torch.tensor(layer.forward(ones, int(seed))[..., : layer.shape.n_maps]).mT
        module.forward = lambda maps, mask=mask: maps * mask.reshape(maps.shape)


@given(variant=VARIANTS, n_windows=st.integers(2, 11), training=st.booleans())
@example(variant=PAPER_SHAPE, n_windows=19, training=True)
@example(variant=PAPER_SHAPE, n_windows=1, training=True)
@example(variant=PAPER_SHAPE, n_windows=3, training=False)
@example(variant={"n_chans": 128, "n_outputs": 4, "n_times": 64}, n_windows=2, training=True)
def test_outputs_gradients_and_running_statistics_match_reference(variant, n_windows, training):
    network = make_network(**variant).train(training)
    plain = copy.deepcopy(network).double()
    fused = fuse_network(network, n_windows + 2)
    seeds = np.arange(len(fused.layers)) if training else None
    # The larger batch runs first, so that the buffers contain stale values.
    for size in (n_windows + 2, n_windows):
        windows = torch.randn(size, network.n_chans, network.n_times).cumsum(-1) / 8 + 0.5
        d_logits = torch.randn(size, network.n_outputs)
        if training:
            copy_masks(fused, plain, seeds, size)
        plain.zero_grad()
        expected = plain.forward_plain(windows.double())
        expected.backward(d_logits.double())

        fused.pack_parameters(training)
        assert_near(fused.forward(windows.numpy(), seeds), expected)
        fused.backward(d_logits.numpy())
        assert_same_gradients(fused.gradients.values(), plain)
        for actual, expected_buffer in zip(network.buffers(), plain.buffers(), strict=True):
            assert_near(actual, expected_buffer)


@given(variant=VARIANTS, n_windows=st.integers(2, 11))
@example(variant=PAPER_SHAPE, n_windows=19)
def test_saved_and_recomputed_activations_are_bit_identical(variant, n_windows):
    def run_step(max_saved_bytes):
        network = make_network(**variant)
        with mock.patch("amanet.network.numba_backend.processor.MAX_SAVED_BYTES", max_saved_bytes):
            fused = fuse_network(network, n_windows + 2)
        fused.pack_parameters(True)
        for size in (n_windows + 2, n_windows):
            windows = torch.randn(size, network.n_chans, network.n_times).numpy()
            logits = fused.forward(windows, np.arange(len(fused.layers))).copy()
            fused.backward(logits)
        return fused.layers[0]._states.nbytes, np.append(logits, fused.gradient)

    (recomputed_bytes, recomputed), (saved_bytes, saved) = run_step(0), run_step(2**30)
    assert recomputed_bytes < saved_bytes
    np.testing.assert_array_equal(saved, recomputed)


@given(variant=VARIANTS, n_windows=st.integers(1, 11))
@example(variant=PAPER_SHAPE, n_windows=19)
def test_batched_pass_matches_reference(variant, n_windows):
    network = make_network(**variant, dropout=0.0)
    batched, plain = BatchedAMANet(copy.deepcopy(network)), network.double()
    windows = torch.randn(n_windows, plain.n_chans, plain.n_times).cumsum(-1) / 8 + 0.5
    d_logits = torch.randn(n_windows, plain.n_outputs)
    actual, expected = batched(windows), plain.forward_plain(windows.double())
    actual.backward(d_logits)
    expected.backward(d_logits.double())
    assert_near(actual, expected)
    assert_same_gradients([parameter.grad for parameter in batched.parameters()], plain)
    for name, expected_buffer in plain.named_buffers():
        assert_near(batched.get_buffer(name), expected_buffer)


@pytest.mark.parametrize(
    ("processor", "features", "lanes"), [("haswell", "+avx,+avx2,+fma", 8), ("x86-64", "+sse2", 4)]
)
def test_narrower_vectors_match_reference(processor, features, lanes):
    if platform.machine() != "x86_64" or lanes >= LANES:
        pytest.skip("requires an x86-64 processor with wider vectors")
    script = f"""
import runpy
from amanet.network.numba_backend.processor import LANES
assert LANES == {lanes}
tests = runpy.run_path({__file__!r})
check = tests["test_outputs_gradients_and_running_statistics_match_reference"].hypothesis.inner_test
check({{"n_times": 500}}, 9, True)
check({{"n_filters": 5, "depth": 3, "kernel_sizes": (3, 33), "n_times": 77}}, 5, True)
check({{}}, 1, False)
"""
    settings = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)


def test_dropout_masks_are_independent_with_expected_fraction():
    shape = MapShape(32, 125, 16)
    layer = FusedDropout(shape, DropoutSpec("dropout", 0.3), None)
    first, second = (layer.forward(shape.allocate_maps() + 1, seed).ravel() for seed in (1, 2))
    assert np.unique(first) == pytest.approx([0, 1 / 0.7])
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    for other in (second, np.roll(first, 1), np.roll(first, 16)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.02


def test_logits_are_independent_of_batch():
    fused = fuse_network(make_network().eval(), 9, requires_grad=False)
    fused.pack_parameters(False)
    windows = np.random.default_rng(0).normal(size=(9, 3, 96)).astype(np.float32)
    batch_logits = fused.forward(windows).copy()
    for window, logits in zip(windows, batch_logits, strict=True):
        np.testing.assert_array_equal(fused.forward(window[None])[0], logits)


@pytest.mark.parametrize("attention", ["eca", "se"])
def test_module_uses_kernels_with_two_live_graphs(attention):
    network = make_network(dropout=0.0, attention=attention)
    plain = copy.deepcopy(network)
    batches = [torch.randn(size, 3, 96) for size in (4, 6)]
    for module, forward in ((network, network), (plain, plain.forward_plain)):
        optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
        for _ in range(2):
            optimizer.zero_grad()
            loss = sum(forward(batch).square().mean() for batch in batches)
            loss.backward(retain_graph=True)
            loss.backward()
            optimizer.step()
    assert "Fused" in network(batches[0]).grad_fn.name()
    assert_same_gradients([parameter.grad for parameter in network.parameters()], plain)


def uses_kernels(network, windows):
    return "Fused" in network(windows).grad_fn.name()


@pytest.mark.parametrize(
    ("modify", "expected_kernels"),
    [
        (lambda network: network.attention.register_forward_hook(lambda *call: call[2] * 3), False),
        (lambda network: setattr(network.classifier, "output", nn.Linear(32, 5)), False),
        (lambda network: setattr(network.separable, "norm", nn.Identity()), False),
        (lambda network: setattr(network.separable.elu, "alpha", 2.0), False),
        (lambda network: network.multiscale.eval(), False),
        (lambda network: setattr(network.separable.norm, "eps", 1.0), True),
        (lambda network: setattr(network.multiscale.norms[1], "eps", 1.0), True),
        (lambda network: setattr(network.classifier, "output", nn.Linear(32, 2)), True),
        (lambda network: setattr(network.classifier.output, "bias", nn.Parameter(torch.ones(2))), True),
    ],
)
def test_modified_module_matches_reference(modify, expected_kernels):
    network, windows = make_network(dropout=0.0), torch.randn(4, 3, 96)
    network(windows)
    modify(network)
    assert_near(network(windows).detach(), network.forward_plain(windows))
    assert uses_kernels(network, windows) == expected_kernels


@pytest.mark.filterwarnings("ignore:.*backward hook")
@pytest.mark.parametrize("registered_before_first_call", [True, False])
@pytest.mark.parametrize(
    "register",
    [
        nn.Module.register_forward_hook,
        nn.Module.register_forward_pre_hook,
        nn.Module.register_backward_hook,
        nn.Module.register_full_backward_hook,
        nn.Module.register_full_backward_pre_hook,
        lambda _, hook: nn.modules.module.register_module_forward_hook(hook),
        lambda _, hook: nn.modules.module.register_module_forward_pre_hook(hook),
    ],
)
def test_every_kind_of_hook_is_called(register, registered_before_first_call):
    network, windows, called_modules = make_network(), torch.randn(4, 3, 96), []
    if not registered_before_first_call:
        assert uses_kernels(network, windows)
    with register(network.separable.elu, lambda module, *_: called_modules.append(module)):
        network(windows).sum().backward()
    assert network.separable.elu in called_modules
    if not registered_before_first_call:
        assert uses_kernels(network, windows)


def test_module_supports_input_gradients_and_function_transforms():
    network, windows = make_network().eval(), torch.randn(2, 4, 3, 96)
    expected = network.forward_plain(windows.flatten(0, 1)).unflatten(0, (2, 4))
    assert_near(torch.func.vmap(network)(windows), expected)
    constant_windows = windows[0]  # not wrapped by the transforms below
    assert_near(torch.func.vmap(lambda x: x * network(constant_windows))(torch.ones(2))[1], expected[0])
    assert_near(
        torch.func.grad(lambda x: (x * network(constant_windows)).sum())(torch.ones(4, 2)), expected[0]
    )
    gradient = torch.func.grad(lambda inputs: network(inputs).sum())(windows[0])
    network(windows.requires_grad_()[0]).sum().backward()
    assert gradient.abs().sum() > 0
    assert_near(windows.grad[0], gradient)
