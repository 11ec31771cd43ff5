"""Games with a rare costly outcome and a known mean, and how often the 95% intervals hold that mean.

`python -m tests.play.matches.coverage SEEDS` prints the table of docs/concepts/intervals.md.
"""

import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import binom

import gamelang
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions

STEPS = 1000
RUNS = 32
EXPECTED_COUNTS = (0.03, 0.5, 3, 6, 30)  # of the rare outcome, in all the runs together

MARKET = """
actions shop: open, shut
actions market: slow, busy, crash
strategy always for shop = open
"""
TAKINGS = "(if market == busy then 3 else 1)"
CALM = "strategy usual for market = {slow: 0.5, busy: 0.5}\n"


@dataclass(frozen=True)
class Case:
    source: str
    truth: dict[str, float]  # by the name of the figure
    baseline: str = "none"
    noise: float = 0.0
    steps: int = STEPS

    @cached_property
    def pairing(self):
        game = gamelang.parse(self.source)
        setup = PlayerOptions(stages=self.steps * (game.horizon or 1))
        return game, build.player_factory(game, "always", 0, setup), build.player_factory(game, "usual", 1, setup)

    def scores(self, seed):
        sizes = {"steps": self.steps, "runs": RUNS, "seed": seed}
        result = gamelang.simulate(*self.pairing, baseline=self.baseline, noise=self.noise, **sizes)
        return result.results[0].measures()

    def coverage(self, seeds):
        """The least share, over the figures, of the seeds whose interval holds the truth."""
        held = []
        for seed in range(seeds):
            found = self.scores(seed)
            held.append([_holds(found[name].ci95, truth) for name, truth in self.truth.items()])
        return np.mean(held, axis=0).min()


def _holds(interval, truth):
    return interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def _share_before(p, stages=STEPS):
    """The expected share of the stages that begin before an event with this chance in each."""
    return np.mean((1 - p) ** np.arange(stages))


def draw_in_the_reward(p):
    rules = f"chance fire = bernoulli({p})\nreward shop = if shop == open then {TAKINGS} - {1.5 / p} * fire else 1\n"
    return Case(MARKET + CALM + rules, {"reward": 0.5, "regret_bayes": 0.5}, "bayes")


def draw_in_the_duration(p):
    rules = f"chance jam = bernoulli({p})\nreward shop = {TAKINGS}\nduration = 1 + {1 / p} * jam\n"
    return Case(MARKET + CALM + rules, {"reward": 1})


def action_of_the_opponent(p):
    cost = 1.5 / p
    rules = f"""
    reward shop = if shop == shut then 0 else if market == crash then {-cost} else {TAKINGS}
    strategy usual for market = {{slow: {(1 - p) / 2}, busy: {(1 - p) / 2}, crash: {p}}}
    """
    crashes = np.arange(50)
    totals = 2 * (STEPS - crashes) - cost * crashes
    regret = binom.pmf(crashes, STEPS, p) @ np.maximum(-totals, 0) / STEPS
    return Case(MARKET + rules, {"reward": 0.5 - 2 * p, "regret_bayes": regret}, "bayes")


def action_that_hurts_only_the_alternative(p):
    rules = f"""
    reward shop = if shop == open then 1 else if market == crash then -1e9 else {TAKINGS}
    strategy usual for market = {{slow: {(1 - p) / 2}, busy: {(1 - p) / 2}, crash: {p}}}
    """
    return Case(MARKET + rules, {"reward": 1, "regret_bayes": (1 - p) ** STEPS}, "bayes")


def _slip(p, strategy):
    rules = f"""
    actions shop: open, slip
    actions market: slow, busy
    reward shop = if shop == slip then {-1 / p} else {TAKINGS}
    reward market = if shop == slip then {3 / p} else {TAKINGS}
    """
    regret = 1 + 2 * p
    truth = {"reward": 1 - 2 * p, "opponent_reward": 5 - 2 * p, "regret_bayes": regret, "regret_best-response": regret}
    return Case(rules + CALM + strategy, truth, ["bayes", "best-response"])


