"""Reading a rectangle of numbers, with or without headers."""

import pytest

from gamelang.support.errors import GamelangError
from gamelang.tables.matrix import read_matrix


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
