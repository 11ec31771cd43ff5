"""Every failure that a user can cause, and how it is shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

_WIDEST_EXCERPT = 120


class GamelangError(Exception):
    """A bad spec, bad data, or an analysis that does not apply. The message names the place and the cause."""

    exit_status = 1

    def render(self) -> str:
        return f"error: {printable_lines(str(self))}"


class UsageError(GamelangError):
    """An option or argument that makes no sense."""

    exit_status = 2


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def to(self, other: "Span") -> "Span":
        return Span(self.source, self.start, other.end)

    def excerpt(self) -> tuple[str, str]:
        """The source line, cut to fit a terminal, and the marks that go under it."""
        text = self.source.text
        line_start = self.start - self.column + 1
        line_end = text.find("\n", self.start)
        line_end = len(text) if line_end < 0 else line_end
        first = line_start if line_end - line_start <= _WIDEST_EXCERPT else max(line_start, self.start - 40)
        last = min(line_end, first + _WIDEST_EXCERPT)
        lead = "…" if first > line_start else ""
        shown = lead + printable(text[first:last].replace("\t", " ")) + ("…" if last < line_end else "")
        return shown, " " * (len(lead) + self.start - first) + "^" * max(1, min(self.end, last) - self.start)


@dataclass(frozen=True)
class Diagnostic:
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
        return "\n".join(lines + [f" {gutter} = {printable(note)}" for note in self.notes])


class SpecError(GamelangError):
    """One or more mistakes in .game source."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, span: Span, message: str, *notes: str) -> "SpecError":
        return cls(Diagnostic(message, span, tuple(note for note in notes if note)))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))

    def render(self) -> str:
        return str(self)


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "�" for c in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def comma_list(items: Iterable[object], most: int = 8) -> str:
    """`a, b, c`, cut short with a count of the rest."""
    items = list(items)
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion for a misspelt word, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"did you mean `{by_lower_case[close[0]]}`?" if close else ""
