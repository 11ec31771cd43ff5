"""Everything about the runs of one pairing: the counts of play, the mixed actions and the final memory.

A run depends only on the seed and its number. So nothing is kept during play, and the runs are played again when their
data is first wanted. A learner in Python may not repeat itself, so its data is kept from the start unless it is large.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gamelang.model.dynamics import cell_actions, group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer, Reading, Recorder, play
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.engine.totals import Totals
from gamelang.play.matches.memories import labelled_memory
from gamelang.play.matches.options import Options
from gamelang.play.matches.recorders import CellCounts, Strategies
from gamelang.play.players.trained import Trained
from gamelang.play.regret.tally import join_counts
from gamelang.support import limits, progress
from gamelang.support.checks import whole_number
from gamelang.support.errors import GamelangError, UsageError, comma_list
from gamelang.support.labelled import LabelledArray
from gamelang.support.threads import in_background

_SMALL_BYTES = 2**28  # data up to this size is all recorded together


class RunData:
    """The data of one pairing, which is worked out when it is asked for.

    Args:
        game: The game played.
        pair: The players.
        options: The options of the match, with `steps` settled.
        steps: The steps at which results are reported, in ascending order.
    """

    def __init__(self, game: Game, pair: Sequence[PlayerFactory], options: Options, steps: list[int]) -> None:
        self._game = game
        self._pair = pair
        self._options = options
        self._steps = steps
        self._stops = [step * (game.horizon or 1) for step in steps]
        self._recorders: dict[str, Any] = {
            "counts": CellCounts(game, self._stops[-1]),
            "mixed 0": Strategies(game, 0),
            "mixed 1": Strategies(game, 1),
            "blocks": _Blocks(pair),
        }
        self._readings: dict[str, Reading] = {}  # by the name of the recorder, at `steps`
        self._rewards = np.zeros(0)  # what each run earned, by which a repetition is checked

    def watchers(self, stops: int) -> list[Recorder]:
        """Returns the recorders to add to the match itself, if it has so many stops. `take` wants their readings."""
        in_python = any(factory.in_python for factory in self._pair)
        return list(self._recorders.values()) if in_python and self._is_small(stops) else []

    def take(self, readings: Sequence[Reading], steps: list[int], rewards: np.ndarray) -> None:
        """Keeps what the `watchers` read at some steps, and each run's total reward."""
        stops = [steps.index(step) for step in self._steps]
        for name, reading in zip(self._recorders, readings, strict=False):
            self._readings[name] = {key: array[stops] for key, array in reading.items()}
        self._rewards = rewards

    def counts(self) -> dict[str, np.ndarray]:
        """Returns the columns of a table, with a row for each run, state and pair of actions that occurred."""
        run, state, actions, times = self._counts()
        game = self._game
        met, which = np.unique(state, return_inverse=True)
        columns = {"run": run, "state": np.array([game.state_name(each) for each in met], object)[which]}
        for player, action in zip(game.actions, actions, strict=True):
            columns[player.player] = np.array(player.labels, object)[action]
        return {**columns, "count": times}

    @cached_property
    def joint(self) -> LabelledArray:
        """int64 [run, state, P1's action, P2's action]."""
        game = self._game
        shape = (self._options.runs, game.states, *(len(actions.labels) for actions in game.actions))
        size = 8 * int(np.prod(shape, dtype=object))
        limits.require("bytes", size, "`joint` needs {} bytes", "or use `counts()`, which lists only what occurred")
        run, state, actions, times = self._counts()
        joint = np.zeros(shape, np.int64)
        joint[run, state, *actions] = times
        labels = {actions.player: actions.labels for actions in game.actions}
        return LabelledArray(joint, {"run": range(shape[0]), "state": self._state_names, **labels})

    @cached_property
    def mixed_actions(self) -> dict[str, LabelledArray]:
        """For each player, float64 [run, step, state, action]."""
        return {player: self._mixed_actions(seat) for seat, player in enumerate(self._game.players)}

    @cached_property
    def memory(self) -> dict[str, dict[str, LabelledArray]]:
        """For each player, each variable of its memory at the end, with the run as the first axis."""
        blocks = self._read("blocks")["block"][-1]
        return {
            player: labelled_memory(self._pair[seat], [block.players[seat] for block in blocks])
            for seat, player in enumerate(self._game.players)
        }

    def trained(self, player: str | None, run: int, learns: bool, name: str | None) -> Trained:
        """Returns a player as one run left it. The arguments are those of `Pairing.frozen`."""
        game = self._game
        if player is not None and player not in game.players:
            raise UsageError(f"there is no player `{player}`; the players are {comma_list(game.players)}")
        seat = int(player == game.players[1])
        run = whole_number("run", run, 0, self._options.runs - 1)

        if "blocks" in self._readings or any(factory.in_python for factory in self._pair):
            block = next(each for each in self._read("blocks")["block"][-1] if run in each.stage.runs)
        else:
            block = Block(game, self._pair, range(run, run + 1), self._options.seed, self._options.noise)
            in_background([lambda: block.play_until(self._stops[-1])], stop=block.stop)
        return Trained(self._pair[seat], block.players[seat], run - block.stage.runs.start, learns, name)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code cannot be pickled, so a copy has only the arrays that were already asked for."""
        return {name: vars(self)[name] for name in ("joint", "mixed_actions", "memory") if name in vars(self)}

    def __getattr__(self, name: str) -> Any:
        if name in ("_game", "_pair", "_options", "_readings"):
            raise GamelangError("a copied or pickled result has only the data that was read before it was copied")
        raise AttributeError(name)

    @cached_property
    def _state_names(self) -> list[str]:
        return [self._game.state_name(state) for state in range(self._game.states)]

    def _counts(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray]:
        """Returns the run, the state, each seat's index into its labels, and the count, of all that occurred."""
        run, cell, times = join_counts(self._read("counts")["counts"][-1:], self._options.runs)
        state, *positions = (each[cell] for each in cell_actions(self._game.dynamics))
        actions = [self._game.actions[seat].index(state, positions[seat]) for seat in (0, 1)]
        return run, state, actions, times

    def _mixed_actions(self, seat: int) -> LabelledArray:
        game = self._game
        actions = game.actions[seat]
        shape = (self._options.runs, len(self._steps), game.states, len(actions.labels))
        limits.require("bytes", 8 * int(np.prod(shape, dtype=object)), "the mixed actions need {} bytes")
        start = game.state_action_start(seat)
        state = group_of_items(start)
        action = actions.index(state, np.arange(len(state)) - start[state])
        mixed = np.zeros(shape)
        mixed[:, :, state, action] = self._read(f"mixed {seat}")["last"].swapaxes(0, 1)
        coords = {"run": range(shape[0]), "step": self._steps, "state": self._state_names, "action": actions.labels}
        return LabelledArray(mixed, coords)

    def _bytes(self, name: str, stops: int) -> int:
        recorder = self._recorders[name]
        return self._options.runs * (recorder.bytes_kept if name == "blocks" else stops * recorder.bytes_per_reading)

    def _is_small(self, stops: int) -> bool:
        return sum(self._bytes(name, stops) for name in self._recorders) <= _SMALL_BYTES

    def _read(self, wanted: str) -> Reading:
        """Returns what a recorder reads, playing the runs again if it has not yet watched them."""
        if wanted in self._readings:
            return self._readings[wanted]
        limits.require("bytes", self._bytes(wanted, len(self._stops)), "the data of the runs needs {} bytes")
        names = list(self._recorders) if self._is_small(len(self._stops)) else [wanted]
        recorders = [Totals(mixed=self._options.mixed), *(self._recorders[name] for name in names)]
        with progress.task("playing the runs again, for their data") as report:
            record = play(self._game, self._pair, recorders, self._stops, self._options.conditions, report)

        totals, *readings = record.readings
        if not (totals["reward"][-1] == self._rewards).all():
            raise GamelangError(
                "the runs were played again for their data, and came out differently; a learner in Python must take "
                "all its randomness from `seat.rng`"
            )
        self._readings.update(zip(names, readings, strict=True))
        return self._readings[wanted]


class _Blocks(Recorder):
    """Keeps the blocks themselves, as the reading "block", so that their players outlive the match."""

    def __init__(self, pair: Sequence[PlayerFactory]) -> None:
        self.bytes_kept = sum(factory.bytes_per_run for factory in pair)

    def bind(self, block: Block) -> Observer:
        return _Keeping(block)


class _Keeping(Observer):
    def __init__(self, block: Block) -> None:
        self._block = block

    def read(self) -> Reading:
        return {"block": np.array([self._block], object)}
