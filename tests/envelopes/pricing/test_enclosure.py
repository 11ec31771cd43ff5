"""The lower ends of `cbe` in queues, and in other games whose states have few neighbours."""

from itertools import islice

import numpy as np
import pytest

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.pricing.box import first_box
from gamelang.envelopes.pricing.cover import Cover
from gamelang.envelopes.pricing.enclosure import _Polytope
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.pricing import BestResponsePricing
from gamelang.formats.load import load
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration


@pytest.mark.parametrize("seed", [2, 3, 9, 10, 49])
def test_no_enclosure_cuts_off_a_best_response(seed):
    game = awkward_game(seed, line=True)
    brute = Enumeration(game)
    responses = BestResponses(game, "all", "actions")
    points = brute.points(np.random.default_rng(seed), 8, responses.problem.start)
    time = points[:, 1] / brute.yields[:, 1].max()
    vectors = np.column_stack([brute.rates(points) * time, time, points[:, 2:]])
    target = Target.point(points[:, 2:].mean(axis=0))
    cuts = list(islice(BestResponsePricing(responses).enclose(target, True, NEVER), 4))
    assert cuts and all((vectors @ cut.weights).min() >= cut.bound - 1e-9 for cut in cuts)


def test_the_bound_allows_for_each_coordinate_at_its_cheaper_end():
    equation = Equation(BestResponses(load("admission", capacity=7), "all", "actions"))
    cover = Cover.of(equation)
    polytope = _Polytope(cover, cover.first_pieces(first_box(equation), NEVER), len(equation.cells))
    costs = np.ones(polytope.variables.shape)
    costs[0, 0, 0] = -3
    no_prices = np.zeros(polytope.side.matrix.shape[0])
    assert polytope.least_cost(costs.ravel(), no_prices) == -2


def test_the_guarantee_closes_in_a_queue():
    game = load("admission", capacity=7)
    brute = Enumeration(game)
    level = ConvexBayes(game).guarantee(np.tile([0.8, 0.2], 8), 1e-4, Deadline(60))
    y = brute.witnessed(level)
    assert level.bracket.converged and y[::2] == pytest.approx(4 * y[1::2], abs=1e-8)
    # The witness is on the edge of the domain, where rounding decides whether any other mixture has its frequencies.
    reward, time, *_ = level.witness.shares @ [brute.vectors(*pair) for pair in level.witness.origins]
    assert level.bracket.lower <= reward / time


def test_admitting_every_job_is_outside_the_domain_though_it_obeys_flow_balance():
    game = load("admission")
    admitting = np.append(np.tile([0.0, 1.0], 10), 1)
    y = Enumeration(game).vectors(admitting, np.tile([0.8, 0.2], 11), game.start)[2:]
    assert ConvexBayes(game).at(y, 1e-4, Deadline(60)).in_domain is False
