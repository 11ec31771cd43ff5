"""Writes what the commands do: a draw for each module, of the update that it makes, and each variable's transition.

An update is numbered after its command: 31 and 32 are the first two outcomes of command 3.
"""

from collections import defaultdict
from fractions import Fraction

from gamelang.formats.prism import moves
from gamelang.formats.prism.expressions import OR, Code, Expressions
from gamelang.formats.prism.model import Command, Model, Module
from gamelang.support.errors import printable

_LONGEST_QUOTE = 110  # characters of a command that a comment shows
_LONGEST_DECIMAL = 30
# PRISM lets the probabilities of a command miss 1 by this much, as three times 0.333333 does.
_TOLERANCE = Fraction(1, 10**5)


class UpdateWriter:
    """Writes the draw of each module, and then, from what it has collected, the transitions."""

    def __init__(self, model: Model, expressions: Expressions) -> None:
        self._expressions = expressions
        most_updates = max((len(command.updates) for _, command in model.commands()), default=1)
        self._stride = 10 ** len(str(most_updates))
        # By variable and by draw, each new value with the numbers of the updates that give it.
        self._values: dict[str, dict[str, dict[object, tuple[Code, list[str]]]]] = defaultdict(dict)

    def draw(self, module: Module, command_number: str) -> list[str]:
        """Returns the declarations that draw a module's update, given the source of the number of its command."""
        command_name = self._expressions.fresh(f"{module.name}_command")
        name = self._expressions.fresh(f"{module.name}_update")
        lines = [moves.declaration(f"let {command_name}", command_number), f"chance {name} = match {command_name} {{"]
        for number, command in enumerate(module.commands, start=1):
            numbers = [str(number * self._stride + outcome + 1) for outcome in range(len(command.updates))]
            lines += [f"  # {_quote(command)}", f"  {number} -> {self._distribution(command, numbers)},"]
            self._collect(name, command, numbers)
        return [*lines, "  _ -> 0,", "}"]

    def next_value(self, variable: str) -> str:
        """Returns the source of a variable's next value. Several modules may set a global variable."""
        value = self._expressions.names[variable]
        draws = self._values[variable]
        if len(draws) == 1:
            ((draw, values),) = draws.items()
            return moves.match(
                draw, [*((" | ".join(numbers), code.text) for code, numbers in values.values()), ("_", value)]
            )
        cases = [
            (moves.is_among(draw, numbers), code.within(OR))
            for draw, values in draws.items()
            for code, numbers in values.values()
        ]
        return moves.first_that_holds(cases, value)

    def _distribution(self, command: Command, numbers: list[str]) -> str:
        nodes = [update.probability for update in command.updates if update.probability]
        if not nodes or [node.text for node in nodes] in (["1"], ["1.0"]):
            return numbers[0]
        chances = [self._expressions.write(node, "double").within(OR) for node in nodes]
        if all(node.text.replace(".", "").isdigit() and len(node.text) < _LONGEST_DECIMAL for node in nodes):
            total = sum((Fraction(node.text) for node in nodes), Fraction(0))
            if 0 < abs(total - 1) <= _TOLERANCE:
                chances = [f"{chance} / ({total})" for chance in chances]
        text = "{" + ", ".join(f"{number}: {chance}" for number, chance in zip(numbers, chances, strict=True)) + "}"
        return self._expressions.marks.mark(text, nodes[0].span.to(nodes[-1].span))

    def _collect(self, draw: str, command: Command, numbers: list[str]) -> None:
        for number, update in zip(numbers, command.updates, strict=True):
            for variable, node in update.values.items():
                # Equal values share an arm, unless an error in it might then be blamed on the wrong command.
                key = node if node.kind in ("NUMBER", "truth") else (command, node)
                values = self._values[variable].setdefault(draw, {})
                code = self._expressions.new_value(variable, node)
                values.setdefault(key, (code, []))[1].append(number)


def _quote(command: Command) -> str:
    """Returns a command's text on one line, for a comment."""
    text = printable(" ".join(command.span.text.split()))
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return text
