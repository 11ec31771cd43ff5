"""Reads a log of a spec's game, and refuses any row that could not have happened in that game."""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Signal
from gamelang.play.logs.logs import Log
from gamelang.play.logs.spec_rows import SpecRows
from gamelang.support.jit import F1, F2, I1, N1, kernel, routine
from gamelang.support.threads import in_background
from gamelang.tables.numerals import last_place, rounding_error
from gamelang.tables.table import Table

_OPTIONAL_COLUMNS = ("reward", "duration", "signal")
_ROUNDING = 5e-3  # of the range of the outcomes in play: how far a logged number may be from the one that it shows
_TIE = 1e-12  # mismatches this close are equal but for rounding


def names_in(game: Game) -> list[str]:
    """Returns the names that a log of the game can have columns for."""
    names = [*game.players, *(variable.name for variable in game.variables)]
    if game.horizon:
        names.append("step")
    return [*names, *_OPTIONAL_COLUMNS]


def spec_log(
    table: Table,
    game: Game,
    headers: Mapping[str, str],
    run: str | None = None,
    draws: Mapping[str, Signal] | None = None,
) -> Log:
    """Reads a log of a game. Each run may start in any state, though an episode must start at its first step.

    Args:
        table: The log. Its rows of totals are taken out.
        game: The game that was played.
        headers: The header for each of `names_in(game)`.
        run: The header of the column that names each row's run, if the log has several. They may be interleaved.
        draws: The chance variables to read, by name, each with its value in every outcome. They need headers too.

    Raises:
        GamelangError: If a row could not have happened. The message names the row.
    """
    return _Reader(SpecRows(table, game, headers, run), draws or {}).log()


def allowance(logged: np.ndarray, in_play: np.ndarray) -> float:
    """Returns how far a logged number may be from that of the outcome that it shows.

    Args:
        logged: The numbers of one column.
        in_play: Those of the outcomes of the cells that the log plays.
    """
    place = last_place(logged)
    half_of_last_decimal = place / 2 if place < 1 else 0.0
    distance = max(_ROUNDING * np.ptp(in_play), half_of_last_decimal) + rounding_error(np.abs(in_play).max())
    return float(distance) or _ROUNDING


