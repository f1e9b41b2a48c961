"""A hash join that finds short runs of equal codes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amanet.data.duplicates.encoding import TICKS_PER_CODE

MIN_KEY_BITS, MAX_KEY_BITS = 16, 32
CHANCE_SEED_BITS = 14  # keys lengthen with the data, so that about 2**14 seeds are due to chance
FILTER_SPARSITY_BITS = 4  # at most one table entry in 2**4 is set
MAX_FILTER_BITS = 26
CHUNK_SIZE = 2**14  # keys per step, to fit in the CPU cache
MAX_SEEDS_PER_KEY = 16  # bounds the work on repetitive signals


def find_seeds(query: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the indices (n_seeds, 2) of equal keys in `query` (a code per tick) and `reference`."""
    search_bits = (len(query) * len(reference)).bit_length()
    n_bits = min(max(search_bits - CHANCE_SEED_BITS, MIN_KEY_BITS), MAX_KEY_BITS)
    query_keys, reference_keys = _build_keys(query, TICKS_PER_CODE), _build_keys(reference, 1)
    # Filtering each array by part of the other's keys, first the low bits, avoids sorting all of them.
    reference_indices = _filter_keys(reference_keys, query_keys, n_bits)
    keys = reference_keys[reference_indices]
    # A key of nearly equal symbols comes from a flat or sinusoidal signal.
    reference_indices = reference_indices[np.bitwise_count((keys ^ keys >> 2) << 34 - n_bits) > n_bits // 8]
    query_indices = _filter_keys(query_keys >> 8, reference_keys[reference_indices] >> 8, n_bits - 8)
    reference_indices = reference_indices[
        _filter_keys(reference_keys[reference_indices] >> 8, query_keys[query_indices] >> 8, n_bits - 8)
    ]
    query_keys, query_indices = _sort_keys(query_keys, query_indices, n_bits)
    reference_keys, reference_indices = _sort_keys(reference_keys, reference_indices, n_bits)

    starts = np.searchsorted(query_keys, reference_keys)
    counts = np.searchsorted(query_keys, reference_keys, side="right") - starts
    counts = np.minimum(counts, MAX_SEEDS_PER_KEY)
    rows = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.stack([query_indices[rows], np.repeat(reference_indices, counts)], axis=1)


def _build_keys(codes: np.ndarray, stride: int) -> np.ndarray:
    """Return, as uint32, the four codes that start at each index and are `stride` apart."""
    padded = np.pad(codes, (0, 3 * stride))
    if stride == 1:
        return sliding_window_view(padded, 4).view("<u4")[:, 0]
    return np.stack([padded[index * stride :][: len(codes)] for index in range(4)], axis=1).view("<u4")[:, 0]


def _filter_keys(keys: np.ndarray, others: np.ndarray, n_bits: int) -> np.ndarray:
    """Return the indices of the `keys` whose low `n_bits` occur in `others`, and of a few more."""
    mask = (1 << min(n_bits, len(others).bit_length() + FILTER_SPARSITY_BITS, MAX_FILTER_BITS)) - 1
    table = np.zeros(mask + 1, bool)
    table[others & mask] = True
    table = np.packbits(table, bitorder="little")  # a bitmap fits in the CPU cache
    indices = [np.empty(0, int)]
    for start in range(0, len(keys), CHUNK_SIZE):
        chunk = keys[start : start + CHUNK_SIZE] & mask
        is_present = table.take(chunk >> 3) >> (chunk.astype(np.uint8) & 7) & 1
        indices.append(start + np.flatnonzero(is_present.view(bool)))
    return np.concatenate(indices)


def _sort_keys(keys: np.ndarray, indices: np.ndarray, n_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the low `n_bits` of `keys[indices]` in ascending order, and the indices in that order."""
    packed = np.sort((keys[indices] & (1 << n_bits) - 1).astype(np.uint64) << 32 | indices.astype(np.uint64))
    return (packed >> 32).astype(np.uint32), packed.astype(np.uint32).astype(int)
