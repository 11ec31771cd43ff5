"""Breaks text into lines, by the method of Wadler's "A prettier printer" (2003).

A *document* is text with optional line breaks, in nested groups. A group is printed on one line if it fits. Otherwise
all of its own breaks are taken, and each group inside it is tried in the same way.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

WIDTH = 120
_INDENT = 2
_SPACES_BEFORE_COMMENT = 2


@dataclass(frozen=True, slots=True)
class Break:
    """A place where the line may end.

    Attributes:
        flat: What stands here if it does not.
        forced: Whether it must end.
        blank: Whether a blank line follows if it does.
        ending: What is added to the line if it does.
    """

    flat: str
    forced: bool = False
    blank: bool = False
    ending: str = ""


@dataclass(frozen=True, slots=True)
class EndComment:
    """A comment at the end of a line. It takes no room, and nothing can follow it on that line."""

    text: str
    forced: bool = True


@dataclass(frozen=True, slots=True)
class Nested:
    """Documents, one after another. Make one with `concat`, `group` or `indented`.

    Attributes:
        parts: The documents.
        forced: Whether one of them cannot be printed on one line.
        is_group: Whether it is tried on one line, apart from the group around it.
        indent: By how much it indents the lines that start within it.
    """

    parts: tuple["Document", ...]
    forced: bool
    is_group: bool
    indent: int


Document = str | Break | EndComment | Nested


def _nested(parts: tuple[Document, ...], is_group: bool = False, indent: int = 0) -> Nested:
    forced = any(part.forced for part in parts if not isinstance(part, str))
    return Nested(parts, forced, is_group, indent)


def concat(*parts: Document) -> Nested:
    """Joins documents. Their breaks belong to the group around them."""
    return _nested(parts)


def group(*parts: Document) -> Nested:
    """Joins documents whose breaks are either all taken or all left."""
    return _nested(parts, is_group=True)


def indented(*parts: Document) -> Nested:
    """Joins documents, and indents the lines that start within them."""
    return _nested(parts, indent=_INDENT)


def join(separator: Document, parts: Iterable[Document]) -> Nested:
    """Joins documents, with a separator between each two."""
    joined: list[Document] = []
    for part in parts:
        joined += [separator, part]
    return concat(*joined[1:])


SPACE_OR_BREAK = Break(" ")
NOTHING_OR_BREAK = Break("")
NEW_LINE = Break("", forced=True)
WRAP = group(SPACE_OR_BREAK)  # breaks only if the next word does not fit, as in a paragraph

# A document that is still to be printed, with its indentation and whether it is on one line.
_Pending = tuple[Document, int, bool]


@dataclass
class _Line:
    indent: int
    after_blank: bool = False
    code: str = ""
    comment: str = ""

    def without_comment(self) -> str:
        return " " * self.indent + self.code.rstrip()


@dataclass
class _Page:
    """The lines so far. The last is the one being written."""

    lines: list[_Line] = field(default_factory=lambda: [_Line(0)])

    def room(self) -> int:
        line = self.lines[-1]
        return WIDTH - line.indent - len(line.code)

    def start_line(self, indent: int, after_blank: bool = False) -> None:
        """Starts a line, in place of the present one if that is empty."""
        if not self.lines[-1].code:
            after_blank |= self.lines.pop().after_blank
        self.lines.append(_Line(indent, after_blank))

    def write(self, text: str, indent: int) -> None:
        if self.lines[-1].comment and text.strip():
            self.start_line(indent + _INDENT)
        line = self.lines[-1]
        line.code += text if line.code else text.lstrip()


def render(document: Document) -> str:
    """Returns a document as lines of at most `WIDTH` characters, unless one has no place to break."""
    page = _Page()
    pending: list[_Pending] = [(document, 0, False)]
    while pending:
        document, indent, is_flat = pending.pop()
        if isinstance(document, str):
            page.write(document, indent)
        elif isinstance(document, EndComment):
            page.lines[-1].comment = document.text
        elif isinstance(document, Nested):
            if document.is_group and not is_flat:
                is_flat = not document.forced and _fits(document, pending, page.room())
            pending += [(part, indent + document.indent, is_flat) for part in reversed(document.parts)]
        elif is_flat:
            page.write(document.flat, indent)
        else:
            page.lines[-1].code += document.ending
            page.start_line(indent, document.blank)
    return _as_text([line for line in page.lines if line.code])


def _fits(candidate: Nested, pending: list[_Pending], room: int) -> bool:
    """Returns whether a group fits on one line, along with what follows it up to the next place to break."""
    following = reversed(pending)
    stack: list[tuple[Document, bool]] = [(candidate, True)]
    while room >= 0:
        if stack:
            document, is_flat = stack.pop()
        else:
            document, _, is_flat = next(following, (NEW_LINE, 0, False))

        if isinstance(document, str):
            room -= len(document)
        elif isinstance(document, Nested):
            stack += [(part, is_flat) for part in reversed(document.parts)]
        elif isinstance(document, EndComment):
            continue
        elif is_flat:
            room -= len(document.flat)
        else:
            return room >= len(document.ending)
    return False


def _as_text(lines: list[_Line]) -> str:
    """Joins lines. The comments at the ends of neighbouring lines are aligned, if there is room."""
    spaced: list[_Line] = []
    for line in lines:
        if line.after_blank and spaced:
            spaced.append(_Line(0))
        spaced.append(line)

    texts = []
    for has_comments, neighbours in groupby(spaced, key=lambda line: bool(line.comment)):
        run = list(neighbours)
        texts += _with_comments(run) if has_comments else [line.without_comment() for line in run]
    return "".join(f"{text}\n" for text in texts)


def _with_comments(run: list[_Line]) -> list[str]:
    column = max(len(line.without_comment()) for line in run)
    if column + _SPACES_BEFORE_COMMENT + max(len(line.comment) for line in run) > WIDTH:
        column = 0
    return [line.without_comment().ljust(column) + " " * _SPACES_BEFORE_COMMENT + line.comment for line in run]
