import csv
import re

from hypothesis import given
from hypothesis import strategies as st

from amanet.report.study_figures import plot_study
from amanet.report.study_files import write_study
from amanet.report.study_tables import format_csv, format_latex, format_markdown
from amanet.studies.table import StudyTable

METRICS = {"accuracy": 0.8123, "accuracy_low": 0.75, "accuracy_high": 0.87, "paper_accuracy": 0.8406}


def make_table(name):
    return StudyTable(
        "t", "Title", [{"variant": name, **METRICS}, {"variant": "b", "skipped": "Set `folds=2`."}]
    )


def test_every_format_has_the_accuracy_the_published_value_and_the_skip_reason():
    table = make_table("a")
    for text in (format_markdown(table), format_latex(table)):
        assert re.search(r"81.2 \(75.0 to 87.0\) . +84.06", text)
        assert "Skipped b: Set --folds 2." in text.replace("-{}-", "--")
    first, second = csv.DictReader(format_csv(table).splitlines())
    assert (first["accuracy"], first["paper_accuracy"], second["skipped"]) == (
        "0.8123",
        "0.8406",
        "Set --folds 2.",
    )
    assert "paper" in [text.get_text() for text in plot_study(table).legends[0].texts]


@given(st.text("a|&%$#_{}\\<>[]*\n=", min_size=1))
def test_a_name_stays_one_cell_of_text(name):
    table = make_table(name)
    row = format_markdown(table).splitlines()[4]
    assert re.sub(r"\\.", "", row).count("|") == 4
    row = format_latex(table).splitlines()[7].removesuffix(r"\\")
    unescaped = re.sub(r"\\text\w+\{\}|\\[&%$#_{}]|\{[*\[]\}", "", row)
    assert unescaped.count("&") == 2 and not set(unescaped) & set("\\%$#_{}")


def test_markdown_escapes_links_but_not_install_commands():
    assert r'[a\](b) ".[torch]"' in format_markdown(make_table('[a](b) ".[torch]"'))


def test_a_name_is_not_a_formula_in_the_csv_or_the_figure(tmp_path):
    write_study(tmp_path, [make_table(r"=1+$\nonsense$")], {})
    assert next(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))["variant"].startswith("'=")


def test_the_calibration_figure_has_one_curve_per_model():
    rows = [
        {"variant": f"{model} {n}", "model": model, "n_training_trials": n, **METRICS}
        for model in "ab"
        for n in (0, 10, 20)
    ]
    lines = plot_study(StudyTable("calibration", "Title", rows)).axes[0].lines
    assert [list(line.get_xdata()) for line in lines] == [[0, 10, 20]] * 2
