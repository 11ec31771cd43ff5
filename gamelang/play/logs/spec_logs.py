"""Reads a log of a spec's game, and refuses any row that could not have happened in that game."""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, format_label
from gamelang.play.logs.logs import Log
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support.errors import GamelangError, comma_list, printable
from gamelang.support.jit import F1, F2, I1, N1, kernel, routine
from gamelang.support.threads import in_background
from gamelang.tables.numerals import last_place, rounding_error
from gamelang.tables.records import Table

_OPTIONAL_COLUMNS = ("reward", "duration", "signal")
_ROUNDING = 5e-3  # of the range of the outcomes in play: how far a logged number may be from the one that it shows
_TIE = 1e-12  # mismatches this close are equal but for rounding


def names_in(game: Game) -> list[str]:
    """Returns the names that a log of the game can have columns for."""
    names = [*game.players, *(variable.name for variable in game.variables)]
    if game.horizon:
        names.append("step")
    return [*names, *_OPTIONAL_COLUMNS]


def spec_log(table: Table, game: Game, headers: Mapping[str, str]) -> Log:
    """Reads a log of a game. It may start in any state, though an episode must start at its first step.

    Args:
        table: The log. Its rows of totals are taken out.
        game: The game that was played.
        headers: The header for each of `names_in(game)`.

    Raises:
        GamelangError: If a row could not have happened. The message names the row.
    """
    return _Reader(table, game, headers).log()


