"""Parses a file a section at a time, so that a mistake costs only its own section and an edit reparses only that.

A *section* runs from one line that starts with a declaration's keyword to the next. One that does not parse is
repaired, since it is probably being typed.
"""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_spec
from gamelang.language.syntax.words import DECLARATION_KEYWORDS, SOFT_KEYWORDS
from gamelang.support.errors import GamelangError, Source, SpecError

_FIRST_LINE = re.compile(rf"^(?:{'|'.join(DECLARATION_KEYWORDS | SOFT_KEYWORDS)})\b[ \t]*(\w*)", re.MULTILINE)
_TEXT_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|#.*')
_HEADING = re.compile(r"[^=]*(?<![<>!])=(?!=)")
_LONGEST_PARSED = 10_000  # characters of a section; of a longer one, only the heading is read
_SECTIONS_KEPT = 10_000


class Section(NamedTuple):
    """A part of a file.

    Attributes:
        start: The index in the file of its first character.
        text: Its text.
        name: The word after its first keyword, which is usually the name that it declares.
    """

    start: int
    text: str
    name: str

    @property
    def declarations(self) -> list[tree.Declaration]:
        """As much of it as can be parsed. The spans count from the start of the section."""
        return _parse_or_repair(self.text)


@functools.lru_cache(maxsize=16)
def sections(text: str) -> list[Section]:
    """Splits a file into sections, without parsing any."""
    headings = [(match.start(), match[1]) for match in _FIRST_LINE.finditer(text)]
    edges = pairwise([(0, ""), *headings, (len(text), "")])
    return [Section(start, text[start:end], name) for (start, name), (end, _) in edges]


@functools.lru_cache(maxsize=_SECTIONS_KEPT)
def _parse_or_repair(text: str) -> list[tree.Declaration]:
    attempts: list[str] = []
    if len(text) <= _LONGEST_PARSED:
        try:
            return parse_spec(Source("", _with_braces_closed(text)))
        except SpecError as error:
            attempts += _repairs(text, error.diagnostics[0].span.start)
        except GamelangError:  # a number past a limit
            pass

    heading = _HEADING.match(text, endpos=_LONGEST_PARSED)
    if heading:
        attempts.append(f"{heading[0]} 0")
    for attempt in attempts:
        try:
            return parse_spec(Source("", _with_braces_closed(attempt)))
        except GamelangError:
            continue
    return []


def _repairs(text: str, error_at: int) -> Iterator[str]:
    """Yields versions of a section that may parse, best first. What they keep stays at the same index."""
    # An unfinished line is often noticed only on the next.
    previous_line_at = len(_without_comments(text[:error_at]).rstrip())
    lines = [_line_around(text, previous_line_at), _line_around(text, error_at)]
    for start, end in lines:
        blank = text[:start] + " " * (end - start) + text[end:]
        if _without_comments(blank).strip():
            yield blank
    first_line_lost, _ = lines[0]
    if first_line_lost > 0:
        yield text[:first_line_lost]


def _line_around(text: str, index: int) -> tuple[int, int]:
    end = text.find("\n", index)
    return text.rfind("\n", 0, index) + 1, len(text) if end < 0 else end


def _without_comments(text: str) -> str:
    """Blanks out comments, and the insides of quotes."""
    return _TEXT_OR_COMMENT.sub(lambda match: (" " if match[0][0] == "#" else '"') * len(match[0]), text)


def _with_braces_closed(text: str) -> str:
    code = _without_comments(text)
    return text + "\n" + "}" * (code.count("{") - code.count("}"))
