"""Looks up the coordinate of a frequency vector that a user's name, such as `s1.heads`, stands for."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean, printable

_MOST_NAMES_COMPARED = 1000  # in the search for a near miss


class Coordinates:
    """Finds a name as it is written or, failing that, without regard to letter case, spaces and quotes.

    Attributes:
        names: The name of each coordinate as a key, such as `3:0.fast`, in order. Its `text` is found too.
    """

    def __init__(self, frequencies: Frequencies) -> None:
        self.names = frequencies.names
        self._frequencies = frequencies

    def text(self, index: int) -> str:
        """Returns a coordinate's name with its state written out, as in `(first=3, second=0).fast`."""
        game = self._frequencies.game
        if game.states == 1:
            return self.names[index]
        state = int(self._frequencies.state[index])
        return game.state_text(state, enclosed=True) + self.names[index].removeprefix(game.state_name(state))

    def find(self, name: str) -> int | None:
        """Returns the index of a name, or None if it is unknown or ambiguous."""
        matches = self._by_exact_name.get(name) or self._by_simplified_name.get(_simplify(name), [])
        return matches[0] if len(matches) == 1 else None

    def index(self, name: str, place: str, error: type[GamelangError] = UsageError) -> int:
        """Returns the index of a name.

        Args:
            name: What the user wrote.
            place: Where they wrote it, for the message.
            error: What to raise if the name is unknown or ambiguous.
        """
        index = self.find(name)
        if index is None:
            fault = "could mean several things" if _simplify(name) in self._by_simplified_name else "is unknown"
            raise error(printable(f"{place}: `{name}` {fault}; {self._hint(name)}"))
        return index

    def _hint(self, name: str) -> str:
        completions = [
            text
            for key, text in zip(self.names, self._texts, strict=True)
            if key.startswith(f"{name}.") or text.startswith(f"{name}.") or key.endswith(f".{name}")
        ]
        if completions:
            return f"use {comma_list(completions)}"
        in_same_form = self._texts if name.startswith("(") else self.names
        return did_you_mean(name, in_same_form[:_MOST_NAMES_COMPARED]) or f"use {comma_list(self._texts)}"

    @cached_property
    def _texts(self) -> list[str]:
        return [self.text(index) for index in range(len(self.names))]

    @cached_property
    def _by_exact_name(self) -> dict[str, list[int]]:
        return _group_indices((name, index) for index, name in enumerate(self.names))

    @cached_property
    def _by_simplified_name(self) -> dict[str, list[int]]:
        game = self._frequencies.game
        forms = [{key, text} for key, text in zip(self.names, self._texts, strict=True)]
        spellings = [(name, index) for index, names in enumerate(forms) for name in names]

        # Where P2 has one action, the coordinate is named after the state alone, but `state.action` is taken too.
        if self._frequencies.counts == "actions" and game.states > 1:
            for state in np.flatnonzero(game.dynamics.columns == 1).tolist():
                index = int(game.dynamics.column_start[state])
                spellings += [(f"{name}.{game.actions[1].available(state)[0]}", index) for name in forms[index]]
        return _group_indices((_simplify(name), index) for name, index in spellings)


def _group_indices(spellings: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for name, index in spellings:
        groups.setdefault(name, []).append(index)
    return groups


def _simplify(name: str) -> str:
    return re.sub(r'[\s"]', "", name).casefold()
