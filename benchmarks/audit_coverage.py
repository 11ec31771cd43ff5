"""How often the 95% intervals of `audit` hold the true value, on simulated logs.

Run it as `python -m benchmarks.audit_coverage [LOGS]`. The true value of a learned policy is the mean expected reward
of the actions that it took.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.signal import lfilter

import gamelang
from gamelang.play.logs.leaders import follow_the_sampled_leader, previous_choices
from gamelang.play.matches.estimate import Estimate

Trial = Iterator[tuple[str, Estimate | None, float]]  # names, estimates and their true values

HARVEST = gamelang.parse(
    """actions p: take, wait  actions sky: clear, storm  state tired: 0..1 = 0
    transition tired = if p == take then 1 - tired else 0
    reward p = if tired == 1 then -3 else if p == take then 3 else 2 * (sky == clear) - (sky == storm)"""
)
MEANS = np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])  # [context, action]
LOGGING = np.array([[0.6, 0.3, 0.1], [0.15, 0.25, 0.6]])


def random_ids(random: np.random.Generator, rows: int) -> Trial:
    """A and B are equally good, and each id has about three rows."""
    ids = np.char.add("c", random.integers(rows // 3, size=rows).astype(str))
    log = {"pick": random.choice(["A", "B"], rows), "A": random.normal(size=rows), "B": random.normal(size=rows)}
    yield "out_of_sample", gamelang.audit(log | {"id": ids}, chose="pick", rewards="A,B", by="id").out_of_sample, 0


def autocorrelated(random: np.random.Generator, rows: int, correlation: float) -> Trial:
    """The log always takes B, whose noise has a memory. A is better by 8, which is learned from the first row."""
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=2 * rows))[rows:]
    log = {"pick": ["B"] * rows, "A": np.full(rows, 8.0), "B": noise}
    yield "out_of_sample", gamelang.audit(log, chose="pick", rewards="A,B").out_of_sample, 8 * (1 - 1 / rows)


def interleaved(random: np.random.Generator, rows: int, runs: int) -> Trial:
    """The same, but B's noise is partly shared by the rows of each run."""
    run = np.arange(rows) % runs
    noise = random.normal(size=runs)[run] + random.normal(size=rows)
    log = {"pick": ["B"] * rows, "A": np.full(rows, 8.0), "B": noise, "run": run}
    yield "out_of_sample", gamelang.audit(log, chose="pick", rewards="A,B", run="run").out_of_sample, 8 * (1 - 1 / rows)


def steering(random: np.random.Generator, rows: int) -> Trial:
    """The log always takes, which earns 0. Waiting earns 1.4, as the sky is clear in 80% of the stages."""
    sky = np.where(random.random(rows) < 0.8, "clear", "storm")
    log = {"tired": np.arange(rows) % 2, "p": ["take"] * rows, "sky": sky}
    yield "out_of_sample", gamelang.audit(HARVEST, log).out_of_sample, 1.4


def bandit(random: np.random.Generator, rows: int, kind: str = "plain") -> Trial:
    """Three actions in two contexts, where the logging policy favours the worst action."""
    context = random.integers(2, size=rows)
    means = MEANS / 25 if kind == "rare" else MEANS
    probabilities = LOGGING[context]
    if kind == "adaptive":
        action, reward, probabilities = _epsilon_greedy(random, context)
    else:
        action = (random.random((rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
        reward = (random.random(rows) < means[context, action]).astype(float)
    if kind == "heavy":
        reward *= random.lognormal(-0.5, 1, rows)
    propensity = probabilities[np.arange(rows), action]

    log = {"context": context, "action": action, "reward": reward, "p": propensity}
    header = None if kind == "estimated" else "p"
    result = gamelang.audit(log, chose="action", reward="reward", propensity=header, by="context")
    for label, value in result.actions.items():
        for name in "inverse_propensity", "self_normalised", "doubly_robust":
            yield name, None if value.refusal else getattr(value, name), means[:, label].mean()

    if header is None:
        counts = np.bincount(context * 3 + action, minlength=6).reshape(2, 3)
        propensity = (counts / counts.sum(axis=1, keepdims=True))[context, action]
    labels = np.array(list(result.actions))
    seen = (np.argsort(labels)[action], reward - reward[0], 1 / propensity)
    fixed, _ = follow_the_sampled_leader(0 * context, *seen, fallback=previous_choices(seen[0]))
    learned = labels[follow_the_sampled_leader(context, *seen, fallback=fixed)[0]]
    yield "out_of_sample", result.out_of_sample, (means[context, learned] - means[context, action]).mean()


def long_tail(random: np.random.Generator, rows: int) -> Trial:
    """Fifty equally good actions, of which most are rarely tried, so that some of those look very good."""
    probabilities = 1 / np.arange(1, 51) ** 1.5
    probabilities /= probabilities.sum()
    action = random.choice(50, rows, p=probabilities)
    log = {"action": action, "reward": (random.random(rows) < 0.3) * 1.0, "p": probabilities[action]}
    log["context"] = random.integers(4, size=rows)
    result = gamelang.audit(log, chose="action", reward="reward", propensity="p", by="context")
    yield "out_of_sample", result.out_of_sample, 0


def _epsilon_greedy(random: np.random.Generator, context: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the actions, rewards and probabilities of a logging policy that learns, and explores 20% of the time."""
    action = np.zeros(len(context), np.int64)
    reward = np.zeros(len(context))
    probabilities = np.full((len(context), 3), 0.2 / 3)
    totals = np.ones((2, 3))
    counts = np.ones((2, 3))
    for row, (each, explore, win) in enumerate(zip(context, *random.random((2, len(context))), strict=True)):
        best = (totals[each] / counts[each]).argmax()
        probabilities[row, best] += 0.8
        action[row] = int(explore / 0.2 * 3) if explore < 0.2 else best
        reward[row] = win < MEANS[each, action[row]]
        totals[each, action[row]] += reward[row]
        counts[each, action[row]] += 1
    return action, reward, probabilities


CASES: dict[str, Callable[[np.random.Generator], Trial]] = {
    "random ids, 1,000 rows": partial(random_ids, rows=1000),
    "autocorrelation 0.9, 2,000 rows": partial(autocorrelated, rows=2000, correlation=0.9),
    "autocorrelation 0.99, 2,000 rows": partial(autocorrelated, rows=2000, correlation=0.99),
    "40 interleaved runs, 2,000 rows": partial(interleaved, rows=2000, runs=40),
    "P1 steers, 2,000 rows": partial(steering, rows=2000),
    "bandit, 100 rows": partial(bandit, rows=100),
    "bandit, 2,000 rows": partial(bandit, rows=2000),
    "bandit, about 1% of rewards not 0": partial(bandit, rows=2000, kind="rare"),
    "bandit, log-normal rewards": partial(bandit, rows=2000, kind="heavy"),
    "bandit, logged by epsilon-greedy": partial(bandit, rows=1000, kind="adaptive"),
    "bandit, estimated propensities": partial(bandit, rows=2000, kind="estimated"),
    "bandit, a long tail of actions": partial(long_tail, rows=2000),
}


def main(logs: int) -> None:
    for title, case in CASES.items():
        covered = defaultdict(list)
        refused = 0
        for seed in range(logs):
            for name, estimate, truth in case(np.random.default_rng(seed)):
                if estimate is None:
                    refused += 1
                else:
                    covered[name].append(estimate.ci95[0] <= truth <= estimate.ci95[1])
        shares = ", ".join(f"{name} {np.mean(hits):.1%}" for name, hits in covered.items())
        print(f"{title}: {shares}; {refused} refused", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
