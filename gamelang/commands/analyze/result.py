"""The result of `analyze`, and its parts: what was found against an opponent, and at a point."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.analyze.equilibria import equilibria_json
from gamelang.commands.analyze.naming import Namer
from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import strict_json
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.registry import Attainability
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.solvers.equilibria.correlated import CorrelatedEquilibrium
from gamelang.solvers.equilibria.nash import Equilibrium
from gamelang.solvers.problem import Strategies
from gamelang.solvers.response import Response
from gamelang.solvers.structure import Structure, controller, structure
from gamelang.support.errors import UsageError
from gamelang.support.reprs import Record

# These stand for questions that there was no time to begin.
_UNKNOWN = Bracket(-math.inf, math.inf, False)
UNKNOWN_LEVEL = EnvelopeValue(None, _UNKNOWN)
UNKNOWN_RESPONSE = Response(_UNKNOWN, None)


@dataclass(frozen=True, eq=False)
class Opponent(Record):
    """What P1 can earn against one opponent.

    Attributes:
        name: The opponent's name.
        strategy: Its probabilities over P2's state-action pairs, or None if it is not stationary.
        response: P1's best response, with a bracket on what it earns.
        safe: What P1's strategy from `Analysis.strategies`, the safe policy, earns against this opponent.
        guarantees: For each envelope, its least value at the frequencies that this opponent can produce.
    """

    name: str
    strategy: np.ndarray | None
    response: Response = field(repr=False)
    safe: Bracket
    guarantees: dict[str, EnvelopeValue] = field(default_factory=dict, repr=False)

    @property
    def best_response(self) -> Bracket:
        """What the best response earns."""
        return self.response.bracket

    @property
    def guarantee(self) -> Bracket | None:
        """The guarantee of the first envelope, if there is one."""
        return next((level.bracket for level in self.guarantees.values()), None)

    def to_json(self, namer: Namer) -> dict[str, Any]:
        """Returns this opponent's entry in what `--json` prints."""
        response = self.response.strategy
        guarantees = {
            name: _bracket_json(level.bracket) | {"witness": namer.witness(level.witness)}
            for name, level in self.guarantees.items()
        }
        return {
            "name": self.name,
            "safe": _bracket_json(self.safe),
            "best_response": _bracket_json(self.best_response),
            "strategy": None if self.strategy is None else namer.strategy(1, self.strategy),
            "reply": None if response is None else namer.strategy(0, response),
            **_guarantees_json(guarantees),
        }


@dataclass(frozen=True, eq=False)
class Point(Record):
    """The envelopes at one point, which is a vector of frequencies or a stationary strategy of P2.

    Attributes:
        frequencies: Where the envelopes were evaluated. For a strategy, they are the frequencies that a best response
            produces, or None if there is no envelope or time ran out before they were found.
        levels: Each envelope's value at `frequencies`.
        position: The coordinates on the slice, or None for a single point from `at`.
        strategy: P2's strategy over its state-action pairs, if the point is one.
        best_response: What the best response to `strategy` earns.
        guarantees: Each envelope's guarantee against `strategy`.
    """

    frequencies: np.ndarray | None
    levels: dict[str, EnvelopeValue] = field(repr=False)
    position: tuple[float, ...] | None = None
    strategy: np.ndarray | None = field(default=None, repr=False)
    best_response: Bracket | None = None
    guarantees: dict[str, EnvelopeValue] = field(default_factory=dict, repr=False)

    @property
    def _first_level(self) -> EnvelopeValue:
        return next(iter(self.levels.values()), EnvelopeValue(None, None))

    @property
    def in_domain(self) -> bool | None:
        """Whether the point is in the first envelope's domain, or None if that is not known."""
        return self._first_level.in_domain

    @property
    def lower(self) -> float | None:
        """The lower end of the first envelope's bracket, or None outside its domain."""
        return _bracket_json(self._first_level.bracket)["lower"]

    @property
    def upper(self) -> float | None:
        """The upper end of the first envelope's bracket, or None outside its domain."""
        return _bracket_json(self._first_level.bracket)["upper"]

    @property
    def converged(self) -> bool:
        """Whether the first envelope's bracket has converged."""
        return _bracket_json(self._first_level.bracket)["converged"]

    def to_json(self, namer: Namer) -> dict[str, Any]:
        """Returns this point's entry in what `--json` prints. The first envelope's keys are at the top level."""
        levels = {name: self._level_json(level, namer) for name, level in self.levels.items()}
        entry: dict[str, Any] = {"at": None if self.frequencies is None else namer.frequencies(self.frequencies)}
        entry |= next(iter(levels.values()), {})
        if len(levels) > 1:
            entry["levels"] = levels
        if self.position is not None:
            entry["position"] = self.position
        if self.best_response is not None:
            entry["best_response"] = _bracket_json(self.best_response)
            entry |= _guarantees_json({name: _bracket_json(level.bracket) for name, level in self.guarantees.items()})
        return entry

    def _level_json(self, level: EnvelopeValue, namer: Namer) -> dict[str, Any]:
        entry = {"in_domain": level.in_domain, **_bracket_json(level.bracket)}
        if level.moved_to is not None:
            entry["moved_to"] = namer.frequencies(level.moved_to)
        if self.position is None:  # a slice has too many points for a witness at each
            entry["witness"] = namer.witness(level.witness)
        return entry


