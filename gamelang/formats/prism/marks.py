"""Remembers which place in a PRISM file each piece of the translation came from.

Source is put together as ordinary strings, in which control characters enclose the pieces that have an origin. Those
are taken out at the end. So an error in the translation can be reported at its origin.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gamelang.support.errors import Diagnostic, Source, Span, SpecError

_MARK = re.compile("\x01([0-9]+)\x02|\x03")


@dataclass(frozen=True)
class Origin:
    """A place in a PRISM file, and what to say in place of the compiler's own message, if anything."""

    span: Span
    message: str = ""


class Marks:
    """The origins of the pieces of one translation."""

    def __init__(self) -> None:
        self._origins: list[Origin] = []

    def mark(self, text: str, span: Span, message: str = "") -> str:
        """Returns a piece of source, marked as coming from `span`. Any error in just this piece gets the `message`."""
        self._origins.append(Origin(span, message))
        return f"\x01{len(self._origins) - 1}\x02{text}\x03"

    def require(self, condition: str, value: str, span: Span, message: str) -> str:
        """Returns an expression that has a value if a condition holds, and otherwise fails with a message."""
        return f"match {self.mark(condition, span, message)} {{ true -> {value} }}"

    def finish(self, name: str, marked: str, elsewhere: Span) -> "MappedSource":
        """Takes the marks out of a text.

        Args:
            name: The name of the source.
            marked: The text.
            elsewhere: The origin of whatever has no mark.
        """
        pieces = []
        open_marks = []
        removed = 0
        for found in _MARK.finditer(marked):
            position = found.start() - removed
            removed += len(found[0])
            if found[1]:
                open_marks.append((position, self._origins[int(found[1])]))
            else:
                start, origin = open_marks.pop()
                pieces.append((start, position, origin))
        return MappedSource(Source(name, unmarked(marked)), pieces, elsewhere)


def unmarked(text: str) -> str:
    """Returns a text without its marks."""
    return _MARK.sub("", text)


@dataclass(frozen=True)
class MappedSource:
    """A translation, with the origins of its pieces.

    Attributes:
        source: The .game source.
        pieces: The start, the end and the origin of each marked piece. A piece comes before those that enclose it.
        elsewhere: The origin of the rest.
    """

    source: Source
    pieces: list[tuple[int, int, Origin]]
    elsewhere: Span

    @contextmanager
    def errors_at_origins(self) -> Iterator[None]:
        """Moves each error that the block finds in the translation to its place in the PRISM file."""
        try:
            yield
        except SpecError as error:
            raise SpecError(*dict.fromkeys(map(self._at_origin, error.diagnostics))) from None

    def _at_origin(self, diagnostic: Diagnostic) -> Diagnostic:
        span = diagnostic.span
        if span.source is not self.source:
            return diagnostic
        enclosing = (origin for start, end, origin in self.pieces if start <= span.start and span.end <= end)
        origin = next(enclosing, Origin(self.elsewhere))
        # The compiler's hints are about .game syntax, except for the state of the failure and the limits.
        notes = tuple(note for note in diagnostic.notes if note.startswith("when ") or "--limit" in note)
        return replace(diagnostic, span=origin.span, message=origin.message or diagnostic.message, notes=notes)
