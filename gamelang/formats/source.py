"""Writes the smallest pieces of .game source: strings, labels, names and numbers. Each reads back as exactly itself."""

import json
import re
import unicodedata
from collections.abc import Container, Iterable
from fractions import Fraction

import numpy as np

from gamelang.language.syntax.words import RESERVED
from gamelang.model.game import PASS, Game, Label, format_label

LARGEST_INTEGER = 1e15  # a whole number this large is written with an exponent

_LONGEST_PLAIN_DECIMAL = 8  # characters; a fraction is sought only for a longer decimal
_LARGEST_DENOMINATOR = 10_000
_MOST_WITH_FRACTIONS = 10_000  # different numbers in a vector


def string(text: str) -> str:
    """Writes text in double quotes, with escapes for whatever cannot be seen."""
    return '"' + "".join(map(_escape, text)) + '"'


def _escape(character: str) -> str:
    quoted = json.dumps(character, ensure_ascii=not character.isprintable())
    return quoted[1:-1]


def label(value: Label | float, names: Container[str] = ()) -> str:
    """Writes a label, in quotes only if it needs them.

    Args:
        value: The label.
        names: The spec's players, state variables, params and lets, for which a bare word would be taken.
    """
    if isinstance(value, float):
        return number(value)
    if not isinstance(value, str):
        return format_label(value)
    can_be_bare = value == PASS or value == name(value, names)
    return value if can_be_bare else string(value)


def name(text: str, taken: Container[str] = (), fallback: str = "x") -> str:
    """Makes an identifier that is like a text: `Player 1` gives `Player_1`.

    Args:
        text: Any text.
        taken: Names to avoid, besides the language's own words. A number is added to avoid them.
        fallback: The name for a text with no letters or digits, and the prefix for one that starts with a digit.
    """
    characters = unicodedata.normalize("NFKC", text)
    spaced = "".join(character if f"a{character}".isidentifier() else " " for character in characters)
    stem = "_".join(re.findall(r"\w+", spaced))
    if not stem.strip("_"):
        stem = fallback
    elif not stem.isidentifier():
        stem = f"{fallback}_{stem}"

    candidate = stem
    suffix = 1
    while candidate in RESERVED or candidate == PASS or candidate in taken:
        suffix += 1
        candidate = f"{stem}_{suffix}"
    return candidate


def declared_names(game: Game) -> list[str]:
    """Returns distinct identifiers for the two players, followed by those for the state variables."""
    names: list[str] = []
    for player in game.players:
        names.append(name(player, names, fallback="p"))
    for variable in game.variables:
        names.append(name(variable.name, names, fallback="s"))
    return names


def objective(game: Game) -> list[str]:
    """Returns the line that declares the game's horizon or discount, or no lines if it has neither."""
    settings = {"horizon": game.horizon, "discount": game.discount}
    return [f"{setting} = {number(value)}" for setting, value in settings.items() if value is not None]


def number(value: float, fractions: bool = True) -> str:
    """Writes a finite number exactly: as an integer, a short decimal, a small fraction if allowed, or in full."""
    value = float(value)
    if value.is_integer() and abs(value) < LARGEST_INTEGER:
        return str(int(value))
    decimal = repr(value)
    if fractions and len(decimal) > _LONGEST_PLAIN_DECIMAL:
        fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
        is_clearly_shorter = len(str(fraction)) < len(decimal) - 2
        if float(fraction) == value and is_clearly_shorter:
            return str(fraction)
    return decimal


def numbers(values: np.ndarray, fractions: bool = True) -> list[str]:
    """Writes each number of a vector. A long vector gets no fractions, which are slow to find and to compile."""
    distinct, index = np.unique(values, return_inverse=True)
    fractions = fractions and len(distinct) <= _MOST_WITH_FRACTIONS
    texts = [number(value, fractions) for value in distinct.tolist()]
    return [texts[position] for position in index.tolist()]


def add_integer(name: str, amount: int) -> str:
    """Writes a name plus an integer, as in `x + 1`, `x - 2` or just `x`."""
    if amount == 0:
        return name
    sign = "+" if amount > 0 else "-"
    return f"{name} {sign} {abs(amount)}"


def distribution(chances: Iterable[tuple[Label, float]], names: Container[str] = ()) -> str:
    """Writes labels with their probabilities, as in `{heads: 0.5, tails: 0.5}`.

    Labels of probability 0 are left out, and a label that is certain is written alone. `names` is as for `label`.
    """
    possible = [(label(value, names), number(chance)) for value, chance in chances if chance > 0]
    if len(possible) == 1:
        return possible[0][0]
    return "{" + ", ".join(f"{value}: {chance}" for value, chance in possible) + "}"
