"""A `learner` program that chooses among experts, or that has a memory for each category of a classifier, or both."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program, row_width
from gamelang.play.engine import sampling
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.stage import Player, PlayerFactory, Stage, earliest, prepare_all
from gamelang.play.engine.state import State, require_within
from gamelang.play.players.categories import require_room
from gamelang.play.players.experts import ExpertGroups, block_at, block_end
from gamelang.play.players.programs import BoundProgram
from gamelang.support.jit import F2, F3, U1, ByRun, Call, aligned, routine


class AdvisedLearner(PlayerFactory):
    """A learner with experts, a classifier or both.

    Args:
        name: The learner's name.
        program: The learner, checked for these experts and for having categories.
        experts: The experts that take the place of its actions, if any.
        rules: The classifier, if any. The learner has a memory bank for each category in each state.
    """

    def __init__(self, name: str, program: Program, experts: ExpertGroups | None, rules: Classifier | None) -> None:
        self.name = name
        self.program = program
        self.experts = experts
        self.rules = rules

        advisers = [adviser for adviser in (experts, rules) if adviser]
        seen_by_advisers = {what: span for adviser in advisers for what, span in adviser.sees.items()}
        self.sees = {**seen_by_advisers, **program.sees}
        self.recorded_stages = earliest([program.recorded_stages, *(each.recorded_stages for each in advisers)])
        cells = self.memory_cells(rules.capacity if rules else 1) + row_width(program.width)
        self.bytes_per_run = 8 * cells + sum(adviser.bytes_per_run for adviser in advisers)

    def memory_cells(self, categories: int) -> int:
        """Returns the words of memory that the learner needs for one run with so many categories."""
        banks = self.program.seating.game.states * categories
        return self.program.shared_cells + banks * self.program.cells

    @cached_property
    def compiled(self) -> CompiledCode:
        """The learner's native code."""
        return compile_program(self.program)

    def bind(self, stage: Stage) -> Player:
        return _AdvisedPlayer(stage, self)


