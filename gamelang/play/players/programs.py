"""Plays the strategies, automata and learners that are written in .game.

A program with a memory is compiled to native functions (see `codegen/program.py`), which `BoundProgram` binds to a
stage. A program without one is evaluated once in every state, and then played from that table.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import native
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program, row_width
from gamelang.language.explore.tabulation import tabulate
from gamelang.language.ir.terms import Place, terms_of
from gamelang.language.ir.types import BOOL, REAL, Labels, Type
from gamelang.model.controller import Controller
from gamelang.play.engine.block import run_once
from gamelang.play.engine.expected import against_mixed_action
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.engine.state import State, Stateful, require_within
from gamelang.play.players.stationary import Stationary
from gamelang.support.jit import Call, aligned
from gamelang.support.threads import with_deep_stack

# Below these sizes, optimising the code would take longer than running it.
_MOST_STATES_UNOPTIMISED = 50_000
_MOST_STAGES_UNOPTIMISED = 2**16  # of all runs so far

# The arguments of a program's functions that have the run as their first axis, and the number of runs.
_BY_RUN = {"runs", "memory", "bank", "played", "keys", "advice", "expected"}
_BY_RUN |= {"state", "own", "other", "cell", "outcome", "successor"}


def memory_cells(program: Program) -> int:
    """Returns the words of memory that one member of a program needs for one run, without categories."""
    return program.shared_cells + _initial_banks(program) * program.cells


def _initial_banks(program: Program) -> int:
    return program.seating.game.states if program.has_memory_banks else 1


class BoundProgram(Stateful):
    """A compiled program and its memory, bound to a stage.

    A learner has a copy of its memory, called a *bank*, for each state and category. Other programs have one bank.

    Args:
        program: The checked program.
        compiled: Its native code.
        stage: The stage that it reads.
        role: The name of its random stream (see `Stage.keys`).
        output: The array to which its function `policy` writes.
        overrides: Arguments of its functions, by name, to use in place of the usual ones.

    Attributes:
        arguments: The arguments of its native functions, by name.
        banks: The number of banks.
        memory: int64 [run, member, word]: the shared cells, and then the cells of each bank. `grow` and `set_state`
            may replace this array, after which earlier calls must be replaced too.
    """

    state_fields = ("banks", "memory")

    def __init__(
        self,
        program: Program,
        compiled: CompiledCode,
        stage: Stage,
        role: str,
        output: np.ndarray,
        **overrides: np.ndarray | int,
    ) -> None:
        self.program = program
        self.compiled = compiled
        self.stage = stage
        stage.hides_chance |= program.draws
        stage.recurses |= compiled.recurses

        seat = program.seating.seat
        members = len(program.parameters)
        self.arguments: dict[str, np.ndarray | int] = {
            "status": stage.status,
            "clock": stage.clock,
            "state": stage.state,
            "cell": stage.cell,
            "outcome": stage.outcome,
            "successor": stage.successor,
            "observed": stage.observed,
            "runs": len(stage),
            "members": members,
            "own": stage.actions[seat],
            "other": stage.actions[1 - seat],
            "bank": stage.state,  # the bank in use
            "keys": stage.keys(role),
            "parameters": program.parameters,
            "played": output,
            **overrides,
        }
        if program.seating.mixed:
            self._expected = aligned((len(stage), 2 * stage.game.actions[seat].width))
            self.arguments["expected"] = self._expected

        names = [argument if isinstance(argument, str) else "" for argument in compiled.arguments]
        self._positions_by_run = {position for position, name in enumerate(names) if name in _BY_RUN}
        self.banks = 0
        self.memory = np.zeros((int(self.arguments["runs"]), members, 0), np.int64)
        self.grow(_initial_banks(program))

    def grow(self, banks: int) -> None:
        """Raises the number of banks to `banks`. The new ones get their start values."""
        old_memory = self.memory
        self.memory = self._allocate(banks)
        self.memory[:, :, : old_memory.shape[2]] = old_memory
        self.restart(self.banks, banks)
        self.banks = banks

    def restart(self, first_bank: int, end_bank: int) -> None:
        """Gives their start values to the banks from `first_bank` up to, but not including, `end_bank`."""
        run_once(self.stage, [self.call("start", **{"first bank": first_bank, "last bank": end_bank})])

    def call(self, function: str, **overrides: np.ndarray | int) -> Call:
        """Returns a call of the native function "start", "policy" or "observe", with any arguments overridden."""
        arguments = {**self.arguments, **overrides}
        call = self.compiled.bind(function, **arguments, memory=self.memory, stride=self.memory.shape[2])
        call.by_run = self._positions_by_run
        return call

    def observe(self) -> list[Call]:
        """Returns the calls that run the program's `update`: none, if it has no such block."""
        return [self.call("observe")] if self.program.update else []

    def expectations(self, opponent: Player) -> list[Call]:
        """Returns the calls that must come before `observe` under mixed feedback, to work out the expected payoffs."""
        seating = self.program.seating
        if opponent.seat not in seating.mixed:
            return []
        game = seating.game
        calls = [against_mixed_action(opponent, game.reward_of(seating.seat).mean, self._expected)]
        if game.duration:
            width = game.actions[seating.seat].width
            calls.append(against_mixed_action(opponent, game.duration.mean, self._expected, first=width))
        return calls

    def named_cells(self) -> Iterator[tuple[str, int, int, Type]]:
        """Yields each cell that the user declared, as (name, word in the first bank, words between banks, type)."""
        program = self.program
        for variable in program.memory:
            first = variable.place.base
            stride = 0
            if variable.place.area != "shared":
                first += program.shared_cells
                stride = program.cells if program.has_memory_banks else 0
            for word, name in enumerate(variable.cell_names(), first):
                yield name, word, stride, variable.place.type

    def remembered(self, run: int) -> Mapping[str, object]:
        """Returns the value of each declared cell, in the bank that one run is using."""
        words = self.memory[run, 0]
        bank = int(np.asarray(self.arguments["bank"])[run]) if self.program.has_memory_banks else 0
        return {
            name: decode_memory(words[[first + bank * stride]], kind).item()
            for name, first, stride, kind in self.named_cells()
        }

    def set_state(self, state: State) -> None:
        banks = int(state["banks"])
        words = self.program.shared_cells + banks * self.program.cells
        if banks < _initial_banks(self.program) or words != state["memory"].shape[2]:
            raise ValueError("the saved state does not fit: BoundProgram.memory has the wrong size")
        if banks != self.banks:
            self.memory = self._allocate(banks)
        super().set_state(state)
        self._check_memory()

    def _check_memory(self) -> None:
        """Raises a `ValueError` if a cell is outside its range, since the compiled code indexes with it unchecked."""
        program = self.program
        runs, members, _ = self.memory.shape
        banks = self.memory[:, :, program.shared_cells :].reshape(runs, members, self.banks, program.cells)
        areas = {"shared": self.memory, "memory": banks}
        reads = {read for term in [program.output, *terms_of(program.update)] for read in term.reads}
        for place in reads:
            if isinstance(place, Place) and place.area in areas and place.type is not REAL:
                cells = areas[place.area][..., place.base : place.base + place.size]
                low, high = place.bounds
                require_within(place.name, cells[cells != 0], low, high + 1)  # a cell is 0 until it is written

    def _allocate(self, banks: int) -> np.ndarray:
        runs, members, _ = self.memory.shape
        return aligned((runs, members, self.program.shared_cells + banks * self.program.cells), np.int64)


