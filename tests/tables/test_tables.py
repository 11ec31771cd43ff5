import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamelang.support.errors import GamelangError
from gamelang.support.limits import LimitError, with_limits
from gamelang.tables.matrix import read_matrix
from gamelang.tables.records import read_table
from gamelang.tables.writing import write_table


@pytest.mark.parametrize(
    "text",
    [
        "route,wait time\nnorth,1234.5\ncafé,-0.25\n",
        "\ufeffroute,wait time\r\nnorth,1234.5\r\ncafé,-0.25",
        "route;wait time\nnorth;1.234,5\ncafé;-0,25\n",
        "sep=;\nroute;wait time\nnorth;1 234,5\ncafé;−0,25\n",
        'route,wait time\nnorth,"1,234.5"\ncafé,-1/4\n',
        "route\twait time\nnorth\t1234.5\ncafé\t-25%\n",
        ' ROUTE , Wait_Time \n North , 1234.5\n"cafe\u0301", "-0.25"\n',
        "Trips, by day; 2024\n\nroute,wait time\n\nnorth,1234.5\n,\ncafé,-0.25\n,\n",
        "Route;;\n;route;wait time;\n;north;1234,5;\n;café;-0,25\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(saved, text):
    table = read_table(saved(text), ["route", "wait time", "absent"])
    assert table.indices("route", ("café", "south", "north")).tolist() == [2, 0]
    assert table.numbers("wait time").tolist() == [1234.5, -0.25]
    assert "route" in table and "absent" not in table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,a\n", [1.234]),
        ("x\n1.234\n", [1.234]),
        ("x\n1,5\n2\n", [1.5, 2]),
        ("x;y\n1,234;a\n0,125;a\n", [1.234, 0.125]),
        ("x;y\n1.234;a\n2,5;a\n", [1234, 2.5]),
        ("x;y\n1,234;2,5\n", [1.234]),
    ],
)
def test_other_numbers_settle_the_decimal_mark(saved, text, expected):
    assert read_table(saved(text), ["x"]).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n2;a\n1,234;a\n", r"data.csv:3: column `x`: `1,234` may mean 1234 or 1.234; write"),
        ("x\ty\n1.234\ta\n", r":2: .*may mean 1234 or 1.234"),
        ("x;y\n1,234;2.5\n", r":2: .*may mean"),
        ("x;y\n1.5;a\n2,5;a\n", r":3: .*`2,5` does not have the decimal mark `.`"),
        ('x,y\n1,"two\nlines"\n\n,b\n', r":5: column `x`: the cell is empty"),
        *((f"x,y\n{bad},a\n", rf":2: .*`{bad}` is not a number") for bad in ("nan", "inf", "1/0", "1_0", "3 kg")),
        ("x,y\n1e999,a\n", "too large"),
        ("x,y\n1,5,a\n", ":2: the row has 3 cells, but the header has 2"),
        ('x,y\n1,"a\n2,b\n', ":2: the row is not CSV"),
        ("x,x\n1,2\n", "2 columns are named `x`"),
        ("a,b\n1,2\n", "there is no column `x`; the choices are a, b"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        (b"x,y\n1,caf\xe9\n", ":2: the file is not UTF-8"),
    ],
)
def test_a_bad_log_names_the_place_and_the_cause(saved, text, message):
    with pytest.raises(GamelangError, match=message):
        read_table(saved(text), ["x"]).numbers("x")


def test_cells_match_labels_of_every_kind(saved):
    table = read_table(saved("n,flag,key\n-1,TRUE,a\n2.0,0,A\n"), ["n"])
    assert table.indices("n", (2, "x", -1)).tolist() == [2, 0]
    assert table.indices("n", range(-1, 10**15)).tolist() == [0, 3]
    assert table.indices("flag", (False, True)).tolist() == [1, 0]
    assert table.indices("key", ("A", "a")).tolist() == [1, 0]
    with pytest.raises(GamelangError, match=r":3: column `n`: `2.0` is unknown; the choices are -1..1"):
        table.indices("n", range(-1, 2))
    with pytest.raises(GamelangError, match="did you mean `flag`"):
        table.numbers("flags")


def test_distinct_values_join_other_spellings_and_say_so(saved, notices):
    values, index = read_table(saved("sky\nwet\n7\n Wet\n"), ["sky"]).distinct("sky")
    assert (values, index.tolist()) == (("wet", 7), [0, 1, 0])
    assert "read `Wet` as `wet`" in notices[0]


