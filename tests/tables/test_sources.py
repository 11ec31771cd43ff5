"""Tab-separated files, packed files, and formats that gamelang does not read."""

import gzip

import pandas as pd
import pytest

import gamelang
from gamelang.support.errors import GamelangError
from gamelang.support.limits import LimitError, with_limits

PAYOFFS = pd.DataFrame([[5, 1.5], [2, 4]], index=["high", "low"], columns=["near", "far"])


@pytest.mark.parametrize("name", ["t.tsv", "t.csv.gz", "T.TSV.GZ"])
def test_tabs_and_gzip_are_read_wherever_csv_is(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    form = {"sep": "\t" if "tsv" in name.lower() else ",", "compression": "gzip" if "gz" in name.lower() else None}
    PAYOFFS.to_csv(name, **form)
    spec = f'actions a: high, low  actions b: near, far  reward a = table("{name}")'
    for game in gamelang.load(name), gamelang.parse(spec):
        assert game.reward.mean.tolist() == [5, 1.5, 2, 4]
    assert gamelang.audit(name, costs="near,far").would_earn["bayes"].total == -5.5


def test_the_limit_holds_for_the_unpacked_size(saved):
    path = saved(gzip.compress(b"1,2\n" * 10**6), "t.csv.gz")
    with with_limits(bytes=100 * path.stat().st_size), pytest.raises(LimitError, match="at least"):
        gamelang.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"1,2\n", "cannot unpack"), (gzip.compress(b"1,2\n")[:-9], "cannot unpack"), (gzip.compress(b"\xe9"), "UTF-8")],
    ids=["plain", "cut", "latin"],
)
def test_a_bad_packed_file_is_refused(saved, content, message):
    with pytest.raises(GamelangError, match=f"t.csv.gz: .*{message}"):
        gamelang.load(saved(content, "t.csv.gz"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", "Excel workbook (.xlsx); export"), ("t.parquet", "Parquet file"), ("t.csv.zip", "(.zip); unpack")],
)
@pytest.mark.parametrize(
    "words",
    [
        "check {}",
        "analyze {}",
        "convert {} out.game",
        "audit {} --costs a,b",
        "sweep analyze {} --set discount=0.5,0.9",
    ],
)
def test_other_formats_are_named(cli, saved, name, message, words):
    saved(b"PK\x03\x04\xff", name)
    result = cli(*words.format(name).split())
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