class _Reader:
    """Works out the state, the actions and the outcome of each row of a log.

    Attributes:
        amounts: The game's reward and, if it has one, its duration, by name.
        drawn: For the amounts that chance decides, their value at each outcome.
        logged: For the amounts that the log has, their value in each row.
        state: int [row].
        actions: For each seat, int [row], numbered within the state.
        cell: int [row].
    """

    def __init__(self, table: Table, game: Game, headers: Mapping[str, str]) -> None:
        self.table = table
        self.game = game
        self.headers = headers
        amounts = {"reward": game.reward, "duration": game.duration}
        self.amounts = {name: each for name, each in amounts.items() if each}
        self.drawn = {name: each.realised for name, each in self.amounts.items() if each.realised is not None}

        present = [name for name in self.amounts if self._has(name)]
        labels = [format_label(label) for actions in game.actions for label in actions.labels]
        values, self.summary_notes = without_summaries(table, [headers[name] for name in present], labels)
        self.logged = dict(zip(present, values, strict=True))

        self.state = self._states()
        self.actions = (self._actions(0), self._actions(1))
        row, column = self.actions
        self.cell = game.dynamics.cell_start[self.state] + row * game.dynamics.columns[self.state] + column

    def log(self) -> Log:
        """Returns the log. Its numbers are used as they stand, and the spec supplies only those that it lacks."""
        outcome, expected = self._outcomes()
        by_spec = {name: each.mean[self.cell] for name, each in self.amounts.items()} | expected
        values = by_spec | self.logged
        duration = values.get("duration", np.ones(len(self.table)))
        if duration.min() < 0 or not duration.any():
            self._fail(duration.argmin(), "duration", "a duration must be positive")
        notes = (*self.summary_notes, *self._notes(by_spec))
        return Log(self.game, self.state, self.actions, outcome, values["reward"], duration, notes)

    def _has(self, name: str) -> bool:
        """Returns whether to read a column. One that was named with --column is always read, so it must be there."""
        return self.headers[name] in self.table or self.headers[name] != name

    def _states(self) -> np.ndarray:
        """Returns the state of each row.

        States and rows are grouped by the columns read so far. After the last column, each group has a single state.
        """
        group_of_state = np.zeros(self.game.states, np.int64)
        group_of_row = np.zeros(len(self.table), np.int64)
        for name, state_codes, row_codes in self._state_columns():
            values, value_of_state = np.unique(state_codes, return_inverse=True)
            keys, group_of_state = np.unique(group_of_state * len(values) + value_of_state, return_inverse=True)
            value_of_row = np.searchsorted(values, row_codes).clip(max=len(values) - 1)
            key_of_row = group_of_row * len(values) + value_of_row
            group_of_row = np.searchsorted(keys, key_of_row).clip(max=len(keys) - 1)
            unknown = (values[value_of_row] != row_codes) | (keys[group_of_row] != key_of_row)
            if unknown.any():
                self._fail(unknown.argmax(), name, "the game never reaches the state in this row")
        return np.argsort(group_of_state)[group_of_row]

    def _state_columns(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the name of each part of the state, its code in each state, and its code in each row."""
        game = self.game
        if game.horizon and game.step is not None:
            yield "step", game.step, self._steps(game.horizon)
        for variable, codes in zip(game.variables, game.valuation.T, strict=True):
            if self._has(variable.name) or np.ptp(codes):
                first = variable.values.start if isinstance(variable.values, range) else 0
                yield variable.name, codes, first + self.table.indices(self.headers[variable.name], variable.values)

    def _steps(self, horizon: int) -> np.ndarray:
        """Returns each row's step within its episode, and checks that the log consists of whole episodes."""
        rows = len(self.table)
        step = np.arange(rows) % horizon
        length = f"episodes have {horizon} steps"
        if self._has("step"):
            wrong = self.table.indices(self.headers["step"], range(horizon)) != step
            if wrong.any():
                self._fail(wrong.argmax(), "step", f"step {step[wrong.argmax()]} comes here, as {length}")
        if rows % horizon:
            self._fail(rows - 1, None, f"the log ends inside an episode; {length}")
        return step

    def _actions(self, seat: int) -> np.ndarray:
        """Returns a seat's action in each row, numbered within the state."""
        actions = self.game.actions[seat]
        state = self.state
        if actions.width == 1 and not self._has(actions.player):
            return np.zeros_like(state)
        label = self.table.indices(self.headers[actions.player], actions.labels)
        position = actions.positions[actions.menu_of[state], label]
        if position.min() < 0:
            row = int(np.argmax(position < 0))
            problem = f"`{format_label(actions.labels[label[row]])}` is not available when {self._where(row)}"
            self._fail(row, actions.player, f"{problem}; the choices are {comma_list(actions.available(state[row]))}")
        return position

    def _outcomes(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Returns the likeliest outcome that fits each row, and each drawn amount's mean over those that fit."""
        dynamics = self.game.dynamics
        rows = len(self.table)
        outcome_count = len(dynamics.successor)
        checks = dict(self._checks())
        seen = np.array([by_row for by_row, _ in checks.values()]).reshape(-1, rows)
        possible = np.array([by_outcome for _, by_outcome in checks.values()]).reshape(-1, outcome_count)
        amounts = np.array(list(self.drawn.values())).reshape(-1, outcome_count)

        outcome = np.zeros(rows, np.int64)
        means = np.zeros((len(amounts), rows))
        outcomes = (dynamics.outcome_start, dynamics.successor, dynamics.probability)
        in_background([_fit_outcomes(self.state, self.cell, *outcomes, seen, possible, amounts, outcome, means)])
        if outcome.min() < 0:
            self._refuse_outcome(int(np.argmax(outcome < 0)), " and ".join(checks))
        return outcome, dict(zip(self.drawn, means, strict=True))

    def _checks(self) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        """Yields each column that shows something of the outcome: its name, and its values by row and by outcome.

        The values are scaled so that a difference above 1 is a mismatch.
        """
        for name, possible in self.drawn.items():
            if name in self.logged:
                allowance = self._allowance(self.logged[name], possible)
                yield name, (self.logged[name] / allowance, possible / allowance)

        signal = self.game.signal
        if not (signal and self._has("signal")):
            return
        labels = np.array(signal.labels, object)
        header = self.headers["signal"]
        if all(isinstance(label, float) for label in labels):
            logged = self.table.numbers(header)
            possible = labels.astype(float)[signal.index]
            allowance = self._allowance(logged, possible)
            yield "signal", (logged / allowance, possible / allowance)
        else:  # doubled, so that any two labels are a mismatch
            yield "signal", (2.0 * self.table.indices(header, labels.tolist()), 2.0 * signal.index)

    def _allowance(self, logged: np.ndarray, possible: np.ndarray) -> float:
        """Returns how far a logged number may be from an outcome's. Cells that the log never plays do not count.

        Args:
            logged: float64 [row].
            possible: float64 [outcome].
        """
        is_played = np.bincount(self.cell, minlength=self.game.cells) > 0
        in_play = possible[is_played[group_of_items(self.game.dynamics.outcome_start)]]
        place = last_place(logged)
        half_of_last_decimal = place / 2 if place < 1 else 0.0
        allowance = max(_ROUNDING * np.ptp(in_play), half_of_last_decimal) + rounding_error(np.abs(in_play).max())
        return float(allowance) or _ROUNDING

    def _refuse_outcome(self, row: int, checked: str) -> NoReturn:
        """Raises the error for a row that no outcome fits. `checked` names the columns that were compared."""
        dynamics = self.game.dynamics
        cell = self.cell[row]
        has_next_row = row + 1 < len(self.table)
        facts = self.game.describe(self.state[row], *(played[row] for played in self.actions))
        successors = dynamics.successor[dynamics.outcome_start[cell] : dynamics.outcome_start[cell + 1]]
        if has_next_row and self.state[row + 1] not in successors:
            self._fail(row + 1, None, f"{self._where(row + 1)} has probability 0 after the row before, with {facts}")
        then = f", and next {self._where(row + 1)}" if has_next_row and self.game.states > 1 else ""
        self._fail(row, None, f"this {checked} has probability 0 when {facts}{then}")

    def _notes(self, by_spec: Mapping[str, np.ndarray]) -> Iterator[str]:
        """Yields notes on the log's numbers. `by_spec` has the spec's amounts in each row, given all that it shows."""
        for name in self.amounts:
            if name in self.logged:
                yield from self._differences(name, by_spec[name])
            elif name in self.drawn:
                yield f"the log has no `{name}` column, so where chance decides it, its expected value stands in"
        luck = (by_spec["reward"] - self.game.reward.mean[self.cell]).sum()
        if luck:
            yield f"chance added {luck:,.6g} to the log's total reward, and took as much from each regret"

    def _differences(self, name: str, by_spec: np.ndarray) -> Iterator[str]:
        """Yields a note if the log's amounts differ from the spec's by more than rounding."""
        excess = self.logged[name] - by_spec
        differs = np.abs(excess) > rounding_error(by_spec)
        if differs.any():
            row = int(np.abs(excess * differs).argmax())
            place = self.table.place(row, self.headers[name])
            worst = f"{place} has {self.logged[name][row]:.15g} for {by_spec[row]:.15g}"
            yield (
                f"{differs.sum():,} of the rows differ from the spec's {name}, by {excess.sum():,.6g} in all "
                f"({worst}); the log's own numbers are used, and other actions are credited with the spec's"
            )

    def _where(self, row: int) -> str:
        return self.game.describe(self.state[row])

    def _fail(self, row: int | np.integer, name: str | None, problem: str) -> NoReturn:
        raise GamelangError(f"{self.table.place(int(row), self.headers[name] if name else '')}: {printable(problem)}")


@kernel
def _mismatch(seen: np.ndarray, row: int, possible: np.ndarray, outcome: int) -> float:
    """Returns the total distance of a row's scaled numbers from an outcome's, or infinity if any is too far."""
    total = 0.0
    for check in range(len(seen)):
        distance = abs(seen[check, row] - possible[check, outcome])
        total += distance if distance <= 1 else np.inf
    return total


@routine
def _fit_outcomes(
    state: I1,
    cell: I1,
    outcome_start: I1,
    successor: N1,
    probability: F1,
    seen: F2,
    possible: F2,
    amounts: F2,
    likeliest: I1,
    means: F2,
) -> None:
    """Finds the outcomes that lead to the next row's state and match each row best.

    It writes the likeliest of them, or −1 if there is none, to `likeliest`, and the mean of their `amounts` to `means`.
    """
    for row in range(len(state)):
        first = outcome_start[cell[row]]
        end = outcome_start[cell[row] + 1]
        is_last = row + 1 == len(state)
        least = np.inf
        for outcome in range(first, end):
            if is_last or successor[outcome] == state[row + 1]:
                least = min(least, _mismatch(seen, row, possible, outcome))
        best = -1
        total = 0.0
        for outcome in range(first, end):
            follows = is_last or successor[outcome] == state[row + 1]
            if follows and least < np.inf and _mismatch(seen, row, possible, outcome) <= least + _TIE:
                total += probability[outcome]
                if best < 0 or probability[outcome] > probability[best]:
                    best = outcome
                for each in range(len(amounts)):
                    means[each, row] += (amounts[each, outcome] - means[each, row]) * (probability[outcome] / total)
        likeliest[row] = best
