"""AMANet on batches in which each shard of windows has its own channels, for pretraining."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amanet.network.numba_backend.layer import Array
from amanet.network.numba_backend.multiscale import SHARD_SIZE, FusedMultiScaleConv
from amanet.network.numba_backend.network import FusedAMANet


class Shard(NamedTuple):
    windows: Array  # (SHARD_SIZE, n_chans, n_times), float32
    filter_matrix: Array  # (n_chans, n_filter_rows): maps the stored spatial filters to these channels


class MixedMontageConv(FusedMultiScaleConv):
    """Computes only each shard's channels. The spatial gradient is mapped back to the stored filters."""

    def _set_input(self, shards: Any) -> None:
        self._shard_windows, self._filter_matrices = zip(*shards, strict=True)

    def _get_spatial_filters(self, shard: int) -> Array:
        filters = self._filter_matrices[shard] @ self._spatial.reshape(len(self._spatial), -1)
        return filters.reshape(-1, *self._spatial.shape[1:])

    def _backward_shard(self, shard: int) -> None:
        super()._backward_shard(shard)
        start, matrix = self._d_filters.size + self._merge.size, self._filter_matrices[shard]
        gradient = self._sums[shard, start : start + self._spatial.size].reshape(len(self._spatial), -1)
        gradient[:] = matrix.T @ gradient[: len(matrix)]


class MixedMontageAMANet(FusedAMANet):
    """`forward` takes a sequence of `Shard`. `max_shape` counts filter rows instead of channels."""

    first_layer_class = MixedMontageConv

    def _prepare_input(self, shards: Sequence[Shard]) -> Any:  # type: ignore[override]
        n_windows, n_rows, n_times = self.max_shape
        is_valid = all(
            windows.shape == (SHARD_SIZE, len(matrix), n_times) and len(matrix) <= n_rows
            for windows, matrix in shards
        )
        if not (is_valid and 0 < SHARD_SIZE * len(shards) <= n_windows):
            raise ValueError(f"shards do not fit max_shape {self.max_shape}.")
        return shards
