"""A study's output files: NAME.csv, NAME.md, NAME.tex, NAME.svg, NAME.png and NAME.scores.csv."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from amanet.report.evaluation_files import LOCK_PATH, SCORES_NAME, encode_csv, encode_text
from amanet.report.study_figures import plot_study
from amanet.report.study_tables import format_csv, format_latex, format_markdown
from amanet.report.style import apply_style, encode_figure
from amanet.studies.table import StudyTable
from amanet.utils.files import check_writable, write_together

TEXT_FORMATS = {"csv": format_csv, "md": format_markdown, "tex": format_latex}
IMAGE_FORMATS = ("svg", "png")


def check_study_paths(directory: Path, study_names: Iterable[str]) -> None:
    """Raise an error if the outputs cannot be written, before any training starts."""
    check_writable(directory / SCORES_NAME)
    for name in study_names:
        for suffix in (*TEXT_FORMATS, *IMAGE_FORMATS, SCORES_NAME):
            check_writable(directory / f"{name}.{suffix}")


@apply_style()
def write_study(directory: Path, tables: Sequence[StudyTable], texts: Mapping[str, str]) -> None:
    """Write the last of `tables`, the scores of all of them, and `texts` by file name; or change nothing."""
    table = tables[-1]
    figure = plot_study(table)
    contents = {suffix: encode_text(format_table(table)) for suffix, format_table in TEXT_FORMATS.items()}
    contents |= {suffix: encode_figure(figure, suffix, metadata={"Date": None}) for suffix in IMAGE_FORMATS}
    if table.scores:
        contents[SCORES_NAME] = encode_csv(table.scores)
    files = {f"{table.name}.{suffix}": content for suffix, content in contents.items()}
    files |= {name: encode_text(text) for name, text in texts.items()}
    if scores := [row for item in tables for row in item.scores]:
        files[SCORES_NAME] = encode_csv(scores)
    write_together({directory / name: content for name, content in files.items()}, directory / LOCK_PATH)
