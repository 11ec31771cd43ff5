"""The result of `check`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json, strict_json
from gamelang.model.game import Game, Label
from gamelang.support.reprs import Record


@dataclass(frozen=True)
class ProgramFacts(Record):
    """What is known about one program. For a family, `category`, `nodes` and `reactive` describe its first member.

    Attributes:
        name: The program's name.
        kind: The keyword that declares it, such as "strategy".
        players: The players whose seats it fits.
        category: "stationary", "finite" or "general". None for a classifier, or if it depends on the arguments.
        nodes: The size of its automaton, if it is stationary or finite.
        reactive: Whether its play can depend on the other player's actions.
        members: For a family, the number of members, or words such as "countable".
    """

    name: str
    kind: str
    players: list[str]
    category: str | None = None
    nodes: int | None = None
    reactive: bool | None = None
    members: int | str | None = None


@dataclass(frozen=True)
class CellFacts(Record):
    """What follows one pair of actions in a state. The rewards and the duration are expectations.

    Attributes:
        actions: Each player's action, by the player's name.
        reward: P1's reward.
        opponent_reward: P2's reward, unless the game is zero-sum.
        duration: The stage's length, if the game has durations.
        successors: Each next `state`, as the values of its variables, with its `probability`; likeliest first.
    """

    actions: dict[str, Label]
    reward: float
    opponent_reward: float | None
    duration: float | None
    successors: list[dict[str, Any]]


@dataclass(frozen=True)
class StateFacts(Record):
    """One state.

    Attributes:
        state: The values of its variables.
        start: The probability that play starts in it.
        terminal: Whether play has ended in it.
        cells: What follows each pair of actions.
    """

    state: dict[str, Label]
    start: float
    terminal: bool
    cells: list[CellFacts]


@dataclass(frozen=True)
class CheckResult(Result):
    """A game's sizes, structure and programs.

    Attributes:
        title: The game's title.
        actions: Each player's actions, by the player's name.
        states: The number of reachable states.
        unrolled_states: In an episodic game, the number of pairs of a step and a state that it can have. Else None.
        terminal_states: How many of `states` end play, or None if the game has no goal.
        cells: The number of combinations of a state and both players' actions.
        transitions: The number of outcomes of all the cells.
        objective: What P1 maximizes, in words.
        zero_sum: Whether P2's reward is the negative of P1's.
        structure: The values of `reachable`, `irreducible` and `controller`, as in `solvers.structure.Structure`.
        notes: Why an assumption about the structure fails, if one does.
        programs: The programs in scope that fit a seat.
        shown_states: The first few states that fit the argument `state`, if it was given.
        named_states: The indices of all those states, or None.
        named_programs: The programs that were named, for the plot to draw.
        game: The game.
        offers: For a PRISM model, the "labels", "rewards" and "players" that a property can name.
    """

    title: str
    actions: dict[str, tuple[Label, ...]]
    states: int
    unrolled_states: int | None
    terminal_states: int | None
    cells: int
    transitions: int
    objective: str
    zero_sum: bool
    structure: dict[str, Any]
    notes: list[str]
    programs: list[ProgramFacts]
    shown_states: list[StateFacts]
    named_states: np.ndarray | None = field(repr=False, compare=False)
    named_programs: list[str] = field(repr=False)
    game: Game = field(repr=False, compare=False)
    offers: dict[str, list[str]] = field(default_factory=dict)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each program. The field `category` is in the column `class`."""
        renamed = {"category": "class"}
        return [{renamed.get(name, name): value for name, value in vars(each).items()} for each in self.programs]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        document = fields_as_json(self, without=("programs", "shown_states", "named_states", "named_programs", "game"))
        document["programs"] = strict_json(self.table())
        if self.named_states is not None:
            document["matching_states"] = len(self.named_states)
            document["shown_states"] = strict_json(self.shown_states)
        return document
