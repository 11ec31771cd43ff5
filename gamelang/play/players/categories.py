"""Numbers the categories of a classification rule.

A family of rules is refined as in Noguchi, "Toward sophisticated learning" (2001). Level i joins rules 0 to i, so each
level is finer than the last. By class, a category of level i is split after 32·2^i samples. By time, level i serves for
4^(i+2) stages, and then until its categories have 16·2^i samples on average. Either way the categories opened are a
vanishing share of the stages, as the guarantee needs, if there is a bound on how many pieces a rule cuts a class into.
"""

from functools import cached_property

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import numerics
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program
from gamelang.play.engine.advice import Categories, Classifier
from gamelang.play.engine.intrinsics import random_word
from gamelang.play.engine.stage import PAUSE, Stage
from gamelang.play.players.programs import BoundProgram
from gamelang.support import limits
from gamelang.support.jit import I1, I2, I3, U1, aligned, kernel, routine

REFINEMENTS = ("time", "class")
_FIRST_CAPACITY = 4
_MOST_DIRECT = 4096
_FIRST_SPLIT = 32
_CELLS_A_CATEGORY = 5  # two places in the table, each a key and a number, and the count of samples
_KEY, _NUMBER = 0, 1  # the number is from 1; an empty place has 0
_LEVEL, _STAGES, _OPENED_BEFORE = 0, 1, 2  # of a run's era: its current level, when it is refined by time


def level_at(time: int, refine: str) -> int:
    """The deepest level that the stage after `time` others can be at."""
    level = 0
    while _level_end(level, refine) <= time:
        level += 1
    return level


def _level_end(level: int, refine: str) -> int:
    return (4 ** (level + 3) - 16) // 3 if refine == "time" else _FIRST_SPLIT * (2 ** (level + 1) - 1)


def require_room(stage: Stage, name: str, categories: int, cells: int) -> None:
    """`cells` are one run's."""
    what = f"after {stage.time:,} stages `{name}` needs room for {categories:,} categories, which takes {{}}"
    limits.require("memory", cells, f"{what} memory cells", "or use a coarser rule")
    limits.require("bytes", 8 * cells * len(stage), f"{what} bytes", "or use a coarser rule")


class Rules(Classifier):
    """`program` has a member for each level."""

    def __init__(self, name: str, program: Program, refine: str) -> None:
        self.name, self.program, self.refine, self.sees = name, program, refine, program.sees
        self.levels, self.recorded_stages = len(program.parameters), program.recorded_stages
        cells = self.levels * (1 + program.shared_cells + program.cells)
        low, high = program.output.bounds
        self.direct = self.levels == 1 and low >= 0 and (high + 1) * program.seating.game.states <= _MOST_DIRECT
        self.capacity = int(high) + 1 if self.direct else _FIRST_CAPACITY
        self.bytes_per_run = 8 * (cells + _CELLS_A_CATEGORY * _FIRST_CAPACITY)

    @cached_property
    def compiled(self) -> CompiledCode:
        return compile_program(self.program)

    def bind(self, stage: Stage) -> Categories:
        return _Classes(stage, self) if self.direct else _Numbering(stage, self)

    def most_categories(self, stages: int) -> int:
        return self.capacity if self.direct else stages


class _Classes(Categories):
    """A rule whose classes are small numbers needs no table."""

    def __init__(self, stage: Stage, rules: Rules) -> None:
        self.classes = aligned((len(stage), rules.levels), np.int64)
        role = f"classifier {rules.program.seating.seat}"
        self.running = BoundProgram(rules.program, rules.compiled, stage, role, self.classes)
        self.category, self.capacity = self.classes.view(np.uint64).ravel(), rules.capacity
        self.before, self.after = [self.running.call("policy")], self.running.observe()