@dataclass(frozen=True)
class Answer(Record):
    """The answer to one property of a PRISM model.

    Attributes:
        name: The property's name, which may be empty.
        property: Its text.
        value: Its value, in its own sign. For a threshold, that is the value which is compared. None after an error.
        holds: Whether a threshold is met. None if the property has no threshold, or the bracket does not decide it.
        has_threshold: Whether the property compares its value with a threshold.
        states: The number of states of its game.
        notes: Cautions on how to read the value.
        error: Why the property was not answered, or None if it was.
    """

    name: str
    property: str
    value: Bracket | None = None
    holds: bool | None = None
    has_threshold: bool = False
    states: int | None = None
    notes: tuple[str, ...] = ()
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns this property's entry in what `--json` prints."""
        return {**vars(self), "value": self.value and _bracket_json(self.value)}


@dataclass(frozen=True)
class Answers(Result):
    """The answers to several properties of a PRISM model. `answers["name"]` and `answers[0]` give one of them.

    Attributes:
        model: The name of the model's file.
        properties: The answers, in the order in which the properties were given.
    """

    model: str
    properties: list[Answer]

    def __getitem__(self, key: int | str) -> Answer:
        if isinstance(key, str):
            return {answer.name: answer for answer in self.properties}[key]
        return self.properties[key]

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each property."""
        rows = []
        for answer in self.properties:
            ends = vars(answer.value) if answer.value else dict.fromkeys(["lower", "upper", "converged"])
            labels = {"name": answer.name, "property": answer.property}
            rows.append(strict_json({**labels, **ends, "holds": answer.holds, "error": answer.error}))
        return rows

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return strict_json({"model": self.model, "properties": [answer.to_json() for answer in self.properties]})


@dataclass(frozen=True, eq=False)
class Analysis(Result):
    """What can be guaranteed in a game. Every bracket holds the true number, even if it has not converged.

    Attributes:
        game: The game.
        value: Its value, or P1's security level if it is general-sum.
        strategies: For each player, probabilities over its state-action pairs.
        guarantees: What P1's strategy is proved to earn, and P2's to concede at most. These are the ends of `value`,
            except where stationary strategies fall short of it, as in the Big Match.
        optimal: For each player, whether its strategy is proved to attain the value.
        envelopes: For each envelope that was asked for, whether a learner can attain it in this game, and why.
        counts: What frequencies count: "actions", "signals" or "joint".
        opponents: What was found against each opponent.
        points: What was found at each single point, and at each point of the slice.
        axes: The labels of the slice's axes. It is empty if there is no slice.
        notes: Cautions on how to read the numbers.
        value_only: Whether the strategies are left out of the text and the JSON.
        equilibria: The Nash equilibria of a general-sum game of one state, by falling sum of rewards; or else None.
        equilibria_complete: Whether they are proved to be all the extreme ones.
        correlated: In such a game, the "best" and the "worst" correlated equilibrium, by the sum of rewards.
        answer: For a PRISM property, its text and verdict. `value` and `guarantees` are then in the property's sign.
        minimises: Whether P1 minimises that property, so that its strategy proves the upper end of `guarantees`.
        out: The file that was written, if any.
        written: The names of the strategies in `out`.
    """

    game: Game
    value: Bracket
    strategies: Strategies = field(repr=False)
    guarantees: Bracket = field(repr=False)
    optimal: tuple[bool, bool] = field(repr=False)
    envelopes: dict[str, Attainability]
    counts: str = field(repr=False)
    opponents: list[Opponent]
    points: list[Point] = field(repr=False)
    axes: tuple[str, ...]
    notes: list[str]
    value_only: bool = field(default=False, repr=False)
    equilibria: list[Equilibrium] | None = None
    equilibria_complete: bool | None = None
    correlated: dict[str, CorrelatedEquilibrium] | None = field(default=None, repr=False)
    answer: Answer | None = field(default=None, repr=False)
    minimises: bool = field(default=False, repr=False)
    out: str | None = None
    written: tuple[str, ...] = ()

    @property
    def structure(self) -> Structure:
        """Who steers the state, and which of the long-run assumptions hold. It is found on first use."""
        return structure(self.game)

    @property
    def has_strategies(self) -> bool:
        """Whether the strategies were kept. They are not for a step-bounded PRISM property that is very large."""
        return len(self.strategies[0]) > 0

    @property
    def states(self) -> int:
        """The game's number of states."""
        return self.game.states

    @property
    def envelope(self) -> str | None:
        """The name of the first envelope that was asked for."""
        return next(iter(self.envelopes), None)

    @property
    def objective(self) -> str:
        """What P1 maximizes: "average", "rate", "discounted", "episodic" or "total"."""
        return self.game.objective

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each bracket.

        Its `quantity` is value, safe, best_response, level, guarantee, best_correlated or worst_correlated.
        """
        axis_columns = ["x", "y"][: len(self.axes)]
        blank_labels = dict.fromkeys(["envelope", "opponent", "point", *axis_columns])
        rows: list[dict[str, Any]] = []

        def add_row(quantity: str, bracket: Bracket | None, **labels: Any) -> None:
            ends = dict.fromkeys(["lower", "upper", "converged"]) if bracket is None else vars(bracket)
            rows.append(strict_json({"quantity": quantity, **blank_labels, **labels, **ends}))

        def add_responses(subject: Opponent | Point, **labels: Any) -> None:
            if subject.best_response:
                add_row("best_response", subject.best_response, **labels)
            for name, level in subject.guarantees.items():
                add_row("guarantee", level.bracket, envelope=name, **labels)

        add_row("value", self.value)
        for name, equilibrium in (self.correlated or {}).items():
            add_row(f"{name}_correlated", equilibrium.total)
        for opponent in self.opponents:
            add_responses(opponent, opponent=opponent.name)
            add_row("safe", opponent.safe, opponent=opponent.name)
        for index, point in enumerate(self.points):
            position = dict(zip(axis_columns, point.position or (), strict=False))
            for name, level in point.levels.items():
                add_row("level", level.bracket, envelope=name, point=index, **position)
            add_responses(point, point=index, **position)
        return rows

    def policy(self) -> list[dict[str, Any]]:
        """Returns the rows that `--out FILE.csv` writes: one for each action that a strategy plays in each state.

        The strategies are those of the value, and the best responses to the stationary opponents. A row has the keys
        `strategy`, each state variable, `action`, `probability` and `value`. The value is P1's expected total from
        that state on, when the strategy meets its opponent. Under a long-run objective it is the state's bias.
        """
        from gamelang.commands.analyze.policy_table import policy_rows

        if not self.has_strategies:
            raise UsageError("no strategy was kept for this property")
        return policy_rows(self)

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        game = self.game
        namer = Namer(game, self.counts)
        strategies = None
        if not self.value_only:
            strategies = {
                player: namer.strategy(seat, self.strategies[seat]) for seat, player in enumerate(game.players)
            }
        return strict_json(
            {
                "states": self.states,
                "objective": self.objective,
                "general_sum": is_general_sum(game),
                "value": _bracket_json(self.value),
                **({"property": self.answer.property, "holds": self.answer.holds} if self.answer else {}),
                "strategies": strategies,
                "guarantees": _bracket_json(self.guarantees),
                "structure": _structure_json(game),
                **equilibria_json(self),
                "envelope": self.envelope,
                "envelopes": {name: attainability._asdict() for name, attainability in self.envelopes.items()},
                "axes": self.axes,
                "points": [point.to_json(namer) for point in self.points],
                "opponents": [opponent.to_json(namer) for opponent in self.opponents],
                "out": {"path": self.out, "strategies": self.written} if self.out else None,
                "notes": self.notes,
            }
        )


def _structure_json(game: Game) -> dict[str, Any]:
    """Returns who steers the state and, unless play ends at a goal, which of the long-run assumptions hold."""
    if game.objective == "total":
        return {"reachable": None, "irreducible": None, "controller": controller(game), "anchor": None}
    found = structure(game)
    return {
        "reachable": found.reachable,
        "irreducible": found.irreducible,
        "controller": found.controller,
        "anchor": None if found.anchor is None else game.state_name(found.anchor),
    }


def _bracket_json(bracket: Bracket | None) -> dict[str, Any]:
    """Returns a bracket's fields. None, for a point outside the domain, leaves nothing to narrow, so it converged."""
    if bracket is None:
        return {"lower": None, "upper": None, "converged": True}
    fields = dict(vars(bracket))
    if bracket.lower == bracket.upper and math.isinf(bracket.lower):
        fields["infinite"] = f"{bracket.lower:g}"  # since JSON has only null for the ends
    return fields


def _guarantees_json(guarantees: dict[str, Any]) -> dict[str, Any]:
    """Puts the first envelope's entry under `guarantee` and, if there are several, all of them under `guarantees`."""
    entry = {"guarantee": next(iter(guarantees.values()), None)}
    if len(guarantees) > 1:
        entry["guarantees"] = guarantees
    return entry