def test_a_huge_file_is_refused(saved):
    with with_limits(bytes=100), pytest.raises(LimitError):
        read_table(saved("x\n" + "1\n" * 100))


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        ("1.5,2\n3,4\n", None, None),
        ("1,5;2\n3;4\n", None, None),
        ("a,b\n1.5,2\n3,4\n", None, ("a", "b")),
        ("x,1.5,2\ny,3,4\n", ("x", "y"), None),
        ("Payoffs, 2024\n;a;b\n\nx;1,5;2\ny;3;4\n", ("x", "y"), ("a", "b")),
        (",,,\n,Payoffs,,\n,me,a,b,\n,x,3/2,2,\n,y,3,4,\n", ("x", "y"), ("a", "b")),
        ('"a","b"\n"x",1.5,2\n"y",3,4\n', ("x", "y"), ("a", "b")),
        (",1,2\n5,1.5,2\n10,3,4\n", ("5", "10"), ("1", "2")),
        ("price,1,2\n5,1.5,2\n10,3,4\n", ("5", "10"), ("1", "2")),
        ("me\\you,1,2\nx,1.5,2\ny,3,4\n", ("x", "y"), ("1", "2")),
    ],
)
def test_matrix_headers_are_optional(saved, text, rows, columns):
    matrix = read_matrix(saved(text))
    assert (matrix.values.tolist(), matrix.rows, matrix.columns) == ([[1.5, 2], [3, 4]], rows, columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3\n", ":2: the row has 1 cells, but line 1 has 2"),
        ("1,x\n3,4\n", ":1: column 2: `x` is not a number"),
        ("low,1,x\nhigh,3,4\n", ":1: column 3: `x` is not a number"),
        (",a,a\nx,1,2\n", ":1: column 3: the header `a` is there twice"),
        (',c,d\nc,"3,3","0,5"\nd,"5,0","1,1"\n', "a payoff for each player"),
        ("a,b\n", "no numbers"),
        ("\n", "empty"),
    ],
)
def test_a_bad_matrix_is_refused(saved, text, message):
    with pytest.raises(GamelangError, match=message):
        read_matrix(saved(text))


def test_a_matrix_is_ordered_by_name(saved):
    matrix = read_matrix(saved(",2,1\nHeads,1,2\ntails,3,4\n"))
    assert matrix.ordered(["tails", "heads"], [1, 2]).tolist() == [[4, 3], [2, 1]]
    with pytest.raises(GamelangError, match="no row for `tail`; did you mean `tails`"):
        matrix.ordered(["tail"], [1])
    with pytest.raises(GamelangError, match="match the same row"):
        matrix.ordered(["heads", "HEADS"], [1])
    with pytest.raises(GamelangError, match="has 2 columns, for 3 actions"):
        read_matrix(saved("1,2\n")).ordered(["x"], ["a", "b", "c"])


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


@pytest.mark.parametrize(
    ("odd", "problem"), [("x,1,2", "3 cells"), ('"x"y,1', "not CSV"), ("x", "empty"), ("x,soon", "not a number")]
)
def test_a_fault_far_down_is_given_its_line(tmp_path, odd, problem):
    path = tmp_path / "log.csv"
    path.write_text('A title\n\nroute,wait\n"two\nlines",0\n , \n' + "x,1\n" * 1000 + f"{odd}\nx,1\n")
    with pytest.raises(GamelangError, match=f"log.csv:1007:.*{problem}"):
        read_table(path, ["wait"]).numbers("wait")


def test_spellings_of_one_number_are_one_value(saved):
    values, index = read_table(saved("n;x\n2.0;a\n2;a\n2,00;a\n0.50;a\n0,5;a\n02;a\n2e0;a\n"), ["n"]).distinct("n")
    assert (values, index.tolist()) == ((2, "0,5", "02"), [0, 0, 0, 1, 1, 2, 0])
    table = read_table(saved("pick,1.0\n1.0,5\n2,6\n"), ["pick", "1"], only_expected=True)
    assert table.indices("pick", ["2.0", "1"]).tolist() == [1, 0]
    assert table.numbers("1").tolist() == [5, 6]


@pytest.mark.parametrize(("text", "line"), [('m\n""\na\n', 2), ('Title\nm\na\n""\nb\n', 4), ('m\r\na\r\n""\r\n', 3)])
def test_an_empty_cell_in_the_only_column_is_not_dropped(saved, text, line):
    with pytest.raises(GamelangError, match=f"data.csv:{line}: column `m`: the cell is empty"):
        read_table(saved(text), ["m"]).indices("m", ["a", "b"])


@pytest.mark.parametrize(("text", "is_noticed"), [("m\na\n\nb\n", True), ("m\n\na\nb\n\n \n", False)])
def test_an_empty_line_inside_the_only_column_is_noticed(saved, notices, text, is_noticed):
    assert read_table(saved(text), ["m"]).indices("m", ["a", "b"]).tolist() == [0, 1]
    assert ["data.csv:3: an empty line is skipped" in each for each in notices] == [True] * is_noticed


def test_only_a_file_beyond_ascii_gets_a_byte_order_mark(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, ["name"], [["tea"]])
    assert path.read_bytes() == b"name\r\ntea\r\n"
    names = ["tea" * 1000] * 1000 + ["café"]
    write_table(path, ["name"], [[name] for name in names])
    assert path.read_bytes() == "\r\n".join(["name", *names, ""]).encode("utf-8-sig")
    assert pd.read_csv(path)["name"].tolist() == names
