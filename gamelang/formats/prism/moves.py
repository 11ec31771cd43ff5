"""What each type of model must say about a stage, and the pieces of source that they all use to say it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gamelang.formats.prism.expressions import COMPARISON, OR, Code, Expressions
from gamelang.formats.prism.marks import unmarked
from gamelang.formats.prism.model import Module, Player

_WIDEST_LINE = 100


@dataclass(frozen=True)
class Seat:
    """P1 or P2: its name in the translation, and the PRISM players that it stands for."""

    name: str
    players: tuple[Player, ...]


@dataclass(frozen=True)
class Moves:
    """Who chooses in a stage, and which commands that makes the modules run.

    Attributes:
        lets: The declarations that the rest use.
        actions: For P1 and for P2, the label of each action with the condition under which it is available.
        commands: For each module, the number of the command that it runs, from 1, or 0 if it stays as it is.
        deadlock: The condition that no command can run.
        takes: Returns the condition under which a reward for these PRISM actions is earned.
        checks: Expressions that are true, or else fail because the state breaks a rule of the model's type.
    """

    lets: list[str]
    actions: tuple[list[tuple[str, Code]], list[tuple[str, Code]]]
    commands: dict[Module, str]
    deadlock: Code
    takes: Callable[[tuple[str, ...]], Code]
    checks: list[str]


def first_that_holds(cases: Sequence[tuple[Code, str]], otherwise: str) -> str:
    """Writes `if … then … else if …`, with a line for each case unless all fit on one."""
    parts = [f"if {condition.within(OR)} then {value}" for condition, value in cases] + [otherwise]
    line = " else ".join(parts)
    return line if len(parts) == 1 or fits_on_a_line(line) else "\n  " + "\n  else ".join(parts)


def match(subject: str, arms: Sequence[tuple[str, str]]) -> str:
    """Writes a `match`, with a line for each arm unless all fit on one."""
    texts = [f"{pattern} -> {value}" for pattern, value in arms]
    line = f"match {subject} {{ {', '.join(texts)} }}"
    if fits_on_a_line(line):
        return line
    return f"match {subject} {{\n" + "".join(f"  {text},\n" for text in texts) + "}"


def declaration(head: str, value: str) -> str:
    """Writes `head = value`. The value may start on a line of its own."""
    return f"{head} ={value}" if value.startswith("\n") else f"{head} = {value}"


def fits_on_a_line(text: str) -> bool:
    """Returns whether an expression is short enough to follow the start of a declaration."""
    return len(unmarked(text)) <= _WIDEST_LINE - 30


def is_among(subject: str, values: Sequence[str]) -> Code:
    """Writes the condition that a name has one of some values."""
    if not values:
        return Code("false", COMPARISON)
    return Code(f"{subject} == {values[0]}" if len(values) == 1 else f"{subject} in [{', '.join(values)}]", COMPARISON)


def distinct_label(expressions: Expressions, wanted: str, used: set[str]) -> str:
    """Writes a label like `wanted` that is not `pass` and is not among `used`, and adds it to those."""
    text = wanted
    while text in used or text == "pass":
        text += "_"
    used.add(text)
    return expressions.label(text)
