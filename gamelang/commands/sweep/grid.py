"""From ranges and lists to the cells of a sweep. Values are kept as .game text, so ranges are exact."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from gamelang.play.matches.options import split_at_commas
from gamelang.support import limits
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError

_NUMBER = r"[-+]?(?:[0-9]{1,99}/0*[1-9][0-9]{0,99}|(?:[0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})(?:[eE][-+]?[0-9]{1,2})?)"
_RANGE = re.compile(rf"({_NUMBER})\s*(?::|\.\.)\s*({_NUMBER})(?:\s*:\s*({_NUMBER}))?")
_TOO_MANY = "the sweep has at least {} cells"


class Player(NamedTuple):
    """A learner or an opponent, with one value for each argument that is swept."""

    text: str
    arguments: dict[str, str]
    series: str  # the text without those arguments


class GridPoint(NamedTuple):
    params: dict[str, str]
    noise: str | None
    learner: Player | None
    opponent: Player | None

    def coordinates(self) -> dict[str, str]:
        """By the name of the column."""
        found = {**self.params, **({} if self.noise is None else {"--noise": self.noise})}
        for role, player in (("learner", self.learner), ("opponent", self.opponent)):
            found |= {f"{role}.{name}": value for name, value in player.arguments.items()} if player else {}
        return found


@dataclass(frozen=True)
class Grid:
    """Every combination of the params and the noise, with each learner and each opponent in turn."""

    params: dict[str, list[str]]
    noises: Sequence[str | None]
    learners: Sequence[Player | None]
    opponents: Sequence[Player | None]

    @classmethod
    def of(cls, params: Mapping[str, Any], noise: Any, learners: Sequence[Any], opponents: Sequence[Any]) -> "Grid":
        grid = cls(
            {name: values(name, given) for name, given in params.items()},
            [None] if noise is None else values("noise", noise),
            _players(learners) or [None],
            _players(opponents) or [None],
        )
        limits.require("members", grid.size, "the sweep has {} cells")
        return grid

    @property
    def size(self) -> int:
        return math.prod(map(len, [*self.params.values(), self.noises, self.learners, self.opponents]))

    def __iter__(self) -> Iterator[GridPoint]:
        for *chosen, noise, learner, opponent in product(
            *self.params.values(), self.noises, self.learners, self.opponents
        ):
            yield GridPoint(dict(zip(self.params, chosen, strict=True)), noise, learner, opponent)  # type: ignore[arg-type]


def values(name: str, given: Any) -> list[str]:
    """`given` is text such as "0:1:0.25,2", a Python sequence of values, or one value."""
    if isinstance(given, str):
        items = [_range(name, each) or [each] for each in split_at_commas(given)]
    else:
        given = plain(given)
        given = given if isinstance(given, list | tuple | range) else [given]
        limits.require("members", len(given), _TOO_MANY)
        items = [[_text(each) for each in given]]
    limits.require("members", sum(map(len, items)), _TOO_MANY)
    distinct: dict[str, str] = {}
    for each in (each for item in items for each in item):
        distinct.setdefault(canonical(each), each)
    if not distinct or "" in distinct:
        raise UsageError(f"a value of `{name}` is missing in `{given}`")
    return list(distinct.values())


def canonical(text: str) -> str:
    """The same for 0.5, .50 and 1/2."""
    return str(Fraction(text)) if re.fullmatch(_NUMBER, text) else text


def for_table(text: str) -> int | float | bool | str:
    """The number, truth value or label that the text stands for."""
    if re.fullmatch(_NUMBER, text):
        return int(text) if _is_whole(text) else float(Fraction(text))
    return {"true": True, "false": False}.get(text, text.strip('"'))


def _is_whole(text: str) -> bool:
    return text.lstrip("+-").isdigit()


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _range(name: str, text: str) -> list[str] | None:
    """FIRST:LAST:STEP, with both ends. The values are integers only if all three are written so."""
    found = _RANGE.fullmatch(text)
    if not found:
        if re.fullmatch(r"[-+.\d\s/e]*:[^\"]*", text):
            raise UsageError(f"a range of `{name}` is FIRST:LAST:STEP, as in 0.1:0.9:0.1, not `{text}`")
        return None
    parts, whole = found.groups("1"), all(map(_is_whole, found.groups("1")))
    first, last, step = map(Fraction, parts)
    if not (whole or found[3]):
        raise UsageError(f"the range `{text}` of `{name}` needs a step, as in 0.1:0.9:0.1")
    if step == 0 or (last - first) * step < 0:
        raise UsageError(
            f"the range `{text}` of `{name}` never gets from {parts[0]} to {parts[1]} in steps of {parts[2]}"
        )
    count = (last - first) // step + 1
    limits.require("members", count, _TOO_MANY)
    return [(str if whole else _real)(first + index * step) for index in range(count)]


def _real(value: Fraction) -> str:
    decimal = Context(prec=400).divide(value.numerator, value.denominator)
    if 10**400 % value.denominator:
        return str(value)
    return f"{decimal:f}" + ".0" * (value.denominator == 1)


def _players(texts: Sequence[Any]) -> list[Player]:
    found: dict[str, Player] = {}
    for text in texts:
        if not isinstance(text, str):
            raise UsageError(f"a sweep runs in other processes, so its players are names, unlike {text!r}")
        found.update((each.text, each) for each in _variants(text.strip()))
    return list(found.values())


def _variants(text: str) -> Iterator[Player]:
    """In `hedge(rate=0.1,0.2)`, what follows a named argument and has no name is another value for it."""
    call = re.fullmatch(r"(?s)([\w-]+)\s*\((.*?),?\s*\)", text)
    leading: list[str] = []
    given: dict[str, str] = {}
    for part in split_at_commas(call[2]) if call else ():
        if named := re.fullmatch(r"(?s)(\w+)\s*=(?!=)\s*(.*)", part):
            if named[1] in given:
                raise UsageError(f"`{named[1]}` is given twice in `{text}`")
            given[named[1]] = named[2]
        elif given:
            given[next(reversed(given))] += f",{part}"
        elif ":" in part and _RANGE.fullmatch(part):
            raise UsageError(f"name the argument that takes the range in `{text}`, as in 'hedge(rate={part})'")
        else:
            leading.append(part)
    choices = {name: values(name, each) for name, each in given.items()}
    swept = [name for name in given if choices[name] != [given[name]]]
    if not (call and swept):
        yield Player(text, {}, text)
        return

    def written(arguments: Mapping[str, str]) -> str:
        inside = ", ".join([*leading, *(f"{name}={value}" for name, value in arguments.items())])
        return f"{call[1]}({inside})" if inside else call[1]

    limits.require("members", math.prod(map(len, choices.values())), _TOO_MANY)
    series = written({name: value for name, value in given.items() if name not in swept})
    for chosen in product(*choices.values()):
        arguments = dict(zip(choices, chosen, strict=True))
        yield Player(written(arguments), {name: arguments[name] for name in swept}, series)
