"""Lays out tokens, and sequences of declarations, statements or list items, with their comments and blank lines.

A sequence takes the comments at the edges of each item off their tokens and prints them itself. Otherwise a comment
after an item would break up that item.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gamelang.language.formatting.layout import NEW_LINE, Break, Document, EndComment, concat
from gamelang.language.syntax.concrete import Part, Token, first_token, last_token

BLANK_LINE = replace(NEW_LINE, blank=True)


class Item(NamedTuple):
    """One item of a sequence, and the comma after it if there is one."""

    part: Part
    comma: Token | None = None


def split_items(parts: Sequence[Part]) -> list[Item]:
    """Pairs each part with the comma that follows it."""
    items: list[Item] = []
    for part in parts:
        if isinstance(part, Token) and part.text == ",":
            items[-1] = Item(items[-1].part, part)
        else:
            items.append(Item(part))
    return items


def with_comments(token: Token, code: Document | None = None) -> Document:
    """Lays out a token with the comments that it still has. `code`, if given, takes the place of its text."""
    code = token.text if code is None else code
    if not token.comments_before and not token.comment_after:
        return code
    before = [concat(NEW_LINE, comment.text, NEW_LINE) for comment in token.comments_before]
    return concat(*before, code, _take_end_comment(token))


def sequence(items: Sequence[Item], separator: Document, end: Token, lay_out: Callable[[Part], Document]) -> Document:
    """Lays out items, and then the comments before the token that ends them.

    Args:
        items: The items.
        separator: What comes between two of them. If it is a `Break`, a blank line between them is kept.
        end: The closing bracket, or the end of the file. It is not itself laid out.
        lay_out: Lays out one item.
    """
    parts: list[Document] = []
    for item in items:
        first = first_token(item.part)
        comments = _take_own_line_comments(first, is_first=not parts)
        if comments:
            parts += [*comments, BLANK_LINE if first.after_blank else NEW_LINE]
        elif parts and first.after_blank and isinstance(separator, Break):
            parts.append(replace(separator, blank=True))
        elif parts:
            parts.append(separator)
        parts.append(_lay_out_item(item, lay_out))
    return concat(*parts, *_take_own_line_comments(end, is_first=not parts))


def _lay_out_item(item: Item, lay_out: Callable[[Part], Document]) -> Document:
    comma = item.comma
    if comma and (comma.comments_before or comma.comment_after):
        return concat(lay_out(item.part), with_comments(comma))
    comment = _take_end_comment(last_token(item.part))
    return concat(lay_out(item.part), "," if comma else "", comment)


def _take_end_comment(token: Token) -> Document:
    comment = token.comment_after
    token.comment_after = ""
    return EndComment(comment) if comment else ""


def _take_own_line_comments(token: Token, is_first: bool) -> list[Document]:
    """Returns the comments before a token, each after a line break. No blank line comes first in a sequence."""
    parts: list[Document] = []
    for comment in token.comments_before:
        keeps_blank = comment.after_blank and (bool(parts) or not is_first)
        parts += [BLANK_LINE if keeps_blank else NEW_LINE, comment.text]
    token.comments_before = []
    return parts
