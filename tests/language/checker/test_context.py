"""`context(…)`, by which a program reads the columns of a log."""

import pytest

import gamelang
from gamelang.commands.sweep.inputs import files_read_by
from gamelang.support.errors import GamelangError

GAME = "actions guess: 0..9  actions world: 0..9  state seen: bool  transition seen = bernoulli(0.5)\n"
GAME += "reward guess = guess\n"
DAYS = "day,price,count,sale,world,seen,site\nmon,1.5,3,TRUE,7,false,a\nsat,2.5,4,FALSE,8,false,b\nmon,0.5,5,TRUE,9,true,a\n"


def total(folder, program, days=DAYS, **options):
    """The sum of the actions that the strategy `p` plays: in `simulate` if it names the file, and else in `audit`."""
    (folder / "days.csv").write_text(days)
    (folder / "g.game").write_text(f"{GAME}strategy p for guess {program}")
    if "days.csv" in program:
        return 3 * gamelang.simulate(folder / "g.game", "p", "uniform", runs=1, **options).results[0].reward.mean
    return gamelang.audit(folder / "g.game", folder / "days.csv", learner="p", **options).learners[0].total_reward.mean


@pytest.mark.parametrize("file", ["", '"days.csv", '])
def test_numbers_truth_values_and_labels_are_read_in_play_and_update(tmp_path, file):
    program = """{
        memory before = 0
        play if context(@"day") == "sat" then before else floor(2 * context(@"price")) + context(@"sale")
        update { before = context(@"count") }
    }"""
    options = {"baseline": "none"} if file else {}
    assert total(tmp_path, program.replace("@", file), **options) == pytest.approx(4 + 3 + 2)


def test_the_rows_follow_the_runs_and_earlier_outcomes_can_be_read(tmp_path):
    assert total(tmp_path, '= if t == 0 then 0 else last(context("world"))', run="site") == pytest.approx(0 + 7 + 9)


@pytest.mark.parametrize(
    ("program", "days", "message"),
    [
        ('= context("world")', DAYS, "is not known until both have played"),
        ('= context("seen")', DAYS, "holds the log's state"),
        ('= context("cuont")', DAYS, "there is no column `cuont`; did you mean `count`"),
        ('= context("count")', DAYS.replace(",4,", ",,"), "days.csv:3: column `count`: the cell is empty"),
        ('= context("count")', DAYS.replace(",4,", ",4x,"), "days.csv:3: column `count`: `4x`"),
        ('= context("day") == "Sat"', DAYS, "`Sat` is not a value of the column `day`"),
    ],
)
def test_mistakes_are_named(tmp_path, program, days, message):
    with pytest.raises(GamelangError, match=message):
        total(tmp_path, program, days)


def test_a_named_file_never_wraps_and_goes_with_a_sweep(tmp_path):
    with pytest.raises(GamelangError, match="has only 3 stages"):
        total(tmp_path, '= context("days.csv", "count")', steps=4)
    assert tmp_path / "days.csv" in files_read_by(gamelang.load(tmp_path / "g.game").spec.module, [])


def test_without_an_audited_log_there_is_no_column_to_read():
    game = gamelang.parse(GAME + 'strategy p for guess = if context("day") == "sat" then 1 else context("count")')
    with pytest.raises(GamelangError, match="no log is being audited"):
        gamelang.simulate(game, "p", "uniform", steps=2, runs=1, baseline="none")
    with pytest.raises(GamelangError, match="an agent has no log"):
        gamelang.agent(game, "p")
