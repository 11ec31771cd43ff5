"""Hart and Ben-Porath's proof that every strategy is weakly dominated against oblivious opponents (Hart, 2008).

The *greedy path* plays at each stage the action of P2's that maximises the learner's expected one-step regret. The
dominating strategy plays best responses to that path while the opponent follows it, and afterwards plays as the learner
would have. So it gains at every stage of the path, and loses at one stage at most against any oblivious opponent.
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
    """Returns the reason why a game has no greedy path, or None if it has one."""
    if game.states > 1 or game.horizon:
        return "it needs one state and no horizon"
    return None


def check_dominance(game: Game) -> None:
    """Raises a `GamelangError` unless the dominance argument applies to the game."""
    reason = why_no_path(game)
    if reason is None and game.duration:
        reason = "it is for stages of equal length, and this game has durations"
    if reason:
        raise GamelangError(f"Hart's dominance argument does not apply: {reason}")


def one_step_regrets(game: Game) -> np.ndarray:
    """Returns float64 [a, b], how much less P1's action a earns against b than the best response to b does."""
    payoff = game.reward.mean.reshape(game.actions[0].width, -1)
    return payoff.max(axis=0) - payoff


def least_gain(game: Game) -> float:
    """Returns what the dominating strategy gains a stage on the path, at least, whatever the learner.

    This is the minimax one-step regret, which is 0 if P1 has a dominant action.
    """
    return max(0.0, -solve_matrix(-one_step_regrets(game)).bracket.upper)


def greedy_path(game: Game, learner: PlayerFactory, stages: int) -> np.ndarray:
    """Returns int64 [stage], P2's actions on a learner's greedy path. A shorter path is the start of a longer one."""
    limits.require("bytes", 32 * stages, "the greedy path needs {} bytes")
    greedy = _Greedy(one_step_regrets(game), stages)
    with progress.task(f"following the greedy path of {learner.name}") as report:
        play(game, (learner, greedy), recorders=[], stops=[stages], conditions=_COPIES, report=report)
    return greedy.path


class _Greedy(PlayerFactory):
    """The opponent that finds the greedy path as it plays, and writes it to `path`."""

    name = "greedy"

    def __init__(self, regrets: np.ndarray, stages: int) -> None:
        self.regrets = regrets
        self.path = np.zeros(stages, np.int64)

    def bind(self, stage: Stage) -> Player:
        return _GreedyPlayer(stage, self)


class _GreedyPlayer(Player):
    """Reads the learner's mixed action in all the runs, and plays the same action in each."""

    state_fields = ("path",)

    def __init__(self, stage: Stage, factory: _Greedy) -> None:
        super().__init__(stage, seat=1)
        self.regrets = factory.regrets
        self.path = factory.path

    def meet(self, opponent: Player, factory: PlayerFactory) -> None:
        opponent.reveal()
        totals = np.empty(len(self.regrets))
        self.before = [_extend_path(opponent.probabilities, self.regrets, totals, self.stage.clock, self.path)]

    def draw(self) -> list[Call]:
        return [rules.copy_recorded(self.path, self.stage.clock, self.stage.actions[1])]


@routine
def _extend_path(probabilities: F2, regrets: F2, totals: F1, clock: I1, path: I1) -> None:
    """Writes to the path the action with the most regret, summed over the runs. `totals` is scratch space."""
    for a in range(len(totals)):
        totals[a] = 0.0
        for run in range(len(probabilities)):
            totals[a] += probabilities[run, a]

    most = -np.inf
    for b in range(regrets.shape[1]):
        regret = 0.0
        for a in range(len(totals)):
            regret += totals[a] * regrets[a, b]
        if regret > most:
            most = regret
            path[clock[TIME]] = b


def dominate(name: str, game: Game, seat: int, options: PlayerOptions, learner: str) -> PlayerFactory:
    """Returns the built-in player `dominate("hedge")`, for runs of up to `options.stages` stages."""
    check_dominance(game)
    if seat != 0 or not isinstance(learner, str):
        raise UsageError(f"""`dominate` plays for {game.players[0]}, and takes a learner: 'dominate("hedge")'""")
    dominated = build.player_factory(game, learner, 0, options)
    return DominatingStrategy(name, game, dominated, greedy_path(game, dominated, max(options.stages, 1)))


