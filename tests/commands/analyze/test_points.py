"""The forms in which `--at` takes frequencies, and the messages for mistakes in them."""

import numpy as np
import pytest

import gamelang
from gamelang import Game, GamelangError
from gamelang.commands.analyze.points import read_points
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.support.errors import UsageError

POINT = [0.25, 0.125, 0.625, 0]


@pytest.fixture(scope="module")
def frequencies():
    return Frequencies(gamelang.load("example-1"))


@pytest.mark.parametrize(
    "given",
    [
        "s1.heads=1/4,s1.tails=1/8,s2=5/8",
        " S1.Heads = 25%, s2.pass=0.625, s1.tails=1.25e-1, ",
        {"s1.heads": 0.25, "s1.tails": "1/8", "s2": np.float64(0.625)},
        POINT,
        np.array([POINT]),
        [{"s1.heads": 0.25, "s1.tails": 0.125, "s2": 0.625}],
    ],
)
def test_every_form_gives_the_same_point(given, frequencies):
    assert np.array(read_points(given, frequencies)).tolist() == [POINT]


@pytest.mark.parametrize(
    "text",
    [
        "s1.heads,s1.tails,s2,remark\n1/4,1/8,5/8,the first\n",
        "\ufeffPoints\r\n\r\nS2;s1.heads;s1.tails\r\n0,625;0,25;0,125\r\n",
        "name,frequency\ns1.heads,0.25\ns2,0.625\ns1.tails,0.125\n",
        "state,action,share\ns1,heads,0.25\ns1,tails,0.125\ns2,pass,0.625\n",
    ],
)
def test_tables_are_wide_or_long(text, frequencies, tmp_path):
    (tmp_path / "at.csv").write_text(text, newline="")
    assert np.array(read_points(str(tmp_path / "at.csv"), frequencies)).tolist() == [POINT]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("s1.haeds=1", "did you mean `s1.heads`"),
        ("s1=1", "use s1.heads, s1.tails"),
        ("s2=0.333,s3=0.666", "sum to 0.999, not 1; a fraction"),
        ("s2=1/2,S2=1/2", "`s2` is given twice"),
        ("s2=-1,s3=2", "`s2` is -1"),
        ("s2=nan", "not a number"),
        ("s2=1/0", "not a number"),
        ("s2=0,5,s3=0,5", "NAME=NUMBER"),
        ("s2=", "no frequency"),
        ("s2", "a CSV file, or frequencies such as s1.heads=1/2,s1.tails=1/2"),
        ([0.5, 0.5], "expected 4 frequencies"),
        ([np.nan, 0, 0, 1], "`s1.heads` is nan"),
        (0.5, "expected text, a dict or an array"),
    ],
)
def test_mistakes_are_named(given, message, frequencies):
    with pytest.raises(UsageError, match=message):
        read_points(given, frequencies)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s2,s3\n1,0\n0.5,0.4\n", r"at.csv:3: the frequencies sum to 0.9"),
        ("s2,s4\n0.5,0.5\n", "`s4` is unknown"),
        ("s2,0.5\ns3,0.5\n", "put headers above it"),
    ],
)
def test_mistakes_in_a_table_have_their_place(text, message, frequencies, tmp_path):
    (tmp_path / "at.csv").write_text(text)
    with pytest.raises(GamelangError, match=message):
        read_points(tmp_path / "at.csv", frequencies)


def test_awkward_labels():
    frequencies = Frequencies(Game.from_arrays(np.eye(3), actions=[range(3), ["a,b", "up", "Up"]]))
    assert read_points('"a,b"=1/4,Up=3/4', frequencies)[0].tolist() == [0.25, 0, 0.75]
    with pytest.raises(UsageError, match="could mean several things"):
        read_points("UP=1", frequencies)