class _Reader:
    """Works out the outcome of each row of a log.

    Attributes:
        amounts: The game's reward and, if it has one, its duration, by name.
        drawn: For the amounts that chance decides, their value at each outcome.
    """

    def __init__(self, rows: SpecRows, draws: Mapping[str, Signal]) -> None:
        self.rows = rows
        self.draws = draws
        self.game = rows.game
        amounts = {"reward": self.game.reward, "duration": self.game.duration}
        self.amounts = {name: each for name, each in amounts.items() if each}
        self.drawn = {name: each.realised for name, each in self.amounts.items() if each.realised is not None}

    def log(self) -> Log:
        """Returns the log. Its numbers are used as they stand, and the spec supplies only those that it lacks."""
        rows = self.rows
        outcome, expected = self._outcomes()
        by_spec = {name: each.mean[rows.cell] for name, each in self.amounts.items()} | expected
        values = by_spec | rows.logged
        duration = values.get("duration", np.ones(len(rows)))
        if duration.min() < 0 or not duration.any():
            rows.fail(duration.argmin(), "duration", "a duration must be positive")
        has_runs = len(rows.run_start) > 2
        return Log(
            game=self.game,
            state=rows.state,
            actions=rows.actions,
            outcome=outcome,
            reward=values["reward"],
            duration=duration,
            notes=(*rows.summary_notes, *self._notes(by_spec)),
            run_start=rows.run_start if has_runs else None,
            table_row=rows.table_row if has_runs else None,
        )

    def _outcomes(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Returns the likeliest outcome that fits each row, and each drawn amount's mean over those that fit."""
        dynamics = self.game.dynamics
        rows = self.rows
        outcome_count = len(dynamics.successor)
        checks = dict(self._checks())
        seen = np.array([by_row for by_row, _ in checks.values()]).reshape(-1, len(rows))
        possible = np.array([by_outcome for _, by_outcome in checks.values()]).reshape(-1, outcome_count)
        amounts = np.array(list(self.drawn.values())).reshape(-1, outcome_count)

        outcome = np.zeros(len(rows), np.int64)
        means = np.zeros((len(amounts), len(rows)))
        outcomes = (dynamics.outcome_start, dynamics.successor, dynamics.probability)
        in_background([_fit_outcomes(rows.successor, rows.cell, *outcomes, seen, possible, amounts, outcome, means)])
        if outcome.min() < 0:
            self._refuse_outcome(int(np.argmax(outcome < 0)), " and ".join(checks))
        return outcome, dict(zip(self.drawn, means, strict=True))

    def _checks(self) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        """Yields each column that shows something of the outcome: its name, and its values by row and by outcome.

        The values are scaled so that a difference above 1 is a mismatch.
        """
        rows = self.rows
        for name, possible in self.drawn.items():
            if name in rows.logged and not self._is_averaged(name):
                yield name, self._scaled(rows.logged[name], possible)

        shown = dict(self.draws)
        if self.game.signal and rows.has("signal"):
            shown["signal"] = self.game.signal
        for name, values in shown.items():
            labels = np.array(values.labels, object)
            if all(isinstance(label, float) for label in labels):
                yield name, self._scaled(rows.numbers(name), labels.astype(float)[values.index])
            else:  # doubled, so that any two labels are a mismatch
                yield name, (2.0 * rows.indices(name, labels.tolist()), 2.0 * values.index)

    def _is_averaged(self, name: str) -> bool:
        """Returns whether the game has only the means of an amount, which no logged draw of it need equal."""
        return name == "reward" and self.game.averages_rewards

    def _scaled(self, logged: np.ndarray, possible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Divides numbers by row and by outcome by their allowance. Cells that the log never plays do not count."""
        is_played = np.bincount(self.rows.cell, minlength=self.game.cells) > 0
        unit = allowance(logged, possible[is_played[group_of_items(self.game.dynamics.outcome_start)]])
        return logged / unit, possible / unit

    def _refuse_outcome(self, row: int, checked: str) -> NoReturn:
        """Raises the error for a row that no outcome fits. `checked` names the columns that were compared."""
        rows = self.rows
        dynamics = self.game.dynamics
        cell = rows.cell[row]
        following = rows.successor[row]
        successors = dynamics.successor[dynamics.outcome_start[cell] : dynamics.outcome_start[cell + 1]]
        if following >= 0 and following not in successors:
            rows.fail(row + 1, None, rows.describe_jump(row))
        then = f", and next {self.game.describe(following)}" if following >= 0 and self.game.states > 1 else ""
        rows.fail(row, None, f"this {checked} has probability 0 when {rows.describe(row)}{then}")

    def _notes(self, by_spec: Mapping[str, np.ndarray]) -> Iterator[str]:
        """Yields notes on the log's numbers. `by_spec` has the spec's amounts in each row, given all that it shows."""
        for name in self.amounts:
            if name in self.rows.logged and self._is_averaged(name):
                yield "the draws have too many combinations to list each reward, so the log's rewards were not checked"
            elif name in self.rows.logged:
                yield from self._differences(name, by_spec[name])
            elif name in self.drawn:
                yield f"the log has no `{name}` column, so where chance decides it, its expected value stands in"
        luck = (by_spec["reward"] - self.game.reward.mean[self.rows.cell]).sum()
        if luck:
            yield f"chance added {luck:,.6g} to the log's total reward, and took as much from each regret"

    def _differences(self, name: str, by_spec: np.ndarray) -> Iterator[str]:
        """Yields a note if the log's amounts differ from the spec's by more than rounding."""
        excess = self.rows.logged[name] - by_spec
        differs = np.abs(excess) > rounding_error(by_spec)
        if differs.any():
            row = int(np.abs(excess * differs).argmax())
            place = self.rows.place(row, name)
            worst = f"{place} has {self.rows.logged[name][row]:.15g} for {by_spec[row]:.15g}"
            yield (
                f"{differs.sum():,} of the rows differ from the spec's {name}, by {excess.sum():,.6g} in all "
                f"({worst}); the log's own numbers are used, and other actions are credited with the spec's"
            )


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
    following: I1,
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
    """Finds the outcomes that lead to each row's `following` state, unless that is −1, and match the row best.

    It writes the likeliest of them, or −1 if there is none, to `likeliest`, and the mean of their `amounts` to `means`.
    """
    for row in range(len(cell)):
        first = outcome_start[cell[row]]
        end = outcome_start[cell[row] + 1]
        is_last = following[row] < 0
        least = np.inf
        for outcome in range(first, end):
            if is_last or successor[outcome] == following[row]:
                least = min(least, _mismatch(seen, row, possible, outcome))
        best = -1
        total = 0.0
        for outcome in range(first, end):
            follows = is_last or successor[outcome] == following[row]
            if follows and least < np.inf and _mismatch(seen, row, possible, outcome) <= least + _TIE:
                total += probability[outcome]
                if best < 0 or probability[outcome] > probability[best]:
                    best = outcome
                for each in range(len(amounts)):
                    means[each, row] += (amounts[each, outcome] - means[each, row]) * (probability[outcome] / total)
        likeliest[row] = best
