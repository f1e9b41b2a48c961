"""The result of a study."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class StudyTable:
    """The result of a study.

    Attributes
    ----------
    rows
        One dict per variant, with `variant` and either its metrics or `skipped`, the reason for having none.
        Accuracies and differences are fractions. `suspect` names a confound that could explain the accuracy.
    method
        Sentences that describe how the table was computed.
    scores
        One dict per variant, subject, seed and fold: the rows of scores.csv.
    """

    name: str
    title: str
    rows: list[Row]
    method: list[str] = field(default_factory=list)
    scores: list[Row] = field(default_factory=list, repr=False)


def format_row_label(row: Row, max_length: int | None = None) -> str:
    """Return the variant's truncated name, marked if it is skipped or suspect."""
    return row["variant"][:max_length] + "".join(
        f" ({key})" for key in ("skipped", "suspect") if row.get(key)
    )
