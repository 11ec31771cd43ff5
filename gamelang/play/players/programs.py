"""Plays programs written in .game."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import native
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program, row_width
from gamelang.language.explore.tabulation import tabulate
from gamelang.language.ir.types import BOOL, REAL, Labels, Type
from gamelang.model.controller import Controller
from gamelang.play.engine.block import run_once
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.stationary import Stationary
from gamelang.support.jit import Call, aligned
from gamelang.support.threads import in_background

_MOST_STATES_UNOPTIMISED = 50_000
_MOST_STAGES_UNOPTIMISED = 2**16  # of all runs so far


class BoundProgram:
    """A compiled program with its memory, bound to a stage. `wiring` replaces arguments of its functions."""

    def __init__(
        self,
        program: Program,
        compiled: CompiledCode,
        stage: Stage,
        role: str,
        played: np.ndarray,
        **wiring: np.ndarray | int,
    ) -> None:
        self.program, self.compiled, self.stage = program, compiled, stage
        seat, members = program.seating.seat, len(program.parameters)
        self.arguments: dict[str, np.ndarray | int] = {
            **{name: getattr(stage, name) for name in ("status", "clock", "state", "cell", "outcome", "successor")},
            "runs": len(stage),
            "members": members,
            "own": stage.actions[seat],
            "other": stage.actions[1 - seat],
            "slot": stage.state,
            "keys": stage.keys(role),
            "parameters": program.parameters,
            "played": played,
            **wiring,
        }
        stage.hides_chance |= program.draws
        stage.recurses |= compiled.recurses
        self.slots = 0
        self.memory = np.zeros((int(self.arguments["runs"]), members, 0), np.int64)
        self.grow(stage.game.states if program.has_memory_banks else 1)

    def grow(self, slots: int) -> None:
        """Adds slots, at their start values. Earlier calls must be replaced by new ones."""
        size = self.program.shared_cells + slots * self.program.cells
        before, self.memory = self.memory, aligned((*self.memory.shape[:2], size), np.int64)
        self.memory[:, :, : before.shape[2]] = before
        self.restart(self.slots, slots)
        self.slots = slots

    def restart(self, first_memory_bank: int, last_memory_bank: int) -> None:
        run_once(self.stage, [self.call("start", **{"first slot": first_memory_bank, "last slot": last_memory_bank})])

    def call(self, function: str, **wiring: np.ndarray | int) -> Call:
        return self.compiled.bind(
            function, **{**self.arguments, **wiring}, memory=self.memory, stride=self.memory.shape[2]
        )

    def observe(self) -> list[Call]:
        return [self.call("observe")] if self.program.update else []

    def named_cells(self) -> Iterator[tuple[str, int, int, Type]]:
        """Each cell that the user declared: its name, its place in a row, how far on it is for each slot, its type."""
        program = self.program
        for each in program.memory:
            shared = each.place.area == "shared"
            first, stride = each.place.base + (0 if shared else program.shared_cells), 0 if shared else program.cells
            for place, name in enumerate(each.cell_names(), first):
                yield name, place, stride if program.has_memory_banks else 0, each.place.type

    def remembered(self, run: int) -> Mapping[str, object]:
        row, slot = (
            self.memory[run, 0],
            int(np.asarray(self.arguments["slot"])[run]) if self.program.has_memory_banks else 0,
        )
        return {
            name: decode_memory(row[[place + slot * stride]], kind).item()
            for name, place, stride, kind in self.named_cells()
        }


def decode_memory(cells: np.ndarray, kind: Type) -> np.ndarray:
    """Words of memory, as the values that they stand for."""
    if isinstance(kind, Labels):
        return np.array(kind.values, object)[cells]
    return cells.view(np.float64) if kind is REAL else cells.astype(bool) if kind is BOOL else cells


class ProgramFactory(PlayerFactory):
    def __init__(self, name: str, program: Program) -> None:
        self.name, self.program = name, program
        self.eldest = self  # the member of its family whose compilations it shares
        self.game, self.seat = program.seating.game, program.seating.seat
        self.sees, self.recorded_stages = program.sees, program.recorded_stages
        self.scripted = program.remembers and program.source.kind != "learner"
        self.bytes_per_run = 8 * (
            program.shared_cells + program.cells * (self.game.states if program.has_memory_banks else 1)
        )

    @cached_property
    def compiled(self) -> CompiledCode:
        return compile_program(self.program)

    @cached_property
    def _for_brief_play(self) -> CompiledCode:
        return compile_program(self.program, brief=True)

    def bind(self, stage: Stage) -> Player:
        if not self.program.remembers:
            return self._table.bind(stage)
        brief = 0 < stage.runs.stop * self.program.seating.stages <= _MOST_STAGES_UNOPTIMISED
        return self.bind_to(self.eldest._for_brief_play if brief else self.compiled, stage)

    def bind_to(self, compiled: CompiledCode, stage: Stage) -> Player:
        """A player that runs this compilation of the program."""
        return _ProgramPlayer(stage, self, compiled)

    def stationary(self) -> np.ndarray | None:
        if not self.program.remembers:
            return self._table.strategy
        controller = self.controller()
        if controller is None or controller.nodes > 1 or len(controller.state) < self.game.states:
            return None
        return self._over_state_actions(controller.policy[np.argsort(controller.state)])

    def controller(self) -> Controller | None:
        return self._controller

    @cached_property
    def _controller(self) -> Controller | None:
        return tabulate(self.program) if self.program.remembers else None

    @cached_property
    def _table(self) -> Stationary:
        """Asks a program without memory about every state at once, as if each were a run."""
        game, program = self.game, self.program
        compiled = compile_program(program, effort=0 if game.states <= _MOST_STATES_UNOPTIMISED else 1)
        status, played = np.zeros(native.STATUS_WORDS, np.int64), np.zeros((game.states, row_width(program.width)))
        states, unused = np.arange(game.states), np.zeros(1, np.int64)
        given = {"state": states, "slot": states, "clock": unused, "memory": unused, "parameters": program.parameters}
        call = compiled.bind("policy", runs=game.states, status=status, played=played, **given)
        in_background([call])
        if status[native.FAILURE]:
            state = game.describe(status[native.FAILED_ROW])
            raise compiled.error(status, state and f"when {state}")
        return Stationary(self.name, game, self.seat, self._over_state_actions(played))

    def _over_state_actions(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.arange(rows.shape[1]) < np.diff(self.game.state_action_start(self.seat))[:, None]]


class _ProgramPlayer(Player):
    def __init__(self, stage: Stage, entrant: ProgramFactory, compiled: CompiledCode) -> None:
        super().__init__(stage, entrant.seat)
        self.running = BoundProgram(entrant.program, compiled, stage, f"memory {self.seat}", self.probabilities)
        self.before, self.after = [self.running.call("policy")], self.running.observe()

    def memory(self) -> list[np.ndarray]:
        return [self.running.memory]

    def remembered(self, run: int) -> Mapping[str, object]:
        return self.running.remembered(run)
