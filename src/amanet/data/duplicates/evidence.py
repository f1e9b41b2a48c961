"""The evidence that a stretch of codes is a copy.

Evidence is in bits: the negative logarithm of the probability that unrelated signals agree as well.
"""

from typing import NamedTuple

import numpy as np

from amanet.data.duplicates.code_buffer import SEED_INDEX, CodeBuffer, build_window_masks, count_bits
from amanet.data.duplicates.encoding import TICKS_PER_CODE, TICKS_PER_SYMBOL

# The log-likelihood ratio of a code by its XOR, for a copy with 12% bit errors against unrelated signal.
_N_ERRORS = np.bitwise_count(np.arange(256, dtype=np.uint8))
CODE_SCORES = (_N_ERRORS * np.log2(0.12 / 0.5) + (8 - _N_ERRORS) * np.log2(0.88 / 0.5)).astype(np.float32)
SEED_BLOCK_CODES = 16  # seeds at one offset within these 4 s extend to nearly the same stretch
MAX_LAG_CODES = 6  # 1.5 s, the longest period of interference that is discounted
CONTEXT_CODES = 4  # on each side of a stretch, included in the test for periodicity
MIN_LAGGED_BITS = 16
PERIODIC_ERROR_RATE = 0.4
MAX_COMBINED = 6  # derivations whose evidence is added at one time and offset
DERIVATION_SEARCH_BITS = 6  # each additional one is selected from about 2**6 pairs of rows


class Stretches(NamedTuple):
    """The best-matching codes through each seed. Each field has shape (n_seeds,)."""

    query: np.ndarray  # the seed's position in each CodeBuffer
    reference: np.ndarray
    first: np.ndarray  # indices in the seed's window
    last: np.ndarray
    n_errors: np.ndarray
    n_bits: np.ndarray  # excluding flat codes

    def select(self, index: np.ndarray) -> Stretches:
        return Stretches(*(field[index] for field in self))

    def compute_evidence(self, chance_rate: np.ndarray | float = 0.5) -> np.ndarray:
        """Return the Chernoff bound on so few bit errors, if unrelated signals have `chance_rate`."""
        rate = np.clip(self.n_errors / self.n_bits, 1e-9, chance_rate)
        divergence = rate * np.log2(rate / chance_rate) + (1 - rate) * np.log2((1 - rate) / (1 - chance_rate))
        return self.n_bits * divergence


def extend_seeds(query: CodeBuffer, reference: CodeBuffer, seeds: np.ndarray) -> Stretches:
    """Extend each seed (query position, reference position) in both directions to its best score."""
    query_positions, positions = seeds.T
    windows = query.get_windows(query_positions)
    differences, is_active = windows ^ reference.get_windows(positions), windows != 0
    is_inside = query.get_row_masks(query_positions) & reference.get_row_masks(positions)
    scores = np.where(is_inside, CODE_SCORES[differences] * is_active, np.float32(-1000))
    first = SEED_INDEX - scores[:, SEED_INDEX::-1].cumsum(axis=1).argmax(axis=1)
    last = SEED_INDEX + scores[:, SEED_INDEX:].cumsum(axis=1).argmax(axis=1)
    masks = build_window_masks(first, last) & is_active
    n_bits = np.maximum(8 * masks.sum(axis=1), 1)
    return Stretches(query_positions, positions, first, last, count_bits(differences, masks), n_bits)


def estimate_chance_error_rates(query: CodeBuffer, stretches: Stretches) -> np.ndarray:
    """Return the bit error rate between each stretch and itself at the best lag.

    It is under 0.5 for flat or periodic signals, such as hum, whose codes also agree between recordings.
    """
    masks = build_window_masks(stretches.first - CONTEXT_CODES, stretches.last + CONTEXT_CODES)
    masks &= query.get_row_masks(stretches.query)
    windows, ranks = query.get_windows(stretches.query), masks.cumsum(axis=1) * masks
    rates = np.full(len(windows), 0.5)
    for n_skipped in range(1, MAX_LAG_CODES + 1):  # the codes whose lagged counterparts precede the mask
        is_compared = ranks > n_skipped
        n_bits = 8 * is_compared.sum(axis=1)
        lags = range(max(TICKS_PER_SYMBOL, (n_skipped - 1) * TICKS_PER_CODE), n_skipped * TICKS_PER_CODE)
        n_errors = [
            count_bits(windows ^ query.get_windows(stretches.query - lag), is_compared) for lag in lags
        ]
        rate = (np.min(n_errors, axis=0) / n_bits.clip(1)).clip(1e-3, 0.5)
        rate += 2.5 * np.sqrt(rate * (1 - rate) / n_bits.clip(1))  # offsets the selection of the minimum
        rates = np.where(n_bits >= MIN_LAGGED_BITS, np.minimum(rates, rate), rates)
    # A sum of tones repeats better at long lags than at these, so clear periodicity is discounted further.
    return np.minimum(rates, rates**2 / PERIODIC_ERROR_RATE)


def combine_derivations(
    query: CodeBuffer, reference: CodeBuffer, stretches: Stretches, evidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each stretch's rank among those at the same time and offset, and their joint evidence."""
    query_segments, query_columns = query.locate(stretches.query)
    segments, columns = reference.locate(stretches.reference)
    offsets = query_columns - TICKS_PER_CODE * columns
    keys = np.array([query_segments, segments, offsets, columns // SEED_BLOCK_CODES])
    order = np.lexsort([-evidence, *keys])
    is_best = np.diff(keys[:, order], prepend=-1).any(axis=0)
    groups = np.cumsum(is_best) - 1
    ranks = np.arange(len(order)) - np.flatnonzero(is_best)[groups]
    # Derivations are correlated, so each counts only as far as its codes differ from every better one's.
    weights = (ranks < MAX_COMBINED).astype(float)
    for step in range(1, MAX_COMBINED):
        (members,) = np.nonzero((ranks >= step) & (ranks < MAX_COMBINED))
        worse, better = stretches.select(order[members]), order[members - step]
        same_time = stretches.reference[better] - columns[better] + columns[order[members]]
        differences = reference.get_windows(worse.reference) ^ reference.get_windows(same_time)
        masks = build_window_masks(worse.first, worse.last)
        distances = count_bits(differences, masks) / (8 * masks.sum(axis=1))
        weights[members] = np.minimum(weights[members], 1 - np.abs(1 - 2 * distances))
    contributions = (weights * evidence[order] - DERIVATION_SEARCH_BITS * ~is_best).clip(0)
    inverse = np.argsort(order)
    return ranks[inverse], np.bincount(groups, contributions)[groups[inverse]]
