import csv
import io

from amanet.utils.csv_writer import write_csv


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    stream = io.StringIO()
    write_csv([{"=a": "=1+1", "b": " @x", "c": "-1", "d": -0.5, "e": "left, right", "f": "x\r=1"}], stream)
    assert list(csv.reader(io.StringIO(stream.getvalue(), newline=""))) == [
        ["'=a", "b", "c", "d", "e", "f"],
        ["'=1+1", "' @x", "-1", "-0.5", "left, right", "x\n=1"],
    ]
