"""Reduces a log to counts, so that the cost of a likelihood does not depend on the number of rows.

The rows of one cell make a *stratum*. The last rows of runs make strata of their own, since they show no next state,
and so do the first states of an episodic log's runs. Within a stratum, a *category* is a set of outcomes that the log's
columns cannot tell apart. Given the number of rows in a stratum, its counts are multinomial.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import outcomes_of
from gamelang.model.game import Game, format_label
from gamelang.play.logs.grouping import number_keys, positions_among
from gamelang.play.logs.spec_logs import allowance
from gamelang.play.logs.spec_rows import SpecRows
from gamelang.tables.numerals import last_place, rounding_error

START = -1  # stands for the cell, in the stratum of first states


class Events(NamedTuple):
    """What a log shows of some rows, or would show of some outcomes. Every array has an entry for each of those."""

    stratum: np.ndarray
    successor: np.ndarray  # -1 where it is not seen
    columns: dict[str, np.ndarray]  # the reward, the duration and the signal, as far as the log has them


class Prediction(NamedTuple):
    """What one game says of the categories."""

    probability: np.ndarray  # float64 [category], given the stratum
    unlisted: float  # the expected number of rows whose outcome is in no category
    means: dict[str, np.ndarray]  # for each averaged column, float64 [category]
    variances: dict[str, np.ndarray]  # likewise


class Counts:
    """The counts of a log's rows by category.

    Args:
        rows: The log.
        games: The spec's game for several values of the params. Their outcomes together define the categories.
        close_pairs: Pairs of games whose params all differ a little. They show which amounts move with the params.

    Attributes:
        cell: int [stratum], each stratum's cell, or `START`.
        size: int [stratum], its number of rows.
        stratum: int [category], in ascending order.
        count: int [category].
        category_of_row: int [row]. In an episodic log, an entry for each run's first state follows the rows.
        averaged: The log's columns that are not matched to outcomes, so that only their means can be fitted.
        notes: What the user should know about that.

    Raises:
        GamelangError: If a row is impossible in all the games.
    """

    def __init__(self, rows: SpecRows, games: Iterable[Game], close_pairs: Iterable[tuple[Game, Game]]) -> None:
        self.rows = rows
        self.notes: list[str] = []
        self.averaged: dict[str, np.ndarray] = {}
        self._signal_codes: dict[object, int] = {}
        self._has_signal = rows.game.signal is not None and rows.has("signal")
        self._splits: list[_Split] = []
        self._latest: tuple[Events, np.ndarray] | None = None  # the last outcomes that were classified, and how

        stratum_of_row = self._find_strata()
        moving = {name for pair in close_pairs for name in self._moving_columns(*pair)}
        if rows.game.averages_rewards:  # a logged reward is then a draw, where the game has only its mean
            moving.add("reward")
        possible = self._possible_outcomes(games, moving)
        logged = self._logged_events(stratum_of_row)
        self._keys, category = np.unique(self._key(possible), return_inverse=True)
        self.category_of_row = self._classify(logged)
        self.refuse_rows(self.category_of_row < 0)
        for name in logged.columns:
            if name in moving:
                self.averaged[name] = logged.columns[name]
            else:
                category = self._split_by(name, possible, category, logged)

        _, examples = np.unique(category, return_index=True)
        self.stratum = possible.stratum[examples]
        self.count = np.bincount(self.category_of_row, minlength=len(examples))
        self._successor = possible.successor[examples]
        self._shown = {split.name: possible.columns[split.name][examples] for split in self._splits}

    def predict(self, game: Game) -> Prediction:
        """Returns the probability of each category in a game, and the moments there of each averaged column."""
        outcomes, probability = self._outcomes(game)
        if self._latest is None or not _are_equal(outcomes, self._latest[0], self._shown):
            self._latest = (outcomes, self._classify(outcomes))
        bins = self._latest[1] + 1  # outcomes with no category go in bin 0

        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(bins, weights, minlength=len(self.count) + 1)[1:]

        by_category = total(probability)
        is_unlisted = bins == 0
        unlisted = float(probability[is_unlisted] @ self.size[outcomes.stratum[is_unlisted]])
        divisor = np.where(by_category > 0, by_category, 1.0)
        means = {}
        variances = {}
        for name in self.averaged:
            values = outcomes.columns[name]
            means[name] = total(probability * values) / divisor
            variances[name] = total(probability * np.square(values - means[name][bins - 1])) / divisor
        return Prediction(by_category, unlisted, means, variances)

    def refuse_rows(self, is_impossible: np.ndarray) -> None:
        """Raises an error that names the first impossible row, if any is. The mask is like `category_of_row`."""
        rows = self.rows
        impossible = np.flatnonzero(is_impossible)
        if not len(impossible):
            return
        others = f" (and so have {len(impossible) - 1:,} more)" if len(impossible) > 1 else ""
        advice = "no values of the params were found that allow the whole log"
        if len(rows.run_start) == 2 and rows.game.states > 1:
            advice += "; if it holds several trajectories, name their column with --run"
        row = int(impossible[0])
        if row >= len(rows):
            rows.fail(rows.run_start[row - len(rows)], None, f"this first state has probability 0{others}; {advice}")
        if self.category_of_row[row] < 0 or not self._splits:
            rows.fail(row + 1, None, f"{rows.describe_jump(row)}{others}; {advice}")
        shown = self.describe_category(self.category_of_row[row])
        rows.fail(row, None, f"{shown} has probability 0 when {rows.describe(row)}{others}; {advice}")

    def describe_stratum(self, stratum: int) -> str:
        """Describes a stratum's state and actions. A player that has no choice there is left out."""
        cell = self.cell[stratum]
        if cell == START:
            return "the start"
        game = self.rows.game
        dynamics = game.dynamics
        state = int(np.searchsorted(dynamics.cell_start, cell, side="right")) - 1
        row, column = divmod(int(cell - dynamics.cell_start[state]), int(dynamics.columns[state]))
        played = (row if dynamics.rows[state] > 1 else None, column if dynamics.columns[state] > 1 else None)
        text = game.describe(state, *played) or "every stage"
        return f"{text}, last in a run" if self._is_last[stratum] else text

    def describe_category(self, category: int) -> str:
        """Describes what the rows of a category show, as in `next queue = 3, reward = 1.7`."""
        game = self.rows.game
        successor = self._successor[category]
        parts = [f"next {game.describe(successor)}"] if successor >= 0 and game.states > 1 else []
        if self.cell[self.stratum[category]] == START:
            return game.describe(successor)
        for name, values in self._shown.items():
            if name == "signal" and self._signal_codes:
                parts.append(f"signal = {format_label(list(self._signal_codes)[int(values[category])])}")
            else:
                parts.append(f"{name} = {values[category]:.10g}")
        return ", ".join(parts)

    def _find_strata(self) -> np.ndarray:
        """Sets `cell` and `size`, and returns the stratum of each row."""
        rows = self.rows
        is_last = (rows.successor < 0) & (rows.game.states > 1)
        present, stratum_of_row, self.size = number_keys(2 * rows.cell + is_last)
        self.cell = present // 2
        self._is_last = present % 2 == 1
        if rows.game.horizon:
            self.cell = np.append(self.cell, START)
            self.size = np.append(self.size, len(rows.run_start) - 1)
        return stratum_of_row

    def _logged_events(self, stratum_of_row: np.ndarray) -> Events:
        rows = self.rows
        columns = dict(rows.logged)
        if self._signal_codes:
            labels: list = list(self._signal_codes)
            columns["signal"] = rows.indices("signal", labels).astype(float)
        elif self._has_signal:
            columns["signal"] = rows.numbers("signal")
        successor = rows.successor if rows.game.states > 1 else rows.state
        return self._with_starts(Events(stratum_of_row, successor, columns), rows.state[rows.run_start[:-1]])

    def _outcomes(self, game: Game) -> tuple[Events, np.ndarray]:
        """Returns the outcomes that a game gives the strata, and their probabilities."""
        dynamics = game.dynamics
        cells = self.cell[self.cell != START]
        outcomes = outcomes_of(dynamics, cells)
        stratum = np.repeat(np.arange(len(cells)), dynamics.outcome_start[cells + 1] - dynamics.outcome_start[cells])
        successor = np.where(self._is_last[stratum], -1, dynamics.successor[outcomes])
        columns = {name: getattr(game, name).at(cells[stratum], outcomes) for name in self.rows.logged}
        if self._has_signal and game.signal:
            columns["signal"] = self._signal_numbers(game.signal.labels)[game.signal.index[outcomes]]

        starts = np.flatnonzero(game.start) if game.horizon else np.zeros(0, np.int64)
        probability = np.append(dynamics.probability[outcomes], game.start[starts])
        return self._with_starts(Events(stratum, successor, columns), starts), probability

    def _signal_numbers(self, labels: tuple) -> np.ndarray:
        """Returns a number for each value of a signal: the value itself if it is real, and otherwise a code."""
        if all(isinstance(label, float) for label in labels):
            return np.array(labels)
        return np.array([self._signal_codes.setdefault(label, len(self._signal_codes)) for label in labels], float)

    def _with_starts(self, events: Events, states: np.ndarray) -> Events:
        """Appends first states to the events of an episodic game. Other logs may start anywhere."""
        if not self.rows.game.horizon:
            return events
        blank = np.zeros(len(states))
        stratum = np.full(len(states), len(self.cell) - 1)
        return _joined([events, Events(stratum, states, dict.fromkeys(events.columns, blank))])

    def _moving_columns(self, first: Game, second: Game) -> Iterator[str]:
        """Yields the columns whose values differ between two games with nearly the same params.

        So small a change in probabilities alone might add a value or remove one, by underflow, but hardly both.
        """
        before = self._outcomes(first)[0].columns
        after = self._outcomes(second)[0].columns
        for name in before:
            are_labels = name == "signal" and bool(self._signal_codes)
            is_nested = np.isin(before[name], after[name]).all() or np.isin(after[name], before[name]).all()
            if not (are_labels or is_nested):
                yield name

    def _possible_outcomes(self, games: Iterable[Game], moving: set[str]) -> Events:
        """Returns the outcomes of all the games. A game that differs from another only in `moving` is skipped."""
        found: list[Events] = []
        for game in games:
            outcomes, _ = self._outcomes(game)
            if not any(_are_equal(outcomes, earlier, outcomes.columns.keys() - moving) for earlier in found):
                found.append(outcomes)
        return _joined(found)

    def _key(self, events: Events) -> np.ndarray:
        """Numbers each pair of a stratum and a next state. States that the log's game lacks share a number."""
        states = self.rows.game.states
        return events.stratum * (states + 2) + np.minimum(events.successor, states) + 1

    def _classify(self, events: Events) -> np.ndarray:
        """Returns the category of each event, or -1 if it has none."""
        category = positions_among(self._keys, self._key(events))
        for split in self._splits:
            category = split.apply(category, events.columns[split.name])
        return category

    def _split_by(self, name: str, possible: Events, category: np.ndarray, logged: Events) -> np.ndarray:
        """Divides the categories by a column, if every row fits an outcome. Returns those of the possible outcomes."""
        rows = self.rows
        column = logged.columns[name]
        are_labels = name == "signal" and bool(self._signal_codes)
        split = _Split.of(name, category, possible.columns[name], column, are_labels)
        category_of_row = split.apply(self.category_of_row, column)
        misfits = np.flatnonzero(category_of_row < 0)
        if len(misfits) and are_labels:
            rows.fail(misfits[0], name, f"this signal has probability 0 when {rows.describe(misfits[0])}")
        if len(misfits):
            example = f"{rows.place(misfits[0], name)} has {column[misfits[0]]:.15g}"
            self.notes.append(
                f"in {len(misfits):,} of the rows the {name} fits no outcome of the spec ({example}), so only its mean "
                "is used; if a param decides it, fit that too"
            )
            self.averaged[name] = column
            return category
        if split.category[-1] == category.max():  # nothing is divided
            return category
        self._splits.append(split)
        self.category_of_row = category_of_row
        return split.apply(category, possible.columns[name])


