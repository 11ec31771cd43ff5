"""Computes the greatest expected regret over all short sequences of P2's actions, by enumerating every history.

A history is a sequence of P2's actions, P1's actions and chance's outcomes. Each history is one run of the ordinary
engine, in which all of those are forced. The run is weighted by the probability that P1 and chance would have made the
forced choices, so the weighted sum of the runs' regrets is the exact expectation.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from gamelang.commands.attack.trials import SEARCH_STREAM, Inapplicable, Trial, Trials
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.players.schedule import make_schedule, pure_strategies
from gamelang.play.regret.baseline import Baseline, Bounds, Played, Readings
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.jit import F1, F2, I1, I2, N1, U1, routine

_SIGNIFICANT_DIGITS = 11  # later ones are rounding error
_WEIGHT_TOLERANCE = 1e-12

# The most histories of one length.
_HISTORIES = 2**12
_HISTORIES_IF_COSTLY = 2**8  # if the baseline solves a program for each run
_HISTORIES_IF_SHORT = 2**18  # if that reaches the steps at which the attack measures regret


def worst_sequences(trials: Trials) -> Iterator[tuple[Trial, np.ndarray]]:
    """Finds the worst sequence of length 1, 2 and so on, until the histories are too many.

    Yields:
        The sequence's trial, whose regret is exact, and its actions as int [stage], numbered within each state.

    Raises:
        Inapplicable: If there is randomness that cannot be enumerated, or the baseline does not apply.
    """
    _check_applicable(trials)
    game = trials.game
    histories_per_stage = game.actions[1].width * _random_branches(game)
    most = _most_histories(trials, histories_per_stage)
    if histories_per_stage > most:
        raise Inapplicable("a single stage has too many outcomes")

    for length in range(1, min(trials.steps, most.bit_length()) + 1):
        if histories_per_stage**length > most:
            return
        paths = _all_sequences(game.actions[1].width, length)
        totals = _expected_total_regrets(trials, paths)
        trials.opponents_tried += len(paths)

        worst = int(totals.argmax())
        opponent = make_schedule("sequence", game, pure_strategies(game), paths[worst])
        yield Trial(opponent, step=length, regret=float(totals[worst] / length)), paths[worst]


def _check_applicable(trials: Trials) -> None:
    game = trials.game
    if game.horizon or game.start.max() < 1 or trials.options.noise:
        raise Inapplicable("it needs a sure start, no horizon and no noise")
    program = getattr(trials.learner, "program", None)
    if getattr(program, "draws", False):
        raise Inapplicable("the learner's memory is random")
    any_sequence = _SequencePerRun(np.zeros((1, 1), np.int64))
    if trials.baseline.name in BY_OBJECTIVE or not trials.baseline_applies_to(any_sequence):
        raise Inapplicable("the baseline does not apply to sequences")


def _most_histories(trials: Trials, histories_per_stage: int) -> int:
    first_length = min(trials.first_step, 64)  # which keeps the power small
    if histories_per_stage**first_length <= _HISTORIES_IF_SHORT:
        return _HISTORIES_IF_SHORT
    return _HISTORIES_IF_COSTLY if trials.is_costly else _HISTORIES


def _expected_total_regrets(trials: Trials, paths: np.ndarray) -> np.ndarray:
    """Returns the expected total regret against each of P2's sequences. `paths` is int [sequence, stage]."""
    count, length = paths.shape
    branches = _all_sequences(_random_branches(trials.game), length)
    opponent = _SequencePerRun(paths.repeat(len(branches), axis=0))
    forcing = _ForcedDraws(np.tile(branches, (count, 1)))
    tallies, regrets, _ = trials.play(opponent, [length], count * len(branches), SEARCH_STREAM, [forcing])

    # Runs that share a past have their own random streams, so the weights add up only if no draw is remembered.
    weights = tallies.record.readings[-1]["weight"].reshape(count, -1)
    if np.abs(weights.sum(axis=1) - 1).max() > _WEIGHT_TOLERANCE:
        raise Inapplicable("the learner remembers draws other than its actions")

    # Rounding makes equally bad sequences tie, so that the first of them is chosen on every machine.
    terms = weights * regrets.reshape(weights.shape)
    magnitude = np.abs(terms).sum(axis=1).max() or 1
    decimals = _SIGNIFICANT_DIGITS - int(np.log10(magnitude))
    return (length * terms.sum(axis=1)).round(decimals) + 0.0


