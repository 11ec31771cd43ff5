"""The greatest expected regret over all sequences of P2's actions, exactly, at short horizons.

Every history is one run: the run's number spells P2's actions, P1's actions and chance's outcomes. They are forced on
the players, and the run is weighted by the probability that P1 and chance would have chosen them.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from gamelang.commands.attack.trials import Inapplicable, Trial, Trials
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.players.schedule import pure_strategies, scheduled
from gamelang.play.regret.baseline import Baseline, Bounds, Played, Readings
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.jit import F1, F2, I1, I2, N1, U1, routine

_DIGITS = 11  # later ones are rounding error
_HISTORIES, _HISTORIES_IF_COSTLY = 2**12, 2**8
_HISTORIES_IF_SHORT = 2**18  # where these horizons are those that the attack is about


def sequences(trials: Trials) -> Iterator[tuple[Trial, np.ndarray]]:
    """The worst sequence of each length, as the positions of its actions."""
    game = trials.game
    if game.horizon or game.start.max() < 1 or trials.options.noise:
        raise Inapplicable("it needs a sure start, no horizon and no noise")
    if getattr(getattr(trials.learner, "program", None), "draws", False):
        raise Inapplicable("the learner's memory is random")
    columns, ways = game.actions[1].width, game.actions[0].width * _most_outcomes(game)
    if trials.arena.baselines[0].name in BY_OBJECTIVE or not trials.applies_to(_Spelling(np.zeros((1, 1), np.int64))):
        raise Inapplicable("the baseline does not apply to sequences")
    short = (columns * ways) ** min(trials.first_step, 64) <= _HISTORIES_IF_SHORT
    most = _HISTORIES_IF_SHORT if short else _HISTORIES_IF_COSTLY if trials.costly else _HISTORIES
    if columns * ways > most:
        raise Inapplicable("a single stage has too many outcomes")
    for length in range(1, min(trials.steps, most.bit_length()) + 1):
        if (columns * ways) ** length > most:
            return
        paths, choices = _spellings(columns, length), _spellings(ways, length)
        opponent = _Spelling(paths.repeat(len(choices), axis=0))
        forced = _Forced(np.tile(choices, (len(paths), 1)))
        tallies, regrets, _ = trials.play(opponent, [length], len(paths) * len(choices), 1, [forced])
        weights = tallies.record.readings[-1]["weight"].reshape(len(paths), -1)
        # Runs that share a past have their own random streams, so the weights add up only if no draw is remembered.
        if np.abs(weights.sum(axis=1) - 1).max() > 1e-12:
            raise Inapplicable("the learner remembers draws other than its actions")
        weighted = weights * regrets.reshape(weights.shape)
        digits = _DIGITS - int(np.log10(np.abs(weighted).sum(axis=1).max() or 1))
        totals = (length * weighted.sum(axis=1)).round(digits) + 0.0
        worst = int(totals.argmax())
        trials.tried += len(paths)
        found = scheduled("sequence", game, pure_strategies(game), paths[worst])
        yield Trial(found, length, float(totals[worst] / length)), paths[worst]


def _most_outcomes(game: Game) -> int:
    return int(np.diff(game.dynamics.outcome_start).max())


def _spellings(letters: int, length: int) -> np.ndarray:
    """[word, position]: all of them, in order."""
    return np.arange(letters**length)[:, None] // letters ** np.arange(length - 1, -1, -1) % letters


class _Spelling(PlayerFactory):
    name = "every sequence"

    def __init__(self, paths: np.ndarray) -> None:
        self.paths = paths

    def bind(self, stage: Stage) -> Player:
        player, paths = Player(stage, 1), self.paths[stage.runs.start : stage.runs.stop]
        player.before = [_spell(paths, stage.clock, stage.state, stage.game.dynamics.columns, player.probabilities)]
        return player


@routine
def _spell(paths: I2, clock: I1, state: U1, columns: I1, rows: F2) -> None:
    for run in range(len(rows)):
        for action in range(rows.shape[1]):
            rows[run, action] = action == min(paths[run, clock[TIME]], columns[state[run]] - 1)


class _Forced(Baseline):
    """Overrides the draws of P1 and of chance. It reads each run's "weight", and measures no regret."""

    def __init__(self, choices: np.ndarray) -> None:
        self.choices = choices

    def bind(self, block: Block) -> Observer:
        return _Weights(block, self.choices[block.stage.runs.start : block.stage.runs.stop])

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {}


class _Weights(Observer):
    """What cannot happen gets the weight 0 and is not forced, so that no player meets it."""

    def __init__(self, block: Block, choices: np.ndarray) -> None:
        stage, learner, dynamics = block.stage, block.players[0], block.stage.game.dynamics
        self.weight, (actions, outcomes) = np.ones(len(stage)), np.divmod(choices, _most_outcomes(stage.game))
        learner.reveal()
        block.choose.append(_force_action(actions, stage.clock, learner.probabilities, stage.actions[0], self.weight))
        law = dynamics.outcome_start, dynamics.probability, dynamics.successor
        drawn = stage.cell, stage.outcome, stage.successor
        block.resolve.append(_force_outcome(outcomes, stage.clock, *law, *drawn, self.weight))

    def read(self) -> Readings:
        return {"weight": self.weight.copy()}


@routine
def _force_action(wanted: I2, clock: I1, probabilities: F2, action: U1, weight: F1) -> None:
    for run in range(len(weight)):
        weight[run] *= probabilities[run, wanted[run, clock[TIME]]]
        if weight[run] > 0:
            action[run] = wanted[run, clock[TIME]]


@routine
def _force_outcome(
    wanted: I2, clock: I1, start: I1, probability: F1, leads_to: N1, cell: U1, outcome: U1, successor: U1, weight: F1
) -> None:
    for run in range(len(weight)):
        forced = start[cell[run]] + wanted[run, clock[TIME]]
        if forced < start[cell[run] + np.uint64(1)]:
            weight[run] *= probability[forced]
            outcome[run], successor[run] = forced, leads_to[forced]
        else:
            weight[run] = 0.0
