"""The learner `adaptive-op-exp3` (Liu, Wang and Jin, 2022), which competes with general policies.

It runs Hedge over *candidates*: the optimistic best responses to a grid of mixtures of the policies that the opponent
has shown it. It works them out again, and restarts Hedge, whenever a new policy appears or the visits to a cell double.
Only a new policy needs Python.

The paper's grid is exponentially large, and an adaptive opponent can exploit a coarse one. So this learner has one more
candidate, which ranges over all mixtures: the *perturbed leader*, the best response to the counts of the policies so
far plus fresh exponential noise. The leaders of several episodes are worked out together.
"""

from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native, uniform
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.engine.state import State, Stateful, require_within
from gamelang.play.episodic.beliefs import Beliefs, MixtureResponses, Observations, best_responses_to_mixtures
from gamelang.play.episodic.hedge import Hedges
from gamelang.play.episodic.native import at_episode_end
from gamelang.play.episodic.policy_store import PolicyStore
from gamelang.play.episodic.unfolding import WHEN, WHERE
from gamelang.play.players.op_exp3 import DEFAULT_BONUS, OptimisticLearner
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.stationary import follow_strategies
from gamelang.solvers import problem
from gamelang.support import limits
from gamelang.support.checks import integer_argument
from gamelang.support.jit import F1, F2, I1, I2, U1, kernel, routine

_LEAST_WEIGHT = 1e-9  # of every policy in each mixture, so that a candidate has a sensible response to all of them
_LEADERS = 16  # worked out together
_NOISE_FACTOR = 2.0  # the mean noise on each count, over √(episodes / policies)
_WAY_FORWARD = "or use op-exp3, whose regret does not depend on how many policies the opponent has"

# The rows of the table of calls that `_learn` makes.
_RESPOND_TO_GRID = 0
_RESPOND_TO_LEADERS = 1
_HEDGE_STEP = 2


class AdaptiveOpExp3(OptimisticLearner):
    """The factory of `adaptive-op-exp3`.

    Its grid is the finest that has at most `mixtures` points, but it always has each policy by itself.
    `OptimisticLearner` explains the other arguments.
    """

    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        options: PlayerOptions,
        bonus: float = DEFAULT_BONUS,
        rate: float | None = None,
        mixtures: int = 32,
    ) -> None:
        super().__init__(name, game, seat, options, bonus, rate)
        self.mixtures = integer_argument("mixtures", mixtures, player=name)
        limits.require("policies", mixtures, f"`{name}` asks for {{}} candidates")

    def bind(self, stage: Stage) -> Player:
        return _AdaptivePlayer(stage, self)


@cache
def grid(policies: int, most: int) -> np.ndarray:
    """Returns float64 [policy, mixture], all the mixtures whose weights are multiples of 1/n.

    n is the greatest number for which there are at most `most` mixtures, and at least 1.
    """
    parts = 1
    while policies > 1 and comb(parts + policies, policies - 1) <= most:
        parts += 1

    # Stars and bars: a mixture is a way to place policies − 1 bars among `parts` stars.
    places = parts + policies - 1
    bars = np.array(list(combinations(range(places), policies - 1)), np.int64)
    stars = np.diff(bars, prepend=-1, append=places) - 1
    return stars.T / parts