def _most_outcomes(game: Game) -> int:
    return int(np.diff(game.dynamics.outcome_start).max())


def _random_branches(game: Game) -> int:
    """Counts the pairs of an action of P1 and an outcome of chance. A pair's number is action * outcomes + outcome."""
    return game.actions[0].width * _most_outcomes(game)


def _all_sequences(symbols: int, length: int) -> np.ndarray:
    """Returns every sequence of numbers below `symbols`, in lexicographic order, as int [sequence, position]."""
    place_values = symbols ** np.arange(length - 1, -1, -1)
    return np.arange(symbols**length)[:, None] // place_values % symbols


class _SequencePerRun(PlayerFactory):
    """An opponent that plays its own sequence in each run. `paths` is int [run, stage]."""

    name = "every sequence"

    def __init__(self, paths: np.ndarray) -> None:
        self.paths = paths

    def bind(self, stage: Stage) -> Player:
        player = Player(stage, 1)
        paths = self.paths[stage.runs.start : stage.runs.stop]
        action_counts = stage.game.dynamics.columns
        player.before = [_play_sequences(paths, stage.clock, stage.state, action_counts, player.probabilities)]
        return player


@routine
def _play_sequences(paths: I2, clock: I1, state: U1, action_counts: I1, probabilities: F2) -> None:
    """Gives probability 1 to each run's next action, or to the state's last action if it has too few."""
    for run in range(len(probabilities)):
        chosen = min(paths[run, clock[TIME]], action_counts[state[run]] - 1)
        for action in range(probabilities.shape[1]):
            probabilities[run, action] = action == chosen


class _ForcedDraws(Baseline):
    """Overrides the draws of P1 and of chance. It is a baseline only to get into the loop, and measures no regret.

    `branches` is int [run, stage], numbered as in `_random_branches`.
    """

    def __init__(self, branches: np.ndarray) -> None:
        self.branches = branches

    def bind(self, block: Block) -> Observer:
        runs = block.stage.runs
        return _HistoryWeights(block, self.branches[runs.start : runs.stop])

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {}


class _HistoryWeights(Observer):
    """Forces the draws of a block of runs, and reads each run's probability as "weight".

    A choice that cannot happen gets the weight 0 and is not forced, so that no player ever meets it.
    """

    def __init__(self, block: Block, branches: np.ndarray) -> None:
        stage = block.stage
        dynamics = stage.game.dynamics
        learner = block.players[0]
        learner.reveal()
        self.weight = np.ones(len(stage))

        actions, outcomes = np.divmod(branches, _most_outcomes(stage.game))
        block.choose.append(_force_action(actions, stage.clock, learner.probabilities, stage.actions[0], self.weight))
        block.resolve.append(
            _force_outcome(
                outcomes,
                stage.clock,
                dynamics.outcome_start,
                dynamics.probability,
                dynamics.successor,
                stage.cell,
                stage.outcome,
                stage.successor,
                self.weight,
            )
        )

    def read(self) -> Readings:
        return {"weight": self.weight.copy()}


@routine
def _force_action(forced_actions: I2, clock: I1, probabilities: F2, action: U1, weight: F1) -> None:
    """Replaces P1's action in each run, and multiplies the run's weight by that action's probability."""
    for run in range(len(weight)):
        forced = forced_actions[run, clock[TIME]]
        weight[run] *= probabilities[run, forced]
        if weight[run] > 0:
            action[run] = forced


@routine
def _force_outcome(
    forced_outcomes: I2,
    clock: I1,
    outcome_start: I1,
    probability: F1,
    successor_of: N1,
    cell: U1,
    outcome: U1,
    successor: U1,
    weight: F1,
) -> None:
    """Replaces chance's outcome in each run, and multiplies the run's weight by that outcome's probability."""
    for run in range(len(weight)):
        forced = outcome_start[cell[run]] + forced_outcomes[run, clock[TIME]]
        if forced < outcome_start[cell[run] + np.uint64(1)]:
            weight[run] *= probability[forced]
            outcome[run] = forced
            successor[run] = successor_of[forced]
        else:  # this cell has fewer outcomes
            weight[run] = 0.0
