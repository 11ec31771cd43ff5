"""What the benchmarks share. Each is a module whose `comparisons()` yields rows."""

import time
from collections.abc import Callable
from typing import Any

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