def action_of_the_player(p):
    return _slip(p, f"strategy always for shop = {{open: {1 - p}, slip: {p}}}")


def action_of_a_player_with_a_memory(p):
    mix = f"if t % 2 == 0 then {{open: {1 - 2 * p}, slip: {2 * p}}} else open"
    return _slip(p, f"strategy always for shop = {mix}")


def noise(p):
    case = _slip(p, "strategy always for shop = open")
    return Case(case.source, {"reward": 1 - 2 * p}, noise=p)


def action_that_is_never_forgiven(p):
    rules = f"""
    actions shop: open, cheat
    actions market: slow, busy, boycott
    reward shop = if market == boycott then 0 else {TAKINGS}
    strategy always for shop = {{open: {1 - p}, cheat: {p}}}
    strategy usual for market {{
      memory cross = false
      play if cross then boycott else {{slow: 0.5, busy: 0.5}}
      update {{ cross = cross or other == cheat }}
    }}
    """
    return Case(rules, {"reward": 2 * _share_before(p)})


def _fire(p, stays, reward):
    state = f"state burnt: bool = false\nchance fire = bernoulli({p})\n"
    return MARKET + CALM + state + f"transition burnt = {stays}\nreward shop = {reward}\n"


def costly_state(p):
    source = _fire(p, "fire == 1", f"{TAKINGS} - (if burnt then {1 / p} else 0)")
    return Case(source, {"reward": 2 - (STEPS - 1) / STEPS})


def absorbing_state(p):
    source = _fire(p, "burnt or (shop == open and fire == 1)", f"if burnt then -1000 else {TAKINGS}")
    reward = -1000 + 1002 * _share_before(p)
    return Case(source, {"reward": reward, "regret_best-response": 2 - reward}, "best-response")


def state_in_an_episode(p):
    source = _fire(p, "burnt or fire == 1", f"{TAKINGS} - (if burnt and step == 4 then {1 / p} else 0)")
    return Case(source + "horizon = 5\n", {"reward": 10 - (1 - (1 - p) ** 4) / p}, steps=STEPS // 4)


def state_under_a_discount(p):
    source = _fire(p, "fire == 1", f"{TAKINGS} - (if burnt then {1 / p} else 0)") + "discount = 0.99\n"
    weights = 0.99 ** np.arange(STEPS)
    return Case(source, {"discounted_return": 2 * weights.sum() - weights[1:].sum()})


def first_state(p):
    chance = min(p * STEPS, 0.5)
    state = f"state flooded: bool = {{true: {chance}, false: {1 - chance}}}\ntransition flooded = flooded\n"
    reward = f"reward shop = {TAKINGS} - (if flooded then {1 / chance} else 0)\n"
    return Case(MARKET + CALM + state + reward, {"reward": 1})


def long_run_of_common_steps(p):
    length = round(-np.log2(p))
    rules = f"""
    state streak: 0..{length} = 0
    transition streak = if market == busy then min(streak + 1, {length}) else 0
    reward shop = {TAKINGS} - (if streak == {length} then {2**length} else 0)
    """
    return Case(MARKET + CALM + rules, {"reward": 2 - (STEPS - length) / STEPS})


KINDS = (
    draw_in_the_reward,
    draw_in_the_duration,
    action_of_the_opponent,
    action_that_hurts_only_the_alternative,
    action_of_the_player,
    action_of_a_player_with_a_memory,
    noise,
    action_that_is_never_forgiven,
    costly_state,
    absorbing_state,
    state_in_an_episode,
    state_under_a_discount,
    first_state,
    long_run_of_common_steps,
)


def case_of(kind, expected_count):
    return kind(expected_count / (RUNS * STEPS))


if __name__ == "__main__":
    for kind in KINDS:
        shares = [f"{case_of(kind, count).coverage(int(sys.argv[1])):.0%}" for count in EXPECTED_COUNTS]
        print("|", " | ".join([kind.__name__.replace("_", " ").capitalize(), *shares]), "|", flush=True)
