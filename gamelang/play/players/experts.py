"""A panel of strategies that advise a learner, or that its reward is compared with.

A countable family is met in blocks (Hart, "The optimality of regret matching", 2008): block k lasts k³ stages, and its
first k members take part. Any finitely many experts that are given beside it take part throughout.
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
from gamelang.play.engine.stage import Calls, Composite, Participant, Player, PlayerFactory, Stage
from gamelang.play.players.family_members import family_members
from gamelang.play.players.programs import BoundProgram
from gamelang.support import limits
from gamelang.support.jit import F3, I1, aligned, routine

_SAME_IN_EVERY_RUN = {"time", "clock", "memory", "variable", "state"}  # in a game with one state


def block_at(time: int) -> int:
    """The block, from 1, of the stage that follows `time` others."""
    return (isqrt(8 * isqrt(time) + 1) + 1) // 2


def block_end(block: int) -> int:
    return (block * (block + 1) // 2) ** 2


@dataclass(frozen=True, eq=False)
class Group:
    """Experts that share one compilation, or else a single player that is not a program."""

    names: Sequence[str]
    plays: Program | PlayerFactory
    countable: bool = False

    @cached_property
    def compiled(self) -> CompiledCode:
        assert isinstance(self.plays, Program)
        return compile_program(self.plays)

    @property
    def same_in_every_run(self) -> bool:
        plays = self.plays
        return (
            isinstance(plays, Program)
            and plays.seating.game.states == 1
            and plays.sees.keys() <= _SAME_IN_EVERY_RUN
            and not plays.draws
        )

    @property
    def cells(self) -> int:
        plays = self.plays
        if not isinstance(plays, Program):
            return plays.bytes_per_run // 8
        slots = plays.seating.game.states if plays.has_memory_banks else 1
        return len(self.names) * (plays.shared_cells + slots * plays.cells)


class ExpertGroups(Experts):
    """The finite groups come first; then the countable ones take turns."""

    def __init__(self, game: Game, seat: int, groups: Sequence[Group]) -> None:
        self.seat, self.groups = seat, groups
        turns = [np.arange(len(each.names)) if each.countable else np.full(len(each.names), -1) for each in groups]
        order = np.argsort(np.concatenate(turns), kind="stable")
        names = [name for each in groups for name in each.names]
        self.names = [names[index] for index in order.tolist()]
        self.positions = np.split(np.argsort(order), np.cumsum([len(each.names) for each in groups])[:-1])
        self.finite = sum(len(each.names) for each in groups if not each.countable)
        self.countable = self.finite < len(names)
        self.sees = {what: span for each in groups for what, span in each.plays.sees.items()}
        self.recorded_stages = min(filter(None, [each.plays.recorded_stages for each in groups]), default=None)
        limits.require("members", len(names), "there are {} experts")
        limits.require("memory", cells := sum(each.cells for each in groups), "the experts need {} memory cells")
        self.bytes_per_run = 8 * (cells + 2 * len(names) * row_width(game.actions[seat].width))

    def entrants(self) -> list[PlayerFactory]:
        """Each expert as a player of its own, group by group."""
        return [
            each
            for group in self.groups
            for each in (
                family_members(group.names, group.plays) if isinstance(group.plays, Program) else [group.plays]
            )
        ]

    def in_use(self, time: int) -> int:
        return min(len(self.names), self.finite + block_at(time))

    def bind(self, stage: Stage) -> ExpertAdvice:
        return _Panel(stage, self)


class _Members(Participant):
    """A group's programs, bound to a stage. Those that advise all runs alike are asked once for the whole block."""

    def __init__(self, stage: Stage, group: Group, role: str) -> None:
        program, runs = group.plays, 1 if group.same_in_every_run else len(stage)
        assert isinstance(program, Program)
        self.rows = aligned((runs, len(group.names), row_width(program.width)))
        self.running = BoundProgram(program, group.compiled, stage, role, self.rows, runs=runs)
        self.before, self.after = [self.running.call("policy")], self.running.observe()
        if group.same_in_every_run and not program.remembers:
            run_once(stage, self.before)
            self.before = []


class _Panel(Composite, ExpertAdvice):
    def __init__(self, stage: Stage, experts: ExpertGroups) -> None:
        self.groups: list[_Members | Player] = []
        rows = []
        for index, group in enumerate(experts.groups):
            if isinstance(group.plays, Program):
                self.groups.append(members := _Members(stage, group, f"experts {experts.seat} {index}"))
                rows.append(members.rows)
            else:
                self.groups.append(player := group.plays.bind(stage))
                player.reveal()
                rows.append(player.probabilities[:, None])
        self.advice, gather = rows[0], []
        if len(rows) > 1:
            self.advice = aligned((max(map(len, rows)), len(experts.names), rows[0].shape[2]))
            gather = [_gather(*each, self.advice) for each in zip(rows, experts.positions, strict=True)]
        self.parts = [*self.groups, Calls(before=gather)]
        self.prepare()


@routine
def _gather(rows: F3, positions: I1, advice: F3) -> None:
    for run in range(len(advice)):
        source = min(run, len(rows) - 1)
        for member in range(len(positions)):
            for action in range(advice.shape[2]):
                advice[run, np.uint64(positions[member]), action] = rows[np.uint64(source), member, action]
