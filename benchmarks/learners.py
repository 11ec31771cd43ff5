"""Times the learners beside hand-written JAX, and experts and classifiers beside hand-written Numba loops.

Each side plays 64 runs on one core, in float64, and must earn the same mean reward. A time is the least processor time
of two tries, after one that compiles. JAX is skipped if it is absent.

Most learners are timed beside JAX on 10×10 only. To time them all on other games, which takes minutes, give the sizes:

    python -m benchmarks.learners 3 100
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np

import gamelang
from benchmarks import learners_numba
from benchmarks.timing import Comparison
from gamelang.play.engine.fusion import fuser
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.totals import Totals
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.resolve import parse_request, select_members
from gamelang.play.players.stationary import Stationary

RUNS = 64
STEPS = {3: 20_000, 10: 10_000, 100: 2000}
# The steps are divided by these where JAX would take too long.
FEWER_STEPS = {("swap-regret", 100): 10}
FEWER_STEPS |= {("thompson-sampling", size): 50 for size in STEPS}
USUAL_SIZE = 10
AT_EVERY_SIZE = ("regret-matching", "hedge")
TRIES = 2

Play = Callable[[], np.ndarray]  # gives each run's mean reward


def ours(
    game: gamelang.Game, learner: str, opponent: str | np.ndarray, steps: int, runs: int = RUNS, **setup: object
) -> Play:
    second = build.player_factory(game, opponent, 1) if isinstance(opponent, str) else Stationary("", game, 1, opponent)
    entrants = [build.player_factory(game, learner, 0, PlayerOptions(steps, **setup)), second]
    return lambda: play(game, entrants, [Totals()], [steps], Conditions(runs, 0, 1)).readings[0]["reward"][0] / steps


def against_jax(sizes: Sequence[int] = ()) -> Iterator[tuple[str, Callable[[], tuple[Play, Play]]]]:
    from benchmarks import learners_jax

    def sides(learner: str, size: int) -> tuple[Play, Play]:
        rng = np.random.default_rng(size)
        reward, mixed = rng.random((size, size)), rng.dirichlet(np.ones(size))
        reward = (reward - reward.min()) / np.ptp(reward)
        steps = STEPS[size] // FEWER_STEPS.get((learner, size), 1)
        peer = learners_jax.player(learner, reward, mixed, steps, RUNS)
        return ours(gamelang.Game.from_arrays(reward), learner, mixed, steps), peer

    for learner in learners_jax.RULES:
        for size in sizes or (STEPS if learner in AT_EVERY_SIZE else [USUAL_SIZE]):
            yield f"{learner}, {size}×{size}", partial(sides, learner, size)


def against_numba() -> Iterator[tuple[str, Callable[[], tuple[Play, Play]]]]:
    def periodic(count: int, steps: int) -> tuple[Play, Play]:
        mine = ours(gamelang.load("experts"), "regret-matching", "noisy_fifth", steps, experts=[f"every[:{count}]"])
        return mine, partial(learners_numba.over_periods, count, steps, RUNS)

    def automata(nodes: int, steps: int) -> tuple[Play, Play]:
        game, text = gamelang.load("experts"), f"automata({nodes})"
        members = select_members(game, 0, parse_request(text)).members
        outputs = np.array([np.resize([each == "tails" for each in labels], nodes) for labels, _, _ in members], int)
        moves = np.array([np.resize(table, (nodes, 2)) for _, table, _ in members])
        mine = ours(game, "regret-matching", "noisy_fifth", steps, experts=[text])
        return mine, partial(learners_numba.over_automata, outputs, moves, steps, RUNS)

    def conditional(rule: str, peer: Callable[..., np.ndarray], steps: int) -> tuple[Play, Play]:
        mine = ours(gamelang.load("third-order"), "conditional-fictitious-play", "remembering", steps, classifier=rule)
        return mine, partial(peer, steps, RUNS)

    def queue(steps: int, runs: int) -> tuple[Play, Play]:
        payoff = np.array([0, 1.2]) - 0.1 * np.arange(11)[:, None]
        mine = ours(gamelang.load("admission"), "regret-matching", "outages", steps, runs)
        return mine, partial(learners_numba.in_a_queue, payoff, steps, runs)

    def own(steps: int) -> tuple[Play, Play]:
        mine = ours(gamelang.parse(learners_numba.OWN_LEARNER), "forgetful", "dodger", steps)
        return mine, partial(learners_numba.forgetful_hedge, steps, RUNS)

    yield "regret matching in a queue, against an automaton", partial(queue, 20_000, RUNS)
    yield "the same, in 8 runs", partial(queue, 160_000, 8)
    yield "the same, in 1 run", partial(queue, 1_280_000, 1)
    yield "a user's own learner, against an automaton", partial(own, 20_000)
    yield "regret matching over 8 periodic experts", partial(periodic, 8, 20_000)
    yield "regret matching over 1000 periodic experts", partial(periodic, 1000, 1000)
    yield "regret matching over 26 automata", partial(automata, 2, 5000)
    yield "regret matching over 1054 automata", partial(automata, 3, 300)
    for order in (3, 10):
        peer = partial(learners_numba.on_order, order)
        yield f"conditional fictitious play, order {order}", partial(conditional, f"order({order})", peer, 20_000)
    yield "conditional fictitious play, refined by class", partial(conditional, "order", learners_numba.refined, 20_000)
    yield "the same, ten times as long", partial(conditional, "order", learners_numba.refined, 200_000)


def side_by_side(work: str, sides: tuple[Play, Play]) -> list[float]:
    with fuser.forced(True):  # leaves in the cache the loop that a longer match would compile
        first, second = (side() for side in sides)
    if abs(first.mean() - second.mean()) > 5 * np.sqrt((first.var() + second.var()) / len(first)) + 0.02 * (
        len(first) == 1
    ):
        raise AssertionError(f"{work}: the mean rewards are {first.mean()} and {second.mean()}")
    seconds = np.zeros((TRIES, 2))
    for attempt, side in np.ndindex(TRIES, 2):
        began = time.process_time()
        sides[side]()
        seconds[attempt, side] = time.process_time() - began
    return seconds.min(axis=0).tolist()


def comparisons() -> Iterator[Comparison]:
    for peer, works in ("JAX", against_jax() if find_spec("jax") else []), ("Numba loop", against_numba()):
        for work, sides in works:
            yield work, peer, *side_by_side(work, sides())


if __name__ == "__main__":
    for work, sides in against_jax([int(size) for size in sys.argv[1:]]):
        seconds, peer_seconds = side_by_side(work, sides())
        print(f"{work}: {seconds:.3g} s; JAX {peer_seconds:.3g} s; ratio {peer_seconds / seconds:.3g}", flush=True)
