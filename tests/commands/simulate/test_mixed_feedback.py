"""`--feedback mixed`, against loops in NumPy."""

import numpy as np
import pytest

import gamelang
from gamelang.commands.shared.display import text

STEPS = 60
ROW = np.array([[0.9, 0.1, 0.4], [0.0, 1.0, 0.3]])
COL = np.array([[0.2, 1.0, 0.5], [0.8, 0.0, 0.6]])
SPEC = f"""
actions row: up, down
actions col: left, middle, right
reward row = {ROW.tolist()}
reward col = {COL.tolist()}
let gain(a, b) = payoff(a, b)
learner mine {{
  memory regret[a in actions(me)] = 0.0
  play softmax(a: 0.3 * regret[a] for a in actions(me))
  update {{ for a in actions(me) {{ regret[a] += gain(a, other) - reward }} }}
}}
learner counting {{
  memory seen[b in actions(other)] = 0
  play uniform(actions(me))
  update {{ seen[other] += 1 }}
}}
strategy first = actions(me)[0]
strategy second = actions(me)[1]
"""


@pytest.fixture(scope="module")
def game():
    return gamelang.parse(SPEC)


def softmax(regret):
    weights = np.exp(0.3 * regret)
    return weights / weights.sum()


def matching(regret):
    positive = np.maximum(regret, 0)
    return positive / positive.sum() if positive.any() else np.full(len(regret), 1 / len(regret))


def dynamics(rule):
    """Both players' mixed actions, [stage, action], when each follows a rule of its expected regrets."""
    first, second = np.zeros(2), np.zeros(3)
    path = []
    for _ in range(STEPS):
        x, y = rule(first), rule(second)
        path.append((x, y))
        first += ROW @ y - x @ ROW @ y
        second += x @ COL - x @ COL @ y
    return map(np.array, zip(*path, strict=True))


class InPython:
    def start(self, seat):
        self.regret = np.zeros(len(seat.actions))

    def play(self, state):
        return softmax(self.regret)

    def update(self, outcome):
        self.regret += outcome.payoffs - self.play(0) @ outcome.payoffs


class Batched:
    def start(self, seat):
        self.payoff = seat.payoff[0]
        self.score = np.zeros((seat.runs, len(seat.actions)))

    def play_all(self, states):
        return np.array([softmax(row) for row in self.score])

    def update_all(self, outcomes):
        self.score += outcomes.other_probabilities @ self.payoff.T


@pytest.mark.parametrize(
    ("learner", "rule"),
    [
        ("hedge(0.3)", softmax),
        ("mine", softmax),
        ("regret-matching", matching),
        (InPython, softmax),
        (Batched, softmax),
    ],
)
def test_the_dynamics_and_all_their_measures_match_numpy(game, learner, rule):
    baselines = "bayes, swap, clairvoyant"
    result = gamelang.simulate(game, learner, learner, feedback="mixed", steps=STEPS, runs=3, baseline=baselines)
    x, y = dynamics(rule)
    joint = x.T @ y / STEPS

    def regrets(joint, payoff):
        earned = (joint * payoff).sum()
        return {
            "bayes": (payoff @ joint.sum(axis=0)).max() - earned,
            "swap": (joint @ payoff.T).max(axis=1).sum() - earned,
            "clairvoyant": joint.sum(axis=0) @ payoff.max(axis=0) - earned,
        }

    def nash_gap(x, y):
        return max((ROW @ y).max() - x @ ROW @ y, (x @ COL).max() - x @ COL @ y)

    first, second = regrets(joint, ROW), regrets(joint.T, COL.T)
    expected = {
        "reward": (joint * ROW).sum(),
        "opponent_reward": (joint * COL).sum(),
        **{f"regret_{name}": value for name, value in first.items()},
        **{f"opponent_regret_{name}": value for name, value in second.items()},
        "gap_nash": nash_gap(x.mean(axis=0), y.mean(axis=0)),
        "gap_correlated": max(first["swap"], second["swap"]),
        "gap_coarse": max(first["bayes"], second["bayes"], 0),
        "gap_last": nash_gap(x[-1], y[-1]),
    }
    pairing = result.results[0]
    measures = pairing.measures()
    assert {name: each.mean for name, each in measures.items()} == pytest.approx(expected, abs=1e-12)
    assert all(each.ci95 == (each.mean, each.mean) for each in measures.values())
    assert "±" not in text(result) and "95%" not in text(result)
    assert pairing.mixed_actions["col"][:, -1, 0] == pytest.approx(np.tile(y[-1], (3, 1)), abs=1e-12)


def test_experts_that_are_the_actions_change_nothing(game):
    options = {"feedback": "mixed", "steps": STEPS, "baseline": "bayes"}
    plain = gamelang.simulate(game, "regret-matching", "hedge", **options).results[0]
    options["baseline"] = "experts"
    advised = gamelang.simulate(game, "regret-matching", "hedge", experts="first, second", **options).results[0]
    assert advised.regret["experts"].mean == pytest.approx(plain.regret["bayes"].mean, abs=1e-12)
    assert advised.gaps["last"].mean == pytest.approx(plain.gaps["last"].mean, abs=1e-12)


def test_a_learner_that_needs_its_own_action_is_still_sampled(game):
    result = gamelang.simulate(game, "exp3", "first", feedback="mixed", steps=500, runs=8, baseline="bayes")
    low, high = result.results[0].regret["bayes"].ci95
    assert 0 < low < high < 0.1


def test_what_has_no_meaning_is_refused_by_name(game):
    class ReadsOther(InPython):
        def update(self, outcome):
            return outcome.other

    for options, message in [
        ({"opponent": "counting"}, "`counting` reads the opponent's action"),
        ({"learner": ReadsOther}, "outcome.other_probabilities"),
        ({"learner": "blackwell"}, "`blackwell` learns from the actions"),
        ({"baseline": "order(1)"}, "does not apply under --feedback mixed"),
        ({"noise": 0.1}, "--noise"),
    ]:
        with pytest.raises(gamelang.GamelangError, match=message):
            gamelang.simulate(game, **{"opponent": "first", **options}, feedback="mixed", steps=5)
    with pytest.raises(gamelang.UsageError, match="`simulate` alone"):
        gamelang.agent(game, "hedge", feedback="mixed")
