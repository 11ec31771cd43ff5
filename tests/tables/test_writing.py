"""Written tables read back the same, and are safe to open in a spreadsheet."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamelang.tables.records import read_table
from gamelang.tables.writing import write_table

TEXTS = st.text("=+-@'\" ,;\t\nab1.é", min_size=1, max_size=5).filter(str.strip)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(TEXTS, st.lists(st.tuples(TEXTS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=4))
def test_what_is_written_reads_back_and_holds_no_formula(tmp_path_factory, header, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, [header, "value"], iter(rows))
    labels = tuple(dict(rows))
    table = read_table(path, [header, "value"])
    assert [labels[index] for index in table.indices(header, labels)] == [text for text, _ in rows]
    assert table.numbers("value").tolist() == [value for _, value in rows]
    with path.open(newline="", encoding="utf-8-sig") as file:
        assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in csv.reader(file))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, ["a", "b", "c", "d"], [(np.float64(0.1), np.int64(-2), np.True_, float("nan"))])
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["a"], ([1 / each] for each in (1, 0)))
    assert path.read_text() == "a,b,c,d\n0.1,-2,true,\n"
    assert list(tmp_path.iterdir()) == [path]


def test_only_a_file_beyond_ascii_gets_a_byte_order_mark(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, ["name"], [["tea"]])
    assert path.read_bytes() == b"name\r\ntea\r\n"
    names = ["tea" * 1000] * 1000 + ["café"]
    write_table(path, ["name"], [[name] for name in names])
    assert path.read_bytes() == "\r\n".join(["name", *names, ""]).encode("utf-8-sig")
    assert pd.read_csv(path)["name"].tolist() == names
