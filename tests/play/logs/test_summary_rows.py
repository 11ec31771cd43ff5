"""Rows of totals and means are left out of a log, and rows that only resemble them are kept."""

import pandas as pd
import pytest

import gamelang

HEADER = "day,shop,near,far\n"
STAGES = "Mon,near,8,13\nTue,far,15,11\nWed,near,17,6\nThu,far,9,14\n"


def audited(tmp_path, text, in_memory=False):
    path = tmp_path / "log.csv"
    path.write_text(text, encoding="utf-8")
    return gamelang.audit(pd.read_csv(path) if in_memory else path, chose="shop", costs="near,far")


@pytest.mark.parametrize(
    "rows",
    ["Total,near,49,44\n", ",,49,44\n", "Kokku,far,49,44\n", "Mean,,12.3,11\n", "Summe,,49,44\nØ,,12.25,11\n"],
)
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("in_memory", [False, True])
def test_totals_and_means_are_left_out(tmp_path, rows, first, in_memory):
    result = audited(tmp_path, HEADER + (rows + STAGES if first else STAGES + rows), in_memory)
    assert (result.stages, result.reward.total, result.regret["bayes"].total) == (4, -50, 6)
    assert sum("is left out" in note for note in result.notes) == rows.count("\n")


@pytest.mark.parametrize(
    ("rows", "is_noted"),
    [
        ("Mon,near,3,4\nTue,near,3,4\n", False),
        ("Mon,near,3,4\nTue,near,3,4\n,far,3,4\n", False),
        ("Mon,near,1,0\nTue,far,0,0\nWed,far,0,1\nThu,far,1,1\n", True),
        ("Mon,near,1,4\nTue,far,2,5\nWed,far,3,9\n", True),
        (STAGES + "Total,far,20,20\n", True),
    ],
)
def test_a_stage_that_only_looks_like_a_summary_is_kept(tmp_path, rows, is_noted):
    result = audited(tmp_path, HEADER + rows)
    assert result.stages == rows.count("\n")
    assert any("is read as a stage" in note for note in result.notes) == is_noted


@pytest.mark.parametrize(
    "rows",
    [
        STAGES.replace("Wed", "Week 1,near,23,24\nWed") + "Week 2,far,26,20\nGrand total,far,49,44\n",
        STAGES + "Total,near,49,44\nTotal,near,98,88\n",
    ],
)
def test_subtotals_are_refused(tmp_path, rows):
    with pytest.raises(gamelang.GamelangError, match="some others hold totals"):
        audited(tmp_path, HEADER + rows)


def test_lines_keep_their_numbers_under_a_first_row_of_totals(tmp_path):
    with pytest.raises(gamelang.GamelangError, match=r"log.csv:4: column `shop`: `fra` is unknown"):
        audited(tmp_path, HEADER + "Total,,49,44\n" + STAGES.replace("Tue,far", "Tue,fra"))


def test_a_log_of_a_spec_loses_its_totals_too():
    game = gamelang.parse("actions a: all, none  actions b: l, r  reward a = [[3, 1], [1, 2]]")
    log = {"a": ["none", "none", "none", "all"], "b": ["l"] * 4, "reward": [1, 1, 1, 3]}
    assert gamelang.audit(game, log).stages == 4
    summed = {"a": [*log["a"], "Total"], "b": [*log["b"], None], "reward": [*log["reward"], 6]}
    assert gamelang.audit(game, summed).reward.total == 6
