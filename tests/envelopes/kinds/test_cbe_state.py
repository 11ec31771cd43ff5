"""The hull of the state-based envelope: closed forms, many states, and durations."""

import numpy as np
import pytest

from gamelang import load
from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.asking import assert_level, level_at, overlap
from tests.envelopes.awkward import awkward_game, dense_game
from tests.envelopes.definitions import Definitions


@pytest.mark.parametrize(
    ("spec", "truth"),
    [
        ("example-1", lambda y: 1 / 4 + abs(y[0] - y[1]) / 4),
        ("example-2", lambda y: 3 / 4 + max(0, y[2] - 3 * y[3], y[3] - 3 * y[2]) / 8),
        ("example-3", lambda y: 1 / 2 + abs(y[2] - y[3]) / 4),
        ("section-5", lambda y: 1.98 * (y[0] + y[2]) - 1),
    ],
)
def test_the_state_based_hull_of_the_papers_games(spec, truth):
    envelope = make_envelope("cbe-state", load(spec))
    random_points = np.random.default_rng(0).dirichlet(np.full(4, 0.7), 4)
    for y in [*random_points, *np.eye(4), np.array([1, 1, 2, 0]) / 4]:
        assert_level(envelope.at(y, 1e-5, NEVER), truth(y))


def test_many_states_close_and_a_bracket_cut_short_is_still_true():
    game = dense_game(0, 25, 3, 3)
    random = np.random.default_rng(0)
    y = random.dirichlet(np.ones(75))
    g = random.dirichlet(np.ones(3), 25).ravel()

    def bracket(method, vector, deadline):
        return getattr(make_envelope("cbe-state", game), method)(vector, 1e-4, deadline).bracket

    for question in ("at", y), ("guarantee", g):
        complete = bracket(*question, NEVER)
        with_no_time = bracket(*question, Deadline(0))
        assert complete.converged and not with_no_time.converged
        for hurried in with_no_time, bracket(*question, Deadline(0.02)):
            assert overlap(hurried, complete) and hurried.upper < np.inf


def test_the_parts_of_a_split_may_last_longer_than_any_one_action_does():
    """Each action of P1 is the slow one against a different action of P2."""
    game = awkward_game(10217)
    definitions = Definitions(game)
    y = np.array([0.12, 0.12, 0.07, 0.69])
    level = level_at("cbe-state", game, y)
    assert definitions.check_mixture(level, definitions.state_point) == pytest.approx(y)
    assert level.bracket.lower <= level.bracket.upper and level.bracket.converged
