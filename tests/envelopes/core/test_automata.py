"""The guarantee against finite automata, against closed forms and brute force."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

from gamelang import Game
from gamelang.envelopes.core.automata import AutomatonPlay
from gamelang.envelopes.core.hull import Mixture
from gamelang.envelopes.kinds.registry import NAMES, make_envelope
from gamelang.formats.load import load
from gamelang.play.players.build import player_factory
from gamelang.solvers.response import best_response
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.asking import assert_level, overlap
from tests.envelopes.awkward import awkward_game, dense_game
from tests.envelopes.definitions import Definitions
from tests.envelopes.enumeration import pure_strategies
from tests.solvers.games import DILEMMA, program

PENNIES = Game.from_arrays([[1, -1], [-1, 1]])


def plays_its_node(node, state):
    return np.eye(2)[node]


def guarantee(name, game, opponent, seconds=60):
    return make_envelope(name, game).guarantee(opponent, 1e-4, Deadline(seconds))


@pytest.mark.parametrize("name", NAMES)
def test_a_hidden_markov_chain_leaves_p1_no_choice_of_frequencies(name):
    chain = [{0: 0.9, 1: 0.1}, {0: 0.3, 1: 0.7}]  # three stages in four are at node 0
    opponent = program(PENNIES, plays_its_node, lambda node, a, b, state: chain[node])
    assert_level(guarantee(name, PENNIES, opponent), 0.75 - 0.25)


@pytest.mark.parametrize("name", ["bayes", "calibration", "cbe-state"])
def test_frequencies_of_separate_runs_are_not_mixed(name):
    """Each run meets one pure action, though the mean over runs is the minimax strategy."""
    opponent = program(PENNIES, plays_its_node, lambda node, a, b, state: {node: 1}, first={0: 0.5, 1: 0.5})
    assert_level(guarantee(name, PENNIES, opponent), 1.0)


@pytest.mark.parametrize("name", ["bayes", "cbe", "cbe-state"])
def test_p1_can_provoke_a_copycat_into_the_worst_frequencies(name):
    copycat = program(PENNIES, plays_its_node, lambda node, a, b, state: {a: 1})
    assert_level(guarantee(name, PENNIES, copycat), 0.0)

    dilemma = Game.from_arrays(DILEMMA)
    grim = program(dilemma, plays_its_node, lambda node, a, b, state: {max(node, a): 1})
    assert_level(guarantee(name, dilemma, grim), 1.0)


def test_a_gap_that_a_hidden_node_keeps_open_is_not_narrowed_finely():
    game = load("admission", capacity=2)
    opponent = player_factory(game, "outages", 1).controller()
    envelope = make_envelope("cbe", game)
    tolerances = []

    def least_level(target, known, tolerance, deadline):
        tolerances.append(tolerance)
        return envelope.least_over(target, known, tolerance, deadline)

    bracket = AutomatonPlay(envelope.frequencies, opponent).guarantee(least_level, 1e-5, NEVER).bracket
    assert not bracket.converged
    assert tolerances == [pytest.approx(1e-4)] * 2


def test_the_upper_end_does_not_rest_on_seeing_a_hidden_node():
    """The opponent plays heads just after P1 has guessed a hidden coin. Only an informed P1 changes its frequencies."""
    game = Game.from_arrays([[1, 0], [1, 0]])

    def move(node, a, b, state):
        guessed = 2 * (a == node % 2)
        return {guessed: 0.5, guessed + 1: 0.5}

    opponent = program(game, lambda node, state: np.eye(2)[1 - node // 2], move, first={0: 0.5, 1: 0.5})
    bracket = guarantee("bayes", game, opponent).bracket
    assert bracket.lower <= 0.5 <= bracket.upper < 0.5 + 1e-9
    assert not bracket.converged


@pytest.mark.parametrize("name", ["bayes", "cbe", "cbe-state", "ebe"])
def test_an_automaton_whose_nodes_play_alike_is_a_stationary_opponent(name):
    game = dense_game(3, 2, 2, 2)
    g = np.array([[0.3, 0.7], [0.8, 0.2]])
    opponent = program(game, lambda node, state: g[state], lambda node, a, b, state: {a: 1})
    expected = guarantee(name, game, g.ravel()).bracket
    bracket = guarantee(name, game, opponent).bracket
    assert overlap(bracket, expected)
    assert bracket.converged or name == "ebe"


def random_automaton(game, random):
    """Two nodes, which P1 can tell apart in about half of the automata."""
    columns = game.dynamics.columns
    policy = random.random((2, game.states, columns.max())) ** random.choice([1, 8])
    policy *= np.arange(columns.max()) < columns[:, None]
    policy /= policy.sum(axis=2, keepdims=True)
    switches = random.choice([[0, 1, 1], [0, 0.3, 1]][random.integers(2)], (2, 3, 3))

    def move(node, a, b, state):
        chance = switches[node, a, b]
        return {following: p for following, p in [(node, 1 - chance), (1 - node, chance)] if p}

    return program(game, lambda node, state: policy[node, state], move)


def frequencies_of_classes(game, opponent):
    """[class, coordinate], for each recurrent class of each pure strategy over the positions."""
    dynamics = game.dynamics
    positions = len(opponent.state)
    transition = np.zeros((positions, 3, positions))
    counted = np.zeros((positions, dynamics.column_start[-1]))
    for position, state in enumerate(opponent.state):
        columns = dynamics.columns[state]
        counted[position, dynamics.column_start[state] + np.arange(columns)] = opponent.policy[position, :columns]
        for edge in range(*opponent.edge_start[position : position + 2]):
            outcome = opponent.edge_outcome[edge]
            cell = np.searchsorted(dynamics.outcome_start, outcome, "right") - 1
            a, b = divmod(cell - dynamics.cell_start[state], columns)
            chance = opponent.policy[position, b] * dynamics.probability[outcome] * opponent.edge_probability[edge]
            transition[position, a, opponent.edge_target[edge]] += chance

    rows = dynamics.rows[opponent.state]
    actions = np.nonzero(pure_strategies(rows))[1].reshape(-1, len(rows)) - (np.cumsum(rows) - rows)
    limit = (transition[np.arange(positions), actions] + np.eye(positions)) / 2
    for _ in range(64):
        limit = limit @ limit
        limit /= limit.sum(axis=-1, keepdims=True)
    is_recurrent = np.diagonal(limit, axis1=1, axis2=2) > 1e-100
    return np.unique(limit[is_recurrent] @ counted, axis=0)


def check_random_automaton(seed, seconds):
    game = awkward_game(seed)
    random = np.random.default_rng([seed, 3])
    opponent = random_automaton(game, random)
    definitions = Definitions(game)
    brute = definitions.brute
    informed = frequencies_of_classes(game, opponent)
    levels = {name: guarantee(name, game, opponent, seconds) for name in ("bayes", "cbe-state", "cbe")}

    for level in levels.values():
        if level.witness is not None:
            assert nnls(informed.T, level.witness.frequencies, maxiter=10**4)[1] < 1e-6
    assert levels["bayes"].bracket.lower <= min(map(definitions.bayes, informed)) + definitions.slack
    assert definitions.bayes(levels["bayes"].witness.frequencies) <= levels["bayes"].bracket.upper + definitions.slack

    by_state = levels["cbe-state"]
    witnessed = definitions.check_mixture(replace(by_state, witness=by_state.witness.witness), definitions.state_point)
    assert np.abs(witnessed - by_state.witness.frequencies).sum() < 1e-7
    for y in informed[:: len(informed) // 2 + 1]:
        assert by_state.bracket.lower <= make_envelope("cbe-state", game).at(y, 1e-3, Deadline(seconds)).bracket.upper

    convex = levels["cbe"]
    assert by_state.bracket.lower <= convex.bracket.upper + definitions.slack
    assert convex.bracket.lower <= best_response(game, opponent, 1e-3, Deadline(0.1)).bracket.upper + definitions.slack
    if convex.witness is not None and isinstance(convex.witness.witness, Mixture):  # else `cbe` is `bayes`
        witnessed = brute.witnessed(replace(convex, witness=convex.witness.witness))
        assert np.abs(witnessed - convex.witness.frequencies).sum() < 1e-7
    points = brute.points(random, 40, definitions.anchor)
    for y in informed[:8]:
        sampled = brute.least_rate(points, y)
        assert sampled is None or convex.bracket.lower <= sampled + 100 * definitions.slack
    return levels


@pytest.mark.parametrize("seed", range(4))
def test_no_bracket_lies_against_a_random_automaton(seed):
    check_random_automaton(seed, seconds=0.5)
