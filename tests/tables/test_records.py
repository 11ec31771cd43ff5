"""Reading logs, however they were saved."""

import pytest

from gamelang.support.errors import GamelangError
from gamelang.support.limits import LimitError, with_limits
from gamelang.tables.records import read_table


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
    assert "route" in table
    assert "absent" not in table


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


@pytest.mark.parametrize("labels", [(2, 2000), range(3000)])
def test_a_number_that_may_have_grouped_thousands_matches_no_label(saved, labels):
    with pytest.raises(GamelangError, match=r"`2\.000` is unknown"):
        read_table(saved("n;x\n2.000;a\n"), ["n"]).indices("n", labels)


def test_distinct_values_join_other_spellings_and_say_so(saved, notices):
    values, index = read_table(saved("sky\nwet\n7\n Wet\n"), ["sky"]).distinct("sky")
    assert (values, index.tolist()) == (("wet", 7), [0, 1, 0])
    assert "read `Wet` as `wet`" in notices[0]


def test_a_huge_file_is_refused(saved):
    with with_limits(bytes=100), pytest.raises(LimitError):
        read_table(saved("x\n" + "1\n" * 100))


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
    assert len(notices) == int(is_noticed)
    assert all("data.csv:3: an empty line is skipped" in notice for notice in notices)
