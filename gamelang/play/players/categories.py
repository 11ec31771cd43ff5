"""Classifiers that are written in .game: they number the categories that a rule, or a family of rules, opens in play.

A rule gives each stage a *class*. A family of rules is refined as in Noguchi, "Toward sophisticated learning" (2001):
a category of level i is one combination of the classes of rules 0 to i, so each level is finer than the last.

- By class, a category of level i is split into those of level i + 1 after 32·2^i samples.
- By time, level i serves for 4^(i+2) stages, and then until its categories have 16·2^i samples on average.

Either way the categories opened are a vanishing share of the stages, as the guarantee needs, if there is a bound on how
many pieces a rule cuts a class into.
"""

from functools import cached_property
from typing import ClassVar

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen import numerics
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program
from gamelang.play.engine.advice import Categories, Classifier
from gamelang.play.engine.hash_table import KEY, VALUE, HashTables, count_keys, find_place
from gamelang.play.engine.intrinsics import random_word, rarely
from gamelang.play.engine.stage import PAUSE, Stage
from gamelang.play.engine.state import State, require_within
from gamelang.play.players.programs import BoundProgram
from gamelang.support import limits
from gamelang.support.jit import I1, I2, I3, U1, ByRun, aligned, helper, routine

REFINEMENTS = ("time", "class")

_FIRST_CAPACITY = 4
_MOST_DIRECT = 4096  # pairs of a class and a state, up to which a class serves as its own number
_SAMPLES_TO_SPLIT = 32  # by class, at level 0; it doubles with each level
_MEAN_SAMPLES_TO_ADVANCE = 16  # by time, likewise
_CELLS_A_CATEGORY = 5  # two places in the hash table, each a key and a value, and the count of samples

# When a family is refined by time, each run keeps these words about its current level.
_LEVEL = 0
_STAGES_AT_LEVEL = 1
_OPENED_BEFORE_LEVEL = 2

# When it is refined by class, each run remembers where some recent searches ended.
_MEMO_BITS = 12  # of a place in the memo
_LEVEL_BITS = 6  # an entry's value is 1 + the category's number, followed by its level in so many bits


def level_at(time: int, refine: str) -> int:
    """Returns the deepest level that a stage can be at after `time` stages, when refining by "time" or "class"."""
    level = 0
    while _earliest_end(level, refine) <= time:
        level += 1
    return level


def _earliest_end(level: int, refine: str) -> int:
    """The fewest stages after which play can go below a level: the sum of the least lengths of the levels so far."""
    if refine == "time":
        return (4 ** (level + 3) - 16) // 3
    return _SAMPLES_TO_SPLIT * (2 ** (level + 1) - 1)


def require_room(stage: Stage, name: str, categories: int, cells: int) -> None:
    """Raises a `LimitError` if the `cells` that one run needs for so many categories of a rule exceed a limit."""
    what = f"after {stage.time:,} stages `{name}` needs room for {categories:,} categories, which takes {{}}"
    limits.require("memory", cells, f"{what} memory cells", "or use a coarser rule")
    limits.require("bytes", 8 * cells * len(stage), f"{what} bytes", "or use a coarser rule")


class ProgramClassifier(Classifier):
    """A `classifier` program, or a family of them.

    Args:
        name: The rule, as the user wrote it.
        program: The checked program, with a member for each level.
        refine: One of REFINEMENTS.

    Attributes:
        levels: The number of rules.
        splits_by_class: Whether it is a family that is refined by class.
        is_direct: Whether it is one rule whose classes are small numbers, which then number the categories.
    """

    def __init__(self, name: str, program: Program, refine: str) -> None:
        self.name = name
        self.program = program
        self.refine = refine
        self.sees = program.sees
        self.recorded_stages = program.recorded_stages
        self.levels = len(program.parameters)

        low, high = program.output.bounds
        self.is_direct = self.levels == 1 and low >= 0 and (high + 1) * program.seating.game.states <= _MOST_DIRECT
        self.capacity = int(high) + 1 if self.is_direct else _FIRST_CAPACITY
        cells = self.levels * (1 + program.shared_cells + program.cells)
        self.splits_by_class = self.levels > 1 and refine == "class"
        cells += 2 * 2**_MEMO_BITS * self.splits_by_class
        self.bytes_per_run = 8 * (cells + _CELLS_A_CATEGORY * _FIRST_CAPACITY)

    @cached_property
    def compiled(self) -> CompiledCode:
        """The program's native code."""
        return compile_program(self.program)

    def bind(self, stage: Stage) -> Categories:
        return _DirectCategories(stage, self) if self.is_direct else _HashedCategories(stage, self)

    def most_categories(self, stages: int) -> int:
        return self.capacity if self.is_direct else stages