class _Numbering(_Classes):
    def __init__(self, stage: Stage, rules: Rules) -> None:
        super().__init__(stage, rules)
        runs, self.stage, self.rules = len(stage), stage, rules
        self.category, self.opened = np.zeros(runs, np.uint64), np.zeros(runs, np.int64)
        self.capacity, self.samples, self.table = 0, np.zeros((runs, 0), np.int64), np.zeros((runs, 0, 2), np.int64)
        self.era = np.zeros((runs, 3 if rules.refine == "time" else 0), np.int64)
        self.prepare()

    def prepare(self) -> int | None:
        stage, rules = self.stage, self.rules
        if self.opened.max() == self.capacity:
            self._grow(max(_FIRST_CAPACITY, 2 * self.capacity))
        deepest = min(level_at(stage.time, rules.refine), rules.levels - 1)
        tables = self.table, self.samples, self.opened
        self.before = [
            self.running.call("policy", members=deepest + 1),
            _number(self.classes, self.era, deepest, *tables, stage.clock, self.category),
        ]
        self.after = self.running.observe()
        if rules.levels > 1:
            by_time = rules.refine == "time"
            self.after = [*self.after, _age(self.opened, self.era) if by_time else _count(self.category, self.samples)]
        return _level_end(deepest, rules.refine) if deepest < rules.levels - 1 else None

    def _grow(self, capacity: int) -> None:
        require_room(self.stage, self.rules.name, capacity, _CELLS_A_CATEGORY * capacity)
        table = np.zeros((len(self.stage), 2 * capacity, 2), np.int64)
        _copy_entries(self.table, table)()
        self.samples = np.pad(self.samples, ((0, 0), (0, capacity - self.capacity)))
        self.table, self.capacity = table, capacity


@kernel
def _place(table: I3, run: int, key: int) -> np.uint64:
    """Where a key is, or belongs."""
    mask = np.uint64(table.shape[1] - 1)
    place = (np.uint64(key) * np.uint64(numerics.GOLDEN) >> np.uint64(32)) & mask
    while table[run, place, _KEY] != key and table[run, place, _NUMBER]:
        place = (place + np.uint64(1)) & mask
    return place


@routine
def _number(classes: I2, era: I2, deepest: int, table: I3, samples: I2, opened: I1, clock: I1, category: U1) -> None:
    """By class, it goes down from the top while the category has had its samples. So at most one is new."""
    for run in range(len(category)):
        first = min(era[run, _LEVEL], deepest) if era.shape[1] else 0
        last, key = first if era.shape[1] else deepest, classes[run, 0]
        for level in range(last + 1):
            if level:
                key = random_word(key, -level) + classes[run, level]
            if level >= first:
                place = _place(table, run, key)
                if not table[run, place, _NUMBER]:
                    opened[run] += 1
                    table[run, place, _KEY], table[run, place, _NUMBER] = key, opened[run]
                    clock[PAUSE] |= opened[run] == samples.shape[1]
                category[run] = table[run, place, _NUMBER] - 1
                if level == last or samples[run, category[run]] < _FIRST_SPLIT << level:
                    break


@routine
def _age(opened: I1, era: I2) -> None:
    for run in range(len(opened)):
        era[run, _STAGES] += 1
        level = era[run, _LEVEL]
        if era[run, _STAGES] >= max(1 << level, opened[run] - era[run, _OPENED_BEFORE]) << (level + 4):
            era[run, _LEVEL], era[run, _STAGES], era[run, _OPENED_BEFORE] = level + 1, 0, opened[run]


@routine
def _count(category: U1, samples: I2) -> None:
    for run in range(len(category)):
        samples[run, category[run]] += 1


@routine
def _copy_entries(old: I3, new: I3) -> None:
    for run in range(len(old)):
        for at in range(old.shape[1]):
            if old[run, at, _NUMBER]:
                place = _place(new, run, old[run, at, _KEY])
                new[run, place, _KEY], new[run, place, _NUMBER] = old[run, at, _KEY], old[run, at, _NUMBER]
