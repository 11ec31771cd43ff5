"""The envelopes by name: how they compare with each other, what they share, and what each refuses."""

from functools import cache

import numpy as np
import pytest

import gamelang
from gamelang import Game, GamelangError
from gamelang.envelopes.kinds.registry import NAMES, attainability, make_envelope
from gamelang.model.bracket import Bracket
from gamelang.solvers.value import game_value
from gamelang.support.progress import NEVER
from tests.envelopes.asking import assert_level, guarantee, level_at, overlap
from tests.envelopes.awkward import dense_game, timed_arrays
from tests.envelopes.definitions import Definitions
from tests.envelopes.enumeration import Enumeration

load = cache(gamelang.load)
STATE_BASED_AND_FEASIBLE = ["ebe-state", "cbe-state", "ebe-feasible", "cbe-feasible"]


@pytest.mark.parametrize("g", [0, 0.2, 0.5, 0.9])
def test_guarantees_in_the_examples(g):
    opponent = [g, 1 - g, 1, 1]
    assert_level(guarantee("cbe-state", load("example-1"), opponent), 1 / 4 + abs(2 * g - 1) / 8)
    assert_level(guarantee("ebe-state", load("example-1"), opponent), max(g, 1 - g) / 2)

    opponent = [1, 1, g, 1 - g]
    for name in STATE_BASED_AND_FEASIBLE:  # P1 can keep away from the only state in which P2 shows anything
        assert_level(guarantee(name, load("example-2"), opponent), 3 / 4)
        assert_level(guarantee(name, load("example-3"), opponent), 1 / 2)

    opponent = [g, 1 - g, 0.75, 0.25]
    low, high = sorted([g, 0.75])
    assert_level(guarantee("cbe-state", load("section-5"), opponent), 1.98 * (0.99 * low + 0.01 * high) - 1)
    assert_level(guarantee("ebe-state", load("section-5"), opponent), 2 * (0.99 * high + 0.01 * low) - 1)
    assert_level(guarantee("bayes", load("section-5"), opponent), 2 * (0.99 * low + 0.01 * high) - 1)


def test_example_1_as_the_paper_prints_it():
    source = gamelang.examples("example-1").specs[0].source
    printed = gamelang.parse(source.replace("then s2 else s3", "then s3 else s2"))
    y = [1 / 4, 1 / 4, 1 / 2, 0]
    assert level_at("cbe", printed, y).in_domain is False
    assert level_at("ebe-feasible", printed, y).in_domain is False
    assert_level(level_at("cbe-feasible", printed, y), 1 / 2)
    assert_level(level_at("cbe-state", printed, y), 1 / 4)


@pytest.mark.parametrize("name", NAMES)
def test_every_envelope_is_bayes_when_p2_sets_the_pace(name):
    game = Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 3], [1, 3]])
    assert_level(level_at(name, game, [0.9, 0.1]), 0.9 / 1.2)


@pytest.mark.parametrize("seed", [0, 3])
def test_the_envelopes_are_in_order_and_differ(seed):
    game = dense_game(seed, 2, 2, 2)
    definitions = Definitions(game)
    opponents = np.random.default_rng(seed).dirichlet([1, 1], (4, 2)).reshape(4, 4)
    _, points = definitions.brute.best_responses(opponents, definitions.anchor)
    y = points.mean(axis=0)[2:]

    value = game_value(game).bracket
    by_state, feasible, cbe = (level_at(name, game, y).bracket for name in ("cbe-state", "cbe-feasible", "cbe"))
    assert all(bracket.converged for bracket in (value, by_state, feasible, cbe))
    assert value.upper < by_state.lower
    assert by_state.upper < feasible.lower
    assert feasible.lower <= cbe.upper


