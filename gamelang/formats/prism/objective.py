"""Writes a query as a game's objective: a reward, and a goal or a horizon where it needs one."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from gamelang.formats.prism import moves
from gamelang.formats.prism.expressions import (
    ATOM,
    COMPARISON,
    OR,
    SUM,
    Code,
    Expressions,
    all_of,
    any_of,
    negation,
)
from gamelang.formats.prism.model import Model, Reward, Rewards
from gamelang.formats.prism.moves import Moves
from gamelang.formats.prism.properties import Query
from gamelang.language.syntax.foreign import Node
from gamelang.model.bracket import Bracket
from gamelang.support.errors import SpecError, comma_list, did_you_mean


@dataclass(frozen=True)
class Reading:
    """How to read a property's value from its game's: it is `offset + sign * value`."""

    sign: int = 1
    offset: int = 0
    is_probability: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the two values are the same."""
        return self.sign > 0 and not self.offset

    def __str__(self) -> str:
        if self.offset:
            return f"{self.offset} {'plus' if self.sign > 0 else 'minus'} the game's value"
        return "the game's value" if self.sign > 0 else "minus the game's value"

    def apply(self, bracket: Bracket) -> Bracket:
        """Returns a bracket on the property's value, given one on the game's."""
        signed = bracket if self.sign > 0 else bracket.negated()
        lower = _add(signed.lower, self.offset, towards=-math.inf)
        upper = _add(signed.upper, self.offset, towards=math.inf)
        if self.is_probability:
            lower = max(lower, 0.0)
            upper = min(upper, 1.0)
        return Bracket(lower, upper, bracket.converged)


def _add(end: float, offset: int, towards: float) -> float:
    """Adds to the end of a bracket, and rounds outwards."""
    total = float(end) + offset
    if math.isinf(total) or Fraction(total) == Fraction(end) + offset:
        return total
    return math.nextafter(total, towards)


def is_complement(query: Query) -> bool:
    """Returns whether a query is answered as 1 minus the probability that its path fails."""
    return query.operator == "P" and query.path in ("G", "W", "R")


@dataclass(frozen=True)
class Steps:
    """The steps at which a path may be decided.

    Attributes:
        first: The first, as source, or None if there is no lower bound.
        last: The last, as source, or None if there is no upper bound.
        count: The value of `last`.
    """

    first: str | None = None
    last: str | None = None
    count: int | None = None


def read_steps(bound: Node | None, expressions: Expressions) -> Steps:
    """Reads a bound such as `<=k` or `[a,b]`."""
    if bound is None:
        return Steps()
    left, right = bound.parts
    relation = "" if bound.kind == "interval" else left.text
    ends = {
        "": ((left, 0), (right, 0)),
        "=": ((right, 0), (right, 0)),
        "<=": (None, (right, 0)),
        "<": (None, (right, -1)),
        ">=": ((right, 0), None),
        ">": ((right, 1), None),
    }
    texts: list[str | None] = [None, None]
    values: list[float] = [0, math.inf]
    for index, end in enumerate(ends[relation]):
        if end:
            node, shift = end
            values[index] = int(expressions.evaluate(node, "int")) + shift
            texts[index] = expressions.write(node).within(SUM) + {0: "", 1: " + 1", -1: " - 1"}[shift]
    if not 0 <= values[0] <= values[1]:
        raise SpecError.at(bound.span, "this bound is negative, or leaves no step")
    return Steps(texts[0], texts[1], int(values[1]) if texts[1] else None)


