"""Lets a caller see what each name stands for while a spec is checked. The language server shows that on hover."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gamelang.language.checker.sequences import Value
from gamelang.language.syntax import tree

Observed = dict[tree.Name, list[Value]]
"""The values of each occurrence of a name. One inside a function has a value for each call that is checked."""

_observed: ContextVar[Observed | None] = ContextVar("observed", default=None)


@contextmanager
def observing() -> Iterator[Observed]:
    """Yields a dict, which the checks inside the `with` block fill."""
    observed: Observed = defaultdict(list)
    token = _observed.set(observed)
    try:
        yield observed
    finally:
        _observed.reset(token)


def note(name: tree.Name, value: Value) -> None:
    """Records a value of a name, if a caller is observing."""
    observed = _observed.get()
    if observed is not None:
        observed[name].append(value)
