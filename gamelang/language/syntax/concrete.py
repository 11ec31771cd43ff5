"""The concrete syntax tree, which keeps every token and comment of a file. The formatter prints it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gamelang.language.syntax.parser import parse_with
from gamelang.support.errors import Source

_COMMENT = re.compile(r"#[^\n]*")


@dataclass(frozen=True)
class Comment:
    """A comment on a line of its own, and whether a blank line comes before it."""

    text: str
    after_blank: bool


@dataclass(eq=False, slots=True)
class Token:
    """A word, a number or a sign, with the comments around it.

    Attributes:
        kind: The grammar's name for it, such as "NAME".
        text: Its characters.
        start: The index of the first of them in the source.
        comments_before: The comments on lines of their own since the previous token.
        after_blank: Whether a blank line comes just before it.
        comment_after: The comment that follows it on its line, or "".
    """

    kind: str
    text: str
    start: int
    comments_before: list[Comment] = field(default_factory=list)
    after_blank: bool = False
    comment_after: str = ""


@dataclass(eq=False, slots=True)
class Rule:
    """A use of a rule of the grammar: its name, and its tokens and inner rules in source order."""

    kind: str
    children: list["Part"]


Part = Token | Rule


def parse_concrete(source: Source) -> tuple[Rule, Token]:
    """Parses a file that has no syntax errors.

    Returns:
        The tree, and an empty token for the end of the file, which holds the last comments.
    """
    root = parse_with(_BUILDER, source.text)
    end = Token("END", "", len(source.text))
    previous = None
    for token in [*tokens(root), end]:
        gap_start = previous.start + len(previous.text) if previous else 0
        _attach_comments(source.text[gap_start : token.start], previous, token)
        previous = token
    return root, end


def tokens(part: Part) -> Iterator[Token]:
    """Yields the tokens of a part, in source order."""
    pending = [part]
    while pending:
        part = pending.pop()
        if isinstance(part, Token):
            yield part
        else:
            pending += reversed(part.children)


def first_token(part: Part) -> Token:
    """Returns the token with which a part starts."""
    while isinstance(part, Rule):
        part = part.children[0]
    return part


def last_token(part: Part) -> Token:
    """Returns the token with which a part ends."""
    while isinstance(part, Rule):
        part = part.children[-1]
    return part


def _attach_comments(gap: str, previous: Token | None, following: Token) -> None:
    """Gives the comments between two tokens to one or the other. The gap has only comments and white space."""
    position = 0
    for comment in _COMMENT.finditer(gap):
        line_breaks = gap.count("\n", position, comment.start())
        text = comment[0].rstrip()
        if previous and line_breaks == 0:
            previous.comment_after = text
        else:
            following.comments_before.append(Comment(text, after_blank=line_breaks > 1))
        position = comment.end()
    following.after_blank = gap.count("\n", position) > 1


class _ConcreteBuilder:
    """Lark's transformer. Lark calls `__default__` for every rule, with None for each absent optional part."""

    def __default__(self, kind: str, children: list[Any], meta: object) -> Rule:
        # Lark lets a list such as `a, b, c` grow in place, so it is not copied at each step.
        if not kind.startswith("_"):
            children = [_as_part(child) for child in children if child is not None]
        return Rule(str(kind), children)


def _as_part(child: Any) -> Part:
    return child if isinstance(child, Rule) else Token(child.type, child.value, child.start_pos)


_BUILDER = _ConcreteBuilder()