class _AdvisedPlayer(Player):
    """With experts, it draws an expert, and then an action from that expert's advice.

    Attributes:
        experts: The bound experts, if any.
        categories: The bound classifier, if any.
        weights: float64 [run, expert], what the learner's program writes. Without experts it is `probabilities`.
        chosen: uint64 [run], the expert that was drawn.
        bank: uint64 [run], the memory bank in use, when there are both categories and several states.
        block: The block of a countable family of experts that the learner's memory belongs to.
        bound_program: The learner's program.
    """

    state_fields = ("experts", "categories", "weights", "chosen", "bank", "block", "bound_program")

    def __init__(self, stage: Stage, factory: AdvisedLearner) -> None:
        super().__init__(stage, factory.program.seating.seat)
        self.factory = factory
        self.experts = factory.experts.bind(stage) if factory.experts else None
        self.categories = factory.rules.bind(stage) if factory.rules else None
        self.weights = self.probabilities
        self.bank, self.chosen = aligned((2, len(stage)), np.uint64)
        self.block = 1
        self._advisers = [adviser for adviser in (self.experts, self.categories) if adviser]
        self._is_revealed = False
        self._learns = True
        self._expectations: list[Call] = []

        overrides: dict[str, np.ndarray | int] = {}
        self._advice_arguments: dict[str, np.ndarray | int] = {}
        if factory.experts and self.experts:
            advice = self.experts.advice
            self.weights = aligned((len(stage), row_width(len(factory.experts.names))))
            self._advice_arguments = {"advice": advice, "advice stride": advice[0].size if len(advice) > 1 else 0}
            overrides["own"] = self.chosen
            overrides["active"] = factory.experts.in_use(0)
            overrides["advice"] = np.zeros_like(advice[0])  # start values belong to no stage, so they get no advice
        if self.categories:
            overrides["bank"] = self.bank if stage.game.states > 1 else self.categories.category

        role = f"memory {self.seat}"
        self.bound_program = BoundProgram(factory.program, factory.compiled, stage, role, self.weights, **overrides)
        self.prepare()

    def meet(self, opponent: Player, factory: PlayerFactory, /) -> None:
        self._expectations = self.bound_program.expectations(opponent)

    def stop_learning(self) -> None:
        """Keeps the learner's memory as it is from now on. Its experts and its classifier still follow the play."""
        self._learns = False

    def prepare(self) -> int | None:
        advisers_end = prepare_all(self._advisers)
        self._add_banks_for_categories()
        end_of_block = self._enter_block()

        before = [call for adviser in self._advisers for call in adviser.before]
        states = self.stage.game.states
        if self.categories and states > 1:
            before.append(_find_bank(self.categories.category, states, self.stage.state, self.bank))
        before.append(self.bound_program.call("policy", **self._advice_arguments))
        if self._is_revealed:
            before += self.revealing()
        self.before = before

        learn = [*self._expectations, self.bound_program.call("observe", **self._advice_arguments)]
        self.after = learn if self._learns else []
        self.after += [call for adviser in self._advisers for call in adviser.after]
        return earliest([advisers_end, end_of_block])

    def _add_banks_for_categories(self) -> None:
        if not (self.factory.rules and self.categories):
            return
        capacity = self.categories.capacity
        banks = capacity * self.stage.game.states
        if self.bound_program.banks < banks:
            require_room(self.stage, self.factory.rules.name, capacity, self.factory.memory_cells(capacity))
            self.bound_program.grow(banks)

    def _enter_block(self) -> int | None:
        """Restarts the learner when a countable family of experts begins a block, and returns when the block ends."""
        experts = self.factory.experts
        if not (experts and experts.countable):
            return None
        self.bound_program.arguments["active"] = experts.in_use(self.stage.time)
        block = block_at(self.stage.time)
        if block != self.block:
            self.block = block
            self.bound_program.restart(0, self.bound_program.banks)
        return block_end(block)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        require_within("bank", self.bank, 0, self.bound_program.banks)
        if self.factory.experts:
            require_within("chosen", self.chosen, 0, len(self.factory.experts.names))
        if self.categories:
            require_within("category", self.categories.category, 0, self.categories.capacity)

    def reveal(self) -> None:
        self._is_revealed = True
        self.prepare()

    def revealing(self) -> list[Call]:
        if not self.experts:
            return []
        return [_mix_advice(self.weights, self.experts.advice, self.probabilities)]

    def draw(self) -> list[Call]:
        if not self.experts:
            return super().draw()
        stage = self.stage
        width = stage.game.actions[self.seat].width
        followed = aligned(self.probabilities.shape)
        return [
            sampling.from_rows(stage.keys(f"expert {self.seat}"), stage.clock, self.weights, self.chosen),
            _copy_advice(self.chosen, self.experts.advice, followed),
            sampling.from_rows(
                stage.keys(f"action {self.seat}"), stage.clock, followed, stage.actions[self.seat], width
            ),
        ]

    def remembered(self, run: int) -> Mapping[str, object]:
        values: dict[str, object] = {}
        if self.categories:
            values["category"] = int(self.categories.category[run])
        if self.factory.experts:
            values["expert"] = self.factory.experts.names[self.chosen[run]]
        return {**values, **self.bound_program.remembered(run)}


@routine
def _find_bank(category: ByRun[U1], states: int, state: ByRun[U1], bank: ByRun[U1]) -> None:
    for run in range(len(bank)):
        bank[run] = category[run] * np.uint64(states) + state[run]


@routine
def _copy_advice(chosen: ByRun[U1], advice: ByRun[F3], rows: ByRun[F2]) -> None:
    """Writes to each run's row the advice of its chosen expert."""
    for run in range(len(rows)):
        source = np.uint64(min(run, len(advice) - 1))  # all runs may share one row of advice
        for action in range(advice.shape[2]):
            rows[run, action] = advice[source, chosen[run], action]


@routine
def _mix_advice(weights: ByRun[F2], advice: ByRun[F3], rows: ByRun[F2]) -> None:
    """Writes to each run's row the weighted mean of the experts' advice."""
    for run in range(len(rows)):
        source = np.uint64(min(run, len(advice) - 1))
        for action in range(advice.shape[2]):
            total = 0.0
            for expert in range(advice.shape[1]):
                total += weights[run, expert] * advice[source, expert, action]
            rows[run, action] = total
