"""The stage of a large game as tables of numbers, which compile far more quickly than a `match` arm for each case."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gamelang.formats import cases, source
from gamelang.model.dynamics import cell_actions
from gamelang.model.game import Game, Label, Quantity, Signal
from gamelang.support import limits

_BYTES_PER_ENTRY = 3
_SPARSEST = 100  # codes closer together than this keep their gaps, which spares a `match`


class Lookups:
    def __init__(self, game: Game, names: Sequence[str], label: Callable[[Label | float], str]) -> None:
        """`names` are those of the players and then the state variables."""
        self.game, self.names, self.label = game, names, label
        self.lets: list[str] = []
        domains = [each.labels for each in (*game.actions, game.signal) if each]
        domains += [each.values for each in game.variables if not isinstance(each.values, range)]
        self.taken = {*names, *(each for domain in domains for each in domain if isinstance(each, str))}
        self.cell, self.outcome = self.fresh("cell"), self.fresh("outcome")

    def sections(self) -> Iterator[list[str]]:
        game, cell, outcome, each = self.game, self.cell, self.outcome, self.fresh("k")
        first = self.table("first_outcome", game.dynamics.outcome_start)
        outcomes = f"{first}[{cell}]..{first}[{cell} + 1] - 1"
        chance = self.table("chance_of", game.dynamics.probability)
        yield [
            "# A cell is a state with an action of each player. The tables below say what can happen in each.",
            f"let {cell} = {self.cell_number()}",
            f"chance {outcome} = weighted({each}: {chance}[{each}] for {each} in {outcomes})",
        ]
        yield [
            f"transition {name} = {self.successor(name, variable.values, codes)}"
            for name, variable, codes in zip(self.names[2:], game.variables, game.valuation.T, strict=True)
        ]
        quantities = {
            f"reward {self.names[0]}": game.reward,
            f"reward {self.names[1]}": game.opponent_reward,
            "duration": game.duration,
        }
        yield [f"{head} = {self.quantity(head, each)}" for head, each in quantities.items() if each]
        yield [f"signal = {self.signal(game.signal)}"] if game.signal else []
        yield self.lets

    def cell_number(self) -> str:
        """Takes in one subject at a time, numbering only the combinations that occur, so that the tables stay small."""
        number, text = np.zeros(self.game.cells, np.int64), ""
        for name, values, codes in self.subjects():
            used = np.unique(codes)
            if used[-1] - used[0] < _SPARSEST * len(used):
                used = np.arange(used[0], used[-1] + 1)
            present, finer = np.unique(number * len(used) + np.searchsorted(used, codes), return_inverse=True)
            if finer.max() == number.max():
                continue
            term = self.position(name, values, used)
            if text:
                term = f"{text if text.isidentifier() else f'({text})'} * {len(used)} + {term}"
            number, text = finer, term if present[-1] + 1 == len(present) else self.ranked(name, term, present)
        order = np.argsort(number)
        return (text or "0") if (order == np.arange(len(order))).all() else f"{self.table('cells', order)}[{text}]"

    def subjects(self) -> Iterator[tuple[str, Sequence[Label], np.ndarray]]:
        """What a cell depends on: each name, its values, and its code in every cell."""
        game = self.game
        state, *played = cell_actions(game.dynamics)
        if game.step is not None:
            yield "step", range(game.states), game.step[state]
        for name, variable, codes in zip(self.names[2:], game.variables, game.valuation.T, strict=True):
            yield name, variable.values, codes[state]
        for seat, actions in enumerate(game.actions):
            yield self.names[seat], actions.labels, actions.index(state, played[seat])

    def position(self, name: str, values: Sequence[Label], used: np.ndarray) -> str:
        """The position of a subject's code among those used."""
        if name in self.names[2:] and all(isinstance(value, str) for value in values):
            return f"{self.table(f'{name} position', np.searchsorted(used, np.arange(len(values))))}[{name}]"
        labels = [code if isinstance(values, range) else values[code] for code in used.tolist()]
        first = labels[0]
        if isinstance(first, int) and labels == list(range(first, first + len(labels))):
            return f"{name} {'-' if first > 0 else '+'} {abs(first)}" if first else name
        return cases.match([name], [((self.label(value),), str(index)) for index, value in enumerate(labels)])

    def ranked(self, name: str, term: str, present: np.ndarray) -> str:
        """The name of the term's position among the values that it takes."""
        limits.require("source", _BYTES_PER_ENTRY * int(present[-1]), "the source would pass {} bytes", "or write .npz")
        ranks = self.table(f"by {name}", np.searchsorted(present, np.arange(present[-1] + 1)))
        return self.let(f"up to {name}", f"{ranks}[{term}]")

    def quantity(self, head: str, quantity: Quantity) -> str:
        if quantity.realised is None:
            return f"{self.table(f'{head} table', quantity.mean)}[{self.cell}]"
        return f"{self.table(f'{head} table', quantity.realised)}[{self.outcome}]"

    def successor(self, name: str, values: Sequence[Label], codes: np.ndarray) -> str:
        code = f"{self.table(f'next {name}', codes[self.game.dynamics.successor])}[{self.outcome}]"
        return code if isinstance(values, range) else f"[{cases.filled(map(self.label, values))}][{code}]"

    def signal(self, signal: Signal) -> str:
        code = f"{self.table('signals', signal.index)}[{self.outcome}]"
        return cases.match([code], [((str(index),), self.label(value)) for index, value in enumerate(signal.labels)])

    def table(self, name: str, values: np.ndarray) -> str:
        entries = source.numbers(values, fractions=False) if values.dtype == float else map(str, values.tolist())
        return self.let(name, f"[{cases.filled(entries)}]")

    def let(self, name: str, value: str) -> str:
        name = self.fresh(name)
        self.lets.append(f"let {name} = {value}")
        return name

    def fresh(self, text: str) -> str:
        name = source.name(text, self.taken)
        self.taken.add(name)
        return name