class _ProgramCategories(Categories):
    """Holds the rules' program, which writes `classes`: int64 [run, level]."""

    state_fields: ClassVar[tuple[str, ...]] = ("classes", "bound_program")

    def __init__(self, stage: Stage, classifier: ProgramClassifier) -> None:
        self.classes = aligned((len(stage), classifier.levels), np.int64)
        role = f"classifier {classifier.program.seating.seat}"
        self.bound_program = BoundProgram(classifier.program, classifier.compiled, stage, role, self.classes)


class _DirectCategories(_ProgramCategories):
    """Uses the class itself as the category's number."""

    def __init__(self, stage: Stage, classifier: ProgramClassifier) -> None:
        super().__init__(stage, classifier)
        self.category = self.classes.view(np.uint64).ravel()
        self.capacity = classifier.capacity
        self.before = [self.bound_program.call("policy")]
        self.after = self.bound_program.observe()


class _HashedCategories(_ProgramCategories):
    """Numbers each run's categories in the order in which it meets them.

    Attributes:
        numbers: For each run, a hash table from a category's key to 1 + its number.
        samples: int64 [run, category], the stages that each has had. It is kept only when refining by class.
        progress: int64 [run, 3] when refining by time, with the words _LEVEL and so on; otherwise [run, 0].
    """

    state_fields = ("category", "capacity", "numbers", "samples", "progress")

    def __init__(self, stage: Stage, classifier: ProgramClassifier) -> None:
        super().__init__(stage, classifier)
        runs = len(stage)
        self.stage = stage
        self.classifier = classifier
        self.category = np.zeros(runs, np.uint64)
        self.capacity = 0
        self.numbers = HashTables(runs, places=0)
        self.samples = np.zeros((runs, 0), np.int64)
        self.progress = np.zeros((runs, 3 if classifier.refine == "time" else 0), np.int64)

        # These only save time, so they are no part of the state.
        self._memo = np.zeros((runs, 2**_MEMO_BITS if classifier.splits_by_class else 0, 2), np.int64)
        self._deepest_opened = np.zeros(runs, np.int64)
        self.prepare()

    def prepare(self) -> int | None:
        if self.numbers.is_half_full():
            self._grow(max(_FIRST_CAPACITY, 2 * self.capacity))

        # Rules below the deepest level that can be in use are not evaluated, but they do watch play.
        refine = self.classifier.refine
        by_class = self.classifier.splits_by_class
        last_level = self.classifier.levels - 1
        possible = min(level_at(self.stage.time, refine), last_level)
        deepest = min(possible, int(self._deepest_opened.max()) + 1) if by_class else possible

        tables = (self.classes, deepest, self.numbers.entries, self.numbers.used, self.samples, self.stage.clock)
        after = self.bound_program.observe()
        if by_class:
            find = _find_by_class(*tables, possible, self._memo, self._deepest_opened, self.category)
            after.append(count_keys(self.category, self.samples))
        else:
            find = _find_at_level(*tables, self.progress, self.category)
            if last_level > 0:
                after.append(_advance_level(self.numbers.used, self.progress))

        self.before = [self.bound_program.call("policy", members=deepest + 1), find]
        self.after = after
        return _earliest_end(possible, refine) if possible < last_level else None

    def set_state(self, state: State) -> None:
        if 2 * state["capacity"] != state["numbers"]["entries"].shape[1]:
            raise ValueError("the saved state does not fit: the table of categories has the wrong size")
        self.samples = np.zeros((len(self.stage), int(state["capacity"])), np.int64)
        super().set_state(state)
        self._memo[...] = 0
        self._deepest_opened[:] = self.classifier.levels  # for all that is known
        require_within("numbers", self.numbers.entries[:, :, VALUE], 0, self.numbers.used[:, None] + 1)
        require_within("used", self.numbers.used, 0, self.capacity + 1)
        require_within("progress", self.progress, 0, np.inf)

    def _grow(self, capacity: int) -> None:
        require_room(self.stage, self.classifier.name, capacity, _CELLS_A_CATEGORY * capacity)
        self.numbers.resize(2 * capacity)
        self.samples = np.pad(self.samples, ((0, 0), (0, capacity - self.capacity)))
        self.capacity = capacity


