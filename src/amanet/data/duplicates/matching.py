"""Seed-and-extend search for stretches of equal codes, at any time offset and in any derivation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from amanet.data.duplicates.code_buffer import SEED_INDEX, WINDOW_CODES, CodeBuffer
from amanet.data.duplicates.encoding import TICK_RATE, TICKS_PER_CODE, Segment
from amanet.data.duplicates.evidence import (
    MAX_COMBINED,
    SEED_BLOCK_CODES,
    Stretches,
    combine_derivations,
    estimate_chance_error_rates,
    extend_seeds,
)
from amanet.data.duplicates.seeding import find_seeds

MIN_MATCH_EVIDENCE = 8.0  # bits of one match, beyond the size of the search
MIN_ISOLATED_EVIDENCE = 14.0
MIN_FILE_EVIDENCE = 30.0  # of all matches between two files
BATCH_SIZE = 2**13


class Matches(NamedTuple):
    """Stretches of the query that repeat the reference. Each field has shape (n_matches,)."""

    query: np.ndarray  # segment indices
    reference: np.ndarray
    start: np.ndarray  # seconds in the query's segment
    stop: np.ndarray
    evidence: np.ndarray  # beyond the size of the search


def find_matches(
    queries: Sequence[Segment], references: Sequence[Segment], groups: np.ndarray | None = None
) -> Matches:
    """Find the stretches of `queries` (a code per tick) that repeat `references` (of a Signature).

    If both are the same data, `groups` numbers the segments, and matches within a group are ignored.
    """
    if not len(queries) or not len(references):
        return Matches._make(np.empty((len(Matches._fields), 0), int))
    query, reference = CodeBuffer(queries, TICKS_PER_CODE), CodeBuffer(references, 1)
    stretches = _find_stretches(query, reference, groups)
    file_sizes = np.bincount(reference.files, reference.sizes)[reference.files]
    search_bits = np.log2(query.sizes.sum() * file_sizes[reference.locate(stretches.reference)[0]])
    # The test for periodicity is slow and only lowers the evidence, so most chance seeds are dropped first.
    ranks, evidence = combine_derivations(query, reference, stretches, stretches.compute_evidence())
    is_candidate = (ranks < MAX_COMBINED) & (evidence - search_bits >= MIN_MATCH_EVIDENCE)
    stretches, search_bits = stretches.select(is_candidate), search_bits[is_candidate]
    evidence = stretches.compute_evidence(estimate_chance_error_rates(query, stretches))
    ranks, evidence = combine_derivations(query, reference, stretches, evidence)
    evidence = evidence - search_bits
    order = np.argsort(-evidence, kind="stable")
    order = order[(ranks[order] == 0) & (evidence[order] >= MIN_MATCH_EVIDENCE)]
    order = order[_mark_significant_files(query, reference, stretches.select(order), evidence[order])]

    stretches = stretches.select(order)
    segments, columns = query.locate(stretches.query)
    start, stop = (
        (columns + (index - SEED_INDEX) * TICKS_PER_CODE) / TICK_RATE
        for index in (stretches.first, stretches.last + 1)
    )
    return Matches(segments, reference.locate(stretches.reference)[0], start, stop, evidence[order])


def _find_stretches(query: CodeBuffer, reference: CodeBuffer, groups: np.ndarray | None) -> Stretches:
    seeds = find_seeds(query.codes[query.unpadded], reference.codes[reference.unpadded])
    seeds += [query.unpadded.start, reference.unpadded.start]
    if groups is not None:
        seeds = seeds[groups[query.locate(seeds[:, 0])[0]] != groups[reference.locate(seeds[:, 1])[0]]]
    columns = reference.locate(seeds[:, 1])[1]
    row_starts, offsets = seeds[:, 1] - columns, seeds[:, 0] - TICKS_PER_CODE * columns
    seeds = seeds[_find_first_rows(row_starts, offsets, columns // SEED_BLOCK_CODES)]
    batches = np.array_split(seeds, 1 + len(seeds) // BATCH_SIZE)
    return Stretches._make(
        np.concatenate([extend_seeds(query, reference, batch) for batch in batches], axis=1)
    )


def _mark_significant_files(
    query: CodeBuffer, reference: CodeBuffer, stretches: Stretches, evidence: np.ndarray
) -> np.ndarray:
    """Mark the stretches, in descending order of `evidence`, whose two files have enough in total."""
    query_segments, query_columns = query.locate(stretches.query)
    segments, columns = reference.locate(stretches.reference)
    n_files = reference.files.max() + 1
    _, pairs = np.unique(
        query.files[query_segments] * n_files + reference.files[segments], return_inverse=True
    )
    # Each epoch, or each 8 s of a recording, counts once.
    counted = _find_first_rows(pairs, query_segments, query_columns // (WINDOW_CODES * TICKS_PER_CODE))
    counted = counted[_find_first_rows(pairs[counted], segments[counted], columns[counted] // WINDOW_CODES)]
    counts, totals = np.bincount(pairs[counted])[pairs], np.bincount(pairs[counted], evidence[counted])[pairs]
    # Between files with few true matches, a weak match is more likely due to chance.
    is_reliable = evidence >= np.minimum(MIN_ISOLATED_EVIDENCE - np.log2(counts), totals / counts)
    return is_reliable & (totals >= MIN_FILE_EVIDENCE + np.log2(n_files))


def _find_first_rows(*columns: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the first occurrence of each distinct row."""
    order = np.lexsort(columns)
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.diff(np.array(columns)[:, order]).any(axis=0)
    return np.sort(order[is_first])
