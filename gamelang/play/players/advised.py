"""A `learner` program that chooses among experts, or that has a memory for each category, or both."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program, row_width
from gamelang.play.engine import sampling
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.categories import require_room
from gamelang.play.players.experts import ExpertGroups, block_at, block_end
from gamelang.play.players.programs import BoundProgram
from gamelang.support.jit import F2, F3, U1, Call, aligned, routine


class Advised(PlayerFactory):
    def __init__(self, name: str, program: Program, experts: ExpertGroups | None, rules: Classifier | None) -> None:
        self.name, self.program, self.experts, self.rules = name, program, experts, rules
        advisers = [each for each in (experts, rules) if each]
        self.sees = {**{what: span for each in advisers for what, span in each.sees.items()}, **program.sees}
        recorded = [program.recorded_stages, *(each.recorded_stages for each in advisers)]
        self.recorded_stages = min(filter(None, recorded), default=None)
        cells = self.cells(rules.capacity if rules else 1) + row_width(program.width)
        self.bytes_per_run = 8 * cells + sum(each.bytes_per_run for each in advisers)

    def cells(self, categories: int) -> int:
        return self.program.shared_cells + self.program.cells * self.program.seating.game.states * categories

    @cached_property
    def compiled(self) -> CompiledCode:
        return compile_program(self.program)

    def bind(self, stage: Stage) -> Player:
        return _AdvisedPlayer(stage, self)


class _AdvisedPlayer(Player):
    """Over experts it draws one, and then an action from that one's advice."""

    def __init__(self, stage: Stage, entrant: Advised) -> None:
        super().__init__(stage, entrant.program.seating.seat)
        experts, self.entrant, self.block, self.revealed = entrant.experts, entrant, 1, False
        self.panel, self.weights = experts.bind(stage) if experts else None, self.probabilities
        self.categories = entrant.rules.bind(stage) if entrant.rules else None
        self.advisers = [each for each in (self.panel, self.categories) if each]
        self.slot, self.chosen = aligned((2, len(stage)), np.uint64)
        self.advice: dict[str, np.ndarray | int] = {}
        wiring: dict[str, np.ndarray | int] = {}
        if experts and self.panel:
            advice, self.weights = self.panel.advice, aligned((len(stage), row_width(len(experts.names))))
            self.advice = {"advice": advice, "advice stride": advice[0].size * (len(advice) > 1)}
            # Start values belong to no stage, so they get no advice.
            wiring.update(own=self.chosen, active=experts.in_use(0), advice=np.zeros_like(advice[0]))
        if self.categories:
            wiring.update(slot=self.slot if stage.game.states > 1 else self.categories.category)
        self.running = BoundProgram(
            entrant.program, entrant.compiled, stage, f"memory {self.seat}", self.weights, **wiring
        )
        self.prepare()

    def prepare(self) -> int | None:
        stage, running, experts, categories = self.stage, self.running, self.entrant.experts, self.categories
        ends = [adviser.prepare() for adviser in self.advisers]
        before = [call for adviser in self.advisers for call in adviser.before]
        if categories:
            self._make_room(categories.capacity)
            if stage.game.states > 1:
                before.append(_find_slot(categories.category, stage.game.states, stage.state, self.slot))
        if experts and experts.countable:
            if self.block != block_at(stage.time):
                self.block, running.arguments["active"] = block_at(stage.time), experts.in_use(stage.time)
                running.restart(0, running.slots)
            ends.append(block_end(self.block))
        before.append(running.call("policy", **self.advice))
        if self.revealed:
            before += self.revealing()
        self.before = before
        self.after = [running.call("observe", **self.advice), *(call for each in self.advisers for call in each.after)]
        return min(filter(None, ends), default=None)

    def _make_room(self, categories: int) -> None:
        states, rules = self.stage.game.states, self.entrant.rules
        if rules and self.running.slots < categories * states:
            require_room(self.stage, rules.name, categories, self.entrant.cells(categories))
            self.running.grow(categories * states)

    def reveal(self) -> None:
        self.revealed = True
        self.prepare()

    def revealing(self) -> list[Call]:
        return [_mix(self.weights, self.panel.advice, self.probabilities)] if self.panel else []

    def draw(self) -> list[Call]:
        if not self.panel:
            return super().draw()
        stage, followed = self.stage, aligned(self.probabilities.shape)
        return [
            sampling.from_rows(stage.keys(f"expert {self.seat}"), stage.clock, self.weights, self.chosen),
            _follow(self.chosen, self.panel.advice, followed),
            sampling.from_rows(stage.keys(f"action {self.seat}"), stage.clock, followed, stage.actions[self.seat]),
        ]

    def remembered(self, run: int) -> Mapping[str, object]:
        experts = self.entrant.experts
        return {
            **({"category": int(self.categories.category[run])} if self.categories else {}),
            **({"expert": experts.names[self.chosen[run]]} if experts else {}),
            **self.running.remembered(run),
        }


@routine
def _find_slot(category: U1, states: int, state: U1, slot: U1) -> None:
    for run in range(len(slot)):
        slot[run] = category[run] * np.uint64(states) + state[run]


@routine
def _follow(chosen: U1, advice: F3, rows: F2) -> None:
    for run in range(len(rows)):
        for action in range(advice.shape[2]):
            rows[run, action] = advice[np.uint64(min(run, len(advice) - 1)), chosen[run], action]


@routine
def _mix(weights: F2, advice: F3, rows: F2) -> None:
    for run in range(len(rows)):
        for action in range(advice.shape[2]):
            total = 0.0
            for expert in range(advice.shape[1]):
                total += weights[run, expert] * advice[np.uint64(min(run, len(advice) - 1)), expert, action]
            rows[run, action] = total