def decode_memory(cells: np.ndarray, kind: Type) -> np.ndarray:
    """Returns the values of the type `kind` that some int64 words of memory stand for."""
    if isinstance(kind, Labels):
        return np.array(kind.values, object)[cells]
    if kind is REAL:
        return cells.view(np.float64)
    if kind is BOOL:
        return cells.astype(bool)
    return cells


class ProgramFactory(PlayerFactory):
    """A checked program as a player. It is compiled when it is first needed.

    Args:
        name: The player's name.
        program: The program, with one row of `parameters`.
        shares_code_with: Another member of the same family, whose compilations serve this one too.
    """

    def __init__(self, name: str, program: Program, shares_code_with: "ProgramFactory | None" = None) -> None:
        self.name = name
        self.program = program
        self.game = program.seating.game
        self.seat = program.seating.seat
        self.sees = program.sees
        self.recorded_stages = program.recorded_stages
        self.scripted = program.remembers and program.source.kind != "learner"
        self.forgets_each_episode = program.forgets_each_episode
        self.bytes_per_run = 8 * memory_cells(program)
        self._shares_code_with = shares_code_with

    @cached_property
    def compiled(self) -> CompiledCode:
        """The program's optimised native code."""
        if self._shares_code_with:
            return self._shares_code_with.compiled
        return compile_program(self.program)

    @cached_property
    def _compiled_for_brief_play(self) -> CompiledCode:
        if self._shares_code_with:
            return self._shares_code_with._compiled_for_brief_play
        return compile_program(self.program, brief=True)

    @cached_property
    def _compiled_for_table(self) -> CompiledCode:
        if self._shares_code_with:
            return self._shares_code_with._compiled_for_table
        return compile_program(self.program, effort=0 if self.game.states <= _MOST_STATES_UNOPTIMISED else 1)

    def bind(self, stage: Stage) -> Player:
        if not self.program.remembers:
            return self._as_stationary.bind(stage)
        is_brief = 0 < stage.runs.stop * self.program.seating.stages <= _MOST_STAGES_UNOPTIMISED
        return self.bind_to(self._compiled_for_brief_play if is_brief else self.compiled, stage)

    def bind_to(self, compiled: CompiledCode, stage: Stage) -> Player:
        """Returns a player that runs the given compilation of the program."""
        return _ProgramPlayer(stage, self, compiled)

    def stationary(self) -> np.ndarray | None:
        if not self.program.remembers:
            return self._as_stationary.strategy
        if self.game.restarts_at_goal and not self.forgets_each_episode:
            return None  # the controller is of the first episode alone
        controller = self.controller()
        if controller is None or controller.nodes > 1 or len(controller.state) < self.game.states:
            return None
        return self._over_state_actions(controller.policy[np.argsort(controller.state)])

    def controller(self) -> Controller | None:
        return self._controller

    @cached_property
    def _controller(self) -> Controller | None:
        return tabulate(self.program) if self.program.remembers and not self.program.seating.mixed else None

    @cached_property
    def _as_stationary(self) -> Stationary:
        """Evaluates a program without memory in every state at once, as if each state were a run."""
        game = self.game
        compiled = self._compiled_for_table
        status = np.zeros(native.STATUS_WORDS, np.int64)
        probabilities = np.zeros((game.states, row_width(self.program.width)))
        states = np.arange(game.states)
        unused = np.zeros(1, np.int64)
        call = compiled.bind(
            "policy",
            runs=game.states,
            status=status,
            played=probabilities,
            state=states,
            bank=states,
            clock=unused,
            memory=unused,
            parameters=self.program.parameters,
        )
        with_deep_stack(call)

        if status[native.FAILURE]:
            state = game.describe(status[native.FAILED_ROW])
            raise compiled.error(status, f"when {state}" if state else "")
        return Stationary(self.name, game, self.seat, self._over_state_actions(probabilities))

    def _over_state_actions(self, rows: np.ndarray) -> np.ndarray:
        """Flattens padded rows [state, action] to [state_action]."""
        counts = np.diff(self.game.state_action_start(self.seat))
        return rows[np.arange(rows.shape[1]) < counts[:, None]]


class _ProgramPlayer(Player):
    state_fields = ("bound_program",)

    def __init__(self, stage: Stage, factory: ProgramFactory, compiled: CompiledCode) -> None:
        super().__init__(stage, factory.seat)
        self.bound_program = BoundProgram(factory.program, compiled, stage, f"memory {self.seat}", self.probabilities)
        self.before = [self.bound_program.call("policy")]
        self.after = self.bound_program.observe()

    def meet(self, opponent: Player, factory: PlayerFactory, /) -> None:
        self.after = [*self.bound_program.expectations(opponent), *self.after]

    def memory(self) -> list[np.ndarray]:
        return [self.bound_program.memory]

    def remembered(self, run: int) -> Mapping[str, object]:
        return self.bound_program.remembered(run)
