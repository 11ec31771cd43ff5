"""The local search finds the opponents that the papers' impossibility results predict."""

import pytest

import gamelang
from gamelang.commands.attack import switching
from tests.commands.attack.searching import attack, trials_of
from tests.commands.attack.searching import brief_search as brief_search  # the fixture applies to every test here

LEARNERS = [
    "regret-matching",
    "regret-matching-plus",
    "hedge",
    "swap-regret",
    "fictitious-play",
    "smooth-fictitious-play",
    "conditional-fictitious-play",
    "exp3",
    "q-learning",
    "approach",
    "blackwell",
    "calibrated",
]


@pytest.mark.parametrize("learner", LEARNERS)
def test_no_learner_attains_bayes_in_the_duration_game(learner):
    best = max(
        switching.search_switching(trials_of(gamelang.load("duration"), learner, 3000)), key=lambda each: each.regret
    )
    (fresh,) = gamelang.simulate("duration", learner, best.opponent, steps=best.step).results
    assert best.step >= 1000
    assert fresh.regret["bayes"].ci95[0] >= 0.2


@pytest.mark.parametrize("learner", LEARNERS[:-1])
def test_no_learner_attains_the_state_based_envelope_in_section_5(learner, monkeypatch):
    monkeypatch.undo()  # this search stops at its first success
    trials = trials_of(gamelang.load("section-5"), learner, 3000, "ebe-state")
    best = next(each for each in switching.search_switching(trials) if each.regret > 0.3)
    (fresh,) = gamelang.simulate(
        "section-5", learner, best.opponent, steps=best.step, runs=16, baseline="ebe-state"
    ).results
    assert fresh.regret["ebe-state"].ci95[0] >= 0.10


def test_sure_moves_make_that_envelope_attainable_for_a_learner_that_never_explores():
    assert abs(attack("section-5-sure", "stay", baseline="ebe-state").regret.mean) < 1e-6
    assert attack("section-5-sure", "explore").lower_bound > 1


def test_nothing_lasts_against_approach_on_its_own_envelope():
    early, late = (attack("duration", "approach", steps, baseline="cbe", runs=4) for steps in (300, 30_000))
    assert late.regret.mean < min(0.15, early.regret.mean / 3)
