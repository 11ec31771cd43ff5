"""Cases that other tools have got wrong, from source text to result. The rest stand with the code that they test:

duplicate rows, ties, 1×n, extreme scales     solvers/test_matrix.py::test_known_values
a float row that sums to just under 1         play/engine/test_play.py::test_a_short_row_never_lands_outside_or_on_zero
0.333 three times                             bad_specs/rounded-thirds.game
grim; tit-for-tat under noise                 specs/test_dilemma.py
Example 1 with rewards × 1000  play/players/test_approach.py::test_the_units_of_the_reward_make_no_difference
a chain that switches with chance 1e-12       solvers/test_chain.py::test_rare_switching_keeps_every_digit
Hedge on scores of 1000 and 0                 play/players/test_learners.py::test_hedge_on_scores_of_1000_and_0
a start outside its range; a keyword as name  bad_specs/start-out-of-range.game, keyword-as-variable.game
.nfg in both forms, and a wrong count         formats/test_nfg.py
"""

import pytest

import gamelang


@pytest.mark.parametrize(
    ("draw", "mean"), [("{0: 0.06, 1: 0.94}", 0.94), ("{" + ", ".join(f"{i}: 1/9" for i in range(9)) + "}", 4)]
)
def test_probabilities_that_sum_to_one_on_paper(draw, mean):
    assert gamelang.parse(f"actions p: a  reward p = {draw}").reward.mean == pytest.approx([mean])


@pytest.mark.parametrize("law", ["= 0  transition x = 1 - x", "= {0: 1/2, 1: 1/2}"], ids=["cycle", "absorbing"])
def test_a_chain_that_never_mixes(law):
    value = gamelang.analyze(gamelang.parse(f"actions p: a  state x: 0..1 {law}  reward p = x")).value
    assert value.converged and value.lower <= 0.5 <= value.upper


@pytest.mark.parametrize("actions", ["stay, go", "go, stay"])
def test_a_self_loop_that_ties_with_the_optimal_action(actions):
    """Both actions lead to a state whose gain is 1, but staying for ever earns 0."""
    game = gamelang.parse(f"actions p: {actions}  state won: bool  transition won = won or p == go  reward p = won")
    assert gamelang.analyze(game).value.lower == pytest.approx(1)
    played = gamelang.simulate(game, "minimax", "uniform", steps=1000, runs=8, baseline="none")
    assert played.results[0].reward.mean > 0.99


def test_seed_zero_is_a_seed_whatever_the_threads():
    def reward(**options):
        result = gamelang.simulate("rock-paper-scissors", opponent="uniform", baseline="none", **options)
        return result.results[0].reward.mean

    assert reward(seed=0, jobs=1) == reward(seed=0, jobs=3) != reward(seed=1, jobs=1)


def test_an_automaton_starts_afresh_in_each_run():
    game = gamelang.parse(
        "actions p: a  actions q: 0..1  reward p = q"
        "  automaton once { node first plays 1 { true -> later }  node later plays 0 }"
    )
    played = gamelang.simulate(game, "uniform", "once", steps=4, runs=200, baseline="none")
    assert played.results[0].reward.mean == 1 / 4
