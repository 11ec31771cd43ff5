"""Compiled kernels give what their Python gives, manage their memory, and are cached safely."""

import _thread
import ctypes
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from gamelang.support import jit, progress
from gamelang.support.native import entry, linking


class Pair(NamedTuple):
    values: np.ndarray
    scale: float


def assert_as_in_python(kernel, *arguments):
    np.testing.assert_equal(kernel(*arguments), kernel.function(*arguments))


@jit.kernel
def same(value):
    return value


@pytest.mark.parametrize("number", [True, np.False_, -3, 2**63 + 1, np.int32(-7), np.uint8(200), np.float32(0.5), None])
def test_a_number_comes_back_as_it_went_in(number):
    expected = number.item() if isinstance(number, np.generic) else number
    assert repr(same(number)) == repr(expected)


@pytest.mark.parametrize("value", ["text", [1, 2], np.array(["text"]), np.zeros(2, ">f8")])
def test_other_values_are_refused(value):
    with pytest.raises(TypeError, match="a kernel takes numbers"):
        same(value)


@jit.kernel
def corners(matrix):
    return matrix[0, 0], matrix[-1, np.uint64(1)], matrix[1][-1], matrix[1:, 1]


def test_arrays_of_any_layout_are_indexed_as_in_numpy():
    matrix = np.arange(24, dtype=np.int32).reshape(4, 6)
    for view in matrix, matrix.T, matrix[::-2, 1::2]:
        assert_as_in_python(corners, view)


@jit.kernel
def arithmetic(x, first, last):
    total = 0
    for index in range(first, last):
        total += index**3
    return total, min(x, 1), max(x, 1), max(1, x), min(first, last, 0), int(first / 2), x**2


@pytest.mark.parametrize("arguments", [(0.3, -3, 5), (np.nan, 5, 2), (7.1, 4, 4)])
def test_the_shorter_ways_agree_with_python(arguments):
    assert_as_in_python(arithmetic, *arguments)


@jit.kernel
def scaled(pair, shift=1.0):
    result = np.zeros(len(pair.values))
    for index in range(len(result)):
        result[index] += pair.scale * pair.values[index] + shift
    return Pair(result, 1.0)


def test_keywords_and_defaults_work_from_python_and_from_kernels():
    pair = Pair(np.arange(3.0), 2.0)
    assert scaled(pair).values.tolist() == [1, 3, 5]
    assert scaled(shift=0.0, pair=pair).values.tolist() == [0, 2, 4]
    assert_as_in_python(jit.kernel(lambda pair: scaled(scaled(pair), shift=5.0)), pair)


@jit.kernel
def juggle(given, rounds):
    """Passes new arrays through every kind of variable, and returns views of them and of the argument."""
    kept = given
    previous = given[1:]
    for _ in range(rounds):
        previous = same(kept)[1:]
        kept, _scale = scaled(Pair(kept.copy(), 2.0))
        for row in np.zeros((2, len(given))):
            kept[0] += row[0]
    return kept, previous, kept[2:], given[1:]


def test_returned_arrays_outlive_each_other_and_the_arguments():
    expected = juggle.function(np.arange(5.0), 3)
    for index in range(len(expected)):
        result = juggle(np.arange(5.0), 3)[index]
        juggle(np.full(5, np.nan), 3)  # would reuse any memory that was freed too soon
        np.testing.assert_equal(result, expected[index])


