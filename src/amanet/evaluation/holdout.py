"""Fixed test sets: test files, named sessions, or a dataset's official split."""

from collections.abc import Sequence

import numpy as np

from amanet.data.selection import parse_ranges
from amanet.data.subject_data import SubjectData
from amanet.data.trials import convert_to_text
from amanet.evaluation.grouping import Grouping
from amanet.evaluation.options import SplitOptions
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_count, format_list


def find_held_out(data: SubjectData, grouping: Grouping, options: SplitOptions) -> np.ndarray | None:
    """Return a mask of the fixed test set, or None if the trials are to be cross-validated."""
    test_sessions = parse_ranges(options.test_sessions, "test_sessions")
    if data.is_test.any():
        if test_sessions or options.folds or options.split not in (None, "subject"):
            raise AmanetError(
                "`test` already defines the split. Remove `split`, `folds` and `test_sessions`."
            )
        held_out = data.is_test
    elif test_sessions:
        held_out = _select_sessions(convert_to_text(grouping.trials.session), test_sessions)
    elif options.split == "official":
        if data.official_test is None or data.official_test.all() or not data.official_test.any():
            raise AmanetError("This data has no official split. Set `test_sessions` or `test` instead.")
        held_out = data.official_test
    else:
        return None
    leaks = grouping.overlaps[held_out[grouping.overlaps].sum(axis=1) == 1]
    if len(leaks):
        first, second = grouping.trials.source[leaks[0]]
        raise AmanetError(
            f"The test data repeats training data ({format_count(len(leaks), 'pair')} of trials, for example "
            f"in {first} and {second}), so its score would be invalid. Test on other data."
        )
    return held_out


def _select_sessions(sessions: np.ndarray, requested: Sequence[str]) -> np.ndarray:
    unpadded = np.char.lstrip(sessions, "0")
    available = format_list(dict.fromkeys(sessions.tolist()))
    for name in requested:
        if name.lstrip("0") not in unpadded:
            raise AmanetError(
                f"There is no session {name}, only {available}. Check `test_sessions` or `name_pattern`."
            )
    selected = np.isin(unpadded, [name.lstrip("0") for name in requested])
    if selected.all():
        raise AmanetError(f"`test_sessions` leaves no training data: the sessions are {available}.")
    return selected
