"""Games from the arrays of other libraries, and back."""

import gymnasium
import numpy as np
import pytest
from scipy import sparse

from gamelang import Game, GamelangError, analyze, parse
from tests.formats.fuzz import fuzz_mdp
from tests.formats.games import assert_same

INF = np.inf
# A shop can wait or restock, unless it is full. [action, state, next state] and [state, action].
P = np.array([[[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.25, 0.5]], [[0, 0.25, 0.75], [0, 0, 1], [0, 0, 0]]])
R = np.array([[0, -3], [2, -1], [4, -INF]])
Q = P.transpose(1, 0, 2)
STATE, ACTION = np.nonzero(R > -INF)
SHOP = """
actions p1: 0
actions p1: 1 when s < 2
state s: 0..2
transition s = match (s, p1) {
  (0, 0) -> 0, (0, 1) -> {1: 0.25, 2: 0.75}, (1, 0) -> {0: 0.5, 1: 0.5}, (1, 1) -> 2, _ -> {0: 0.25, 1: 0.25, 2: 0.5}
}
reward p1 = 2 * s - 3 * p1
"""


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((P, R), {}),
        ((Q, R), {}),
        ((P.tolist(), R.tolist()), {"layout": "ass"}),
        (([sparse.csr_matrix(each) for each in P], R), {}),
        ((sparse.coo_array(Q.reshape(6, 3)), R), {"layout": "sas"}),
        ((sparse.csc_array(P.reshape(6, 3)), R), {"layout": "ass"}),
        ((P, np.repeat(R.T[:, :, None], 3, axis=2)), {}),
        (
            (sparse.csr_array(Q[STATE, ACTION][::-1]), R[STATE, ACTION][::-1]),
            {"s_indices": STATE[::-1], "a_indices": ACTION[::-1]},
        ),
    ],
)
def test_every_layout_gives_the_same_game(arguments, keywords):
    assert_same(Game.from_mdp(*arguments, **keywords), parse(SHOP))


def test_from_arrays_recognises_an_mdp():
    table = {s: {a: [(P[a, s, n], n, R[s, a], False) for n in range(3)] for a in range(2)} for s in range(3)}
    expected = parse(SHOP)
    for game in (Game.from_arrays(R, P), Game.from_arrays(table), Game.from_arrays(R[:, :, None], Q[:, :, None])):
        assert game.reward.mean.tolist() == expected.reward.mean.tolist()
        assert np.array_equal(game.to_mdp()[0], expected.to_mdp()[0])


