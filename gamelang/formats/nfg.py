"""Reads and writes Gambit's .nfg files, which hold games in strategic form.

After the title, the players and their strategies, a file gives the payoffs in one of two forms. The *payoff form* lists
both payoffs of every cell. The *outcome form* lists the different pairs of payoffs, and then the number of each cell's
pair. Both list the cells with P1's action changing fastest. Source: "Game representation formats" in Gambit's manual.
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

# Commas count as spaces.
_STRING = r'"((?:[^"\\]++|\\[\s\S])*+)"'
_WORD = re.compile(r"[^\s,]+")
_TOKEN = re.compile(rf'[\s,]*+({_STRING}|[{{}}"]|[^\s,{{}}"]+|)')  # a string, a brace, a lone quote, a word, or the end
_OUTCOME = re.compile(rf'[\s,]*+\{{\s*+{_STRING}([^{{}}"]*+)\}}')  # as in { "name" 1, -1 }

# Patterns for the whole of one token.
_STRING_TOKEN = '".+'
_COUNT_TOKEN = "0{0,9}[1-9][0-9]{0,99}"

_LONGEST_OUTCOME_NUMBER = 19  # digits


def read(path: str | Path) -> tuple[Game, list[str]]:
    """Reads an .nfg file. Returns the game, and notes on what else the file holds."""
    return parse(files.read_source(path))


def parse(source: Source) -> tuple[Game, list[str]]:
    """Parses the text of an .nfg file. Returns the game, and notes on what else the text holds.

    Raises:
        SpecError: At the first mistake, or if the game does not have two players.
    """
    parser = _Parser(source)
    parser.take("NFG", "`NFG`, which starts a Gambit strategic game (an extensive one, `EFG`, cannot be read)")
    parser.take("1", "the version, `1`")
    parser.take("[RD]", "`R`")
    title = parser.take_string("the title")
    players = parser.take_players()
    actions = parser.take_strategies()
    rows, columns = map(len, actions)
    limits.require("cells", rows * columns, f"{source.name} has {{}} cells")

    notes = []
    if parser.is_at(_STRING_TOKEN) and parser.take_string("a comment").strip():
        notes.append("left out the comment")
    if parser.is_at("{"):
        outcomes, have_names = parser.take_outcomes()
        if have_names:
            notes.append("left out the names of the outcomes")
        outcome_numbers = parser.take_cells(
            lambda word: _parse_outcome_number(word, len(outcomes)), rows, columns, per_cell=1, what="outcome numbers"
        )
        payoffs_by_number = np.array([[0.0, 0.0], *outcomes])  # the number 0 stands for no payoff
        payoffs = payoffs_by_number[np.array(outcome_numbers, np.int64)]
    else:
        payoffs = np.array(parser.take_cells(_parse_payoff, rows, columns, per_cell=2, what="payoffs"))

    reward, opponent_reward = payoffs.reshape(columns, rows, 2).T
    return normal_form.make_game(source.name, title, players, actions, reward, opponent_reward), notes


class _Parser:
    """Reads a file's tokens in order. `position` is the index of the first character that has not been taken."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.position = 0

    def peek(self) -> Span:
        """Returns the next token, which is empty at the end of the file."""
        token = _TOKEN.match(self.source.text, self.position)
        assert token
        if not token[1]:
            return Span(self.source, self.position, self.position)
        return Span(self.source, *token.span(1))

    def is_at(self, pattern: str) -> bool:
        """Returns whether the next token matches a regular expression, in any letter case."""
        return bool(re.fullmatch(pattern, self.peek().text, re.DOTALL | re.IGNORECASE))

    def take(self, pattern: str, expected: str) -> str:
        """Takes the next token, which must match a regular expression. `expected` describes it for the error."""
        token = self.peek()
        if not self.is_at(pattern):
            causes = {"": ", but the file ends", '"': ", but this quote is never closed"}
            raise SpecError.at(token, f"expected {expected}{causes.get(token.text, '')}")
        self.position = token.end
        return token.text

    def take_string(self, what: str) -> str:
        """Takes a string, and returns it without its quotes and escapes."""
        quoted = self.take(_STRING_TOKEN, f"{what} in double quotes")
        return re.sub(r'\\([\\"])', r"\1", quoted[1:-1])

    def take_strings(self, what: str) -> list[str]:
        """Takes one or more strings in braces."""
        self.take("{", f"`{{` and then {what}")
        strings = [self.take_string(what)]
        while not self.is_at("}"):
            strings.append(self.take_string(f"`}}` or {what}"))
            limits.require("actions", len(strings), f"{self.source.name} has a list of at least {{}} names")
        self.take("}", "`}`")
        return strings

    def take_players(self) -> list[str]:
        """Takes the names of the players, of whom there must be two."""
        start = self.peek().start
        players = self.take_strings("a player's name")
        if len(players) != 2:
            message = f"gamelang is for games of two players, and this one has {len(players)}"
            raise SpecError.at(Span(self.source, start, self.position), message)
        return players

    def take_strategies(self) -> list[list[str]]:
        """Takes both players' strategies, and returns their names."""
        self.take("{", "`{` and then each player's strategies")
        strategies = [self._take_own_strategies(), self._take_own_strategies()]
        self.take("}", "`}` after the strategies of the two players")
        return strategies

    def _take_own_strategies(self) -> list[str]:
        """Takes one player's strategies, which are given as their names or just as their number."""
        if self.is_at("{"):
            return self.take_strings("a strategy's name")
        count = int(self.take(_COUNT_TOKEN, "a positive number of strategies, or their names in braces"))
        limits.require("actions", count, f"{self.source.name} gives a player {{}} strategies")
        return normal_form.numbered_names(count)

    def take_outcomes(self) -> tuple[list[list[float]], bool]:
        """Takes the list of outcomes. Returns the two payoffs of each, and whether any has a name."""
        self.take("{", "`{`")
        outcomes = []
        have_names = False
        while outcome := _OUTCOME.match(self.source.text, self.position):
            payoffs = self._parse_words(_parse_payoff, *outcome.span(2))
            if len(payoffs) != 2:
                message = f"an outcome needs 2 payoffs, one for each player, but this has {len(payoffs)}"
                raise SpecError.at(Span(self.source, self.peek().start, outcome.end()), message)
            outcomes.append(payoffs)
            if not re.fullmatch(r"_?\d*", outcome[1]):  # Gambit numbers the outcomes that have no name
                have_names = True
            self.position = outcome.end()
        self.take("}", 'an outcome like `{ "name" 1, -1 }`, or `}` after the last one')
        return outcomes, have_names

    def take_cells(
        self, parse_word: Callable[[str], float], rows: int, columns: int, per_cell: int, what: str
    ) -> list[float]:
        """Takes the rest of the file: `per_cell` numbers for each cell. An error calls them `what`."""
        text = self.source.text
        needed = rows * columns * per_cell
        values = self._parse_words(parse_word, self.position, len(text))
        if len(values) == needed:
            return values

        message = f"a {rows}×{columns} game needs {needed:,} {what}, but the file has {len(values):,}"
        end = len(text.rstrip())
        if len(values) < needed:
            raise SpecError.at(Span(self.source, end, end), message)
        has_decimal_commas = re.search(r"\d,\d", text[self.position :])
        note = "a comma parts two numbers; write 1.5, not 1,5" if has_decimal_commas else ""
        raise SpecError.at(self._span_of_word(self.position, end, needed), message, note)

    def _parse_words(self, parse_word: Callable[[str], float], start: int, end: int) -> list[float]:
        """Parses the words between two positions. `parse_word` raises a `ValueError` with the message for a bad one."""
        values = []
        try:
            for word in self.source.text[start:end].replace(",", " ").split():
                values.append(parse_word(word))
        except ValueError as error:
            raise SpecError.at(self._span_of_word(start, end, len(values)), str(error)) from None
        return values

    def _span_of_word(self, start: int, end: int, index: int) -> Span:
        words = _WORD.finditer(self.source.text, start, end)
        word = next(islice(words, index, None))
        return Span(self.source, *word.span())


