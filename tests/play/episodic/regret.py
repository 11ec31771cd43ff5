"""The figures that the tests of episodic games read from a simulation."""

import gamelang
from tests.playing import levels_of


def best(game, opponent, baseline, steps, learner="uniform", runs=2, **options):
    """What the best policy expects in an episode, on average over the runs."""
    (result,) = gamelang.simulate(game, learner, opponent, baseline=baseline, steps=steps, runs=runs, **options).results
    return levels_of(result)


def total_regret(game, learner, steps, runs, **options):
    """For each checkpoint, the total and its standard error."""
    options.setdefault("baseline", "markov-policies")
    (result,) = gamelang.simulate(game, learner, steps=max(steps), checkpoints=steps, runs=runs, **options).results
    means = [(at.step, *at.regret.values()) for at in result.checkpoints]
    return [(step * each.mean, step * (each.ci95[1] - each.ci95[0]) / 4) for step, each in means]
