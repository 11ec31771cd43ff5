"""The grid of a sweep: every combination of the params, the noise, the learners and the opponents."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from gamelang.commands.sweep.values import RANGE, check_count, expand_values
from gamelang.play.matches.options import split_at_commas
from gamelang.support import limits
from gamelang.support.errors import UsageError

_CALL = re.compile(r"([\w-]+)\s*\((.*?),?\s*\)", re.DOTALL)
_NAMED_ARGUMENT = re.compile(r"(\w+)\s*=(?!=)\s*(.*)", re.DOTALL)


class Player(NamedTuple):
    """A learner or an opponent, with one value for each argument that is swept.

    Attributes:
        text: Its name as `simulate` takes it, such as "hedge(rate=0.1)".
        arguments: The value of each swept argument.
        series: The name without those arguments.
    """

    text: str
    arguments: dict[str, str]
    series: str


class GridPoint(NamedTuple):
    """One combination of values, as .game text. None stands for an option that the sweep leaves at its default."""

    params: dict[str, str]
    noise: str | None
    learner: Player | None
    opponent: Player | None

    def coordinates(self) -> dict[str, str]:
        """Returns the value on each axis. The keys are the params' names, `--noise`, and the like of `learner.rate`."""
        coordinates = dict(self.params)
        if self.noise is not None:
            coordinates["--noise"] = self.noise
        for role, player in self._players().items():
            for name, value in player.arguments.items():
                coordinates[f"{role}.{name}"] = value
        return coordinates

    def player_names(self) -> dict[str, str]:
        """Returns the options `learner` and `opponent`, for those that were given."""
        return {role: player.text for role, player in self._players().items()}

    def _players(self) -> dict[str, Player]:
        by_role = {"learner": self.learner, "opponent": self.opponent}
        return {role: player for role, player in by_role.items() if player}


@dataclass(frozen=True)
class Grid:
    """The values on each axis. Iterating gives every `GridPoint`. An option that was not given is [None]."""

    params: dict[str, list[str]]
    noises: Sequence[str | None]
    learners: Sequence[Player | None]
    opponents: Sequence[Player | None]

    @classmethod
    def of(cls, params: Mapping[str, Any], noise: Any, learners: Sequence[Any], opponents: Sequence[Any]) -> "Grid":
        """Expands the ranges and lists that the user gave, and refuses a grid that is too large."""
        grid = cls(
            params={name: expand_values(name, given) for name, given in params.items()},
            noises=[None] if noise is None else expand_values("noise", noise),
            learners=_expand_players(learners) or [None],
            opponents=_expand_players(opponents) or [None],
        )
        limits.require("members", grid.size, "the sweep has {} cells")
        return grid

    @property
    def size(self) -> int:
        """The number of points."""
        return math.prod(map(len, [*self.params.values(), self.noises, self.learners, self.opponents]))

    def __iter__(self) -> Iterator[GridPoint]:
        for values in product(*self.params.values()):
            for noise, learner, opponent in product(self.noises, self.learners, self.opponents):
                yield GridPoint(dict(zip(self.params, values, strict=True)), noise, learner, opponent)


def _expand_players(texts: Sequence[Any]) -> list[Player]:
    """Returns the distinct players that some names stand for."""
    players: dict[str, Player] = {}
    for text in texts:
        if not isinstance(text, str):
            raise UsageError(f"a sweep runs in other processes, so its players are names, unlike {text!r}")
        for player in _expand_player(text.strip()):
            players[player.text] = player
    return list(players.values())


def _expand_player(text: str) -> list[Player]:
    """Returns a player for each combination of the values in a name such as `hedge(rate=0.1,0.2)`."""
    call = _CALL.fullmatch(text)
    if not call:
        return [Player(text, {}, text)]
    positional, named = _split_arguments(text, call[2])
    choices = {name: expand_values(name, given) for name, given in named.items()}
    swept = [name for name in named if choices[name] != [named[name]]]
    if not swept:
        return [Player(text, {}, text)]

    check_count(math.prod(map(len, choices.values())))
    series = _format_call(call[1], positional, {name: value for name, value in named.items() if name not in swept})
    players = []
    for values in product(*choices.values()):
        arguments = dict(zip(choices, values, strict=True))
        swept_arguments = {name: arguments[name] for name in swept}
        players.append(Player(_format_call(call[1], positional, arguments), swept_arguments, series))
    return players


def _split_arguments(text: str, inside: str) -> tuple[list[str], dict[str, str]]:
    """Splits what is inside a call's brackets into positional and named arguments.

    What follows a named argument and has no name is another value for it, so `rate=0.1,0.2` is one argument.
    """
    positional: list[str] = []
    named: dict[str, str] = {}
    for part in split_at_commas(inside):
        match = _NAMED_ARGUMENT.fullmatch(part)
        if match:
            name, value = match.groups()
            if name in named:
                raise UsageError(f"`{name}` is given twice in `{text}`")
            named[name] = value
        elif named:
            last_name = next(reversed(named))
            named[last_name] += f",{part}"
        elif ":" in part and RANGE.fullmatch(part):
            raise UsageError(f"name the argument that takes the range in `{text}`, as in 'hedge(rate={part})'")
        else:
            positional.append(part)
    return positional, named


def _format_call(function: str, positional: list[str], named: Mapping[str, str]) -> str:
    inside = ", ".join([*positional, *(f"{name}={value}" for name, value in named.items())])
    return f"{function}({inside})" if inside else function
