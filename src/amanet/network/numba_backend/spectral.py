"""The full temporal convolution, by overlapping Fourier transforms: a fifth of the direct arithmetic.

    out[t, o] = Σ_j Σ_i weight[o, i, j] · maps[t + j - n_before, i]

A window is split into blocks of SIZE samples, `hop` apart. In each frequency bin the convolution is then one
matrix product of all blocks' spectra, laid out [bin][block][real maps, imaginary maps], with the bin's
complex weights written as a real matrix. The vector axis is the feature map.
"""

from amanet.network.architecture import ConvSpec, compute_padding
from amanet.network.numba_backend.compilation import compile_kernel
from amanet.network.numba_backend.dense import matmul
from amanet.network.numba_backend.fourier import BINS, SIZE, irfft, rfft
from amanet.network.numba_backend.layer import Array, FusedLayer, LayerContext, MapShape
from amanet.network.numba_backend.processor import LANES, allocate_buffer
from amanet.network.numba_backend.simd import load_tile, load_vector, store_tile, zero_tile

MAX_TAPS = SIZE // 2
BLOCKS_PER_GROUP = 96  # their input and output spectra fit in the L2 cache


@compile_kernel
def _transform_blocks(maps: Array, hop: int, lead: int, length: int, scratch: Array, spectra: Array) -> None:
    """Transform the `length` samples that begin `lead` before each hop. Blocks are zero-padded."""
    n_windows, n_times, width = maps.shape
    block = 0
    for window in range(n_windows):
        for start in range(-lead, n_times - lead, hop):
            for f in range(0, width, LANES):
                for i in range(SIZE):
                    inside = i < length and 0 <= start + i < n_times
                    index = (window * n_times + start + i) * width + f
                    # Branch before the call: inside its arguments, Numba updates a reference count.
                    sample = load_vector(maps, index) if inside else zero_tile(1, 1)
                    store_tile(scratch, i * LANES, 0, sample)
                spectrum = rfft(load_tile(scratch, 0, SIZE, LANES, 1))
                store_tile(spectra, (block * width + f) * 2, spectra.shape[1] * 2 * width, spectrum)
            block += 1


@compile_kernel
def _overlap_add(spectra: Array, hop: int, lead: int, length: int, scratch: Array, maps: Array) -> None:
    """Invert the blocks of `_transform_blocks`, and sum them where they overlap."""
    n_windows, n_times, width = maps.shape
    block = 0
    for window in range(n_windows):
        for start in range(-lead, n_times - lead, hop):
            n_overlap = length - hop if start > -lead else 0
            for f in range(0, width, LANES):
                spectrum = load_tile(spectra, (block * width + f) * 2, BINS, spectra.shape[1] * 2 * width, 2)
                store_tile(scratch, 0, LANES, irfft(spectrum))
                for i in range(max(0, -start), min(length, n_times - start)):
                    index, value = (window * n_times + start + i) * width + f, load_vector(scratch, i * LANES)
                    total = value + load_vector(maps, index) if i < n_overlap else value
                    store_tile(maps, index, 0, total)
            block += 1


@compile_kernel
def _expand_complex(spectra: Array, sign: float, matrices: Array) -> None:
    """Write each bin's complex matrix, conjugated if `sign` is -1, as the equivalent real matrix."""
    n_in, pitch = spectra.shape[1], spectra.shape[2]
    for frequency in range(BINS):
        for i in range(n_in):
            real_row = frequency * 2 * n_in + i // LANES * 2 * LANES + i % LANES
            for column in range(0, pitch, 2 * LANES):
                index = (frequency * n_in + i) * pitch + column
                real = load_vector(spectra, index) * (1 / SIZE)
                imaginary = load_vector(spectra, index + LANES) * (sign / SIZE)
                index = real_row * pitch + column
                store_tile(matrices, index, 0, real)
                store_tile(matrices, index + LANES, 0, imaginary)
                store_tile(matrices, index + LANES * pitch, 0, imaginary * -1.0)
                store_tile(matrices, index + LANES * pitch + LANES, 0, real)


