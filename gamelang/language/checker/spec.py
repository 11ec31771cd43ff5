"""A checked spec: all that the compiler needs to explore the game, and the programs still as source."""

from dataclasses import dataclass, field

from gamelang.language.checker.modules import Module
from gamelang.language.checker.storage import Stored
from gamelang.language.ir.terms import Load, Loop, Place, Term
from gamelang.language.ir.types import Labels
from gamelang.model.game import PASS
from gamelang.support.errors import Diagnostic


@dataclass(frozen=True, eq=False)
class Draw:
    """For each round of the loop, the target takes a value from the distribution (or the sure value)."""

    loop: Loop
    target: Load
    value: Term


@dataclass(frozen=True, eq=False)
class Seat:
    player: str
    actions: Labels  # with `pass` if a state may offer nothing else
    lines: tuple[tuple[Term, tuple[int, ...]], ...]  # each `actions` line: its guard, and positions among `actions`
    guarded: bool  # whether any line has a `when`

    @property
    def passes(self) -> int | None:
        return self.actions.position.get(PASS)


@dataclass(frozen=True, eq=False)
class Yield:
    """A reward, the duration, or one part of the signal."""

    name: str
    place: Place
    by_chance: bool


@dataclass(eq=False)
class Spec:
    """The area "states" holds the current state and then the next, `width` cells each; the first cell is the step of
    an episodic game. The area "drawn" holds chance variables and yields."""

    module: Module
    title: str
    horizon: int | None
    discount: float | None
    seats: tuple[Seat, Seat]
    states: list[Stored]
    width: int
    chances: list[Stored]
    drawn_cells: int
    start: list[Draw]
    stage: list[Draw]  # each after those that it reads
    yields: list[Yield]
    warnings: list[Diagnostic] = field(default_factory=list)
