"""Gambit's strategic-game files, in the payoff form and the outcome form.

Both list the cells with P1's action changing fastest. Source: "Game representation formats" in Gambit's manual.
"""

import math
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from gamelang.formats import normal_form
from gamelang.formats.source import numbers
from gamelang.model.game import Game
from gamelang.support import files, limits
from gamelang.support.errors import Source, Span, SpecError, comma_list

_STRING = r'"((?:[^"\\]++|\\[\s\S])*+)"'
_WORD = re.compile(r"[^\s,]+")
_TOKEN = re.compile(rf'[\s,]*+({_STRING}|[{{}}"]|[^\s,{{}}"]+|)')
_OUTCOME = re.compile(rf'[\s,]*+\{{\s*+{_STRING}([^{{}}"]*+)\}}')


def read(path: str | Path) -> tuple[Game, list[str]]:
    return parse(files.read_source(path))


def parse(source: Source) -> tuple[Game, list[str]]:
    """The game, and notes on what the file holds besides."""
    reader = _Reader(source)
    reader.take("NFG", "`NFG`, which starts a Gambit strategic game (an extensive one, `EFG`, cannot be read)")
    reader.take("1", "the version, `1`")
    reader.take("[RD]", "`R`")
    title = reader.string("the title")
    start = reader.span()
    players = reader.strings("a player's name")
    if len(players) != 2:
        message = f"gamelang is for games of two players, and this one has {len(players)}"
        raise SpecError.at(Span(source, start.start, reader.position), message)
    actions = [reader.strategies(opening=seat == 0) for seat in (0, 1)]
    reader.take("}", "`}` after the strategies of the two players")
    rows, columns = map(len, actions)
    limits.require("cells", rows * columns, f"{source.name} has {{}} cells")
    notes = ["left out the comment"] if reader.at('".+') and reader.string("a comment").strip() else []
    if reader.at("{"):
        outcomes, named = reader.outcomes()
        notes += ["left out the names of the outcomes"] * named
        indices = reader.body(lambda word: _outcome_number(word, len(outcomes)), rows, columns, 1, "outcome numbers")
        pairs = np.array([[0.0, 0.0], *outcomes])[np.array(indices, np.int64)]
    else:
        pairs = np.array(reader.body(_payoff, rows, columns, 2, "payoffs"))
    first, second = pairs.reshape(columns, rows, 2).T
    return normal_form.game_of(source.name, title, players, actions, first, second), notes


def write(game: Game, path: str | Path, payoff_form: bool = False) -> list[str]:
    notes = normal_form.losses(game, ".nfg")
    players, actions, renamed = normal_form.names(game)
    first, second = (_payoff_words(game, seat) for seat in (0, 1))
    pairs = zip(first, second, strict=True)
    lines = [f"NFG 1 R {_quoted(game.title)} {_list(players)}"]
    if payoff_form:
        lines += [f"{{ {len(actions[0])} {len(actions[1])} }}", ""]
        words = [" ".join(pair) for pair in pairs]
        if any(labels != _numbered(len(labels)) for labels in actions):
            notes.append("left out the names of the actions; the outcome form keeps them")
    else:
        outcomes: dict[tuple[str, str], int] = {}
        words = [str(outcomes.setdefault(pair, len(outcomes) + 1)) for pair in pairs]
        lines += ["", "{", *map(_list, actions), "}", '""', ""]
        lines += ["{", *(f'{{ "" {one}, {other} }}' for one, other in outcomes), "}"]
    rows = len(actions[0])
    lines += [" ".join(words[start : start + rows]) for start in range(0, len(words), rows)]
    files.write_text(path, "\n".join(lines) + "\n")
    return notes + renamed + _beyond_ascii(players if payoff_form else [*players, *actions[0], *actions[1]])


def _beyond_ascii(names: list[str]) -> list[str]:
    """A note on the names that Gambit takes only from version 17."""
    found = [repr(name) for name in dict.fromkeys(names) if not name.isascii()]
    if not found:
        return []
    return [f"Gambit 16.7 takes only ASCII names; use Gambit 17, or rename {comma_list(found, 4)}"]