@pytest.mark.skipif(sys.platform != "linux", reason="asks the GNU C library")
def test_arrays_are_freed():
    class Statistics(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    statistics = ctypes.CDLL(None).mallinfo2
    statistics.restype = Statistics

    def bytes_in_use():
        gc.collect()
        counts = statistics().counts
        return counts[4] + counts[7]  # mapped, and on the heap

    given = np.zeros(1_000_000)
    juggle(given, 1)
    before = bytes_in_use()
    juggle(given, 3)
    assert bytes_in_use() - before < given.nbytes / 2


@pytest.mark.parametrize("size", [-1, 2**50, 2**62])
def test_an_impossible_allocation_raises(size):
    with pytest.raises(MemoryError):
        jit.kernel(allocate)(size)


def allocate(size):
    return np.empty(size)


def test_an_exception_passes_through_callers():
    @jit.kernel
    def positive(number):
        if number <= 0:
            raise ValueError("not positive")
        return number

    twice = jit.kernel(lambda number: 2 * positive(number))
    assert twice(2) == 4
    with pytest.raises(ValueError, match="not positive"):
        twice(0)


def test_an_exception_in_a_routine_is_reported(monkeypatch):
    @jit.routine
    def positive(number: int):
        if number <= 0:
            raise ValueError("not positive")

    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    positive(1)()
    positive(0)()
    assert [str(report.exc_value) for report in reports] == ["not positive"]


def test_a_kernel_that_would_need_numba_to_run_is_refused():
    with pytest.raises(TypeError, match="needs Numba's"):
        jit.kernel(lambda: np.random.random())()


def test_threads_may_make_the_first_call_together():
    triple = jit.kernel(lambda number: 3 * number)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(triple, [1, 2.5, 3, 4.5])) == [3, 7.5, 9, 13.5]


def test_ctrl_c_ends_the_wait_for_the_compiler_but_not_its_work(monkeypatch, hears_ctrl_c):
    link = entry.link
    linked = []

    def interrupt_and_link(*arguments, **keywords):
        _thread.interrupt_main()
        linked.append(link(*arguments, **keywords))
        return linked[-1]

    monkeypatch.setattr(entry, "link", interrupt_and_link)
    halve = jit.kernel(lambda number: number / 2)
    with pytest.raises(KeyboardInterrupt):
        halve(3)
    assert halve(3) == 1.5
    assert len(linked) == 1


def test_compiling_is_taken_off_the_clock(monkeypatch):
    discounted = []
    monkeypatch.setattr(progress, "discount_compile_time", discounted.append)
    double = jit.kernel(lambda number: 2 * number)
    assert double(3) == 6
    assert sum(discounted) > 0

    discounted.clear()
    assert double(4) == 8
    assert sum(discounted) == 0


SOLVE = """
import sys
from gamelang.solvers.matrix import simplex_space
assert simplex_space(2, 3)[0].shape == simplex_space.function(2, 3)[0].shape
print("numba" in sys.modules)
"""


def test_cached_code_runs_without_numba_and_damaged_code_is_compiled_again(tmp_path):
    def compiles():
        environment = {**os.environ, "GAMELANG_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SOLVE], env=environment, text=True).strip() == "True"

    assert compiles()
    assert not compiles()
    (entry,) = tmp_path.glob("kernels/*/*")
    entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert compiles()


def test_a_draft_is_optimised_once_it_is_busy_and_gives_the_same_numbers(monkeypatch):
    monkeypatch.setattr(linking, "_MOST_LINES_OPTIMISED_AT_ONCE", 0)
    fresh = jit.kernel(lambda pair: scaled(pair, 0.1))
    pair = Pair(np.random.default_rng(0).random(99), 1 / 3)

    def call():
        values = fresh(pair).values
        (caller,) = fresh._callers.values()
        return values.tolist(), caller.is_draft

    expected = scaled.function(pair, 0.1).values.tolist()
    assert call() == (expected, True)
    monkeypatch.setattr(jit, "_MOST_SECONDS_IN_DRAFTS", -1.0)
    assert call() == (expected, False)
    assert call() == (expected, False)


@pytest.mark.skipif(sys.platform != "win32", reason="other systems have one C library")
def test_code_calls_pythons_own_c_library_though_numba_is_not_imported():
    script = """
import _thread
import ctypes
from llvmlite import binding
from gamelang.support.native import machine

machine.host()
assert binding.address_of_symbol("pow") == ctypes.cast(ctypes.cdll.ucrtbase.pow, ctypes.c_void_p).value
"""
    subprocess.run([sys.executable, "-c", script], check=True)
