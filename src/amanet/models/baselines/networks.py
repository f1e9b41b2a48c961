"""Baseline and custom PyTorch networks as models."""

import copy
import warnings
from abc import abstractmethod
from contextlib import suppress
from typing import Any, cast

import numpy as np
import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from amanet.exceptions import AmanetError
from amanet.models.base import ModelCodeError
from amanet.models.baselines.catalog import BASELINES, load_braindecode_models
from amanet.models.custom import CustomModel, get_custom_name
from amanet.models.torch_network import TorchNetworkModel
from amanet.network.torch_backend.baselines.attention_heads import ExportableAttention
from amanet.network.torch_backend.baselines.incep_eegnet import IncepEEGNet
from amanet.network.torch_backend.baselines.multiscale_cnn import ModeDenoising, MultiScaleCNN
from amanet.network.torch_backend.baselines.shnn import SHNN
from amanet.network.torch_backend.baselines.tcnet_fusion import TCNetFusion
from amanet.network.torch_backend.determinism import use_single_thread

PROBE_N_CHANS, PROBE_N_TIMES = 64, 2048  # an input that is large enough for any common EEG network


class CheckedNetwork(TorchNetworkModel):
    """Runs one batch through each new network, to report a failure and its cause before training."""

    @abstractmethod
    def create_network(self, n_chans: int, n_times: int) -> nn.Module: ...

    def build_network(self, n_components: int, n_times: int) -> nn.Module:
        name = get_custom_name(self.recipe.model) or self.recipe.model
        shape = f"{n_components} channels by {n_times} samples at {self.recipe.sfreq:g} Hz"
        try:
            network, logits = self._probe_network(n_components, n_times)
        except AmanetError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            if remedy := self._find_shape_remedy(n_components):
                raise AmanetError(f"{name} cannot process {shape} ({cause}). Use {remedy}.") from error
            library = "braindecode and PyTorch" if isinstance(self, BraindecodeNetwork) else "its libraries"
            raise ModelCodeError(
                f"{name} fails to build or run ({cause}), with other input shapes too. "
                f"Check the arguments that it requires, and the installed versions of {library}."
            ) from error
        if getattr(logits, "shape", None) != (2, self.n_classes):
            raise AmanetError(
                f"{name} must return logits of shape (batch, {self.n_classes}) for {shape}. "
                "Choose a network that classifies whole windows."
            )
        return network

    def _probe_network(self, n_chans: int, n_times: int) -> tuple[nn.Module, Any]:
        with warnings.catch_warnings(action="ignore", category=UserWarning), torch.no_grad():
            network = self.create_network(n_chans, n_times)
            return network, network.eval()(torch.randn(2, n_chans, n_times))

    def _find_shape_remedy(self, n_chans: int) -> str | None:
        """Return the change of input shape with which the network runs, or None if there is none."""
        length = "longer" if self.min_times < PROBE_N_TIMES else "shorter"
        for *shape, remedy in (
            (n_chans, PROBE_N_TIMES, f"{length} trials"),
            (PROBE_N_CHANS, self.min_times, "a different number of channels"),
            (PROBE_N_CHANS, PROBE_N_TIMES, f"{length} trials and a different number of channels"),
        ):
            with suppress(Exception):
                self._probe_network(*shape)
                return f"{remedy}, or another `model`"
        return None


class CustomNetwork(CheckedNetwork):
    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        factory = cast(CustomModel, self.recipe.model).source
        # A factory that returns the same instance on every call would leak weights between folds.
        arguments = dict(self.recipe.model_arguments)
        return copy.deepcopy(factory(n_chans=n_chans, n_outputs=self.n_classes, n_times=n_times, **arguments))


class BraindecodeNetwork(CheckedNetwork):
    """A baseline from braindecode, or any braindecode class with its default arguments."""

    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        name, sfreq, dropout = self.recipe.model, self.recipe.sfreq, self.recipe.dropout
        options: dict[str, Any] = {"drop_prob": dropout} if name in BASELINES else {}
        if name == "eegnet":  # the paper uses 0.25 s kernels for signals that are high-passed at 4 Hz
            options |= {"kernel_length": round(sfreq / 4), "final_layer_with_constraint": True}
        elif name == "atcnet":
            options = {"conv_block_dropout": dropout, "tcn_drop_prob": dropout, "conv_max_norm_const": 0.6}
        cls = load_braindecode_models()[str(BASELINES[name].braindecode_class) if name in BASELINES else name]
        network = cls(n_chans=n_chans, n_outputs=self.n_classes, n_times=n_times, sfreq=sfreq, **options)
        for layer in network.modules():
            if isinstance(layer, _BatchNorm) and layer.momentum is not None:
                # With Keras's 0.01, the running statistics would not converge in fewer than 500 steps.
                layer.momentum = max(layer.momentum, 0.1)
        return network


class ATCNetModel(BraindecodeNetwork):
    def as_module(self) -> nn.Module:
        module: Any = copy.deepcopy(super().as_module())
        for block in module.network.attention_blocks:
            block.mha = ExportableAttention(block.mha)
        return module.eval()


class BundledNetwork(CheckedNetwork):
    """A baseline that is implemented in `network.torch_backend.baselines`."""

    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        if self.recipe.model == "shnn":
            return SHNN(n_chans, self.n_classes, self.recipe.sfreq, dropout=self.recipe.dropout)
        classes = {"incep-eegnet": IncepEEGNet, "multiscale-cnn": MultiScaleCNN, "tcnet-fusion": TCNetFusion}
        return classes[self.recipe.model](n_chans, self.n_classes, n_times, dropout=self.recipe.dropout)


class MultiScaleCNNModel(BundledNetwork):
    """Denoising has no parameters, so it runs once per trial instead of once per epoch."""

    def apply_spatial_filter(self, X: np.ndarray) -> np.ndarray:
        with use_single_thread():
            batches = torch.tensor(X, dtype=torch.float32).split(8)
            denoised = torch.cat([ModeDenoising()(batch) for batch in batches])
            return super().apply_spatial_filter(denoised.numpy())

    def as_module(self) -> nn.Module:
        return nn.Sequential(ModeDenoising(), super().as_module()).eval()