class DominatingStrategy(PlayerFactory):
    """The strategy for P1 that dominates a learner.

    Args:
        name: The player's name.
        game: A game that passes `check_dominance`.
        learner: The learner to dominate.
        path: Its `greedy_path`. After the path ends, play is the learner's.
    """

    def __init__(self, name: str, game: Game, learner: PlayerFactory, path: np.ndarray) -> None:
        self.name = name
        self.learner = learner
        self.path = path
        self.best_responses = one_step_regrets(game).argmin(axis=0)
        self.sees = {"other": None, "clock": None, **learner.sees}
        self.bytes_per_run = learner.bytes_per_run + 8

    def bind(self, stage: Stage) -> Player:
        return _DominatingPlayer(stage, self)


class _DominatingPlayer(Player):
    """Lets the learner play all along, on a stage of its own, so that it is ready to take over.

    Attributes:
        learner_stage: That stage, which shares the clock and the opponent's actions with the real one.
        off_path: int64 [run], 1 once the opponent has left the path, or the path has ended.
    """

    state_fields = ("learner_stage", "learner", "off_path")

    def __init__(self, stage: Stage, factory: DominatingStrategy) -> None:
        super().__init__(stage, seat=0)
        self.learner_stage = _with_own_p1_action(stage)
        self.learner = factory.learner.bind(self.learner_stage)
        self.learner.reveal()
        stage.hides_chance |= self.learner_stage.hides_chance
        stage.recurses |= self.learner_stage.recurses

        self.off_path = np.zeros(len(stage), np.int64)
        self._path_arguments = (factory.path, factory.best_responses, stage.clock, self.off_path)
        self._show = _write_probabilities(*self._path_arguments, self.learner.probabilities, self.probabilities)
        self._track = _track_path(factory.path, stage.clock, stage.actions[1], self.off_path)

        # The opponent's action has had its noise on the real stage, so only P1's call is needed here.
        noise = rules.tremble(self.learner_stage, stage.noise)[:1] if stage.game.actions[0].width > 1 else []
        self._resolve = [*noise, rules.find_cell(self.learner_stage), *rules.draw_outcome(self.learner_stage)]

    def prepare(self) -> int | None:
        end = self.learner.prepare()
        self.before = [*self.learner.before, self._show]
        self.after = [*self._resolve, *self.learner.after, self._track]
        return end

    def draw(self) -> list[Call]:
        choose = _write_action(*self._path_arguments, self.learner_stage.actions[0], self.stage.actions[0])
        return [*self.learner.draw(), choose]


def _with_own_p1_action(stage: Stage) -> Stage:
    """Returns a stage that shares all arrays with `stage`, but for P1's action, the cell and the outcome."""
    action, cell, outcome = aligned((3, len(stage)), np.uint64)
    other = copy.copy(stage)
    other.actions = [action, stage.actions[1]]
    other.cell = cell
    other.outcome = cell if stage.outcome is stage.cell else outcome
    return other


@routine
def _write_probabilities(path: I1, best_responses: I1, clock: I1, off_path: I1, learner_rows: F2, rows: F2) -> None:
    for run in range(len(rows)):
        for action in range(rows.shape[1]):
            if off_path[run]:
                rows[run, action] = learner_rows[run, action]
            else:
                rows[run, action] = action == best_responses[path[clock[TIME]]]


@routine
def _write_action(path: I1, best_responses: I1, clock: I1, off_path: I1, learner_action: U1, action: U1) -> None:
    for run in range(len(action)):
        action[run] = learner_action[run] if off_path[run] else np.uint64(best_responses[path[clock[TIME]]])


@routine
def _track_path(path: I1, clock: I1, other: U1, off_path: I1) -> None:
    time = clock[TIME]
    for run in range(len(other)):
        off_path[run] |= time + 1 >= len(path) or np.int64(other[run]) != path[time]
