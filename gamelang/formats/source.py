"""The pieces of generated .game source. Each reads back as exactly what it was made from."""

import json
import re
import unicodedata
from collections.abc import Container, Iterable
from fractions import Fraction

import numpy as np

from gamelang.language.syntax.words import RESERVED
from gamelang.model.game import PASS, Game, Label, format_label

_LONGEST_PLAIN_DECIMAL = 8
_LARGEST_DENOMINATOR = 10_000
_MOST_WITH_FRACTIONS = 10_000


def string(text: str) -> str:
    """Text in double quotes, with escapes for whatever cannot be seen."""
    return '"' + "".join(json.dumps(c, ensure_ascii=not c.isprintable())[1:-1] for c in text) + '"'


def label(value: Label | float, names: Container[str] = ()) -> str:
    """A label, bare if it can be. `names` are those of the spec's players, state variables, params and lets."""
    if isinstance(value, float):
        return number(value)
    if not isinstance(value, str):
        return format_label(value)
    return value if value in (PASS, name(value, names)) else string(value)


def name(text: str, taken: Container[str] = (), fallback: str = "x") -> str:
    """A name that is like `text`, and neither reserved nor `taken`."""
    letters = "".join(c if f"a{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", text))
    stem = "_".join(re.findall(r"\w+", letters))
    if not stem.strip("_"):
        stem = fallback
    elif not stem.isidentifier():
        stem = f"{fallback}_{stem}"
    result, copy = stem, 1
    while result in RESERVED or result == PASS or result in taken:
        copy += 1
        result = f"{stem}_{copy}"
    return result


def declared_names(game: Game) -> list[str]:
    """Distinct names for the two players, and then for the state variables."""
    names: list[str] = []
    for given in (*game.players, *(variable.name for variable in game.variables)):
        names.append(name(given, names, "p" if len(names) < 2 else "s"))
    return names


def objective(game: Game) -> list[str]:
    """The declaration of the horizon or the discount, if there is one."""
    settings = {"horizon": game.horizon, "discount": game.discount}
    return [f"{setting} = {number(value)}" for setting, value in settings.items() if value is not None]


def number(value: float, fractions: bool = True) -> str:
    """A finite number as an integer, a short decimal or a small fraction, or else with all its digits."""
    value = float(value)
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    decimal = repr(value)
    if fractions and len(decimal) > _LONGEST_PLAIN_DECIMAL:
        fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
        if float(fraction) == value and len(str(fraction)) < len(decimal) - 2:
            return str(fraction)
    return decimal


def numbers(values: np.ndarray, fractions: bool = True) -> list[str]:
    """A vector's numbers. A long one gets no fractions, which are slow to find and to read."""
    distinct, index = np.unique(values, return_inverse=True)
    texts = [number(value, fractions and len(distinct) <= _MOST_WITH_FRACTIONS) for value in distinct.tolist()]
    return [texts[each] for each in index.tolist()]


def distribution(chances: Iterable[tuple[Label, float]], names: Container[str] = ()) -> str:
    """Labels with their probabilities, without those of probability 0. A sure thing is just its label."""
    possible = [(label(value, names), number(chance)) for value, chance in chances if chance > 0]
    if len(possible) == 1:
        return possible[0][0]
    return "{" + ", ".join(f"{value}: {chance}" for value, chance in possible) + "}"
