"""Writes strategies as .game source, in one file with their game, which serves both as a spec and as an import."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gamelang.formats import cases, source
from gamelang.formats.cases import Case
from gamelang.formats.game_source import game_source
from gamelang.language.syntax import tree
from gamelang.model.dynamics import cell_actions, group_of_items
from gamelang.model.game import Game, Label
from gamelang.play.export.spec_source import spec_source
from gamelang.play.players.resolve import modules_of, programs_of
from gamelang.solvers.product import Policy
from gamelang.support.errors import printable

_LARGEST_DENOMINATOR = 1000
_ROUNDING = 1e-14  # relative


class Entry(NamedTuple):
    """A strategy to write."""

    name: str  # the name wanted; if it is taken, a similar one is used
    seat: int
    plays: np.ndarray | Policy  # a stationary strategy over state-action pairs, or P1's policy with a memory
    comment: str


def strategies_source(game: Game, entries: Sequence[Entry], folder: Path) -> tuple[str, list[str], list[str]]:
    """Writes a game and some strategies for it.

    Args:
        game: The game.
        entries: The strategies.
        folder: Where the file will be saved.

    Returns:
        The file's text, the name that each entry has in it, and notes on what it leaves out.
    """
    model, notes = game_source(game) if game.spec is None else spec_source(game, folder)
    writer = StrategyWriter(game)
    names: list[str] = []
    blocks = [model.rstrip()]
    for wanted, seat, plays, comment in entries:
        name = source.name(wanted, {*programs_of(game), *names})
        names.append(name)
        body = writer.policy(plays) if isinstance(plays, Policy) else f"= {writer.stationary(seat, plays)}"
        blocks.append(f"# {printable(comment)}\nstrategy {name} for {writer.players[seat]} {body}")
    return "\n\n".join(blocks) + "\n", names, notes


class StrategyWriter:
    """Writes the bodies of strategies for one game.

    Attributes:
        players: The names of the two players in the source.
        variables: The names of the state variables in the source.
        subjects: The expressions that together identify a state: `step` in an episodic game, and the variables.
        taken: The names that the game declares, which a label or a new variable must not be confused with.
    """

    def __init__(self, game: Game) -> None:
        names = [*game.players, *(each.name for each in game.variables)] if game.spec else source.declared_names(game)
        self.game = game
        self.players = names[:2]
        self.variables = names[2:]
        self.subjects = list(self.variables) if game.step is None else ["step", *self.variables]
        self.taken = set(names)
        for module in modules_of(game):
            for node in module.declarations:
                if isinstance(node, tree.Definition | tree.Variable):
                    self.taken.add(node.name.text)

    def label(self, value: Label | float) -> str:
        """Returns the source of an action's label, or of a variable's value."""
        return source.label(value, self.taken)

    def key(self, state: int) -> tuple[str, ...]:
        """Returns the source of the values that `subjects` have in a state."""
        return tuple(map(self.label, self.game.assignment(state).values()))

    def choosing_states(self, seat: int) -> list[int]:
        """Returns the states in which the seat has a choice; or else state 0, since a strategy must say something."""
        return np.flatnonzero(np.diff(self.game.state_action_start(seat)) > 1).tolist() or [0]

    def stationary(self, seat: int, strategy: np.ndarray) -> str:
        """Returns an expression that plays a stationary strategy, which is given over the seat's state-action pairs."""
        actions = self.game.actions[seat]
        first = self.game.state_action_start(seat)

        def mixed(state: int) -> str:
            chances = map(_simplify, strategy[first[state] : first[state + 1]].tolist())
            return source.distribution(zip(actions.available(state), chances, strict=True), self.taken)

        return cases.match(self.subjects, [(self.key(state), mixed(state)) for state in self.choosing_states(seat)])

    def policy(self, policy: Policy) -> str:
        """Returns the body of a strategy that plays P1's policy. It has a memory only if the policy needs one."""
        strategy = self._as_stationary(policy)
        if strategy is not None:
            return f"= {self.stationary(0, strategy)}"

        memory = source.name("position", self.taken)
        number = _number_within_states(policy)
        play = cases.match([*self.subjects, memory], self._plays(policy, number))
        update = cases.block("update {", [f"{memory} = {self._next_memory(policy, number, memory)}"], "}")
        return cases.block("{", [f"memory {memory}: 0..{number.max()} = 0", f"play {play}", update], "}")

    def _as_stationary(self, policy: Policy) -> np.ndarray | None:
        """Returns the policy as a stationary strategy, or None if its action depends on more than the state."""
        action_in = dict(zip(policy.state.tolist(), policy.action.tolist(), strict=True))
        if any(action_in[state] != action for state, action in zip(policy.state, policy.action, strict=True)):
            return None
        row_start = self.game.dynamics.row_start
        played = row_start[:-1] + [action_in.get(state, 0) for state in range(self.game.states)]
        return np.bincount(played, minlength=row_start[-1])

    def _plays(self, policy: Policy, number: np.ndarray) -> list[Case]:
        """Returns the action for every state and value of the memory.

        Those that the policy never meets get the first action, so that it can also play against other opponents.
        """
        positions = zip(policy.state.tolist(), number.tolist(), strict=True)
        action_at = dict(zip(positions, policy.action.tolist(), strict=True))
        plays: list[Case] = []
        for state in self.choosing_states(0):
            available = self.game.actions[0].available(state)
            for memory in range(number.max() + 1):
                action = available[action_at.get((state, memory), 0)]
                plays.append(((*self.key(state), str(memory)), self.label(action)))
        return plays

    def _next_memory(self, policy: Policy, number: np.ndarray, memory: str) -> str:
        """Returns an expression for the next value of the variable called `memory`."""
        seen = self.observations(policy.edge_outcome)
        moves = []
        for edge, position in enumerate(group_of_items(policy.edge_start).tolist()):
            observed = [values[edge] for values in seen.values()]
            key = (str(number[position]), *self.key(policy.state[position]), *observed)
            moves.append((key, str(number[policy.edge_target[edge]])))
        return _total_match([memory, *self.subjects, *seen], moves)

    def observations(self, outcomes: np.ndarray) -> dict[str, list[str]]:
        """Returns all that P1 sees of some outcomes: for each expression that it can read, its value at each."""
        game = self.game
        dynamics = game.dynamics
        cell = group_of_items(dynamics.outcome_start)[outcomes]
        state, _, column = (each[cell] for each in cell_actions(dynamics))
        seen = {"other": [self.label(game.actions[1].labels[each]) for each in game.actions[1].index(state, column)]}
        after = [self.key(each) for each in dynamics.successor[outcomes].tolist()]
        for index, name in enumerate(self.variables, len(self.subjects) - len(self.variables)):
            seen[f"next({name})"] = [key[index] for key in after]
        if game.signal:
            seen["signal"] = [self.label(game.signal.labels[each]) for each in game.signal.index[outcomes].tolist()]
        for name, quantity in ("duration", game.duration), ("reward", game.reward):
            if quantity and quantity.realised is not None:
                seen[name] = source.numbers(quantity.realised[outcomes])
        return seen


