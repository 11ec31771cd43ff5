"""Strategies as .game source, in one file with their game: it then serves both as a spec and as an import."""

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


class Entry(NamedTuple):
    name: str  # as near as a free name can be
    seat: int
    plays: np.ndarray | Policy
    comment: str


def strategies_source(game: Game, entries: Sequence[Entry], folder: Path) -> tuple[str, list[str], list[str]]:
    """The text of a file in `folder`, the name that each entry got in it, and notes on what it leaves out."""
    model, notes = game_source(game) if game.spec is None else spec_source(game, folder)
    writer, names, blocks = StrategyWriter(game), list[str](), [model.rstrip()]
    for name, seat, plays, comment in entries:
        names.append(source.name(name, {*programs_of(game), *names}))
        body = writer.policy(plays) if isinstance(plays, Policy) else f"= {writer.stationary(seat, plays)}"
        blocks.append(f"# {printable(comment)}\nstrategy {names[-1]} for {writer.players[seat]} {body}")
    return "\n\n".join(blocks) + "\n", names, notes


class StrategyWriter:
    def __init__(self, game: Game) -> None:
        self.game = game
        names = [*game.players, *(each.name for each in game.variables)] if game.spec else source.declared_names(game)
        self.players, self.variables = names[:2], names[2:]
        self.subjects = ["step"] * (game.step is not None) + self.variables
        declared = (node for module in modules_of(game) for node in module.declarations)
        self.taken = {
            *names,
            *(node.name.text for node in declared if isinstance(node, tree.Definition | tree.Variable)),
        }

    def label(self, value: Label | float) -> str:
        return source.label(value, self.taken)

    def key(self, state: int) -> tuple[str, ...]:
        return tuple(map(self.label, self.game.assignment(state).values()))

    def choosing(self, seat: int) -> list[int]:
        """A strategy is not asked where its player has one action, but it must say something."""
        return np.flatnonzero(np.diff(self.game.state_action_start(seat)) > 1).tolist() or [0]

    def stationary(self, seat: int, strategy: np.ndarray) -> str:
        actions, first = self.game.actions[seat], self.game.state_action_start(seat)

        def mixed(state: int) -> str:
            chances = map(_tidied, strategy[first[state] : first[state + 1]].tolist())
            return source.distribution(zip(actions.available(state), chances, strict=True), self.taken)

        return cases.match(self.subjects, [(self.key(state), mixed(state)) for state in self.choosing(seat)])

    def policy(self, policy: Policy) -> str:
        """Its memory numbers the positions of each state, from 0 for one that play may start in."""
        game, memory = self.game, source.name("position", self.taken)
        number, counts = np.zeros(len(policy.state), np.int64), Counter[int]()
        for position in dict.fromkeys([*policy.start.tolist(), *range(len(number))]):
            number[position] = counts[policy.state[position]]
            counts[policy.state[position]] += 1
        usual = dict(zip(policy.state.tolist(), policy.action.tolist(), strict=True))
        if all(usual[state] == action for state, action in zip(policy.state, policy.action, strict=True)):
            slots = game.dynamics.row_start[:-1] + [usual.get(state, 0) for state in range(game.states)]
            return f"= {self.stationary(0, np.bincount(slots, minlength=game.dynamics.row_start[-1]))}"
        chosen = dict(
            zip(zip(policy.state.tolist(), number.tolist(), strict=True), policy.action.tolist(), strict=True)
        )
        # Every case has an answer, so that the strategy can also meet opponents that it was not made for.
        plays = [
            ((*self.key(state), str(each)), self.label(game.actions[0].available(state)[chosen.get((state, each), 0)]))
            for state in self.choosing(0)
            for each in range(number.max() + 1)
        ]
        play = cases.match([*self.subjects, memory], plays)
        seen, moves = self.sights(policy.edge_outcome), []
        for edge, position in enumerate(group_of_items(policy.edge_start).tolist()):
            key = (str(number[position]), *self.key(policy.state[position]), *(each[edge] for each in seen.values()))
            moves.append((key, str(number[policy.edge_target[edge]])))
        update = cases.block("update {", [f"{memory} = {_total_match([memory, *self.subjects, *seen], moves)}"], "}")
        return cases.block("{", [f"memory {memory}: 0..{number.max()} = 0", f"play {play}", update], "}")

    def sights(self, outcomes: np.ndarray) -> dict[str, list[str]]:
        """All that P1 sees of some outcomes, by the expression that reads it."""
        game, dynamics = self.game, self.game.dynamics
        cell = group_of_items(dynamics.outcome_start)[outcomes]
        state, _, answer = (each[cell] for each in cell_actions(dynamics))
        seen = {"other": [self.label(game.actions[1].labels[each]) for each in game.actions[1].index(state, answer)]}
        after = [self.key(each) for each in dynamics.successor[outcomes].tolist()]
        for index, name in enumerate(self.variables, len(self.subjects) - len(self.variables)):
            seen[f"next({name})"] = [key[index] for key in after]
        if game.signal:
            seen["signal"] = [self.label(game.signal.labels[each]) for each in game.signal.index[outcomes].tolist()]
        for name, quantity in ("duration", game.duration), ("reward", game.reward):
            if quantity and quantity.realised is not None:
                seen[name] = source.numbers(quantity.realised[outcomes])
        return seen


def _tidied(probability: float) -> float:
    """A simple fraction in place of a number that differs from it by rounding alone."""
    simple = float(Fraction(probability).limit_denominator(1000)) if 0 < probability < 1 else probability
    return simple if abs(simple - probability) <= 1e-14 * probability else probability


def _total_match(subjects: Sequence[str], table: Sequence[Case]) -> str:
    """A `match` that ends in `_`, on as few of the subjects as will do. Later ones are the first to be left out."""

    def on(columns: list[int]) -> set[Case]:
        return {(tuple(key[column] for column in columns), result) for key, result in table}

    kept = list(range(len(subjects)))
    for column in reversed(range(len(subjects))):
        fewer = [each for each in kept if each != column]
        if len(rows := on(fewer)) == len(dict(rows)):
            kept = fewer
    rows = on(kept)
    usual = Counter(sorted(result for _, result in rows)).most_common(1)[0][0]
    if not kept:
        return usual

    def together(items: Sequence[str]) -> str:
        return items[0] if len(items) == 1 else f"({', '.join(items)})"

    arms = [f"{together(key)} -> {result}," for key, result in sorted(rows) if result != usual]
    return cases.block(f"match {together([subjects[each] for each in kept])} {{", [*arms, f"_ -> {usual},"], "}")
