"""Reads a log of a spec's game, refusing any row that could not have happened."""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from gamelang.audits.logs import Log
from gamelang.errors import GamelangError, listing, printable
from gamelang.jit import F1, F2, I1, N1, routine
from gamelang.model.game import Game, Quantity, show
from gamelang.tables.records import Table
from gamelang.threads import in_background

_YIELDS = ("reward", "duration", "signal")  # a log need not have these
_ROUNDING = 5e-3  # of a quantity's range: how far a logged number may be from the spec's


def names_in(game: Game) -> list[str]:
    """What a log of the game has columns for."""
    return [*game.players, *(each.name for each in game.variables), *["step"] * bool(game.horizon), *_YIELDS]


def spec_log(table: Table, game: Game, headers: Mapping[str, str]) -> Log:
    """The log may start in any state, though an episode must start at its beginning."""
    return _Reader(table, game, headers).log()


class _Reader:
    def __init__(self, table: Table, game: Game, headers: Mapping[str, str]) -> None:
        self.table, self.game, self.headers = table, game, headers
        self.state = state = self._states()
        self.actions = own, other = self._actions(0), self._actions(1)
        self.cell = game.dynamics.cell_start[state] + own * game.dynamics.columns[state] + other
        amounts = {"reward": game.reward, "duration": game.duration}
        self.amounts = {name: each for name, each in amounts.items() if each}
        self.drawn = {name: each.realised for name, each in self.amounts.items() if each.realised is not None}
        self.logged = {name: table.numbers(headers[name]) for name in self.amounts if self._has(name)}

    def log(self) -> Log:
        outcome, expected = self._outcomes()
        values = {name: each.mean[self.cell] for name, each in self.amounts.items()}
        values |= {name: self.logged.get(name, expected[name]) for name in self.drawn}
        duration = values.get("duration", np.ones(len(self.table)))
        return Log(self.game, self.state, self.actions, outcome, values["reward"], duration, (*self._notes(values),))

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
            problem = f"`{show(actions.labels[label[row]])}` is not available when {self._where(row)}"
            self._fail(row, actions.player, f"{problem}; the choices are {listing(actions.available(state[row]))}")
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
            allowance = _allowance(self.amounts[name])
            yield name, (self.logged[name] / allowance, self.drawn[name] / allowance)
        if (signal := self.game.signal) and self._has("signal"):
            labels, header = np.array(signal.labels, object), self.headers["signal"]
            if all(isinstance(each, float) for each in labels):
                allowance = _allowance(Quantity(labels.astype(float)))
                yield "signal", (self.table.numbers(header) / allowance, labels.astype(float)[signal.index] / allowance)
            else:
                yield "signal", (2.0 * self.table.indices(header, labels.tolist()), 2.0 * signal.index)

    def _refuse_outcome(self, row: int, checked: str) -> NoReturn:
        dynamics, cell, following = self.game.dynamics, self.cell[row], row + 1 < len(self.table)
        facts = self.game.describe(self.state[row], *(played[row] for played in self.actions))
        successors = dynamics.successor[dynamics.outcome_start[cell] : dynamics.outcome_start[cell + 1]]
        if following and self.state[row + 1] not in successors:
            self._fail(row + 1, None, f"{self._where(row + 1)} has probability 0 after the row before, with {facts}")
        then = f", and next {self._where(row + 1)}" if following and self.game.states > 1 else ""
        self._fail(row, None, f"this {checked} has probability 0 when {facts}{then}")

    def _notes(self, values: Mapping[str, np.ndarray]) -> Iterator[str]:
        for name, quantity in self.amounts.items():
            if name in self.drawn and name not in self.logged:
                yield f"the log has no `{name}` column, so where chance decides it, its expected value stands in"
            if name in self.logged and (wrong := np.abs(self.logged[name] - values[name]) > _allowance(quantity)).any():
                place = self.table.place(int(wrong.argmax()), self.headers[name])
                yield f"{place} differs from the spec's {name}, which is used ({wrong.sum():,} of the rows differ)"
        if luck := (values["reward"] - self.game.reward.mean[self.cell]).sum():
            yield f"chance added {luck:,.6g} to the log's total reward, and took as much from each regret"

    def _where(self, row: int) -> str:
        return self.game.describe(self.state[row])

    def _fail(self, row: int | np.integer, name: str | None, problem: str) -> NoReturn:
        raise GamelangError(f"{self.table.place(int(row), self.headers[name] if name else '')}: {printable(problem)}")


def _allowance(quantity: Quantity) -> float:
    return _ROUNDING * (float(np.ptp(quantity.bounds)) or abs(quantity.bounds[0]) or 1.0)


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
    """Over the outcomes that fit each row: the likeliest, or −1 if none does, and the means of what they yield."""
    for row in range(len(state)):
        best, total = -1, 0.0
        for outcome in range(outcome_start[cell[row]], outcome_start[cell[row] + 1]):
            fits = row + 1 == len(state) or successor[outcome] == state[row + 1]
            for check in range(len(seen)):
                fits &= abs(seen[check, row] - possible[check, outcome]) <= 1
            if fits:
                total += probability[outcome]
                best = outcome if best < 0 or probability[outcome] > probability[best] else best
                for each in range(len(yields)):
                    means[each, row] += (yields[each, outcome] - means[each, row]) * (probability[outcome] / total)
        likeliest[row] = best