@routine
def _find_at_level(
    classes: ByRun[I2],
    deepest: int,
    numbers: ByRun[I3],
    opened: ByRun[I1],
    samples: ByRun[I2],
    clock: I1,
    progress: ByRun[I2],
    category: ByRun[U1],
) -> None:
    """Writes each run's category at the level that the run has reached by time, or else at the only level."""
    for run in range(len(category)):
        last_level = min(progress[run, _LEVEL], deepest) if progress.shape[1] else 0
        key = classes[run, 0]
        for level in range(1, last_level + 1):
            key = _finer_key(key, level, classes[run, level])
        category[run] = _number_of(key, run, numbers, opened, samples.shape[1], clock)


@routine
def _find_by_class(
    classes: ByRun[I2],
    deepest: int,
    numbers: ByRun[I3],
    opened: ByRun[I1],
    samples: ByRun[I2],
    clock: I1,
    possible: int,
    memo: ByRun[I3],
    deepest_opened: ByRun[I1],
    category: ByRun[U1],
) -> None:
    """Writes each run's category. The search goes down from level 0 for as long as the category has had its samples.

    So at most one category is new. The same classes lead to the same category until that is split, so `memo` keeps the
    result by a hash of them all. A run that reaches `deepest` asks for a pause, to have it raised towards `possible`.
    """
    for run in range(len(category)):
        summary = np.uint64(random_word(0, deepest + 1))
        for level in range(deepest + 1):
            folded = summary ^ (summary >> np.uint64(32))
            summary = (folded + np.uint64(classes[run, level])) * np.uint64(numerics.GOLDEN)
        place = summary >> np.uint64(64 - _MEMO_BITS)

        entry = memo[run, place, VALUE]
        number = np.uint64(max(entry >> _LEVEL_BITS, 1) - 1)
        level = entry & (2**_LEVEL_BITS - 1)
        is_known = (entry > 0) & (np.uint64(memo[run, place, KEY]) == summary)
        is_split = (samples[run, number] >= _SAMPLES_TO_SPLIT << level) & (level < deepest)
        if rarely(is_split | (not is_known)):
            key = classes[run, 0]
            level = 0
            while True:
                number = _number_of(key, run, numbers, opened, samples.shape[1], clock)
                if level == deepest or samples[run, number] < _SAMPLES_TO_SPLIT << level:
                    break
                level += 1
                key = _finer_key(key, level, classes[run, level])

            memo[run, place, KEY] = summary
            memo[run, place, VALUE] = (np.int64(number) + 1) << _LEVEL_BITS | level
            deepest_opened[run] = max(deepest_opened[run], level)
            if level == deepest and deepest < possible:
                clock[PAUSE] = 1
        category[run] = number


@helper
def _finer_key(key: int, level: int, its_class: int) -> int:
    """Returns the key of a category, which is a hash of its classes, given the key of the category above it."""
    return random_word(key, -level) + its_class


@helper
def _number_of(key: int, run: int, numbers: I3, opened: I1, capacity: int, clock: I1) -> np.uint64:
    """Returns a category's number, and opens it if it is new. It asks for a pause when there is no room for another."""
    place = find_place(numbers, run, key)
    value = numbers[run, place, VALUE]
    if rarely(value == 0):
        value = opened[run] + 1
        opened[run] = value
        numbers[run, place, KEY] = key
        numbers[run, place, VALUE] = value
        if value == capacity:
            clock[PAUSE] = 1
    return np.uint64(value - 1)


@routine
def _advance_level(opened: ByRun[I1], progress: ByRun[I2]) -> None:
    """Counts a stage, and moves a run to the next level once its categories have had enough samples on average."""
    for run in range(len(opened)):
        progress[run, _STAGES_AT_LEVEL] += 1
        level = progress[run, _LEVEL]
        categories = max(1 << level, opened[run] - progress[run, _OPENED_BEFORE_LEVEL])
        if progress[run, _STAGES_AT_LEVEL] >= categories * (_MEAN_SAMPLES_TO_ADVANCE << level):
            progress[run, _LEVEL] = level + 1
            progress[run, _STAGES_AT_LEVEL] = 0
            progress[run, _OPENED_BEFORE_LEVEL] = opened[run]