class _AdaptivePlayer(Player):
    """Plays uniformly until it has been shown a policy, and then as each run's `_RunLearner` says.

    Attributes:
        estimator: The estimates of the transitions.
        store: The policies that the opponent has shown.
        learners: By run, the learner for the policies shown so far. A new policy has it replaced.
    """

    state_fields = ("estimator", "store")

    def __init__(self, stage: Stage, factory: AdaptiveOpExp3) -> None:
        super().__init__(stage, factory.seat)
        stage.hides_chance = True
        self.factory = factory
        self.estimator = factory.new_estimator(stage, lazy=True)
        self.learners: dict[int, _RunLearner] = {}
        self.hedge_keys = stage.keys(f"policy {self.seat}")
        self.leader_keys = stage.keys(f"leader {self.seat}")

        outcomes = len(stage.game.dynamics.successor)
        self.observations = Observations(np.arange(outcomes), np.ones(outcomes))  # it tells all outcomes apart
        uniform_strategy = problem.uniform(stage.game.dynamics, self.seat)
        self._play_uniformly = follow_strategies(self, uniform_strategy[None], np.zeros(len(stage), np.int64))

    def meet(self, opponent: Player, factory: PlayerFactory) -> None:
        self.store = PolicyStore(opponent, factory, pause_at=1, capacity=limits.limit("revealed") + 1)

    def policies_shown(self, run: int) -> int:
        return int(self.store.stored_policies.size[run])

    def prepare(self) -> None:
        for run in range(len(self.stage)):
            if self.policies_shown(run) and not self._is_up_to_date(run):
                self.learners[run] = _RunLearner(self, run)
                self.estimator.changed[run] = 1  # which makes it work out its candidates
                self.learners[run].learn()

        learners = self.learners.values()
        self.before = [*self.store.before, self._play_uniformly, *(learner.play for learner in learners)]
        self.after = [*(learner.update_belief for learner in learners), self.estimator.count, *self.store.after]
        if learners:
            self.after.append(at_episode_end(self.stage, [[learner.learn for learner in learners]], None))

    def get_state(self) -> State:
        # A learner that a new policy has outdated is left out, since `prepare` is about to replace it.
        learners = {str(run): each.get_state() for run, each in self.learners.items() if self._is_up_to_date(run)}
        return {**super().get_state(), "learners": learners}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.learners = {}
        for run, learner_state in state.get("learners", {}).items():
            learner = _RunLearner(self, int(run))
            learner.set_state(learner_state)
            self.learners[int(run)] = learner

    def _is_up_to_date(self, run: int) -> bool:
        return run in self.learners and self.learners[run].policies == self.policies_shown(run)


class _Candidates(NamedTuple):
    grid: MixtureResponses
    leaders: MixtureResponses
    turn: I1  # one entry: which leader is this episode's
    pick: I1  # one entry: the candidate that was drawn, as a point of the grid, or just past them for the leader


class _RunLearner(Stateful):
    """One run's candidates and Hedge, for the policies that it has been shown so far.

    Attributes:
        policies: The number of those policies.
        belief: int64, one entry: the node of the belief graph that this episode has led to, or -1 if it has left it.
        play: The call that writes the run's probabilities.
        update_belief: The call that follows the stage's outcome in the belief graph.
        learn: The call to make after each episode.
    """

    state_fields = ("candidates", "hedges", "belief")

    def __init__(self, player: _AdaptivePlayer, run: int) -> None:
        stage = player.stage
        factory = player.factory
        store = player.store
        self.policies = player.policies_shown(run)
        what = f"`{factory.name}` has been shown {{}} different policies by `{store.unfolder.name}`"
        limits.require("revealed", self.policies, what, _WAY_FORWARD)

        graph = store.beliefs(run, player.observations, _WAY_FORWARD)
        mixtures = np.ascontiguousarray(grid(self.policies, factory.mixtures) + _LEAST_WEIGHT)
        grid_size = mixtures.shape[1]
        needed = 8 * len(graph.state) * self.policies * (grid_size + _LEADERS) * len(stage)
        limits.require("bytes", needed, f"`{factory.name}` needs {{}} bytes for its candidates", _WAY_FORWARD)
        self.candidates = _Candidates(
            grid=MixtureResponses.blank(graph, mixtures),
            leaders=MixtureResponses.blank(graph, np.ones((self.policies, _LEADERS))),
            turn=np.zeros(1, np.int64),
            pick=np.zeros(1, np.int64),
        )

        this_run = slice(run, run + 1)
        one_group = np.array([0, grid_size + 1])
        picks = self.candidates.pick[None]
        self.hedges = Hedges(player.hedge_keys[this_run], one_group, factory.rate, picks, factory.penalty)
        self.hedges.rounds[0] = stage.time  # so that no number of its stream is used twice

        model = player.estimator.models[run]
        inner_calls = (
            best_responses_to_mixtures(model, graph, self.candidates.grid),
            best_responses_to_mixtures(model, graph, self.candidates.leaders),
            self.hedges.step(0),
        )
        self.learn = _learn(
            store.snapshots[run],
            store.stored_policies.latest[this_run],
            store.stored_policies.counts[run],
            player.estimator.changed[this_run],
            player.leader_keys[this_run],
            graph,
            self.candidates,
            self.hedges.totals[0],
            self.hedges.gaps[0],
            self.hedges.scores,
            call_table(inner_calls),
        ).owned_by(None, inner_calls)

        self.belief = np.zeros(1, np.int64)
        position = (stage.clock, stage.game.horizon, stage.state[this_run], graph, self.belief)
        self.play = _play(*position, self.candidates, player.probabilities[run])
        self.update_belief = _update_belief(*position, stage.outcome[this_run])
        self._beliefs = len(graph.state)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        require_within("belief", self.belief, -1, self._beliefs)
        require_within("turn", self.candidates.turn, 0, _LEADERS)


