"""Any compiled game as .game source, with its own players, labels and state variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, groupby, pairwise
from pathlib import Path

import numpy as np

from gamelang.formats import cases, source
from gamelang.formats.cases import Case
from gamelang.formats.lookups import Lookups
from gamelang.formats.normal_form import renamings
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import PASS, Game, Quantity, Variable
from gamelang.model.rearrange import with_states
from gamelang.support import files, limits

_BYTES_PER_CASE = 500
_MOST_ARMS = 500
_MOST_STATES_TO_MATCH = 10_000
_WIDEST_ALIGNED = 30  # the columns of a larger matrix are not lined up


def write(game: Game, path: str | Path) -> list[str]:
    text, notes = game_source(game)
    limits.require("source", len(text.encode()), "as source the game takes {} bytes", "or write .npz")
    files.write_text(path, text)
    return notes


def game_source(game: Game) -> tuple[str, list[str]]:
    """The source, and notes on what it changes."""
    size = _BYTES_PER_CASE * len(game.dynamics.successor)
    limits.require("bytes", size, "writing the game as source takes about {} bytes", "or write .npz")
    notes = []
    if (reachable := _reachable(game)).states < game.states:
        notes.append(f"left out the states that cannot be reached from the start ({game.states - reachable.states:,})")
        game = reachable
    if not _starts_independently(game):
        notes.append("joined the state variables into one, since their starting values depend on each other")
        game = _with_one_variable(game)
    writer = _ModelWriter(game)
    notes += renamings([*game.players, *(variable.name for variable in game.variables)], writer.names)
    stage = _joined(writer.stage()) if game.states <= _MOST_STATES_TO_MATCH else None
    if stage is None or stage.count(" -> ") > _MOST_ARMS:
        stage = _joined(Lookups(game, writer.names, writer.label).sections())
    return f"{_joined(writer.declarations())}\n\n{stage}\n", notes


def _joined(sections: Iterator[list[str]]) -> str:
    return "\n\n".join(filter(None, map("\n".join, sections)))


class _ModelWriter:
    """Each declaration is a table of cases: by state, by cell, or by outcome where one draw decides several things."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.names = source.declared_names(game)
        self.draw = source.name("outcome", self.names)
        self.taken = {*self.names, self.draw}
        self.players, self.variables = self.names[:2], self.names[2:]
        self.subjects = ["step"] * (game.step is not None) + self.variables + self.players + [self.draw]
        self.state_keys = [tuple(map(self.label, game.assignment(state).values())) for state in range(game.states)]
        self.cell_of = group_of_items(game.dynamics.outcome_start)
        self.state_of = group_of_items(game.dynamics.cell_start)[self.cell_of]
        # An episode starts again by itself, so its last step may be written to lead anywhere.
        self.moves = np.ones(len(self.cell_of), bool)
        if game.step is not None:
            self.moves = game.step[self.state_of] + 1 != game.horizon

    def label(self, value: str | int | float) -> str:
        return source.label(value, self.taken)

    @cached_property
    def cell_keys(self) -> list[tuple[str, ...]]:
        first, second = (
            [list(map(self.label, each.available(s))) for s in range(self.game.states)] for each in self.game.actions
        )
        return [(*key, a, b) for state, key in enumerate(self.state_keys) for a in first[state] for b in second[state]]

    @cached_property
    def outcome_keys(self) -> list[tuple[str, ...]]:
        numbers = np.arange(len(self.cell_of)) - self.game.dynamics.outcome_start[self.cell_of] + 1
        return [
            (*self.cell_keys[cell], str(n)) for cell, n in zip(self.cell_of.tolist(), numbers.tolist(), strict=True)
        ]

    @cached_property
    def needs_draw(self) -> bool:
        """Whether chance decides more, in some cell, than the next value of one state variable."""
        game = self.game
        yields = [each.realised for each in (game.reward, game.opponent_reward, game.duration) if each]
        yields += [game.signal.index] if game.signal else []
        varying = sum(self.varies(codes[game.dynamics.successor] * self.moves) * 1 for codes in game.valuation.T)
        return bool(np.any(varying > 1)) or any(self.varies(each).any() for each in yields if each is not None)

    def varies(self, values: np.ndarray) -> np.ndarray:
        """For each cell, whether its outcomes differ in these values."""
        first = self.game.dynamics.outcome_start[:-1]
        return np.minimum.reduceat(values, first) < np.maximum.reduceat(values, first)

    def declarations(self) -> Iterator[list[str]]:
        game = self.game
        yield [f"game {source.string(game.title)}"] if game.title else []
        yield source.objective(game)
        yield [self.state(index) for index in range(len(game.variables))]
        yield [*self.actions(0), *self.actions(1)]

    def stage(self) -> Iterator[list[str]]:
        game = self.game
        if self.needs_draw:
            numbers = [key[-1] for key in self.outcome_keys]
            yield [f"chance {self.draw} = {self.matched(self.lotteries(numbers))}"]
        for index, name in enumerate(self.variables):
            if (transition := self.transition(index)) != name:
                yield [f"transition {name} = {transition}"]
        heads = [f"reward {player}" for player in self.players] + ["duration"]
        for head, quantity in zip(heads, (game.reward, game.opponent_reward, game.duration), strict=True):
            yield [f"{head} = {self.quantity(quantity)}"] if quantity else []
        if game.signal:
            labels = list(map(self.label, game.signal.labels))
            yield [f"signal = {self.by_outcome([labels[index] for index in game.signal.index.tolist()])}"]

    def state(self, index: int) -> str:
        values = self.game.variables[index].values
        if isinstance(values, range):
            domain = f"{values.start}..{values.stop - 1}"
        else:
            domain = "bool" if isinstance(values[0], bool) else self.domain(values)
        start = [(self.value(index, state), chance) for state, chance in enumerate(self.game.start.tolist()) if chance]
        return f"state {self.variables[index]}: {domain} = {_lottery(start)}"

    def value(self, variable: int, state: int) -> str:
        return self.state_keys[state][variable - len(self.variables)]

    def domain(self, labels: Sequence[str | int]) -> str:
        texts = list(map(self.label, labels))
        return cases.integer_range(texts) or cases.filled(texts)

    def actions(self, seat: int) -> Iterator[str]:
        actions = self.game.actions[seat]
        if seat == 1 and (actions.player, actions.labels) == ("nature", (PASS,)):
            return  # the second player that a spec with one player is given
        used, menu_of = np.unique(actions.menu_of, return_inverse=True)
        offered = actions.positions[used] >= 0
        last = len(actions.labels) - 1
        # A player who has no action passes without being told to.
        idle = actions.menus[used, 0] == last
        passes = last > 0 and actions.labels[last] == PASS and np.array_equal(offered[:, last], idle)
        for menus, group in groupby(range(last + 1 - passes), key=lambda index: offered[:, index].tolist()):
            truths = ["true" if menus[menu] else "false" for menu in menu_of.tolist()]
            guard = cases.condition(self.subjects, self.timeless(list(zip(self.state_keys, truths, strict=True))))
            line = f"actions {self.players[seat]}: {self.domain([actions.labels[index] for index in group])}"
            yield line if guard == "true" else f"{line} when {guard}"

    def transition(self, index: int) -> str:
        """By the next value or by the change, whichever is shorter."""
        game, name = self.game, self.variables[index]
        successors = game.dynamics.successor.tolist()
        codes = game.valuation[:, index].tolist()
        changes = [
            codes[after] - codes[before] for before, after in zip(self.state_of.tolist(), successors, strict=True)
        ]
        if not np.any(self.moves, where=np.array(changes, bool)):
            return name
        absolute = [self.value(index, state) for state in successors]
        if isinstance(game.variables[index].values, range):
            relative = [f"{name} {'+' if change > 0 else '-'} {abs(change)}" if change else name for change in changes]
        else:
            relative = [value if change else name for value, change in zip(absolute, changes, strict=True)]

        def written(values: list[str]) -> str:
            if self.needs_draw:
                table, moves = list(zip(self.outcome_keys, values, strict=True)), self.moves
            else:
                table, moves = self.lotteries(values), self.moves[game.dynamics.outcome_start[:-1]]
            earlier = {key[1:]: value for key, value in compress(table, moves)} if game.horizon else {}
            return self.matched(
                [
                    case if move else (case[0], earlier.get(case[0][1:], name))
                    for case, move in zip(table, moves, strict=True)
                ]
            )

        return min(written(absolute), written(relative), key=len)

    def lotteries(self, values: list[str]) -> list[Case]:
        """For each cell, the distribution of its outcomes' values."""
        first, chances = self.game.dynamics.outcome_start.tolist(), self.game.dynamics.probability.tolist()
        return [
            (key, _lottery(list(zip(values[start:end], chances[start:end], strict=True))))
            for key, (start, end) in zip(self.cell_keys, pairwise(first), strict=True)
        ]

    def quantity(self, quantity: Quantity) -> str:
        if quantity.realised is not None and self.varies(quantity.realised).any():
            return self.by_outcome(source.numbers(quantity.realised))
        texts, first = source.numbers(quantity.mean), self.game.dynamics.cell_start.tolist()
        return self.matched(
            [(key, self.matrix(s, texts[first[s] : first[s + 1]])) for s, key in enumerate(self.state_keys)]
        )

    def matrix(self, state: int, entries: list[str]) -> str:
        if len(set(entries)) == 1:
            return entries[0]
        columns = int(self.game.dynamics.columns[state])
        rows = [entries[start : start + columns] for start in range(0, len(entries), columns)]
        line = "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"
        if len(line) <= 60 and (self.game.states > 1 or len(entries) <= 4):
            return line
        if columns <= _WIDEST_ALIGNED:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows = [list(map(str.rjust, row, widths)) for row in rows]
        labels = map(self.label, self.game.actions[0].available(state))
        return cases.block(
            "[", (f"[{', '.join(row)}],  # {label}" for row, label in zip(rows, labels, strict=True)), "]"
        )

    def by_outcome(self, values: list[str]) -> str:
        return self.matched(list(zip(self.outcome_keys, values, strict=True)))

    def matched(self, table: list[Case]) -> str:
        return cases.match(self.subjects, self.timeless(table))

    def timeless(self, table: list[Case]) -> list[Case]:
        """The cases as if all were at one step, where the steps of an episode agree."""
        results: dict[tuple[str, ...], str] = {}
        if self.game.step is None or any(results.setdefault(key[1:], result) != result for key, result in table):
            return table
        return [(("0", *key), result) for key, result in results.items()]


