"""The checked model, from which `explore` finds the game's states, rewards and transitions."""

from dataclasses import dataclass, field

from gamelang.language.checker.context import AuditedLog
from gamelang.language.checker.modules import Module
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir.terms import Load, Loop, Place, Term
from gamelang.language.ir.types import Labels
from gamelang.model.game import PASS
from gamelang.support.errors import Diagnostic, SpecError


@dataclass(frozen=True, eq=False)
class Draw:
    """An assignment in the model: in each round of the loop, the target takes the value, or a draw from it."""

    loop: Loop
    target: Load
    value: Term


@dataclass(frozen=True, eq=False)
class Seat:
    """One player and its actions.

    Attributes:
        player: The player's name.
        actions: All its actions, with `pass` if a state may offer nothing else.
        lines: Groups of actions, each as the condition under which it is available and its positions in `actions`.
        guarded: Whether the available actions depend on the state.
    """

    player: str
    actions: Labels
    lines: tuple[tuple[Term, tuple[int, ...]], ...]
    guarded: bool

    @property
    def passes(self) -> int | None:
        """The position of `pass` among the actions, if it is one of them."""
        return self.actions.position.get(PASS)


@dataclass(frozen=True, eq=False)
class Yield:
    """A value that a stage produces: a reward, the duration, or one part of the signal.

    Attributes:
        name: "reward", "opponent_reward", "duration" or "signal"; or "chance", for the value of a chance variable.
        place: The cell that receives it.
        by_chance: Whether it is recorded for each outcome, because the state and the actions may not determine it.
    """

    name: str
    place: Place
    by_chance: bool


@dataclass(frozen=True, eq=False)
class FreeParam:
    """A param that is read at run time, so that its value can change without another compilation.

    Attributes:
        place: The cell that must be given its value before the model runs.
        value: The value that the spec gives it.
    """

    place: Place
    value: float


@dataclass(eq=False)
class Spec:
    """A checked model. Its programs are still source, since they are checked against the compiled game.

    Its terms use two areas. "states" holds the current state and then the next; in an episodic game the first cell of
    each is the step. "drawn" holds the chance variables, the yields and the free params.

    Attributes:
        module: The file.
        title: The text after `game`, or "".
        horizon: The length of an episode, if the game is episodic.
        discount: The discount factor, if there is one.
        seats: P1 and P2.
        states: The state variables, in declaration order.
        width: The number of cells of one state.
        chances: The chance variables.
        drawn_cells: The size of the area "drawn".
        start: The assignments that write the first state, in the place of the next state.
        stage: The assignments of one stage, each after those that it reads.
        yields: The rewards, the duration and the parts of the signal.
        goal: The condition on a state under which play has ended, if the spec has an `until`.
        unending_reward: What P1 earns if play never ends, if the `until` has an `else`.
        averages_rewards: Whether an outcome pays the mean reward given the rest of the outcome, such as the next state,
            in place of a drawn one. Compiling sets it if listing the drawn rewards would take too long.
        warnings: The warnings so far. Later passes add theirs.
        free: The params that are read at run time, by name.
        log: The log that `context("column")` reads, while one is being audited.
        failed: The names whose declarations have errors. If the model has any, the spec serves only to check programs.
    """

    module: Module
    title: str
    horizon: int | None
    discount: float | None
    seats: tuple[Seat, Seat]
    states: list[StoredVariable]
    width: int
    chances: list[StoredVariable]
    drawn_cells: int
    start: list[Draw]
    stage: list[Draw]
    yields: list[Yield]
    goal: Term | None = None
    unending_reward: float | None = None
    averages_rewards: bool = False
    warnings: list[Diagnostic] = field(default_factory=list)
    free: dict[str, FreeParam] = field(default_factory=dict)
    log: AuditedLog | None = None
    failed: frozenset[str] = frozenset()


class ModelError(SpecError):
    """The mistakes in a model. `spec` has as much of the model as could be checked."""

    spec: Spec
