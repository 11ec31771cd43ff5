"""A proof that is too hard for its time is made in steps, and still gives a true and useful bound."""

from itertools import count

import numpy as np
import pytest

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.pricing import pricing
from gamelang.envelopes.pricing.schedule import Search, next_gap
from gamelang.support import progress
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.awkward import dense_game


def test_the_next_gap_follows_the_growth_of_the_work():
    slow_growth = next_gap([Search(0.04, 1), Search(0.02, 2)], seconds_left=10)
    fast_growth = next_gap([Search(0.04, 0.5), Search(0.02, 2)], seconds_left=10)
    assert 0.02 * 2 / 10 < slow_growth < fast_growth < 0.02


@pytest.mark.parametrize("seconds", [0.0, 1.0])
@pytest.mark.parametrize("seconds_left", [0.0, 1.0, np.inf])
def test_the_gap_always_falls_and_stays_positive(seconds, seconds_left):
    assert 0 < next_gap([Search(0.04, seconds), Search(0.02, seconds)], seconds_left) < 0.02


def test_steps_reach_the_bound_of_a_single_search(monkeypatch):
    responses = BestResponses(dense_game(0, 4, 2, 2), "all", "actions")
    search = pricing.BestResponsePricing(responses)
    weights = np.append([1.0, 0.0], np.zeros(responses.frequencies.size))
    weights[2:] = 1e-4 - responses.value(NEVER)  # the cheapest pair earns the value, so it costs 1e-4

    readings = count()
    monkeypatch.setattr(progress, "now", lambda: next(readings))
    monkeypatch.setattr(pricing, "_FIRST_BOXES_PER_CALL", 1)
    monkeypatch.setattr(pricing, "_FIRST_ATTEMPT", 0.0)
    assert 0 <= search.prove(weights, 1e-4, Deadline(10**5)).bound <= 1.001e-4