@pytest.mark.parametrize("name", ["bayes", *STATE_BASED_AND_FEASIBLE, "temporal"])
@pytest.mark.parametrize(("factor", "shift", "pace"), [(1e9, 0, 1e-3), (1e-9, 1e-7, 1e6)])
def test_units_and_labels_change_nothing(name, factor, shift, pace):
    states = 1 if name == "temporal" else 2
    reward, transition, duration = timed_arrays(1, states, 2, 2)
    game = Game.from_arrays(reward, transition, duration=duration)
    reversed_game = Game.from_arrays(
        np.flip((factor * reward + shift * duration) * pace),
        np.flip(transition),
        duration=np.flip(duration * pace),
        start=states - 1,
    )

    g = np.array([0.2, 0.8, 0.6, 0.4])[: 2 * states]
    y = Enumeration(game).vectors(np.full(2 * states, 0.5), g, game.start)[2:]
    for ask, vector in (level_at, y), (guarantee, g):
        one = ask(name, game, vector).bracket
        other = ask(name, reversed_game, vector[::-1]).bracket
        assert one.converged and other.converged
        assert (other.lower - shift) / factor <= one.upper + 1e-12
        assert (other.upper - shift) / factor >= one.lower - 1e-12


@pytest.mark.parametrize("name", ["bayes", "ebe-state"])
def test_a_batch_agrees_with_single_points_even_without_assumption_1(name):
    forked = gamelang.parse("""
        state s: 0..2  actions p1: 0, 1  actions p2: 0, 1
        transition s = if s == 0 then {1: 0.2 + 0.5 * p1 * p2, 2: 0.8 - 0.5 * p1 * p2} else s
        reward p1 = s * (p1 == p2)
    """)
    for game in forked, load("admission"):
        random = np.random.default_rng(0)
        points = random.random((30, game.states, 2)) * (random.random((30, game.states, 1)) < 0.6)
        points[:, 0] += 0.01
        points = points.reshape(30, -1) / points.sum(axis=(1, 2))[:, None]

        envelope = make_envelope(name, game)
        lower, upper = envelope.at_many(points)
        assert (upper - lower).max() < 1e-5
        for index in range(0, len(points), 5):
            single = envelope.at(points[index], 1e-6, NEVER).bracket
            assert overlap(single, Bracket(lower[index], upper[index]))


@pytest.mark.parametrize(
    ("name", "spec", "counts", "message"),
    [
        ("bayes", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("ebe-state", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("cbe-state", "example-1", "joint", "use `cbe` or `cbe-feasible`"),
        ("cbe-feasible", "example-1", "signals", "the game has no signals"),
        ("temporal", "example-1", "actions", "one state, not 3; use `cbe`"),
        ("cbe-sate", "example-1", "actions", "did you mean `cbe-state`"),
    ],
)
def test_refusals_say_what_to_use(name, spec, counts, message):
    with pytest.raises(GamelangError, match=message):
        make_envelope(name, load(spec), counts=counts)


def test_without_assumption_1_only_bayes_promises_anything():
    game = gamelang.parse("""
        state s: 0..2  actions a: 0, 1  actions b: 0, 1
        transition s = if s == 0 then 1 + b else s  reward a = s * (a == b)
    """)
    for name in "cbe-state", "ebe-feasible", "cbe-feasible":
        with pytest.raises(GamelangError, match=r"Assumption 1.*never leaves"):
            make_envelope(name, game)
    assert attainability("bayes", game).attainable
    assert not attainability("ebe-state", game).attainable


@pytest.mark.parametrize(
    ("name", "spec", "counts", "affected"),
    [
        ("bayes", "duration", "actions", "durations"),
        ("ebe", "section-5", "actions", "transitions"),
        ("ebe", "rock-paper-scissors", "joint", "frequencies"),
    ],
)
def test_an_envelope_that_is_no_hull_may_be_out_of_reach(name, spec, counts, affected):
    attainable, rests_on = attainability(name, load(spec), counts)
    assert not attainable
    assert f"affects the {affected}" in rests_on
