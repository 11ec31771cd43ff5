"""Pairings that share a block must play exactly as they do alone."""

from itertools import product

import pytest

import gamelang
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.totals import Totals
from gamelang.play.matches import first_runs as module
from gamelang.play.matches.certainty import is_certain
from gamelang.play.matches.first_runs import first_runs
from gamelang.play.players import build
from gamelang.support.errors import SpecError

SPEC = """
actions row: stay, go
actions col: stay, go, slip
state place: 0..2 = 0
transition place = if col == slip then uniform(0..2) else if row == go then (place + 1) % 3 else place
chance bonus = bernoulli(0.5)
reward row = place + (if row == go and col == go then bonus else 0)
reward col = if col == go then place * place else 0.5
strategy idle = stay
strategy restless = if place == 1 then go else stay
strategy coin = {stay: 0.5, go: 0.5}
strategy late_coin = if t < 90 then go else {stay: 0.5, go: 0.5}
strategy echo = if t > 0 and last(other) == go then go else stay
strategy greedy = if t > 0 and last(reward) > 1 then stay else go
strategy slipping = if t % 7 == 6 then slip else go
strategy failing = if t < 5 then stay else {stay: 0.5, go: t}
family every(k in 1..6) = if t % k == 0 then go else stay
family delayed(k in 1..6) = if t >= k and last(other, k) == go then stay else go
"""
ROWS = ["idle", "restless", "coin", "late_coin", "echo", "greedy"]
COLUMNS = ["echo", "restless", "slipping", "greedy", "every(3)"]
STAGES = 100


@pytest.fixture(scope="module")
def game():
    return gamelang.parse(SPEC)


@pytest.fixture(scope="module")
def seats(game):
    return [[build.player_factory(game, name, seat) for name in names] for seat, names in enumerate([ROWS, COLUMNS])]


def totals_alone(game, pair, conditions):
    (readings,) = play(game, pair, [Totals()], [STAGES], conditions).readings
    return {name: values[0, 0] for name, values in readings.items()}


@pytest.mark.parametrize("noise", [0.0, 0.2])
def test_each_first_run_is_that_of_the_match_alone(game, seats, noise, monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_SIDE", 4)
    conditions = Conditions(runs=1, seed=5, noise=noise)
    found = first_runs(game, seats, STAGES, conditions)
    for pair in product(*seats):
        assert dict(found[pair].totals) == totals_alone(game, pair, conditions)


def test_one_run_is_enough_only_where_nothing_is_left_to_chance(game, seats):
    conditions = Conditions(runs=8)
    found = first_runs(game, seats, STAGES, conditions)
    for pair, run in found.items():
        assert run.is_certain == is_certain(Block(game, pair, range(1), 0), STAGES)
        assert run.totals == (tuple(totals_alone(game, pair, conditions).items()) if run.is_certain else None)

    certain = {(row.name, column.name) for (row, column), run in found.items() if run.is_certain}
    assert {("idle", "echo"), ("echo", "every(3)"), ("restless", "restless")} <= certain
    assert ("greedy", "echo") not in certain  # it reads a reward that is drawn
    assert not any(row in ("coin", "late_coin") or column == "slipping" for row, column in certain)


def test_a_failure_is_reported_for_the_run_in_which_it_happens(game):
    with pytest.raises(SpecError, match="in run 1, at stage 6"):
        gamelang.tournament(game, ["idle", "echo", "failing"], steps=20, runs=1)


@pytest.mark.parametrize("family", ["every", "delayed"])
def test_a_member_plays_the_same_within_its_family_as_alone(game, seats, family):
    opponent = seats[1][2]
    for member in build.player_factories(game, family, 0)[::2]:
        alone = build.player_factory(game, member.name, 0)
        conditions = Conditions(runs=1)
        assert totals_alone(game, (member, opponent), conditions) == totals_alone(game, (alone, opponent), conditions)
        assert member.bytes_per_run == alone.bytes_per_run
