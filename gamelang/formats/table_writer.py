"""Writes the transitions and rewards of a large game as .game source that looks them up in tables of numbers.

Such source is hard to read, but it compiles far more quickly than a `match` arm for each case. It works out the index
of the cell from the state and the actions, draws one of the cell's outcomes, and indexes the tables with those two.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gamelang.formats import cases, source
from gamelang.formats.match_writer import MatchWriter, declared_quantities
from gamelang.model.dynamics import cell_actions, cells_of
from gamelang.model.game import Game, Label, Quantity, Signal
from gamelang.support import limits

_BYTES_PER_ENTRY = 3  # the least that an entry of a table takes, as in "0, "
_SPARSEST = 100  # codes closer together than this keep their gaps, which spares a `match`


class TableWriter:
    """Writes the declarations of a game's stage as look-ups in tables."""

    def __init__(self, declarations: MatchWriter) -> None:
        """`declarations` is the writer that declares the players and the state variables, whose names are used here."""
        self._game = declarations.game
        self._players = declarations.players
        self._variables = declarations.variables
        self._label = declarations.label
        self._cells = cells_of(self._game.dynamics, np.flatnonzero(declarations.in_play))  # those that are played
        self._lets: list[str] = []
        self._taken = {*self._players, *self._variables, *_text_labels(self._game)}
        self._cell = self._new_name("cell")
        self._outcome = self._new_name("outcome")

    def stage(self) -> Iterator[list[str]]:
        """Yields the lines of each section: the draw, the transitions, the rewards, the signal, and the tables."""
        game = self._game
        yield self._draw()
        yield [
            f"transition {name} = {self._next_value(name, variable.values, codes)}"
            for name, variable, codes in zip(self._variables, game.variables, game.valuation.T, strict=True)
        ]
        quantities = declared_quantities(game, self._players)
        yield [f"{head} = {self._quantity(head, quantity)}" for head, quantity in quantities.items()]
        if game.signal:
            yield [f"signal = {self._signal(game.signal)}"]
        yield self._lets

    def _draw(self) -> list[str]:
        """The lines that find the cell, and draw one of its outcomes."""
        index = self._new_name("k")
        first = self._add_table("first_outcome", self._game.dynamics.outcome_start)
        chance = self._add_table("chance_of", self._game.dynamics.probability)
        outcomes = f"{first}[{self._cell}]..{first}[{self._cell} + 1] - 1"
        return [
            "# A cell is a state with an action of each player. The tables below say what can happen in each.",
            f"let {self._cell} = {self._cell_index()}",
            f"chance {self._outcome} = weighted({index}: {chance}[{index}] for {index} in {outcomes})",
        ]

    def _cell_index(self) -> str:
        """Writes an expression for the index of the current cell.

        The subjects are the digits of a mixed-radix number. After each digit, the combinations that occur are numbered
        afresh, without gaps, so that the tables stay small.
        """
        rank = np.zeros(len(self._cells), np.int64)  # of each cell's combination of the subjects so far
        expression = ""  # which computes that rank
        for name, values, codes in self._subjects():
            digits = np.unique(codes)
            if digits[-1] - digits[0] < _SPARSEST * len(digits):
                digits = np.arange(digits[0], digits[-1] + 1)
            combined = rank * len(digits) + np.searchsorted(digits, codes)
            occurring, new_rank = np.unique(combined, return_inverse=True)
            if new_rank.max() == rank.max():
                continue  # this subject tells no more cells apart

            term = self._digit(name, values, digits)
            if expression:
                factor = expression if expression.isidentifier() else f"({expression})"
                term = f"{factor} * {len(digits)} + {term}"
            has_gaps = occurring[-1] + 1 != len(occurring)
            expression = self._close_gaps(name, term, occurring) if has_gaps else term
            rank = new_rank

        cell_of_rank = self._cells[np.argsort(rank)]
        if (cell_of_rank == np.arange(len(rank))).all():
            return expression or "0"
        return f"{self._add_table('cells', cell_of_rank)}[{expression}]"

    def _subjects(self) -> Iterator[tuple[str, Sequence[Label], np.ndarray]]:
        """Yields all that a cell depends on: each subject's name, its values, and its code in each played cell."""
        game = self._game
        state, *positions = (each[self._cells] for each in cell_actions(game.dynamics))
        if game.step is not None:
            yield "step", range(game.states), game.step[state]
        for name, variable, codes in zip(self._variables, game.variables, game.valuation.T, strict=True):
            yield name, variable.values, codes[state]
        for name, actions, position in zip(self._players, game.actions, positions, strict=True):
            yield name, actions.labels, actions.index(state, position)

    def _digit(self, name: str, values: Sequence[Label], codes: np.ndarray) -> str:
        """Writes an expression for the position of a subject's code among `codes`, which ascend."""
        if name in self._variables and all(isinstance(value, str) for value in values):
            positions = self._add_table(f"{name} position", np.searchsorted(codes, np.arange(len(values))))
            return f"{positions}[{name}]"

        labels = [code if isinstance(values, range) else values[code] for code in codes.tolist()]
        first = labels[0]
        if isinstance(first, int) and labels == list(range(first, first + len(labels))):
            return source.add_integer(name, -first)
        return cases.match([name], [((self._label(label),), str(index)) for index, label in enumerate(labels)])

    def _close_gaps(self, name: str, term: str, occurring: np.ndarray) -> str:
        """Declares a `let` for the position of a term among the values that it takes, and returns its name."""
        largest = int(occurring[-1])
        limits.require("source", _BYTES_PER_ENTRY * largest, "the source would pass {} bytes", "or write .npz")
        ranks = self._add_table(f"by {name}", np.searchsorted(occurring, np.arange(largest + 1)))
        return self._add_let(f"up to {name}", f"{ranks}[{term}]")

    def _quantity(self, head: str, quantity: Quantity) -> str:
        if quantity.realised is None:
            return f"{self._add_table(f'{head} table', quantity.mean)}[{self._cell}]"
        return f"{self._add_table(f'{head} table', quantity.realised)}[{self._outcome}]"

    def _next_value(self, name: str, values: Sequence[Label], codes: np.ndarray) -> str:
        """Writes an expression for the next value of a state variable, given int [state], its code in each state."""
        table = self._add_table(f"next {name}", codes[self._game.dynamics.successor])
        code = f"{table}[{self._outcome}]"
        if isinstance(values, range):
            return code
        return f"[{cases.join_wrapped(map(self._label, values))}][{code}]"

    def _signal(self, signal: Signal) -> str:
        code = f"{self._add_table('signals', signal.index)}[{self._outcome}]"
        return cases.match([code], [((str(index),), self._label(label)) for index, label in enumerate(signal.labels)])

    def _add_table(self, name: str, values: np.ndarray) -> str:
        """Declares a list of numbers, and returns the name that it got."""
        entries = source.numbers(values, fractions=False) if values.dtype == float else map(str, values.tolist())
        return self._add_let(name, f"[{cases.join_wrapped(entries)}]")

    def _add_let(self, name: str, value: str) -> str:
        name = self._new_name(name)
        self._lets.append(f"let {name} = {value}")
        return name

    def _new_name(self, text: str) -> str:
        name = source.name(text, self._taken)
        self._taken.add(name)
        return name


def _text_labels(game: Game) -> set[str]:
    """The labels that are text, which a new name must not hide."""
    labels: list[Label | float] = [*game.actions[0].labels, *game.actions[1].labels]
    if game.signal:
        labels += game.signal.labels
    for variable in game.variables:
        if not isinstance(variable.values, range):
            labels += variable.values
    return {label for label in labels if isinstance(label, str)}
