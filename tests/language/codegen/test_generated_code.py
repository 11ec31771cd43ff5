"""Generated code agrees with a plain evaluator, in its values and in whether it fails."""

from itertools import product

import pytest

import gamelang
from gamelang.play.engine.block import Block
from gamelang.play.players.build import player_factory
from gamelang.support.errors import SpecError
from tests.language.codegen.random_programs import CYCLE, FAILURES, START, random_model, random_program


def agrees_on_model(seed):
    """Returns whether the expression had a value everywhere."""
    source, reward = random_model(seed)
    cells = product([-2, 1, 3], [False, True], ["red", "green", "blue"], [2, 5])
    environments = [{"n": n, "flag": flag, "p1": p1, "p2": p2, "zero": 0} for n, flag, p1, p2 in cells]
    try:
        expected = [float(reward.evaluate(env)) for env in environments]
    except FAILURES:
        with pytest.raises(SpecError, match="= when zero = 0"):
            gamelang.parse(source)
        return False
    assert gamelang.parse(source).reward.mean.tolist() == pytest.approx(expected, rel=1e-12), source
    return True


def agrees_on_program(seed, stages=12):
    source, play, update = random_program(seed)
    game = gamelang.parse(source)
    block = Block(game, [player_factory(game, "random", 0), player_factory(game, "cycle", 1)], range(9), seed=0)
    env = dict(START)
    for t in range(stages):
        env.update(t=t, other=CYCLE[t % 5], earlier=CYCLE[(t - 2) % 5] if t >= 2 else "red")
        try:
            env["me"] = play.evaluate(env)
            env["reward"] = 1.5 if env["me"] == env["other"] else -0.25
            update.evaluate(env)
        except FAILURES:
            with pytest.raises(SpecError, match=f"in run 1, at stage {t + 1} "):
                block.play_until(t + 1)
            return False
        block.play_until(t + 1)
        assert game.actions[0].labels[block.stage.actions[0][8]] == env["me"], source
        assert block.players[0].remembered(8) == pytest.approx({name: env[name] for name in START}), source
    return True


def test_random_expressions():
    assert 15 <= sum(map(agrees_on_model, range(40))) < 40


def test_random_programs():
    assert 6 <= sum(map(agrees_on_program, range(16))) < 16


@pytest.mark.parametrize("expression", ["n // d", "n % d", "(n / 4) // d", "(n / 4) % d"])
def test_division_rounds_as_in_python(expression):
    source = f"""
        state n: -7..7 = uniform(-7..7)
        state d: -2..3 = uniform([-2, -1, 3])
        actions p: a
        reward p = {expression}"""
    expected = [eval(expression, {"n": n, "d": d}) for n in range(-7, 8) for d in (-2, -1, 3)]
    assert gamelang.parse(source).reward.mean.tolist() == expected


def test_argmax_and_argmin_take_the_first_of_equals():
    source = """
        state n: 3..4 = uniform(3..4)
        actions p: a
        reward p = 10 * argmax(i % 2 for i in 1..n) + argmin(i % 2 for i in 1..n)"""
    assert gamelang.parse(source).reward.mean.tolist() == [12, 12]


def test_runs_are_the_same_whether_or_not_their_code_is_optimised():
    options = {"runs": 64, "baseline": "none", "checkpoints": 100, "noise": 0.1}
    short, long = (
        gamelang.simulate("prisoners-dilemma", "joss", "gradual", steps=steps, **options).results[0]
        for steps in (100, 5000)
    )
    assert short.checkpoints[0].reward == long.checkpoints[0].reward
