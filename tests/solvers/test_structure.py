"""Reachability, irreducibility and control of the transitions, against a list of all traps."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang.model.game import Game
from gamelang.solvers.problem import Problem, fix_strategy
from gamelang.solvers.structure import _TrapSearch, structure
from gamelang.support import jit
from tests.solvers import brute_force, games


@pytest.mark.parametrize(
    ("game", "irreducible", "controller"),
    [
        (Game.from_arrays(np.eye(2)), True, "none"),
        (games.example_1(), False, "both"),
        (games.example_2(), False, "p1"),
        (games.section_5(), True, "p1"),
        (games.chain([[0, 1], [1, 0]], [0, 1]), True, "none"),
        (games.sure(np.zeros((2, 1, 2)), [[[0, 1]], [[0, 0]]]), False, "p2"),
        (games.example_1().with_objective(horizon=3), False, "both"),
    ],
)
def test_games_that_can_return_to_their_start(game, irreducible, controller):
    found = structure(game)
    assert (found.anchor, found.irreducible, found.controller) == (0, irreducible, controller)
    assert found.unreachable is None and structure(game) is found


def test_faults_are_told_in_the_users_names():
    found = structure(games.big_match())
    assert not found.reachable and found.unreachable.states.tolist() == [1, 2]
    assert "never leaves {won}, and never leaves {lost}" in found.unreachable.sentence
    assert found.class_of.tolist() == [-1, 0, 1]
    game = games.sure(np.zeros((2, 1, 2)), [[[0, 1]], [[1, 0]]], states=["hall", "cell"], players=("we", "they"))
    assert "they can keep play in {cell}, away from hall" in structure(game).unreachable.sentence
    assert "stay in {cell} for ever, and never reach hall" in structure(game).reducible.sentence


@pytest.mark.parametrize(("duration", "expected"), [(None, False), ([[1, 2], [1, 2]], False), ([[1, 1], [3, 3]], True)])
def test_whether_p1_affects_durations(duration, expected):
    assert structure(Game.from_arrays(np.eye(2), duration=duration)).p1_affects_durations is expected


def test_outcomes_in_another_order_or_split_are_the_same_law():
    successor = np.array([[0, 1, 1], [1, 0, 0], [0, 1, 1], [0, 0, 1]])
    probability = [[0.3, 0.1, 0.6], [0.7, 0.1, 0.2], [0.5, 0.25, 0.25], [0.25, 0.25, 0.5]]
    assert structure(games.sparse(np.zeros((2, 2, 1)), successor, probability)).controller == "none"


def test_random_games_against_all_their_traps():
    for seed in range(400):
        rng = np.random.default_rng(seed)
        states = rng.integers(2, 7)
        rows = rng.integers(1, 4)
        columns = rng.integers(1, 4)
        outcomes = rng.integers(1, 5)
        successor = rng.integers(states, size=(states * rows * columns, outcomes))
        game = games.sparse(np.zeros((states, rows, columns)), successor, 1 / outcomes)
        found = structure(game)
        anchors = np.all([*brute_force.traps(game, 0), *brute_force.traps(game, 1)], 0)
        assert found.reachable == anchors.any() and (found.anchor == 0) == anchors[0]
        assert found.irreducible == np.all(list(brute_force.traps(game, None)))
        if found.reachable:
            assert anchors[found.anchor]
            for seat in (0, 1):
                assert leads_to(game, seat, found.reaching[seat], found.anchor)


def test_an_anchor_is_confirmed_by_both_players_after_the_candidates_are_thinned():
    game = games.sparse(np.zeros((3, 2, 2)), np.array([0, 2, 1, 1, 0, 2, 0, 2, 2, 0, 1, 0])[:, None], 1.0)
    assert not np.all([*brute_force.traps(game, 0), *brute_force.traps(game, 1)], 0).any()
    assert structure(game).anchor is None


def leads_to(game, seat, strategy, anchor):
    """Whether every set that the other player can keep play in, against `strategy`, holds the anchor."""
    fixed = fix_strategy(Problem.of(game), seat, strategy).dynamics
    return all(trap[anchor] for trap in brute_force.traps(replace(game, dynamics=fixed), 1 - seat))


def test_large_games():
    found = structure(games.two_queues(150))
    assert (found.anchor, found.irreducible, found.controller) == (150 * 150 - 1, False, "p1")
    length = np.arange(20_000).repeat(2)[:, None]
    queue = games.sparse(
        np.zeros((20_000, 1, 2)), np.clip(length + np.array([-1, 1]), 0, 19_999), [[0.4, 0.6], [0.7, 0.3]] * 20_000
    )
    assert (structure(queue).anchor, structure(queue).irreducible, structure(queue).controller) == (0, True, "p2")


def test_the_remedy_gives_every_game_an_anchor():
    rng = np.random.default_rng(0)
    mended = 0
    for _ in range(150):
        states = rng.integers(2, 8)
        transition = np.eye(states)[rng.integers(states, size=(states, 2, 2))]
        game = Game.from_arrays(np.zeros((states, 2, 2)), transition)
        if not structure(game).reachable:
            with jit.interpreted():
                sources = _TrapSearch(game).states_to_reset(0)
            transition[sources] = 0.99 * transition[sources] + 0.01 * np.eye(states)[0]
            assert structure(Game.from_arrays(np.zeros((states, 2, 2)), transition)).anchor == 0
            mended += 1
    assert mended > 30


def test_the_remedy_names_only_the_states_that_need_it():
    game = games.chain([[0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]], [0, 0, 0, 0])
    assert "of moving from {s=2, s=3} to s=0" in structure(game).unreachable.remedy
