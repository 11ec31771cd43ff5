"""No envelope changes with an offset, a unit or an action that is never played, and short stages falsify none."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.registry import NAMES, make_envelope
from gamelang.model.bracket import Bracket
from gamelang.model.game import Quantity
from gamelang.support.progress import Deadline
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration

MANY_STATES = [name for name in NAMES if name not in ("temporal", "calibration")]
CASES = [(name, 1) for name in NAMES if name != "calibration"] + [(name, 2) for name in MANY_STATES]


def arrays(seed, states, rows=2, columns=2):
    """Rewards in [0, 1], transitions, and durations if there is one state."""
    random = np.random.default_rng(seed)
    shape = states, rows, columns
    duration = 1 + random.random(shape) if states == 1 else None
    return random.random(shape), random.dirichlet(np.ones(states), shape), duration


def levels(name, game, y, g):
    """The brackets of the level at y and of the guarantee against g."""
    envelope = make_envelope(name, game)
    return [envelope.at(y, 1e-4, Deadline(30)).bracket, envelope.guarantee(g, 1e-4, Deadline(30)).bracket]


def question(game, g):
    """The frequencies of a best response to g, and g."""
    _, vectors = Enumeration(game).best_responses(g[None], game.start)
    return vectors[0, 2:], g


def assert_agree(found, expected, unit=1.0, offset=0.0):
    for one, other in zip(found, expected, strict=True):
        assert one.converged and one.gap <= 1e-3 * unit
        assert (one.lower - offset) / unit <= other.upper + 1e-6
        assert (one.upper - offset) / unit >= other.lower - 1e-6


@pytest.mark.parametrize(("name", "states"), CASES)
def test_offsets_and_units(name, states):
    reward, transition, duration = arrays(1, states)
    game = Game.from_arrays(reward, transition, duration=duration)
    y, g = question(game, np.array([0.3, 0.7, 0.6, 0.4])[: 2 * states])
    expected = levels(name, game, y, g)
    for unit, offset in (1.0, 1e9), (1e-9, 0.0), (1e9, 0.0):
        changed = unit * reward + offset * (1 if duration is None else duration)
        found = levels(name, Game.from_arrays(changed, transition, duration=duration), y, g)
        assert_agree(found, expected, unit, offset)


@pytest.mark.parametrize(("name", "states"), CASES)
def test_a_forbidden_action_with_transitions_of_its_own(name, states):
    reward, transition, duration = arrays(2, states, rows=3)
    reward[:, 2] = -20
    mild = Game.from_arrays(reward, transition, duration=duration)
    y, g = question(mild, np.array([0.3, 0.7, 0.6, 0.4])[: 2 * states])
    reward = np.where(reward == -20, -1e15, reward)
    found = levels(name, Game.from_arrays(reward, transition, duration=duration), y, g)
    assert_agree(found, levels(name, mild, y, g))


@pytest.mark.parametrize(("name", "states"), CASES)
def test_a_payment_that_the_opponent_never_makes(name, states):
    reward, transition, duration = arrays(3, states, columns=3)
    reward[..., 2] = 20
    mild = Game.from_arrays(reward, transition, duration=duration)
    y, g = question(mild, np.array([0.3, 0.7, 0, 0.6, 0.4, 0])[: 3 * states])
    reward = np.where(reward == 20, 1e10, reward)
    found = levels(name, Game.from_arrays(reward, transition, duration=duration), y, g)
    assert_agree(found, levels(name, mild, y, g))


@pytest.mark.parametrize("name", NAMES)
def test_a_matrix_with_both_has_its_closed_form(name):
    game = Game.from_arrays([[4, 0, 1e12], [1, 2, -1e13], [-1e11, -1e11, -1e11]])
    y = np.array([0.25, 0.75, 0])
    for bracket in levels(name, game, y, y):
        assert bracket.converged and 1.75 in bracket and bracket.gap < 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_an_action_with_short_stages_is_always_the_best_response(name):
    """Against each pure action it earns 5e9 and 1e9. Some hulls let the second count for nearly all the time."""
    game = Game.from_arrays([[5, 1], [2, 1]], duration=[[1e-9, 1e-9], [2, 3]])
    y = np.array([0.5, 0.5])
    least, most = (1e9, 1e9 + 4) if name in ("cbe-state", "cbe-feasible", "temporal") else (3e9, 3e9)
    for bracket in levels(name, game, y, y):
        assert bracket.converged and bracket.gap < 1e6
        assert bracket.lower <= most + 1e-3 and least - 1e-3 <= bracket.upper


@pytest.mark.parametrize("name", NAMES)
def test_the_opponent_mixes_short_stages_with_long_ones(name):
    game = Game.from_arrays([[5, 1], [2, 1]], duration=[[1e-9, 3], [1e-9, 3]])
    y = np.array([0.5, 0.5])
    for bracket in levels(name, game, y, y):
        assert bracket.converged and bracket.gap < 1e-3 and 6 / (3 + 1e-9) in bracket


def test_a_hull_far_below_the_best_response():
    """The long action is a best response from q = 3/4 up. So y splits into 2/5 of that q, and 3/5 of q = 0."""
    game = Game.from_arrays([[-1, 3], [1, 1]], duration=[[1e-9, 1e-9], [2, 1e-9]])
    y = np.array([0.3, 0.7])
    for bracket in levels("cbe", game, y, y):
        assert bracket.converged and bracket.gap < 1e-3
        assert bracket.lower - 1e-6 <= (0.4 * 1 + 0.6 * 3) / (0.4 * 1.5) <= bracket.upper + 1e-6


def test_a_best_response_that_earns_all_but_the_same_at_every_stage():
    """Against the first action, the long third one ties. So half the stages earn 2 in 1, and half earn 0 in 3."""
    game = Game.from_arrays([[0, 2], [0, 0], [0, 1]], duration=[[1e-9, 1], [1e-9, 1e-9], [3, 2]])
    y = np.array([0.5, 0.5])
    for bracket in levels("cbe", game, y, y):
        assert bracket.converged and 0.5 in bracket and bracket.gap < 1e-3


def test_many_points_at_once_ignore_a_penalty_in_a_state_that_can_be_avoided():
    reward, transition, _ = arrays(4, 3, rows=3)
    transition[:, :2, :, 2] = 0  # only the third action leads to the third state
    transition /= transition.sum(axis=-1, keepdims=True)
    points = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    ends = []
    for penalty in -1e3, -1e12:
        reward[2] = penalty
        ends.append(make_envelope("ebe-state", Game.from_arrays(reward, transition)).at_many(points))
    assert np.array(ends[1]) == pytest.approx(np.array(ends[0]), abs=1e-5)


@pytest.mark.parametrize(("name", "truth"), [("bayes", 0.0), ("cbe-state", 0.3), ("cbe", 0.35)])
@pytest.mark.parametrize("penalty", [-30, -1e12])
def test_the_tolerance_ignores_a_penalty_of_any_size(name, truth, penalty):
    """A match in the first state earns 1 at the next stage. The third action never matches."""
    reward = np.zeros((3, 3, 2))
    reward[1] = 1
    reward[:, 2] = penalty
    transition = np.zeros((3, 3, 2, 3))
    transition[0] = np.eye(3)[[[1, 2], [2, 1], [2, 2]]]
    transition[1:, ..., 0] = 1
    envelope = make_envelope(name, Game.from_arrays(reward, transition))
    bracket = envelope.guarantee(np.tile([0.7, 0.3], 3), 1e-4, Deadline(30)).bracket
    assert bracket.converged and bracket.gap <= 1e-4 and bracket.lower - 1e-12 <= truth <= bracket.upper + 1e-12


def test_a_tiny_chance_of_a_huge_payment_makes_no_witness():
    """A chance of 1e-10 of the payment would change the best response, and hardly change the frequencies."""
    game = awkward_game(201)
    found = []
    for payment in 10, 1e9:
        reward = np.array([0, payment, 0, payment, 2, payment, 2, 1, payment], float)
        duration = np.array([1, 3, 2, 1, 3, 2, 2, 3, 2]) / 3
        envelope = make_envelope("cbe", replace(game, reward=Quantity(reward), duration=Quantity(duration)))
        found.append(envelope.guarantee(np.array([1, 0, 0.38, 0.62, 0]), 1e-4, Deadline(30)).bracket)
    assert found[0].converged and found[1].gap < 1e-3
    assert found[1].lower <= found[0].upper and found[0].lower <= found[1].upper


@pytest.mark.parametrize("name", ["cbe", "cbe-state", "cbe-feasible", "temporal"])
def test_a_converged_bracket_is_narrow_beside_the_level_and_not_just_beside_a_short_stage(name):
    """Rates reach 500 and the best response earns 39, but three of the hulls lie near 2."""
    game = Game.from_arrays([[0, 0, 2], [-1e12] * 3], duration=[[0.004, 0.13, 0.004], [1, 0.2, 0.07]])
    y = np.array([0.4, 0.15, 0.45])
    # The other hulls let P2's first two actions, against which P1 earns 0, last as long as the forbidden action does.
    time_at_zero = 0.4 * 0.004 + 0.15 * 0.13 if name == "cbe" else 0.4 * 1 + 0.15 * 0.2
    truth = 0.45 * 2 / (time_at_zero + 0.45 * 0.004)
    for bracket in levels(name, game, y, y):
        assert bracket.converged and bracket.gap <= 8e-4 * truth
        assert bracket.lower - 1e-9 <= truth <= bracket.upper + 1e-9


def test_a_bracket_that_there_was_no_time_to_narrow_again_has_not_converged(monkeypatch):
    game = Game.from_arrays([[0, 0, 2], [-1e12] * 3], duration=[[0.004, 0.13, 0.004], [1, 0.2, 0.07]])
    envelope = make_envelope("temporal", game)
    coarse = EnvelopeValue(True, Bracket(2.0, 2.09, converged=True))
    monkeypatch.setattr(type(envelope), "at_in_window", lambda *_: coarse)
    assert envelope.at(np.array([0.4, 0.15, 0.45]), 1e-4, Deadline(0)).bracket == Bracket(2.0, 2.09, converged=False)
