"""braindecode's foundation models, fine-tuned from pretrained weights with a new classification head.

CBraMod: Wang et al., ICLR 2025. LaBraM: Jiang, Zhao and Lu, ICLR 2024. EEGPT: Wang et al., NeurIPS 2024.
"""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor, nn

from amanet.exceptions import AmanetError
from amanet.models.base import Task
from amanet.models.baselines.catalog import load_braindecode_models
from amanet.models.baselines.foundation_catalog import (
    CONFIG_NAME,
    FOUNDATION_MODELS,
    WEIGHTS_NAME,
    get_weights_source,
)
from amanet.models.baselines.networks import CheckedNetwork
from amanet.utils.formatting import format_list
from amanet.utils.optional import import_extra
from amanet.utils.validation import validate_value

# The bounds limit what an untrusted model file can allocate.
Depth = Annotated[int, Field(ge=1, le=48)]
Width = Annotated[int, Field(ge=1, le=1024)]
Ratio = Annotated[float, Field(gt=0, le=4)]


class FoundationModel(CheckedNetwork):
    """`spatial` selects the channels that the weights know, in their order, and converts the unit."""

    # The arguments in config.json that determine the weights' shapes. Others could name code to import.
    architecture_types: ClassVar[Mapping[str, Any]]
    new_parameters: ClassVar[tuple[str, ...]] = ("final_layer.",)  # prefixes of those that are not loaded
    architecture: dict[str, Any]
    channel_indices: np.ndarray  # into `list_known_channels()`

    def list_known_channels(self) -> Sequence[str]:
        """Return the upper-case names of the channels that have an embedding. If empty, any will do."""
        return ()

    def adapt_weights(self, weights: dict[str, Tensor], state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the pretrained `weights`, fitted to the shapes of the new network's `state`."""
        return weights

    def prepare_task(self, task: Task) -> Task:
        if task.base_model is not None:
            return super().prepare_task(task)
        name, source = self.recipe.model, get_weights_source(self.recipe)
        if self.recipe.align or self.recipe.csp_filters:
            raise AmanetError(f"{name} requires scalp channels without alignment or CSP. Omit `recipe`.")
        spec = FOUNDATION_MODELS[name]
        if task.input_info.is_physionet and spec.saw_physionet and source == spec.repository:
            raise AmanetError(
                f"{source} was pretrained on PhysioNet's motor imagery data, which would inflate a score. "
                "Use other data, or set the hyperparameter weights to weights that exclude it."
            )
        config, weights = _read_checkpoint(source)
        self._set_architecture(config)
        task = super().prepare_task(task)
        state = self.network.state_dict()
        weights = self.adapt_weights(weights, state)
        names = [key for key in state if not key.startswith(self.new_parameters)]
        if wrong := [key for key in names if key not in weights or weights[key].shape != state[key].shape]:
            raise AmanetError(
                f"The weights in {source} do not fit {name}: {format_list(wrong, 3)} missing or of another "
                "shape. Set the hyperparameter weights to a checkpoint of this model."
            )
        self.network.load_state_dict({key: weights[key] for key in names}, strict=False)
        return task

    def _fit_spatial_filter(self, task: Task) -> np.ndarray:
        names = [name.upper() for name in task.input_info.ch_names]
        known = self.list_known_channels()
        self.channel_indices = np.array([index for index, name in enumerate(known) if name in names], int)
        if known and len(self.channel_indices) < 2:
            raise AmanetError(
                f"{self.recipe.model} requires two or more channels with 10-10 names, but the data has "
                f"{format_list(task.input_info.ch_names)}. Name them with `rename`."
            )
        rows = [names.index(known[index]) for index in self.channel_indices] or range(self.n_chans)
        scale = task.input_info.unit_microvolts / FOUNDATION_MODELS[self.recipe.model].unit_microvolts
        return (scale * np.eye(self.n_chans)[rows]).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        architecture = np.frombuffer(json.dumps(self.architecture).encode(), np.uint8)
        return super().arrays() | {"architecture": architecture, "channel_indices": self.channel_indices}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self._set_architecture(json.loads(arrays["architecture"].tobytes()))
        self.channel_indices = arrays["channel_indices"]
        super().restore(arrays)

    def _set_architecture(self, config: Mapping[str, Any]) -> None:
        self.architecture = {
            name: validate_value(name, config[name], annotation)
            for name, annotation in self.architecture_types.items()
            if config.get(name) is not None
        }

    def _create_backbone(self, class_name: str, n_chans: int, n_times: int, **arguments: Any) -> Any:
        shape = {"n_chans": n_chans, "n_times": n_times, "sfreq": self.recipe.sfreq}
        network_class = load_braindecode_models()[class_name]
        return network_class(n_outputs=self.n_classes, **shape, **self.architecture, **arguments)

    def _list_channels(self) -> list[str]:
        known = self.list_known_channels()
        return [known[index] for index in self.channel_indices]


class WholePatches(nn.Module):
    """Passes the last `n_times` samples of each window to a network that takes whole patches."""

    def __init__(self, network: nn.Module, n_times: int, **forward_arguments: Any) -> None:
        super().__init__()
        self.backbone, self.n_times, self.forward_arguments = network, n_times, forward_arguments

    def forward(self, windows: Tensor) -> Tensor:
        return self.backbone(windows[..., -self.n_times :], **self.forward_arguments)


class PatchModel(FoundationModel):
    """A model of patches of 200 samples."""

    new_parameters: ClassVar[tuple[str, ...]] = ("backbone.final_layer.",)

    def adapt_weights(self, weights: dict[str, Tensor], state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {f"backbone.{name}": tensor for name, tensor in weights.items()}

    def _round_to_patches(self, n_times: int) -> int:
        if n_times < 200:
            raise AmanetError(f"{self.recipe.model} requires trials of at least 1 s. Set a longer `window`.")
        return n_times - n_times % 200


class CBraModModel(PatchModel):
    architecture_types: ClassVar = {
        "n_layer": Depth,
        "nhead": Depth,
        "emb_dim": Width,
        "dim_feedforward": Annotated[int, Field(ge=1, le=4096)],
    }
    new_parameters = ("backbone.final_layer.", "backbone.proj_out.")

    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        n_times = self._round_to_patches(n_times)
        network = self._create_backbone("CBraMod", n_chans, n_times)
        if self.architecture.get("emb_dim", 200) == 200:
            network.proj_out = nn.Identity()  # the reconstruction head of pretraining
        return WholePatches(network, n_times)


class LabramModel(PatchModel):
    architecture_types: ClassVar = {
        "num_layers": Depth,
        "num_heads": Depth,
        "embed_dim": Width,
        "conv_out_channels": Depth,
        "mlp_ratio": Ratio,
        "qkv_bias": bool,
        "use_mean_pooling": bool,
    }

    def list_known_channels(self) -> Sequence[str]:
        return [name.upper() for name in import_module("braindecode.models.labram").LABRAM_CHANNEL_ORDER]

    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        n_times = self._round_to_patches(n_times)
        return WholePatches(
            self._create_backbone("Labram", n_chans, n_times), n_times, ch_names=self._list_channels()
        )

    def adapt_weights(self, weights: dict[str, Tensor], state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weights, name = super().adapt_weights(weights, state), "backbone.temporal_embedding"
        if name in weights:  # one row per second of the pretraining windows
            weights[name] = weights[name][:, : state[name].shape[1]]
        return weights


class EEGPTModel(FoundationModel):
    architecture_types: ClassVar = {
        "depth": Depth,
        "num_heads": Depth,
        "embed_num": Depth,
        "embed_dim": Width,
        "patch_size": Width,
        "patch_stride": Width,
        "mlp_ratio": Ratio,
        "qkv_bias": bool,
    }
    new_parameters = ("final_layer.", "chans_id")

    def list_known_channels(self) -> Sequence[str]:
        return import_module("braindecode.models.eegpt").EEGPT_CHANNELS

    def _fit_spatial_filter(self, task: Task) -> np.ndarray:
        spatial = super()._fit_spatial_filter(task)
        return spatial - spatial.mean(axis=0)  # the average reference of pretraining

    def create_network(self, n_chans: int, n_times: int) -> nn.Module:
        chs_info = [{"ch_name": name} for name in self._list_channels()]
        return self._create_backbone("EEGPT", n_chans, n_times, chs_info=chs_info, chan_proj_type="none")


def _read_checkpoint(source: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return the configuration and weights in a directory or a Hugging Face repository, without pickles."""
    hub = import_extra("huggingface_hub", "baselines")
    try:
        config_path, weights_path = (
            Path(source, name) if Path(source).is_dir() else Path(hub.hf_hub_download(source, name))
            for name in (CONFIG_NAME, WEIGHTS_NAME)
        )
        return dict(json.loads(config_path.read_bytes())), safetensors.torch.load_file(weights_path)
    except Exception as error:  # the hub's client, its HTTP library and safetensors each have their own types
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise AmanetError(
            f"Cannot read the weights {source} ({cause}). "
            f"Set the hyperparameter weights to a directory with {CONFIG_NAME} and {WEIGHTS_NAME}, or to a "
            "Hugging Face repository."
        ) from error