@compile_kernel
def _combine_products(matrices: Array, spectra: Array) -> None:
    """Convert the real products leftᵀ · right to the cross-spectra left · conj(right)."""
    n_in, pitch = spectra.shape[1], spectra.shape[2]
    for frequency in range(BINS):
        for i in range(n_in):
            real_row = frequency * 2 * n_in + i // LANES * 2 * LANES + i % LANES
            for column in range(0, pitch, 2 * LANES):
                upper, lower = real_row * pitch + column, (real_row + LANES) * pitch + column
                index = (frequency * n_in + i) * pitch + column
                real = load_vector(matrices, upper) + load_vector(matrices, lower + LANES)
                imaginary = load_vector(matrices, lower) - load_vector(matrices, upper + LANES)
                store_tile(spectra, index, 0, real * (1 / SIZE))
                store_tile(spectra, index + LANES, 0, imaginary * (1 / SIZE))


class FusedSpectralConv(FusedLayer):
    def __init__(self, shape: MapShape, spec: ConvSpec, context: LayerContext) -> None:
        self.shape, width = shape, shape.n_padded
        self._weight, self._d_weight = (array[:, :, 0] for array in context.get_parameter(spec))
        self._n_before, self._hop = compute_padding(spec.size)[0], SIZE + 1 - spec.size
        self._n_blocks = -(-shape.n_times // self._hop)
        self._group_size = min(shape.n_windows, max(1, BLOCKS_PER_GROUP * 16 // width // self._n_blocks))
        # An odd pitch between bins distributes a block's spectrum over the cache sets.
        spectra_shape = (BINS, self._group_size * self._n_blocks | 1, 2 * width)
        n_groups = -(-shape.n_windows // self._group_size) if context.requires_grad else 1
        self._inputs = allocate_buffer(n_groups, *spectra_shape)
        self._outputs, self._d_inputs = (allocate_buffer(*spectra_shape) for _ in range(2))
        self._taps = allocate_buffer(width, spec.size, width)
        self._tap_spectra = allocate_buffer(BINS, width, 2 * width)
        self._matrices, self._products, self._transposed = allocate_buffer(3, BINS, 2 * width, 2 * width)
        self._scratch, self._out = allocate_buffer(SIZE, LANES), shape.allocate_maps()

    def _transform_weights(self, taps: Array, sign: float, matrices: Array) -> None:
        n_maps = self.shape.n_maps
        self._taps[:n_maps, :, :n_maps] = taps
        _transform_blocks(self._taps, SIZE, 0, SIZE, self._scratch, self._tap_spectra)
        _expand_complex(self._tap_spectra, sign, matrices)

    def pack_parameters(self, training: bool) -> None:
        self._transform_weights(self._weight.transpose(1, 2, 0), -1.0, self._matrices)

    def forward(self, maps: Array, seed: int | None) -> Array:
        out = self._out[: len(maps)]
        for index, first in enumerate(range(0, len(maps), self._group_size)):
            group, inputs = maps[first : first + self._group_size], self._inputs[index % len(self._inputs)]
            _transform_blocks(group, self._hop, self._n_before, SIZE, self._scratch, inputs)
            matmul(inputs, self._matrices, self._outputs, len(group) * self._n_blocks, False, False)
            _overlap_add(self._outputs, self._hop, 0, self._hop, self._scratch, out[first:][: len(group)])
        return out

    def backward(self, d_out: Array) -> Array:
        self._transform_weights(self._weight.transpose(0, 2, 1), 1.0, self._transposed)
        for index, first in enumerate(range(0, len(d_out), self._group_size)):
            group, inputs = d_out[first : first + self._group_size], self._inputs[index]
            n_blocks = len(group) * self._n_blocks
            _transform_blocks(group, self._hop, 0, self._hop, self._scratch, self._outputs)
            matmul(inputs, self._outputs, self._products, n_blocks, True, index > 0)
            matmul(self._outputs, self._transposed, self._d_inputs, n_blocks, False, False)
            _overlap_add(self._d_inputs, self._hop, self._n_before, SIZE, self._scratch, group)
        _combine_products(self._products, self._tap_spectra)
        _overlap_add(self._tap_spectra, SIZE, 0, SIZE, self._scratch, self._taps)
        n_maps = self.shape.n_maps
        self._d_weight[...] = self._taps[:n_maps, :, :n_maps].transpose(2, 0, 1)
        return d_out
