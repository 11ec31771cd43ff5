"""Hart and Ben-Porath's proof that every strategy is weakly dominated against oblivious opponents (Hart, 2008).

The *greedy path* plays at each stage the action that maximises the learner's expected one-step regret. The dominating
strategy best-replies to that path while the opponent follows it, and afterwards plays as the learner would have. So it
gains at every stage of the path, and loses at one stage at most against any oblivious opponent.
"""

import copy

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine import rules
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.solvers.matrix import solve_matrix
from gamelang.support import limits, progress
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.jit import F1, F2, I1, U1, Call, aligned, routine

# A learner may remember its own draws, so its expected play is a mean over copies, on streams of their own.
_COPIES = Conditions(runs=64, seed=2**63, jobs=1)


def why_no_path(game: Game) -> str | None:
    if game.states > 1 or game.horizon:
        return "it needs one state and no horizon"
    return None


def one_step_regrets(game: Game) -> np.ndarray:
    """[a, b]: how much less a earns against b than the best reply does."""
    payoff = game.reward.mean.reshape(game.actions[0].width, -1)
    return payoff.max(axis=0) - payoff


def least_gain(game: Game) -> float:
    """What the dominating strategy gains a stage on the path, whatever the learner; 0 if P1 has a dominant action."""
    return max(0.0, -solve_matrix(-one_step_regrets(game)).bracket.upper)


def greedy_path(game: Game, learner: PlayerFactory, stages: int) -> np.ndarray:
    """P2's action at each stage. A shorter path is the start of a longer one."""
    limits.require("bytes", 32 * stages, "the greedy path needs {} bytes")
    greedy = _Greedy(one_step_regrets(game), stages)
    with progress.task(f"following the greedy path of {learner.name}") as report:
        play(game, (learner, greedy), [], [stages], _COPIES, report)
    return greedy.path


class _Greedy(PlayerFactory):
    name = "greedy"

    def __init__(self, regrets: np.ndarray, stages: int) -> None:
        self.regrets, self.path = regrets, np.zeros(stages, np.int64)

    def bind(self, stage: Stage) -> Player:
        return _Peeking(stage, self)


class _Peeking(Player):
    def __init__(self, stage: Stage, entrant: _Greedy) -> None:
        super().__init__(stage, 1)
        self.entrant = entrant

    def meet(self, opponent: Player, entrant: PlayerFactory) -> None:
        opponent.reveal()
        regrets, stage = self.entrant.regrets, self.stage
        self.before = [_worst(opponent.probabilities, regrets, np.empty(len(regrets)), stage.clock, self.entrant.path)]

    def draw(self) -> list[Call]:
        return [rules.copy_recorded(self.entrant.path, self.stage.clock, self.stage.actions[1])]


@routine
def _worst(probabilities: F2, regrets: F2, mixed: F1, clock: I1, path: I1) -> None:
    for a in range(len(mixed)):
        mixed[a] = 0.0
        for run in range(len(probabilities)):
            mixed[a] += probabilities[run, a]
    most = -np.inf
    for b in range(regrets.shape[1]):
        regret = 0.0
        for a in range(len(mixed)):
            regret += mixed[a] * regrets[a, b]
        if regret > most:
            path[clock[TIME]], most = b, regret


def check_dominance(game: Game) -> None:
    reason = why_no_path(game) or (game.duration and "it is for stages of equal length, and this game has durations")
    if reason:
        raise GamelangError(f"Hart's dominance argument does not apply: {reason}")


def dominate(name: str, game: Game, seat: int, setup: PlayerOptions, learner: str) -> PlayerFactory:
    """`dominate("hedge")`, for runs of up to `setup.stages`."""
    check_dominance(game)
    if seat or not isinstance(learner, str):
        raise UsageError(f"""`dominate` plays for {game.players[0]}, and takes a learner: 'dominate("hedge")'""")
    dominated = build.player_factory(game, learner, 0, setup)
    return Dominating(name, game, dominated, greedy_path(game, dominated, max(setup.stages, 1)))


class Dominating(PlayerFactory):
    def __init__(self, name: str, game: Game, learner: PlayerFactory, path: np.ndarray) -> None:
        self.name, self.learner, self.path = name, learner, path
        self.replies = one_step_regrets(game).argmin(axis=0)
        self.sees, self.bytes_per_run = {"other": None, "clock": None, **learner.sees}, learner.bytes_per_run + 8

    def bind(self, stage: Stage) -> Player:
        return _Shadowing(stage, self)


class _Shadowing(Player):
    """The learner plays all along, on a stage of its own that shares the opponent's actions."""

    def __init__(self, stage: Stage, entrant: Dominating) -> None:
        super().__init__(stage, 0)
        shadow = self.shadow = copy.copy(stage)
        own, shadow.cell, outcome = aligned((3, len(stage)), np.uint64)
        shadow.actions = [own, stage.actions[1]]
        shadow.outcome = shadow.cell if stage.outcome is stage.cell else outcome
        self.learner, self.strayed = entrant.learner.bind(shadow), np.zeros(len(stage), np.int64)
        self.learner.reveal()
        stage.hides_chance |= shadow.hides_chance
        stage.recurses |= shadow.recurses
        self.known = entrant.path, entrant.replies, stage.clock, self.strayed
        self.offer = _offer(*self.known, self.learner.probabilities, self.probabilities)
        own_tremble = rules.tremble(shadow, stage.noise)[: stage.game.actions[0].width > 1]
        self.resolve = [*own_tremble, rules.find_cell(shadow), *rules.draw_outcome(shadow)]
        self.track = _track(entrant.path, stage.clock, stage.actions[1], self.strayed)

    def prepare(self) -> int | None:
        end = self.learner.prepare()
        self.before, self.after = [*self.learner.before, self.offer], [*self.resolve, *self.learner.after, self.track]
        return end

    def draw(self) -> list[Call]:
        return [*self.learner.draw(), _choose(*self.known, self.shadow.actions[0], self.stage.actions[0])]


@routine
def _offer(path: I1, replies: I1, clock: I1, strayed: I1, learned: F2, rows: F2) -> None:
    for run in range(len(rows)):
        for action in range(rows.shape[1]):
            rows[run, action] = learned[run, action] if strayed[run] else 1.0 * (action == replies[path[clock[TIME]]])


@routine
def _choose(path: I1, replies: I1, clock: I1, strayed: I1, learned: U1, action: U1) -> None:
    for run in range(len(action)):
        action[run] = learned[run] if strayed[run] else np.uint64(replies[path[clock[TIME]]])


@routine
def _track(path: I1, clock: I1, other: U1, strayed: I1) -> None:
    time = clock[TIME]
    for run in range(len(other)):
        strayed[run] |= time + 1 >= len(path) or np.int64(other[run]) != path[time]
