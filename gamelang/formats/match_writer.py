"""Writes the declarations of a compiled game as readable .game source, with `match` expressions and matrices.

Each declaration starts as a table of cases (see `cases`): one for each state, for each cell, or for each outcome. The
*key* of a case gives the values of the subjects: the step, the state variables, the actions, and the outcome's number.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, groupby, pairwise

import numpy as np

from gamelang.formats import cases, source
from gamelang.formats.cases import Case
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import PASS, Actions, Game, Label, Quantity

_Key = tuple[str, ...]

_LONGEST_INLINE_MATRIX = 60  # characters
_MOST_INLINE_ENTRIES = 4  # in the one matrix of a repeated game, which otherwise gets a line for each row
_MOST_ALIGNED_COLUMNS = 30  # the columns of a wider matrix are not lined up


def declared_quantities(game: Game, players: Sequence[str]) -> dict[str, Quantity]:
    """Returns the game's rewards and duration, by the head of their declaration, such as `reward gate`."""
    quantities = {
        f"reward {players[0]}": game.reward,
        f"reward {players[1]}": game.opponent_reward,
        "duration": game.duration,
    }
    return {head: quantity for head, quantity in quantities.items() if quantity is not None}


class MatchWriter:
    """Writes a game's declarations. Both `header` and `stage` yield sections, each a list of lines that may be empty.

    Attributes:
        game: The game. Its state variables must start independently of each other.
        players: The identifiers of the two players.
        variables: The identifiers of the state variables.
        in_play: bool [state], the states that the declarations of a stage must cover.
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        names = source.declared_names(game)
        self.players = names[:2]
        self.variables = names[2:]
        self._draw = source.name("outcome", names)  # the chance variable that numbers a cell's outcomes
        self._taken = {*names, self._draw}
        step = [] if game.step is None else ["step"]
        self._subjects = [*step, *self.variables, *self.players, self._draw]
        self._state_keys = [tuple(map(self.label, game.assignment(state).values())) for state in range(game.states)]

        # Nothing is read in a terminal state, so no case need cover it, unless there is no other.
        self.in_play = np.ones(game.states, bool)
        if game.terminal is not None and not game.terminal.all():
            self.in_play = ~game.terminal
        self._ended_keys = set(compress(self._state_keys, ~self.in_play))

        self._cell_of_outcome = group_of_items(game.dynamics.outcome_start)
        self._state_of_outcome = group_of_items(game.dynamics.cell_start)[self._cell_of_outcome]
        # bool [outcome]. An episode starts again by itself, so its last step may be written to lead anywhere.
        self._successor_matters = np.ones(len(self._cell_of_outcome), bool)
        if game.step is not None:
            self._successor_matters = game.step[self._state_of_outcome] + 1 != game.horizon

    def label(self, value: Label | float) -> str:
        """Writes a label, in quotes if it could be taken for one of the declared names."""
        return source.label(value, self._taken)

    def header(self) -> Iterator[list[str]]:
        """Yields the title, the objective, the state variables, the actions and the goal."""
        game = self.game
        if game.title:
            yield [f"game {source.string(game.title)}"]
        yield source.objective(game)
        yield [self._state_declaration(variable) for variable in range(len(game.variables))]
        yield [*self._action_declarations(0), *self._action_declarations(1)]
        if game.terminal is not None:
            unending = "" if game.unending_reward is None else f" else {game.unending_reward}"
            truths = ["true" if has_ended else "false" for has_ended in game.terminal.tolist()]
            table = list(zip(self._state_keys, truths, strict=True))
            yield [f"until {cases.condition(self._subjects, self._merge_steps(table))}{unending}"]

    def stage(self) -> Iterator[list[str]]:
        """Yields the draw of an outcome if one is needed, the transitions, the rewards, the duration and the signal."""
        game = self.game
        if self._needs_draw:
            numbers = [key[-1] for key in self._outcome_keys]
            yield [f"chance {self._draw} = {self._match(self._distributions_by_cell(numbers))}"]
        for variable, name in enumerate(self.variables):
            transition = self._transition(variable)
            if transition != name:
                yield [f"transition {name} = {transition}"]
        for head, quantity in declared_quantities(game, self.players).items():
            yield [f"{head} = {self._quantity(quantity)}"]
        if game.signal:
            labels = list(map(self.label, game.signal.labels))
            yield [f"signal = {self._match_outcomes([labels[index] for index in game.signal.index.tolist()])}"]

    # States and actions

    def _state_declaration(self, variable: int) -> str:
        values = self.game.variables[variable].values
        if isinstance(values, range):
            domain = f"{values.start}..{values.stop - 1}"
        elif isinstance(values[0], bool):
            domain = "bool"
        else:
            domain = self._domain(values)
        start = enumerate(self.game.start.tolist())
        first_value = _distribution([(self._value(variable, state), chance) for state, chance in start if chance])
        return f"state {self.variables[variable]}: {domain} = {first_value}"

    def _value(self, variable: int, state: int) -> str:
        """The value of a state variable in a state."""
        return self._state_keys[state][variable - len(self.variables)]  # from the end, as the step may come first

    def _domain(self, labels: Sequence[Label]) -> str:
        texts = list(map(self.label, labels))
        return cases.integer_range(texts) or cases.join_wrapped(texts)

    def _action_declarations(self, seat: int) -> Iterator[str]:
        """Yields a line for each run of a player's actions that are available in the same states."""
        actions = self.game.actions[seat]
        if seat == 1 and actions.player == "nature" and actions.labels == (PASS,):
            return  # the second player that a spec with one player is given
        used_menus, menu_of = np.unique(actions.menu_of[self.in_play], return_inverse=True)
        is_offered = actions.positions[used_menus] >= 0  # [used menu, action]
        declared = range(len(actions.labels))
        if _passes_implicitly(actions, used_menus):
            declared = declared[:-1]

        for on_menu, run in groupby(declared, key=lambda action: is_offered[:, action].tolist()):
            truths = ["true" if on_menu[menu] else "false" for menu in menu_of.tolist()]
            table = list(zip(compress(self._state_keys, self.in_play), truths, strict=True))
            guard = cases.condition(self._subjects, self._merge_steps(table))
            line = f"actions {self.players[seat]}: {self._domain([actions.labels[action] for action in run])}"
            yield line if guard == "true" else f"{line} when {guard}"

    # Transitions

    @cached_property
    def _needs_draw(self) -> bool:
        """Whether chance decides more, in some cell, than the next value of one state variable."""
        game = self.game
        random_variables = np.zeros(game.cells, np.int64)
        for codes in game.valuation.T:
            next_codes = np.where(self._successor_matters, codes[game.dynamics.successor], 0)
            random_variables += self._varies_in_cell(next_codes)
        if (random_variables > 1).any():
            return True

        results = [quantity.realised for quantity in declared_quantities(game, self.players).values()]
        if game.signal:
            results.append(game.signal.index)
        return any(self._varies_in_cell(values).any() for values in results if values is not None)

    def _varies_in_cell(self, values: np.ndarray) -> np.ndarray:
        """Returns bool [cell], whether a cell's outcomes differ in `values`, an array [outcome]."""
        first_outcome = self.game.dynamics.outcome_start[:-1]
        return np.minimum.reduceat(values, first_outcome) < np.maximum.reduceat(values, first_outcome)

    def _transition(self, variable: int) -> str:
        """Writes a state variable's next value: outright or relative to its present value, whichever is shorter."""
        game = self.game
        name = self.variables[variable]
        states = self._state_of_outcome.tolist()
        successors = game.dynamics.successor.tolist()
        codes = game.valuation[:, variable].tolist()  # as Python's integers, whose differences cannot overflow
        changes = [codes[successor] - codes[state] for state, successor in zip(states, successors, strict=True)]
        if not np.any(self._successor_matters, where=np.array(changes, bool)):
            return name

        absolute = [self._value(variable, successor) for successor in successors]
        if isinstance(game.variables[variable].values, range):
            relative = [source.add_integer(name, change) for change in changes]
        else:
            relative = [value if change else name for value, change in zip(absolute, changes, strict=True)]
        return min(self._match_next_values(name, absolute), self._match_next_values(name, relative), key=len)

    def _match_next_values(self, name: str, values: list[str]) -> str:
        """Writes the transition of the state variable `name`, given its next value after each outcome."""
        if self._needs_draw:
            table = list(zip(self._outcome_keys, values, strict=True))
            matters = self._successor_matters
        else:
            table = self._distributions_by_cell(values)
            matters = self._successor_matters[self.game.dynamics.outcome_start[:-1]]
        if self.game.horizon is None:
            return self._match(table)

        # The last step copies an earlier one where it can, so that the `match` need not mention the step.
        earlier = {key[1:]: value for key, value in compress(table, matters)}
        for index in np.flatnonzero(~matters).tolist():
            key = table[index][0]
            table[index] = (key, earlier.get(key[1:], name))
        return self._match(table)

    def _distributions_by_cell(self, values: list[str]) -> list[Case]:
        """Returns a case for each cell, whose result is the distribution of `values` over the cell's outcomes."""
        chances = self.game.dynamics.probability.tolist()
        bounds = pairwise(self.game.dynamics.outcome_start.tolist())
        table = []
        for key, (start, end) in zip(self._cell_keys, bounds, strict=True):
            outcomes = list(zip(values[start:end], chances[start:end], strict=True))
            table.append((key, _distribution(outcomes)))
        return table

    # Rewards and durations

    def _quantity(self, quantity: Quantity) -> str:
        if quantity.realised is not None and self._varies_in_cell(quantity.realised).any():
            return self._match_outcomes(source.numbers(quantity.realised))
        entries = source.numbers(quantity.mean)
        bounds = pairwise(self.game.dynamics.cell_start.tolist())
        matrices = [self._matrix(state, entries[start:end]) for state, (start, end) in enumerate(bounds)]
        return self._match(list(zip(self._state_keys, matrices, strict=True)))

    def _matrix(self, state: int, entries: list[str]) -> str:
        """Writes the entries of a state's cells: as one number if they agree, on one line if short, else row by row."""
        if len(set(entries)) == 1:
            return entries[0]
        columns = int(self.game.dynamics.columns[state])
        rows = [entries[start : start + columns] for start in range(0, len(entries), columns)]
        line = "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"
        if len(line) <= _LONGEST_INLINE_MATRIX and (self.game.states > 1 or len(entries) <= _MOST_INLINE_ENTRIES):
            return line

        if columns <= _MOST_ALIGNED_COLUMNS:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows = [list(map(str.rjust, row, widths)) for row in rows]
        labels = map(self.label, self.game.actions[0].available(state))
        lines = (f"[{', '.join(row)}],  # {label}" for row, label in zip(rows, labels, strict=True))
        return cases.block("[", lines, "]")

    # Tables of cases

    @cached_property
    def _cell_keys(self) -> list[_Key]:
        first, second = self.game.actions
        keys = []
        for state, state_key in enumerate(self._state_keys):
            rows = list(map(self.label, first.available(state)))
            columns = list(map(self.label, second.available(state)))
            keys += [(*state_key, row, column) for row in rows for column in columns]
        return keys

    @cached_property
    def _outcome_keys(self) -> list[_Key]:
        """The key of each outcome. Outcomes are numbered from 1 within their cell."""
        cells = self._cell_of_outcome
        numbers = np.arange(len(cells)) - self.game.dynamics.outcome_start[cells] + 1
        return [(*self._cell_keys[cell], str(n)) for cell, n in zip(cells.tolist(), numbers.tolist(), strict=True)]

    def _match_outcomes(self, results: list[str]) -> str:
        """Writes an expression that has the given result after each outcome."""
        return self._match(list(zip(self._outcome_keys, results, strict=True)))

    def _match(self, table: list[Case]) -> str:
        if self._ended_keys:
            length = len(self._state_keys[0])
            table = [(key, result) for key, result in table if key[:length] not in self._ended_keys]
        return cases.match(self._subjects, self._merge_steps(table))

    def _merge_steps(self, table: list[Case]) -> list[Case]:
        """Moves all the cases to step 0 if the steps of an episode agree, so that the step is not mentioned."""
        if self.game.step is None:
            return table
        results: dict[_Key, str] = {}
        for key, result in table:
            if results.setdefault(key[1:], result) != result:
                return table
        return [(("0", *key), result) for key, result in results.items()]


def _passes_implicitly(actions: Actions, used_menus: np.ndarray) -> bool:
    """Whether the last action is a `pass` that is offered only where nothing else is, which needs no declaration."""
    last = len(actions.labels) - 1
    if last == 0 or actions.labels[last] != PASS:
        return False
    is_offered = actions.positions[used_menus, last] >= 0
    is_only_action = actions.menus[used_menus, 0] == last
    return np.array_equal(is_offered, is_only_action)


def _distribution(chances: list[tuple[str, float]]) -> str:
    """Writes values with their probabilities. Equal values are merged, and one that is certain is written alone."""
    totals: dict[str, float] = {}
    for value, chance in chances:
        totals[value] = totals.get(value, 0) + chance
    if len(totals) == 1:
        return chances[0][0]
    return "{" + cases.join_wrapped(f"{value}: {source.number(chance)}" for value, chance in totals.items()) + "}"