@dataclass
class ObjectiveWriter:
    """Writes the declarations of one objective.

    Attributes:
        model: The model.
        expressions: Writes its expressions.
        stage: Its moves.
        player: The name of P1.
        started: The condition that the model's own stages have begun. It is `true` unless a stage sets the start.
        lines: The declarations.
    """

    model: Model
    expressions: Expressions
    stage: Moves
    player: str
    started: Code
    lines: list[str] = field(default_factory=list)

    def write_default(self) -> None:
        """Without a query, P1 earns the first reward structure."""
        self._reward(self._total(self.model.rewards[0].items if self.model.rewards else ()), sign=1)

    def write_condition(self, condition: Node | None) -> None:
        """Pays 1 in the states that satisfy a condition, so that they can be read from the game."""
        holds = [self.expressions.write(condition, "bool")] if condition else []
        self._reward(all_of([self.started, *holds]).text, sign=1)

    def write_query(self, query: Query, steps: Steps, sign: int) -> None:
        """Writes a query, for a P1 that maximises its value if `sign` is 1, and minimises it if that is -1."""
        conditions = [self.expressions.write(operand, "bool") for operand in query.operands]
        if query.operator == "S":
            self._reward(conditions[0].text, sign)
        elif query.operator == "R":
            self._expected_reward(query, conditions, steps, sign)
        elif query.path == "X":
            self._horizon("1")
            self._reward(all_of([self.started, Code(f"next({conditions[0].text})", ATOM)]).text, sign)
        else:
            self._probability(query.path, conditions, steps, -sign if is_complement(query) else sign)

    def _probability(self, path: str, conditions: list[Code], steps: Steps, sign: int) -> None:
        """Pays 1 on meeting the goal of `safe U goal`. G, W and R hold just when such a formula fails."""
        left = conditions[0]
        right = conditions[-1]
        safe, goal = {
            "F": (None, right),
            "U": (left, right),
            "G": (None, negation(right)),
            "W": (negation(right), all_of([negation(left), negation(right)])),
            "R": (negation(left), negation(right)),
        }[path]
        if steps.first:
            goal = all_of([self._count_steps(steps.first), goal])
        goal = self._let("violated" if path in "GWR" else "reached", goal)
        self._until(any_of([goal, negation(safe)]) if safe else goal)
        self._horizon(steps.last)
        self._reward(f"next({goal.text})", sign)

    def _expected_reward(self, query: Query, conditions: list[Code], steps: Steps, sign: int) -> None:
        items = _reward_structure(self.model, query).items
        if query.path == "I":
            state_rewards = self._total([item for item in items if item.actions is None])
            amount = self._let("state_reward", Code(state_rewards, ATOM))
            self._horizon(steps.last)
            self._reward(f"if step == horizon - 1 then next({amount.text}) else 0", sign)
            return

        if query.path == "F":  # PRISM gives a path that misses the goal an infinite reward
            self._until(conditions[0], " else inf" if sign > 0 else " else -inf")
        elif query.path == "Fc":
            self._until(conditions[0])
        elif query.path == "C" and not steps.last:
            self.lines.append("until false")
        self._horizon(steps.last)
        self._reward(self._total(items), sign)

    def _total(self, items: tuple[Reward, ...] | list[Reward]) -> str:
        """Writes the sum of the items of a reward structure, with a line for each."""
        terms = []
        for item in items:
            occasion = self.started if item.actions is None else self.stage.takes(item.actions)
            condition = all_of([occasion, self.expressions.write(item.guard, "bool")])
            value = self.expressions.write(item.value, "double")
            is_certain = condition.text == "true"
            terms.append(
                value.within(SUM + 1) if is_certain else f"(if {condition.text} then {value.within(OR)} else 0)"
            )
        return "\n  " + "\n  + ".join(terms) if len(terms) > 1 else "".join(terms) or "0"

    def _count_steps(self, first: str) -> Code:
        """Declares a count of the steps up to `first`, and returns the condition that it has got there."""
        name = self.expressions.fresh("elapsed")
        increment = "1" if self.started.text == "true" else self.started.within(ATOM)
        self.lines.append(f"state {name}: 0..{first}")
        self.lines.append(f"transition {name} = min({name} + {increment}, {first})")
        return Code(f"{name} == {first}", COMPARISON)

    def _let(self, wanted: str, value: Code) -> Code:
        name = self.expressions.fresh(wanted)
        self.lines.append(moves.declaration(f"let {name}", value.text))
        return Code(name, ATOM)

    def _until(self, condition: Code, ending: str = "") -> None:
        self.lines.append(f"until {all_of([self.started, condition]).within(OR)}{ending}")

    def _horizon(self, steps: str | None) -> None:
        if steps:
            self.lines.append(f"horizon = {steps}" if self.started.text == "true" else f"horizon = {steps} + 1")

    def _reward(self, amount: str, sign: int) -> None:
        if sign < 0:
            amount = "-" + self._let("cost", Code(amount, ATOM)).text
        self.lines.append(moves.declaration(f"reward {self.player}", amount))


def _reward_structure(model: Model, query: Query) -> Rewards:
    """Returns the structure that a query names or numbers. The default is the first."""
    if not model.rewards:
        raise SpecError.at(query.span, "the model has no reward structure")
    if query.structure is None:
        return model.rewards[0]
    numbered = {str(number): each for number, each in enumerate(model.rewards, start=1)}
    known = {each.name: each for each in model.rewards if each.name}
    wanted = query.structure.text
    if wanted not in known | numbered:
        hint = did_you_mean(wanted, known) or f"it has {comma_list(each.name or key for key, each in numbered.items())}"
        raise SpecError.at(query.structure.span, f"the model has no reward structure {wanted}", hint)
    return (known | numbered)[wanted]
