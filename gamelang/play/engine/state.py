"""Saving and restoring whatever changes as a game is played.

A state is plain data: nested dicts, with strings as keys, of NumPy arrays and numbers. The one exception is a learner
that a user wrote in Python, whose state holds a deep copy of the user's object.

Native calls hold the addresses of their arrays, so a state is restored by writing into the arrays that an object
already has. An object whose arrays grow in play must first grow them to the saved size, and rebuild its calls.
"""

from numbers import Real
from typing import Any, ClassVar

import numpy as np

State = dict[str, Any]


class Stateful:
    """An object whose changing attributes can be saved, and restored into it or into one that was built alike.

    Attributes:
        state_fields: The names of the attributes that play changes, beyond those that the base classes list. Each
            holds an array, a number, a `Stateful`, a list or tuple of those, or None, which is left out of the state.
    """

    state_fields: ClassVar[tuple[str, ...]] = ()

    def get_state(self) -> State:
        """Returns a copy of everything that play has changed. Later play does not alter the copy."""
        values = {name: getattr(self, name) for name in self._all_state_fields()}
        return {name: _save(value) for name, value in values.items() if value is not None}

    def set_state(self, state: State) -> None:
        """Restores a state, without keeping any reference to it.

        Args:
            state: What `get_state` returned, for this object or for one that was built with the same arguments.

        Raises:
            ValueError: If a saved array has another shape or dtype than the array that it should fill.
        """
        for name in self._all_state_fields():
            current = getattr(self, name)
            if isinstance(current, Real):
                setattr(self, name, np.asarray(state[name]).item())
            elif current is not None:
                # A file of arrays has no trace of an empty dict, which is the state of an object that never changes.
                _restore(current, state.get(name, {}), f"{type(self).__name__}.{name}")

    def _all_state_fields(self) -> list[str]:
        return [name for base in reversed(type(self).__mro__) for name in vars(base).get("state_fields", ())]


def require_within(name: str, values: Any, low: float, end: Any) -> None:
    """Raises a `ValueError` unless some restored values are at least `low` and below `end`.

    A state may come from a file, so a `set_state` calls this on whatever native code uses as an index.
    """
    if not np.all((low <= values) & (values < end)):
        raise ValueError(f"the saved state does not fit: `{name}` is outside its range")


def _save(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.get_state()
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, list | tuple):
        return {str(index): _save(item) for index, item in enumerate(value)}
    if isinstance(value, Real):
        return value
    raise TypeError(f"a state cannot hold a {type(value).__name__}")


def _restore(target: Any, saved: Any, name: str) -> None:
    """Writes `saved` into `target`, in place. `name` is for error messages."""
    if isinstance(target, Stateful):
        target.set_state(saved)
    elif isinstance(target, np.ndarray):
        if not isinstance(saved, np.ndarray) or saved.shape != target.shape or saved.dtype != target.dtype:
            raise ValueError(f"the saved state does not fit: {name} must be {target.dtype} {list(target.shape)}")
        target[...] = saved
    else:
        for index, item in enumerate(target):
            _restore(item, saved.get(str(index), {}), f"{name}[{index}]")