@pytest.mark.parametrize("layout", ["ass", "sas"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_way_back(layout, is_sparse):
    game = parse(SHOP)
    transition, reward = game.to_mdp(layout, sparse=is_sparse)
    assert np.array_equal(reward, R)
    assert_same(Game.from_mdp(transition, reward, layout=layout), game)


def test_every_row_that_is_written_is_a_distribution():
    transition, reward = Game.from_mdp(P, R, terminal=[1]).to_mdp("sas")
    assert reward.tolist() == [[0, -3], [0, 0], [4, -INF]]
    assert transition[1:].tolist() == [[[0, 1, 0], [0, 1, 0]], [[0.25, 0.25, 0.5], [0, 0, 1]]]


def test_the_value_is_that_of_value_iteration():
    values = np.zeros(3)
    for _ in range(500):
        values = (R + 0.9 * Q @ values).max(axis=1)
    for start in range(3):
        assert analyze(Game.from_mdp(P, R, 0.9, start=start)).value.lower == pytest.approx(values[start], rel=1e-5)


def test_infinities_bar_the_actions_of_either_player():
    zero_sum = Game.from_arrays([[1, INF, 2], [-INF, -INF, -INF], [4, INF, 3]])
    general_sum = Game.from_arrays([[1, 0, 2], [-INF] * 3, [4, 0, 3]], opponent_reward=[[0, -INF, 0]] * 3)
    for game in (zero_sum, general_sum):
        assert [actions.available(0) for actions in game.actions] == [(0, 2), (0, 2)]
        assert game.reward.mean.tolist() == [1, 2, 4, 3]


def test_the_users_arrays_stay_their_own():
    reward = np.array([[1.0, 2.0]])
    game = Game.from_arrays(reward)
    reward[0, 0] = 9
    assert game.reward.mean.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Game.from_mdp(np.full((2, 2, 2), 0.5), np.eye(2)), "ambiguous"),
        (lambda: Game.from_mdp(sparse.csr_array(Q.reshape(6, 3)), R), "either order"),
        (lambda: Game.from_mdp(P, R, layout="sas"), r"\[state, action, state\], not \[2, 3, 3\]"),
        (lambda: Game.from_mdp(P, R, layout="ssa"), "no layout 'ssa'"),
        (lambda: Game.from_mdp(P, R.T), r"`reward` must have the shape \[3, 2\]"),
        (lambda: Game.from_mdp(P, np.ones((3, 2))), r"`transition\[1, 2\]` sums to 0, not 1; a reward of -inf"),
        (lambda: Game.from_mdp(Q, -R), r"`reward\[2, 1\]` is inf"),
        (lambda: Game.from_mdp(Q, R - [[0], [INF], [0]]), "no available action in state 1"),
        (lambda: Game.from_mdp(Q, R, terminal=[3]), r"`terminal\[0\]` is 3"),
        (lambda: Game.from_mdp(np.eye(2), [1, 1], s_indices=[0, 0], a_indices=[1, 1]), "more than once"),
        (lambda: Game.from_arrays([[1, -INF], [0, 0]]), r"`reward\[0, 1\]` is -inf.*every action of the other"),
        (lambda: Game.from_arrays([[1, 2]]).to_mdp(), "`p2` has choices too"),
        (lambda: Game.from_gymnasium(gymnasium.make("CartPole-v1")), "CartPoleEnv has no table"),
        (lambda: Game.from_gymnasium({0: {0: [(1.0, 0, 0.0)]}}), "probability, next state, reward, terminated"),
        (lambda: Game.from_gymnasium({0: {0: [(1.0, 4, 0.0, False)]}}), "the next state 4"),
        (lambda: Game.from_mdp([[[1]]], [[1]], states=1), "`states` must be a list of labels, not 1"),
        (lambda: Game.from_mdp([[[1]]], [[1]], actions=1), "must be a list of labels, not 1"),
        (lambda: Game.from_mdp([[[1]]], [[1]], discount="0.9"), "below 1, not '0.9'"),
        (lambda: Game.from_mdp([[[1]]], np.array([[1j]])), "`reward` must hold real numbers"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(GamelangError, match=message):
        make()


def test_frozen_lake_keeps_its_states_and_ends_in_the_holes_and_the_goal():
    game = Game.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount=0.99)
    assert (game.title, game.states, game.labels_in_play(0)) == ("FrozenLake-v1", 16, (0, 1, 2, 3))
    assert np.flatnonzero(game.terminal).tolist() == [5, 7, 11, 12, 15]
    assert game.reward.bounds == (0, 1)
    assert analyze(game).value.lower == pytest.approx(0.542026, abs=1e-5)


def test_a_state_that_play_can_also_go_on_from_is_not_terminal():
    table = {0: {0: [(0.5, 1, 2.0, True), (0.5, 1, 0.0, False)]}, 1: {0: [(1.0, 0, 1.0, True)]}}
    game = Game.from_gymnasium(table)
    assert game.terminal.tolist() == [False, False, True]
    assert game.dynamics.successor.tolist() == [2, 1, 2, 2]


def test_spoiled_arguments_give_a_sound_game_or_a_message():
    tally = fuzz_mdp(150)
    assert min(tally["read"], tally["refused"]) > 20


def test_single_precision_rows_are_scaled_to_sum_to_one():
    thirds = np.full((2, 3, 3), 1 / 3, np.float32)
    game = Game.from_mdp(thirds, np.ones((3, 2)), discount=0.9, start=thirds[0, 0])
    assert analyze(game, value_only=True).value.lower == pytest.approx(10, rel=1e-10)
    with pytest.raises(GamelangError, match="sums to"):
        Game.from_mdp(np.full((2, 3, 3), 0.3333333), np.ones((3, 2)), discount=0.9)
