"""The exceptions for failures that a user can cause, and helpers for writing their messages.

The command line prints a `GamelangError` without a traceback. Any other exception is a bug in gamelang.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

_WIDEST_EXCERPT = 120  # characters of a source line that a diagnostic shows
_CHARACTERS_BEFORE_SPAN = 40  # that are shown when a longer line is cut
_LEAST_SIMILARITY = 0.7  # of a suggestion to the misspelt word, by difflib's measure


class GamelangError(Exception):
    """A bad spec, bad data, or an analysis that does not apply. The message names the place and the cause."""

    exit_status = 1

    def render(self) -> str:
        """Returns the text that the command line prints."""
        return f"error: {printable_lines(str(self))}"


class UsageError(GamelangError):
    """An option or argument that makes no sense."""

    exit_status = 2


@dataclass(frozen=True)
class Source:
    """The text of a spec, and the name that messages give it, which is usually its path."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Span:
    """The characters of a source from index `start` up to, but not including, `end`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        """The characters themselves."""
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        """The line of the first character, counted from 1."""
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        """The column of the first character, counted from 1."""
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def to(self, other: "Span") -> "Span":
        """Returns the span from the start of this one to the end of `other`."""
        return Span(self.source, self.start, other.end)

    def excerpt(self) -> tuple[str, str]:
        """Returns the span's first line, cut to fit a terminal, and a line of `^` that marks the span under it."""
        text = self.source.text
        line_start = self.start - self.column + 1
        line_end = text.find("\n", self.start)
        if line_end < 0:
            line_end = len(text)

        shown_start = line_start
        if line_end - line_start > _WIDEST_EXCERPT:
            shown_start = max(line_start, self.start - _CHARACTERS_BEFORE_SPAN)
        shown_end = min(line_end, shown_start + _WIDEST_EXCERPT)

        prefix = "…" if shown_start > line_start else ""
        suffix = "…" if shown_end < line_end else ""
        shown = printable(text[shown_start:shown_end].replace("\t", " "))
        indent = len(prefix) + self.start - shown_start
        width = max(1, min(self.end, shown_end) - self.start)
        return prefix + shown + suffix, " " * indent + "^" * width


@dataclass(frozen=True)
class Diagnostic:
    """A message about one place in a spec. `str` shows it with an excerpt of the source.

    Attributes:
        message: What is wrong.
        span: Where it is wrong.
        notes: Further lines, such as a suggestion.
        severity: "error" or "warning".
    """

    message: str
    span: Span
    notes: tuple[str, ...] = ()
    severity: str = "error"

    def __str__(self) -> str:
        span = self.span
        shown, marks = span.excerpt()
        gutter = " " * len(str(span.line))
        lines = [
            f"{self.severity}: {printable(self.message)}",
            f"{gutter} --> {printable(span.source.name)}:{span.line}:{span.column}",
            f" {span.line} | {shown}",
            f" {gutter} | {marks}",
        ]
        lines += [f" {gutter} = {printable(note)}" for note in self.notes]
        return "\n".join(lines)


class SpecError(GamelangError):
    """One or more mistakes in .game source, which are listed in `diagnostics`."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, span: Span, message: str, *notes: str) -> "SpecError":
        """Returns the error for a single mistake. Empty notes are left out."""
        return cls(Diagnostic(message, span, tuple(note for note in notes if note)))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))

    def render(self) -> str:
        """Returns the diagnostics, each of which already starts with its severity."""
        return str(self)


def printable(text: str) -> str:
    """Replaces the control characters in a user's text, which a terminal would obey, with `�`."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "�" for character in text)


def printable_lines(text: str) -> str:
    """Applies `printable` to each line, and keeps the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def comma_list(items: Iterable[object], most: int = 8) -> str:
    """Joins the first `most` items with commas and counts the rest, as in `a, b, c and 5 more`."""
    items = list(items)
    shown = ", ".join(map(str, items[:most]))
    if len(items) <= most:
        return shown
    return f"{shown} and {len(items) - most:,} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a question that suggests the known word closest to a misspelt one, or "" if none is close."""
    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=_LEAST_SIMILARITY)
    if not matches:
        return ""
    return f"did you mean `{by_lower_case[matches[0]]}`?"
