"""Reads a log of a spec's game, refusing any row that could not have happened."""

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

_YIELDS = ("reward", "duration", "signal")  # a log need not have these
_ROUNDING = 5e-3  # of the range of the outcomes in play: how far a logged number may be from the one that it shows
_TIE = 1e-12  # mismatches this close are equal but for rounding


def names_in(game: Game) -> list[str]:
    """What a log of the game has columns for."""
    return [*game.players, *(each.name for each in game.variables), *["step"] * bool(game.horizon), *_YIELDS]


def spec_log(table: Table, game: Game, headers: Mapping[str, str]) -> Log:
    """The log may start in any state, though an episode must start at its beginning."""
    return _Reader(table, game, headers).log()


class _Reader:
    def __init__(self, table: Table, game: Game, headers: Mapping[str, str]) -> None:
        self.table, self.game, self.headers = table, game, headers
        amounts = {"reward": game.reward, "duration": game.duration}
        self.amounts = {name: each for name, each in amounts.items() if each}
        self.drawn = {name: each.realised for name, each in self.amounts.items() if each.realised is not None}
        present = [name for name in self.amounts if self._has(name)]
        labels = [format_label(label) for actions in game.actions for label in actions.labels]
        values, self.summary_notes = without_summaries(table, [headers[name] for name in present], labels)
        self.logged = dict(zip(present, values, strict=True))
        self.state = state = self._states()
        self.actions = own, other = self._actions(0), self._actions(1)
        self.cell = game.dynamics.cell_start[state] + own * game.dynamics.columns[state] + other

    def log(self) -> Log:
        """A number in the log is used as it stands. The spec supplies only those that the log lacks."""
        outcome, expected = self._outcomes()
        by_spec = {name: each.mean[self.cell] for name, each in self.amounts.items()} | expected
        values = by_spec | self.logged
        duration = values.get("duration", np.ones(len(self.table)))
        if duration.min() < 0 or not duration.any():
            self._fail(duration.argmin(), "duration", "a duration must be positive")
        notes = (*self.summary_notes, *self._notes(by_spec))
        return Log(self.game, self.state, self.actions, outcome, values["reward"], duration, notes)

    def _has(self, name: str) -> bool:
        """A column that was named with --column has to be there."""
        return self.headers[name] in self.table or self.headers[name] != name

    def _states(self) -> np.ndarray:
        """Narrows down the states by one column after another."""
        of_state, of_row = np.zeros(self.game.states, np.int64), np.zeros(len(self.table), np.int64)
        for name, codes, logged in self._state_columns():
            values, position = np.unique(codes, return_inverse=True)
            groups, of_state = np.unique(of_state * len(values) + position, return_inverse=True)
            at = np.searchsorted(values, logged).clip(max=len(values) - 1)
            wanted = of_row * len(values) + at
            of_row = np.searchsorted(groups, wanted).clip(max=len(groups) - 1)
            if (wrong := (values[at] != logged) | (groups[of_row] != wanted)).any():
                self._fail(wrong.argmax(), name, "the game never reaches the state in this row")
        return np.argsort(of_state)[of_row]

    def _state_columns(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each one's name, and its code in each state and in each row."""
        game, table = self.game, self.table
        if game.horizon and game.step is not None:
            step, length = np.arange(len(table)) % game.horizon, f"episodes have {game.horizon} steps"
            if self._has("step") and (wrong := table.indices(self.headers["step"], range(game.horizon)) != step).any():
                self._fail(wrong.argmax(), "step", f"step {step[wrong.argmax()]} comes here, as {length}")
            if len(table) % game.horizon:
                self._fail(len(table) - 1, None, f"the log ends inside an episode; {length}")
            yield "step", game.step, step
        for variable, codes in zip(game.variables, game.valuation.T, strict=True):
            if self._has(variable.name) or np.ptp(codes):
                first = variable.values.start if isinstance(variable.values, range) else 0
                yield variable.name, codes, first + table.indices(self.headers[variable.name], variable.values)

    def _actions(self, seat: int) -> np.ndarray:
        actions, state = self.game.actions[seat], self.state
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
        """The likeliest outcome that fits each row, and what those that fit yield on average."""
        dynamics, rows, checks = self.game.dynamics, len(self.table), dict(self._checks())
        seen = np.array([each for each, _ in checks.values()]).reshape(-1, rows)
        possible, yields = (
            np.array(each).reshape(-1, len(dynamics.successor))
            for each in ([each for _, each in checks.values()], [*self.drawn.values()])
        )
        outcome, means = np.zeros(rows, np.int64), np.zeros((len(yields), rows))
        outcomes = dynamics.outcome_start, dynamics.successor, dynamics.probability
        call = _explain(self.state, self.cell, *outcomes, seen, possible, yields, outcome, means)
        in_background([call])
        if outcome.min() < 0:
            self._refuse_outcome(int(np.argmax(outcome < 0)), " and ".join(checks))
        return outcome, dict(zip(self.drawn, means, strict=True))

    def _checks(self) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        """What else the log shows of the outcome: in each row and for each outcome, scaled so that 1 is a mismatch."""
        for name in (name for name in self.drawn if name in self.logged):
            allowance = self._allowance(self.logged[name], self.drawn[name])
            yield name, (self.logged[name] / allowance, self.drawn[name] / allowance)
        if (signal := self.game.signal) and self._has("signal"):
            labels, header = np.array(signal.labels, object), self.headers["signal"]
            if all(isinstance(each, float) for each in labels):
                logged = self.table.numbers(header)
                possible = labels.astype(float)[signal.index]
                allowance = self._allowance(logged, possible)
                yield "signal", (logged / allowance, possible / allowance)
            else:
                yield "signal", (2.0 * self.table.indices(header, labels.tolist()), 2.0 * signal.index)

    def _allowance(self, logged: np.ndarray, possible: np.ndarray) -> float:
        """How far a logged number may be from an outcome's. Actions that the log never plays have no say in it.

        Args:
            logged: float64 [row].
            possible: float64 [outcome].
        """
        is_played = np.bincount(self.cell, minlength=self.game.cells) > 0
        in_play = possible[is_played[group_of_items(self.game.dynamics.outcome_start)]]
        place = last_place(logged)
        decimals = place / 2 if place < 1 else 0.0
        return float(max(_ROUNDING * np.ptp(in_play), decimals) + rounding_error(np.abs(in_play).max())) or _ROUNDING

    def _refuse_outcome(self, row: int, checked: str) -> NoReturn:
        dynamics, cell, following = self.game.dynamics, self.cell[row], row + 1 < len(self.table)
        facts = self.game.describe(self.state[row], *(played[row] for played in self.actions))
        successors = dynamics.successor[dynamics.outcome_start[cell] : dynamics.outcome_start[cell + 1]]
        if following and self.state[row + 1] not in successors:
            self._fail(row + 1, None, f"{self._where(row + 1)} has probability 0 after the row before, with {facts}")
        then = f", and next {self._where(row + 1)}" if following and self.game.states > 1 else ""
        self._fail(row, None, f"this {checked} has probability 0 when {facts}{then}")

    def _notes(self, by_spec: Mapping[str, np.ndarray]) -> Iterator[str]:
        """`by_spec` has the spec's reward and duration for each row, given all that the row shows."""
        for name in self.amounts:
            if name in self.logged:
                yield from self._differences(name, by_spec[name])
            elif name in self.drawn:
                yield f"the log has no `{name}` column, so where chance decides it, its expected value stands in"
        if luck := (by_spec["reward"] - self.game.reward.mean[self.cell]).sum():
            yield f"chance added {luck:,.6g} to the log's total reward, and took as much from each regret"

    def _differences(self, name: str, by_spec: np.ndarray) -> Iterator[str]:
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
    """How far the row's scaled numbers are from the outcome's, in all; infinite if any is too far."""
    total = 0.0
    for check in range(len(seen)):
        distance = abs(seen[check, row] - possible[check, outcome])
        total += distance if distance <= 1 else np.inf
    return total


@routine
def _explain(
    state: I1,
    cell: I1,
    outcome_start: I1,
    successor: N1,
    probability: F1,
    seen: F2,
    possible: F2,
    yields: F2,
    likeliest: I1,
    means: F2,
) -> None:
    """Over the outcomes that fit each row best: the likeliest, or −1 if none fits, and the means of their yields."""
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
                best = outcome if best < 0 or probability[outcome] > probability[best] else best
                for each in range(len(yields)):
                    means[each, row] += (yields[each, outcome] - means[each, row]) * (probability[outcome] / total)
        likeliest[row] = best
