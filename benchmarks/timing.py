"""What the benchmarks share. Each is a module whose `comparisons()` yields rows."""

import time
from collections.abc import Callable
from typing import Any

from gamelang.model.bracket import Bracket

Comparison = tuple[str, str | None, float, float | None]
"""The work, the peer, our seconds and the peer's. The peer and its seconds are None if no other tool does the work."""


def timed(work: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> tuple[float, Any]:
    """The least time of as many runs as fit in about two seconds, and the last answer."""
    times: list[float] = []
    while sum(times) < 2 and len(times) < 50:
        began = clock()
        answer = work()
        times.append(clock() - began)
    return min(times), answer


def compare_values(
    work: str, peer: str, ours: Callable[[], Bracket], theirs: Callable[[], float], within: float
) -> Comparison:
    """Times both solvers, and checks that the peer's answer is `within` that distance of our bracket."""
    our_seconds, bracket = timed(ours)
    peer_seconds, answer = timed(theirs)
    if not (bracket.converged and bracket.lower - within <= answer <= bracket.upper + within):
        raise AssertionError(f"{work}: we found {bracket}, and {peer} found {answer}")
    return work, peer, our_seconds, peer_seconds
