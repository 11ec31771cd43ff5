"""Strategies as experts, which advise a learner or which its reward is compared with.

A countable family joins in blocks (Hart, "The optimality of regret matching", 2008): block k lasts k³ stages, and the
family's first k members take part in it. Any finitely many experts that are given beside it take part throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program, row_width
from gamelang.model.game import Game
from gamelang.play.engine.advice import ExpertAdvice, Experts
from gamelang.play.engine.block import run_once
from gamelang.play.engine.stage import Calls, Composite, Participant, PlayerFactory, Stage, earliest
from gamelang.play.players.family_members import family_members
from gamelang.play.players.programs import BoundProgram, memory_cells
from gamelang.support import limits
from gamelang.support.jit import F3, I1, ByRun, aligned, routine

# What a program may read, in a game with one state, and still give every run the same advice.
_SAME_IN_EVERY_RUN = {"time", "clock", "memory", "variable", "state"}


def block_at(time: int) -> int:
    """Returns the number, from 1, of the block that the next stage is in after `time` stages."""
    return (isqrt(8 * isqrt(time) + 1) + 1) // 2


def block_end(block: int) -> int:
    """Returns the time at which a block ends, which is the sum of the first cubes."""
    return (block * (block + 1) // 2) ** 2


@dataclass(frozen=True, eq=False)
class Group:
    """Experts that share one compiled program, or else a single built-in player.

    Attributes:
        names: The experts' names.
        strategy: The program, with a member for each expert; or the built-in's factory.
        countable: Whether these are the first members of an infinite family.
    """

    names: Sequence[str]
    strategy: Program | PlayerFactory
    countable: bool = False

    @cached_property
    def compiled(self) -> CompiledCode:
        """The program's native code."""
        assert isinstance(self.strategy, Program)
        return compile_program(self.strategy)

    @property
    def same_in_every_run(self) -> bool:
        """Whether the advice depends on nothing that differs between runs."""
        strategy = self.strategy
        return (
            isinstance(strategy, Program)
            and strategy.seating.game.states == 1
            and strategy.sees.keys() <= _SAME_IN_EVERY_RUN
            and not strategy.draws
        )

    @property
    def cells(self) -> int:
        """The words of memory that the group needs for one run."""
        if isinstance(self.strategy, Program):
            return len(self.names) * memory_cells(self.strategy)
        return self.strategy.bytes_per_run // 8

    def factories(self) -> list[PlayerFactory]:
        """Returns a factory for each of its experts."""
        if isinstance(self.strategy, Program):
            return list(family_members(self.names, self.strategy))
        return [self.strategy]


class ExpertGroups(Experts):
    """The experts of several groups, in one list: first the finite groups, and then the countable ones in turn.

    Attributes:
        positions: For each group, int64 [member], where its experts are in the list.
        finite: The number of experts in the finite groups.

    Raises:
        LimitError: If there are too many experts, or they need too much memory.
    """

    def __init__(self, game: Game, seat: int, groups: Sequence[Group]) -> None:
        self.seat = seat
        self.groups = groups

        names = [name for group in groups for name in group.names]
        sizes = [len(group.names) for group in groups]
        order = np.argsort(np.concatenate([_turns(group) for group in groups]), kind="stable")
        self.names = [names[index] for index in order.tolist()]
        self.positions = np.split(np.argsort(order), np.cumsum(sizes)[:-1])
        self.finite = sum(len(group.names) for group in groups if not group.countable)
        self.countable = self.finite < len(names)

        self.sees = {what: span for group in groups for what, span in group.strategy.sees.items()}
        self.recorded_stages = earliest([group.strategy.recorded_stages for group in groups])
        cells = sum(group.cells for group in groups)
        limits.require("members", len(names), "there are {} experts")
        limits.require("memory", cells, "the experts need {} memory cells")
        self.bytes_per_run = 8 * (cells + 2 * len(names) * row_width(game.actions[seat].width))

    def factories(self) -> list[PlayerFactory]:
        """Returns a factory for each expert, group by group."""
        return [factory for group in self.groups for factory in group.factories()]

    def in_use(self, time: int) -> int:
        return min(len(self.names), self.finite + block_at(time))

    def bind(self, stage: Stage) -> ExpertAdvice:
        return _GroupAdvice(stage, self)


def _turns(group: Group) -> np.ndarray:
    """The key by which a group's experts are sorted: -1 in a finite group, and the position in a countable one."""
    size = len(group.names)
    return np.arange(size) if group.countable else np.full(size, -1)


class _ProgramAdvice(Participant):
    """A group's program, bound to a stage. If it advises all runs alike, it is run once for the whole block."""

    state_fields = ("advice", "bound_program")

    def __init__(self, stage: Stage, group: Group, role: str) -> None:
        program = group.strategy
        assert isinstance(program, Program)
        runs = 1 if group.same_in_every_run else len(stage)
        self.advice = aligned((runs, len(group.names), row_width(program.width)))
        self.bound_program = BoundProgram(program, group.compiled, stage, role, self.advice, runs=runs)
        self.before = [self.bound_program.call("policy")]
        self.after = self.bound_program.observe()

        if group.same_in_every_run and not program.remembers:  # the advice never changes
            run_once(stage, self.before)
            self.before = []


class _GroupAdvice(Composite, ExpertAdvice):
    """Binds every group, and gathers their advice into one array."""

    state_fields = ("advice",)

    def __init__(self, stage: Stage, experts: ExpertGroups) -> None:
        parts: list[Participant] = []
        advice_by_group = []
        for index, group in enumerate(experts.groups):
            if isinstance(group.strategy, Program):
                members = _ProgramAdvice(stage, group, role=f"experts {experts.seat} {index}")
                parts.append(members)
                advice_by_group.append(members.advice)
            else:
                player = group.strategy.bind(stage)
                player.reveal()
                parts.append(player)
                advice_by_group.append(player.probabilities[:, None])

        self.advice = advice_by_group[0]
        if len(advice_by_group) > 1:
            runs = max(len(advice) for advice in advice_by_group)
            self.advice = aligned((runs, len(experts.names), self.advice.shape[2]))
            gather = [
                _gather(advice, positions, self.advice)
                for advice, positions in zip(advice_by_group, experts.positions, strict=True)
            ]
            parts.append(Calls(before=gather))
        self.parts = parts
        self.prepare()


@routine
def _gather(group_advice: ByRun[F3], positions: I1, advice: ByRun[F3]) -> None:
    for run in range(len(advice)):
        source = np.uint64(min(run, len(group_advice) - 1))  # all runs may share one row of advice
        for member in range(len(positions)):
            for action in range(advice.shape[2]):
                advice[run, np.uint64(positions[member]), action] = group_advice[source, member, action]