def _parse_payoff(word: str) -> float:
    numerator, slash, denominator = word.partition("/")
    try:
        value = int(numerator) / int(denominator) if slash else float(word)
    except (ValueError, ArithmeticError):
        value = math.nan
    if not math.isfinite(value) or "_" in word:
        raise ValueError("expected a payoff: a finite number like 2, -0.5, 1e3 or 1/3")
    return value


def _parse_outcome_number(word: str, count: int) -> int:
    if not (word.isdecimal() and len(word) <= _LONGEST_OUTCOME_NUMBER and int(word) <= count):
        raise ValueError(f"expected an outcome's number, from 1 to {count:,}, or 0 for no payoff")
    return int(word)


def write(game: Game, path: str | Path, payoff_form: bool = False) -> list[str]:
    """Writes a repeated game as an .nfg file, and returns notes on what was left out or renamed.

    Args:
        game: The game.
        path: The file.
        payoff_form: Whether to write the payoff form, which has no names for the actions, or else the outcome form.
    """
    notes = normal_form.check_writable(game, ".nfg")
    names = normal_form.text_names(game)
    rows, columns = names.actions
    pairs = list(zip(_format_payoffs(game, 0), _format_payoffs(game, 1), strict=True))

    lines = [f"NFG 1 R {_quote(game.title)} {_format_list(names.players)}"]
    if payoff_form:
        lines += [f"{{ {len(rows)} {len(columns)} }}", ""]
        cells = [" ".join(pair) for pair in pairs]
        written_names = names.players
        if any(actions != normal_form.numbered_names(len(actions)) for actions in names.actions):
            notes.append("left out the names of the actions; the outcome form keeps them")
    else:
        number_of = {pair: number for number, pair in enumerate(dict.fromkeys(pairs), 1)}
        lines += ["", "{", _format_list(rows), _format_list(columns), "}", '""', ""]
        lines += ["{", *(f'{{ "" {first}, {second} }}' for first, second in number_of), "}"]
        cells = [str(number_of[pair]) for pair in pairs]
        written_names = [*names.players, *rows, *columns]

    lines += [" ".join(cells[start : start + len(rows)]) for start in range(0, len(cells), len(rows))]
    files.write_text(path, "\n".join(lines) + "\n")
    return notes + names.notes + _note_names_beyond_ascii(written_names)


def _format_payoffs(game: Game, seat: int) -> list[str]:
    """A player's payoffs in the order of the file, with no `+` in an exponent, which Gambit's older readers refuse."""
    return [text.replace("e+", "e") for text in numbers(normal_form.payoffs(game, seat).T.ravel())]


def _note_names_beyond_ascii(names: list[str]) -> list[str]:
    """Returns a note on the names that Gambit takes only from version 17, or no notes if there are none."""
    beyond_ascii = [repr(name) for name in dict.fromkeys(names) if not name.isascii()]
    if not beyond_ascii:
        return []
    return [f"Gambit 16.7 takes only ASCII names; use Gambit 17, or rename {comma_list(beyond_ascii, 4)}"]


def _quote(text: str) -> str:
    # Gambit reads a lone backslash as itself, so only one that could be taken for an escape is doubled.
    return '"' + re.sub(r'"|\\(?=["\\]|\Z)', r"\\\g<0>", text) + '"'


def _format_list(texts: list[str]) -> str:
    return "{ " + " ".join(map(_quote, texts)) + " }"