def _payoff_words(game: Game, seat: int) -> list[str]:
    """Gambit's older readers take no `+` in an exponent."""
    return [word.replace("e+", "e") for word in numbers(normal_form.payoffs(game, seat).T.ravel())]


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.position = 0

    def span(self) -> Span:
        """The next token, which is empty at the end of the file."""
        token = _TOKEN.match(self.source.text, self.position)
        assert token
        return Span(self.source, *(token.span(1) if token[1] else (self.position, self.position)))

    def at(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, self.span().text, re.DOTALL | re.IGNORECASE))

    def take(self, pattern: str, expected: str) -> str:
        span = self.span()
        if not self.at(pattern):
            cause = {"": ", but the file ends", '"': ", but this quote is never closed"}.get(span.text, "")
            raise SpecError.at(span, f"expected {expected}{cause}")
        self.position = span.end
        return span.text

    def string(self, what: str) -> str:
        return re.sub(r'\\([\\"])', r"\1", self.take('".+', f"{what} in double quotes")[1:-1])

    def strings(self, what: str) -> list[str]:
        self.take("{", f"`{{` and then {what}")
        result = [self.string(what)]
        while not self.at("}"):
            result.append(self.string(f"`}}` or {what}"))
            limits.require("actions", len(result), f"{self.source.name} has a list of at least {{}} names")
        self.take("}", "`}`")
        return result

    def strategies(self, opening: bool) -> list[str]:
        if opening:
            self.take("{", "`{` and then each player's strategies")
        if self.at("{"):
            return self.strings("a strategy's name")
        count = int(self.take("0{0,9}[1-9][0-9]{0,99}", "a positive number of strategies, or their names in braces"))
        limits.require("actions", count, f"{self.source.name} gives a player {{}} strategies")
        return _numbered(count)

    def outcomes(self) -> tuple[list[list[float]], bool]:
        """The payoffs of each outcome, and whether any has a name."""
        self.take("{", "`{`")
        result, named = [], False
        while outcome := _OUTCOME.match(self.source.text, self.position):
            result.append(self._values(_payoff, *outcome.span(2)))
            if len(result[-1]) != 2:
                message = f"an outcome needs 2 payoffs, one for each player, but this has {len(result[-1])}"
                raise SpecError.at(Span(self.source, self.span().start, outcome.end()), message)
            named |= not re.fullmatch(r"_?\d*", outcome[1])  # Gambit numbers those that have no name
            self.position = outcome.end()
        self.take("}", 'an outcome like `{ "name" 1, -1 }`, or `}` after the last one')
        return result, named

    def body(self, value: Callable[[str], float], rows: int, columns: int, each: int, what: str) -> list[float]:
        """The rest of the file, which has `each` numbers for a cell."""
        text, needed = self.source.text, rows * columns * each
        values = self._values(value, self.position, len(text))
        if len(values) != needed:
            end = len(text.rstrip())
            span = self._word(self.position, end, needed) if len(values) > needed else Span(self.source, end, end)
            message = f"a {rows}×{columns} game needs {needed:,} {what}, but the file has {len(values):,}"
            commas = re.search(r"\d,\d", text[self.position :]) and len(values) > needed
            raise SpecError.at(span, message, "a comma parts two numbers; write 1.5, not 1,5" if commas else "")
        return values

    def _values(self, value: Callable[[str], float], start: int, end: int) -> list[float]:
        values = []
        try:
            for word in self.source.text[start:end].replace(",", " ").split():
                values.append(value(word))
        except ValueError as error:
            raise SpecError.at(self._word(start, end, len(values)), str(error)) from None
        return values

    def _word(self, start: int, end: int, index: int) -> Span:
        return Span(self.source, *next(islice(_WORD.finditer(self.source.text, start, end), index, None)).span())


def _payoff(word: str) -> float:
    numerator, slash, denominator = word.partition("/")
    try:
        value = int(numerator) / int(denominator) if slash else float(word)
    except (ValueError, ArithmeticError):
        value = math.nan
    if not math.isfinite(value) or "_" in word:
        raise ValueError("expected a payoff: a finite number like 2, -0.5, 1e3 or 1/3")
    return value


def _outcome_number(word: str, count: int) -> int:
    if not (word.isdecimal() and len(word) < 20 and int(word) <= count):
        raise ValueError(f"expected an outcome's number, from 1 to {count:,}, or 0 for no payoff")
    return int(word)


def _numbered(count: int) -> list[str]:
    return [str(position + 1) for position in range(count)]


def _quoted(text: str) -> str:
    # Gambit reads a lone backslash as itself, so only one that could be taken for an escape is doubled.
    return '"' + re.sub(r'"|\\(?=["\\]|\Z)', r"\\\g<0>", text) + '"'


def _list(texts: list[str]) -> str:
    return "{ " + " ".join(map(_quoted, texts)) + " }"
