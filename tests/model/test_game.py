"""Games from arrays, with a horizon, in another order of states, and from the other seat."""

import numpy as np
import pytest
import scipy.sparse

from gamelang import Game, GamelangError, LimitError, with_limits
from gamelang.model.dynamics import cell_actions, group_of_items
from gamelang.model.rearrange import from_seat, with_states

REWARD = np.arange(18.0).reshape(3, 2, 3)
TRANSITION = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2, 3))
START = np.array([0.25, 0, 0.75])


def dense_transitions(game):
    """Returns the probabilities [state, a, b, next state]."""
    dynamics = game.dynamics
    cell = group_of_items(dynamics.outcome_start)
    state, row, column = cell_actions(dynamics)
    dense = np.zeros((game.states, game.actions[0].width, game.actions[1].width, game.states))
    np.add.at(dense, (state[cell], row[cell], column[cell], dynamics.successor), dynamics.probability)
    return dense


@pytest.mark.parametrize("transition", [TRANSITION, scipy.sparse.csr_array(TRANSITION.reshape(18, 3))])
def test_a_game_holds_the_arrays_that_it_was_given(transition):
    game = Game.from_arrays(REWARD, transition, start=START, states=["x", "y", "z"])
    assert dense_transitions(game) == pytest.approx(TRANSITION)
    assert game.reward.mean.tolist() == REWARD.ravel().tolist()
    assert game.start.tolist() == START.tolist()
    assert game.describe(2, None, 1) == "s = z, p2 = 1"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": [1, 2]}, r"must have the shape \[a, b\]"),
        ({"reward": np.where(REWARD == 4, np.nan, REWARD)}, r"`reward\[0, 1, 1\]` is nan"),
        ({"duration": REWARD}, r"`duration\[0, 0, 0\]` is 0.0, but must be positive"),
        ({"opponent_reward": REWARD[0]}, r"has the shape \[2, 3\], but `reward` has \[3, 2, 3\]"),
        ({"transition": None}, "3 states needs `transition`"),
        ({"transition": TRANSITION[:2]}, r"must have the shape \[3, 2, 3, 3\]"),
        ({"transition": TRANSITION * 0.999}, "sums to 0.999, not 1"),
        ({"transition": np.broadcast_to([2, -1, 0], TRANSITION.shape)}, "below 0"),
        ({"start": 3}, "the states are 0 to 2"),
        ({"start": [0.5, 0.6, -0.1]}, "3 probabilities that sum to 1"),
        ({"states": ["x", "x", "y"]}, "needs 3 different labels"),
        ({"players": ("me", "me")}, "different names"),
        ({"discount": 1}, "at least 0 and below 1"),
        ({"horizon": 0}, "a positive integer"),
        ({"horizon": 2, "discount": 0.5}, "not both"),
        ({"horizon": 2, "duration": REWARD + 1}, "durations apply to the long-run objective"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(GamelangError, match=message):
        Game.from_arrays(**{"reward": REWARD, "transition": TRANSITION, **changes})


def test_a_horizon_copies_the_reachable_states_for_each_step_and_then_restarts():
    game = Game.from_arrays(REWARD, TRANSITION, start=START, horizon=2)
    assert [game.state_name(state) for state in range(game.states)] == ["0:0", "0:2", "1:0", "1:1", "1:2"]
    assert game.start.tolist() == [0.25, 0.75, 0, 0, 0]
    assert game.reward.mean.tolist() == REWARD[[0, 2, 0, 1, 2]].ravel().tolist()

    expected = np.zeros((5, 2, 3, 5))
    expected[:2, :, :, 2:] = TRANSITION[[0, 2]]
    expected[2:] = game.start
    assert dense_transitions(game) == pytest.approx(expected)


def test_a_horizon_past_the_limit_is_refused():
    with with_limits(states=10), pytest.raises(LimitError, match="at least 11 states"):
        Game.from_arrays(REWARD, TRANSITION, start=START, horizon=9)


def test_reordering_the_states_permutes_every_array():
    order = np.array([2, 0, 1])
    game = with_states(Game.from_arrays(REWARD, TRANSITION, start=START), order)
    assert dense_transitions(game) == pytest.approx(TRANSITION[order][..., order])
    assert game.reward.mean.tolist() == REWARD[order].ravel().tolist()
    assert game.start.tolist() == START[order].tolist()
    assert [game.state_name(state) for state in range(3)] == ["2", "0", "1"]


def test_the_second_seat_sees_the_transposed_game_and_its_own_reward():
    game = Game.from_arrays(REWARD, TRANSITION)
    swapped, outcomes = from_seat(game, 1)
    assert swapped.players == ("p2", "p1")
    assert swapped.reward.mean.tolist() == (-REWARD).transpose(0, 2, 1).ravel().tolist()
    assert dense_transitions(swapped) == pytest.approx(TRANSITION.transpose(0, 2, 1, 3))
    assert swapped.dynamics.probability.tolist() == game.dynamics.probability[outcomes].tolist()