@routine
def _play(clock: I1, horizon: int, state: U1, graph: Beliefs, belief: I1, candidates: _Candidates, row: F1) -> None:
    """Writes the drawn candidate's action. After a history that no known policy allows, the row stays uniform."""
    node = belief[0] if clock[TIME] % horizon else graph.root[state[0]]
    if node < 0 or graph.state[node] != np.int64(state[0]):  # a real system can move as the model cannot
        return
    pick = candidates.pick[0]
    if pick < candidates.grid.action.shape[1]:
        chosen = candidates.grid.action[node, pick]
    else:
        chosen = candidates.leaders.action[node, candidates.turn[0]]
    for action in range(len(row)):
        row[action] = action == chosen


@routine
def _update_belief(clock: I1, horizon: int, state: U1, graph: Beliefs, belief: I1, outcome: U1) -> None:
    node = belief[0] if clock[TIME] % horizon else graph.root[state[0]]
    if node >= 0 and graph.state[node] == np.int64(state[0]) and (clock[TIME] + 1) % horizon != 0:
        belief[0] = graph.child[graph.link[node] + np.int64(outcome[0])]
    else:
        belief[0] = -1


@routine
def _learn(
    snapshot: I1,
    latest_policy: I1,
    policy_counts: I1,
    model_changed: I1,
    key: U1,
    graph: Beliefs,
    candidates: _Candidates,
    totals: F1,
    gaps: F1,
    scores: F1,
    calls: I2,
) -> None:
    """Scores the candidates against the opponent's last policy, or restarts if the model has changed; then draws."""
    policies, grid_size = candidates.grid.mixtures.shape
    policy = latest_policy[0]
    if policy >= policies:
        return  # a new policy, for which `prepare` makes a new learner

    turn = candidates.turn
    restarts = model_changed[0] != 0
    if restarts:
        call_native(calls[_RESPOND_TO_GRID, 0], calls[_RESPOND_TO_GRID, 1])
        for candidate in range(grid_size + 1):
            totals[candidate] = 0.0
        gaps[0] = 0.0
        model_changed[0] = 0
        turn[0] = 0
    else:
        root = graph.root[snapshot[WHERE]]
        for candidate in range(grid_size):
            scores[candidate] = candidates.grid.worth[root, policy, candidate]
        scores[grid_size] = candidates.leaders.worth[root, policy, turn[0]]
        turn[0] = (turn[0] + 1) % _LEADERS

    if restarts or (turn[0] == 0 and policies > 1):
        _perturb_counts(policy_counts, key[0], snapshot[WHEN], candidates.leaders.mixtures)
        call_native(calls[_RESPOND_TO_LEADERS, 0], calls[_RESPOND_TO_LEADERS, 1])
    call_native(calls[_HEDGE_STEP, 0], calls[_HEDGE_STEP, 1])


@kernel
def _perturb_counts(counts: I1, key: np.uint64, time: int, mixtures: F2) -> None:
    """Writes to `mixtures`, [policy, leader], each policy's count plus exponential noise."""
    policies = len(mixtures)
    episodes = 0
    for policy in range(policies):
        episodes += counts[policy]
    mean_noise = _NOISE_FACTOR * np.sqrt(episodes / policies)

    for policy in range(policies):
        for leader in range(_LEADERS):
            position = (time * len(counts) + policy) * _LEADERS + leader
            noise = -np.log(1 - uniform(key, position))
            mixtures[policy, leader] = counts[policy] + noise * mean_noise
