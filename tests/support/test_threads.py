"""Calls on different threads know nothing of each other."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO

import matplotlib
import pytest

import gamelang
from gamelang.support import files, limits, progress, threads

RPS = "rock-paper-scissors"


@contextmanager
def while_another_thread_is_in(block):
    """Another thread is inside `block()` meanwhile."""
    entered = threading.Event()
    released = threading.Event()

    def hold():
        with block():
            entered.set()
            released.wait(120)

    with ThreadPoolExecutor(1) as pool:
        holding = pool.submit(hold)
        try:
            assert entered.wait(120)
            yield
        finally:
            released.set()
        holding.result()


def in_another_thread(job):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(job).result()


def test_a_deadline_and_its_listener_stay_with_their_thread(notices):
    with while_another_thread_is_in(lambda: progress.within(progress.Deadline(0))), progress.task("mine") as report:
        report(0.5)
        in_another_thread(lambda: progress.notice("theirs"))
        progress.notice("mine")
    assert notices == ["mine"]


def test_compiling_in_one_thread_does_not_stop_anothers_clock():
    deadline = progress.Deadline(0)
    in_another_thread(lambda: progress.discount_compile_time(1000))
    assert deadline.passed


def test_the_limits_of_the_main_thread_hold_for_all_and_the_others_for_themselves():
    with gamelang.with_limits(states=5), pytest.raises(gamelang.GamelangError, match="the limit is 5"):
        in_another_thread(lambda: gamelang.load("admission"))
    with while_another_thread_is_in(lambda: gamelang.with_limits(states=5)):
        assert gamelang.load("admission").states == 11
    assert limits.current() == limits.DEFAULTS


def test_workers_share_their_callers_limits_listener_and_clock():
    def call():
        seen = []
        listener = progress.Listener()
        listener.notice = seen.append

        def work():
            progress.notice(f"{limits.limit('states')} states")
            progress.discount_compile_time(1000)

        with gamelang.with_limits(states=5), progress.listening(listener):
            deadline = progress.Deadline(0)
            threads.in_background([work])
        return seen, deadline.passed

    assert in_another_thread(call) == (["5 states"], False)


def test_one_calls_input_may_be_anothers_output(tmp_path):
    path = tmp_path / "game.npz"
    gamelang.convert("rain", path)

    @contextmanager
    def reading():
        with files.job():
            gamelang.load(path)
            yield

    with while_another_thread_is_in(reading):
        gamelang.convert("admission", path)
    assert gamelang.load(path).states == 11


def test_calls_at_once_give_what_they_give_in_turn_and_leave_no_setting_changed(tmp_path):
    shared = gamelang.load("admission")
    gamelang.convert(shared, tmp_path / "queue.npz")

    def picture():
        image = BytesIO()
        gamelang.plot(gamelang.simulate(RPS, steps=20, runs=2)).savefig(image, format="png", dpi=40)
        return image.getvalue()

    jobs = [
        picture,
        lambda: gamelang.load(tmp_path / "queue.npz").states,
        lambda: gamelang.analyze(shared, against="outages").table(),
        lambda: gamelang.analyze("example-1", "cbe").table(),
        lambda: gamelang.simulate(shared, ["exp3", "q-learning"], "outages", steps=500, runs=4).table(),
        lambda: gamelang.tournament("prisoners-dilemma", ["grim", "hedge"], steps=50, runs=2).table(),
    ]

    def settings():
        return list(warnings.filters), sys.getrecursionlimit(), threading.stack_size(), matplotlib.rcParams["font.size"]

    in_turn = [job() for job in jobs]
    before = settings()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(6) as pool:
            at_once = list(pool.map(lambda job: job(), [job for job in jobs for _ in range(2)]))
    finally:
        sys.setswitchinterval(interval)
    assert at_once[::2] == at_once[1::2] == in_turn
    assert settings() == before
