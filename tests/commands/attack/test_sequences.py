"""The exact search over short sequences, checked against regrets worked out by hand."""

from fractions import Fraction
from itertools import product

import pytest

import gamelang
from gamelang.commands.attack.sequences import worst_sequences
from gamelang.commands.attack.trials import Inapplicable
from tests.commands.attack.searching import IDENTITY, attack, trials_of
from tests.commands.attack.searching import brief_search as brief_search  # the fixture applies to every test here
from tests.games import CALLING


def test_the_exact_search_gives_the_worst_regret_of_regret_matching():
    found = attack(IDENTITY, steps=6)
    expected = [float(Fraction(each)) for each in ("1/2", "3/4", "7/8", "49/48", "7/6", "611/480")]
    assert [each.total for each in found.exact] == pytest.approx(expected, abs=1e-10)
    assert (found.opponent.kind, found.step, found.lower_bound) == ("sequences", 2, pytest.approx(3 / 8))
    assert found.regret.ci95[0] < 3 / 8 < found.regret.ci95[1]


def test_the_exact_search_weighs_chance_and_leaves_out_what_cannot_happen():
    game = gamelang.parse("""
        actions p1: safe, bold
        actions p2: calm, wild
        chance lucky = bernoulli(if p2 == calm then 3/4 else 1/5)
        reward p1 = if p1 == safe then 1/2 else lucky
        learner shifty {
          memory choice = bold
          play choice
          update { if reward / probability(me) < 1 { choice = if me == safe then bold else safe } }
        }
    """)

    def regret(path):
        odds = [(3 / 4, 1 / 5)[action] for action in path]
        bold = 1.0  # the probability that the learner plays bold
        earned = 0.0
        for luck in odds:
            earned += bold * luck + (1 - bold) / 2
            bold = bold * luck + 1 - bold
        return max(len(path) / 2, sum(odds)) - earned

    found = [trial.regret * trial.step for trial, _ in worst_sequences(trials_of(game, "shifty", 3))]
    assert found == pytest.approx([max(map(regret, product((0, 1), repeat=length))) for length in (1, 2, 3)])


@pytest.mark.parametrize("learner, more", [("secretive", {}), ("regret-matching", {"experts": "uniform, pure"})])
def test_a_learner_with_random_memory_gets_no_exact_figure(learner, more):
    game = gamelang.parse(CALLING + "strategy secretive { memory side = uniform([heads, tails])  play side }")
    with pytest.raises(Inapplicable, match=r"random|draws"):
        list(worst_sequences(trials_of(game, learner, 4, **more)))