def _number_within_states(policy: Policy) -> np.ndarray:
    """Numbers the positions of each state from 0. A position in which play may start comes first."""
    number = np.zeros(len(policy.state), np.int64)
    counts = Counter[int]()
    for position in dict.fromkeys([*policy.start.tolist(), *range(len(number))]):
        number[position] = counts[policy.state[position]]
        counts[policy.state[position]] += 1
    return number


def _simplify(probability: float) -> float:
    """Returns a simple fraction in place of a probability that differs from it by rounding alone."""
    if not 0 < probability < 1:
        return probability
    simple = float(Fraction(probability).limit_denominator(_LARGEST_DENOMINATOR))
    return simple if abs(simple - probability) <= _ROUNDING * probability else probability


def _total_match(subjects: Sequence[str], table: Sequence[Case]) -> str:
    """Returns a `match` that ends in `_`, on as few of the subjects as will do. Later ones are dropped first."""

    def project(columns: list[int]) -> set[Case]:
        return {(tuple(key[column] for column in columns), result) for key, result in table}

    def as_tuple(items: Sequence[str]) -> str:
        return items[0] if len(items) == 1 else f"({', '.join(items)})"

    needed = list(range(len(subjects)))
    for column in reversed(range(len(subjects))):
        fewer = [each for each in needed if each != column]
        rows = project(fewer)
        has_one_result_per_key = len(rows) == len(dict(rows))
        if has_one_result_per_key:
            needed = fewer

    rows = project(needed)
    [(commonest, _)] = Counter(sorted(result for _, result in rows)).most_common(1)
    if not needed:
        return commonest
    arms = [f"{as_tuple(key)} -> {result}," for key, result in sorted(rows) if result != commonest]
    subject = as_tuple([subjects[column] for column in needed])
    return cases.block(f"match {subject} {{", [*arms, f"_ -> {commonest},"], "}")