def _lottery(chances: list[tuple[str, float]]) -> str:
    totals: dict[str, float] = {}
    for value, chance in chances:
        totals[value] = totals.get(value, 0) + chance
    if len(totals) == 1:
        return chances[0][0]
    return "{" + cases.filled(f"{value}: {source.number(chance)}" for value, chance in totals.items()) + "}"


def _reachable(game: Game) -> Game:
    if game.states == 1:
        return game
    dynamics = game.dynamics
    first = dynamics.outcome_start[dynamics.cell_start].tolist()
    found = np.flatnonzero(game.start).tolist()
    seen = set(found)
    for state in found:
        new = set(dynamics.successor[first[state] : first[state + 1]].tolist()) - seen
        seen |= new
        found += new
    return with_states(game, np.sort(found))


def _starts_independently(game: Game) -> bool:
    """Each `state` line makes its own draw, so the start must be the product of its marginals."""
    chances, product = game.start[game.start > 0], np.ones(1)
    for codes in game.valuation[game.start > 0].T:
        index = np.unique(codes, return_inverse=True)[1]
        product = product * np.bincount(index, chances)[index]
    return len(game.variables) < 2 or np.allclose(product, chances, rtol=1e-13, atol=0)


def _with_one_variable(game: Game) -> Game:
    _, first, index = np.unique(game.valuation, axis=0, return_index=True, return_inverse=True)
    timeless = replace(game, step=None)
    labels = tuple(timeless.state_name(state) for state in first)
    variable = Variable("s", labels if len(set(labels)) == len(labels) else range(len(labels)))
    return replace(game, variables=(variable,), valuation=index.reshape(-1, 1))