@dataclass(frozen=True)
class _Split:
    """Divides categories by the value of a column.

    Attributes:
        name: The column.
        pairs: The possible pairs of an old category and a value, in order. They are complex numbers, which NumPy sorts
            by their real parts first.
        category: int [pair], the new category of each.
        allowance: How far a value may be from that of its pair.
    """

    name: str
    pairs: np.ndarray
    category: np.ndarray
    allowance: float

    @classmethod
    def of(cls, name: str, old: np.ndarray, possible: np.ndarray, logged: np.ndarray, are_labels: bool) -> "_Split":
        """Makes the split for outcomes in the categories `old`. Values that the log rounds alike stay together."""
        pairs = np.unique(old + 1j * possible)
        place = last_place(logged)
        resolution = max(0.999 * place if place < 1 else 0.0, rounding_error(np.abs(possible).max()))
        is_new = (np.diff(pairs.real) > 0) | (np.diff(pairs.imag) > resolution)
        category = np.append(0, np.cumsum(is_new))
        return cls(name, pairs, category, 0.0 if are_labels else allowance(logged, possible))

    def apply(self, old: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Returns the new category of each event, by the nearest value in its old one, or -1 if none is near."""
        above = np.searchsorted(self.pairs, old + 1j * values).clip(max=len(self.pairs) - 1)
        below = (above - 1).clip(min=0)

        def distance(index: np.ndarray) -> np.ndarray:
            return np.where(self.pairs.real[index] == old, np.abs(self.pairs.imag[index] - values), np.inf)

        nearest = np.where(distance(below) < distance(above), below, above)
        return np.where(distance(nearest) <= self.allowance, self.category[nearest], -1)


def _are_equal(first: Events, second: Events, columns: Iterable[str]) -> bool:
    """Returns whether two lists of events agree in their strata, their next states and some columns."""
    pairs = [(first.stratum, second.stratum), (first.successor, second.successor)]
    pairs += [(first.columns[name], second.columns[name]) for name in columns]
    return all(np.array_equal(*pair) for pair in pairs)


def _joined(parts: list[Events]) -> Events:
    return Events(
        stratum=np.concatenate([part.stratum for part in parts]),
        successor=np.concatenate([part.successor for part in parts]),
        columns={name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns},
    )
