"""The style: turns each rule of the grammar into a document, which says where spaces go and where lines may break."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from gamelang.language.formatting.layout import (
    NEW_LINE,
    NOTHING_OR_BREAK,
    SPACE_OR_BREAK,
    WRAP,
    Break,
    Document,
    concat,
    group,
    indented,
    join,
)
from gamelang.language.formatting.sequences import Item, sequence, split_items, with_comments
from gamelang.language.syntax.concrete import Part, Rule, Token, first_token, last_token

_ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "->"})
_BRACKETED = frozenset({"list_", "lottery", "match", "call", "parenthesised", "number_row"})
_ATOMS = frozenset({"number", "name", "text", "truth"})
_DIVISIONS = frozenset({"/", "//", "%"})


def lay_out_file(root: Rule, end: Token) -> Document:
    """Lays out a file's declarations, one to a line."""
    return sequence(split_items(root.children), NEW_LINE, end, lay_out)


def lay_out(part: Part) -> Document:
    """Lays out a token or a rule. A rule with no style of its own has spaces between its parts."""
    if isinstance(part, Token):
        return with_comments(part)
    return _STYLES.get(part.kind, _spaced)(part.children)


def _text(part: Part) -> str:
    """Returns the text of a token, and "" for a rule."""
    return part.text if isinstance(part, Token) else ""


def _tight(parts: Sequence[Part]) -> Document:
    return concat(*map(lay_out, parts))


def _spaced(parts: Sequence[Part]) -> Document:
    """Lays out a declaration, a statement or a pair."""
    documents = [lay_out(parts[0])]
    for previous, part in pairwise(parts):
        is_index_or_parameters = part.kind == "bracketed" and first_token(part).text != "{"
        if _text(previous) in _ASSIGNMENTS:
            documents.append(_right_side(part))
        elif _text(part) == ":" or is_index_or_parameters:
            documents.append(lay_out(part))
        elif _text(part) == "when":
            documents += [indented(WRAP), lay_out(part)]
        elif part.kind in ("conditional", "logic", "arithmetic", "compare", "domain"):
            documents += [" ", indented(lay_out(part))]
        else:
            documents += [" ", lay_out(part)]
    return concat(*documents)


def _right_side(value: Part) -> Document:
    """Lays out what follows `=`. A long value moves to the next line, unless it can break inside its own brackets."""
    if _is_bracketed(value):
        return concat(" ", lay_out(value))
    return group(indented(SPACE_OR_BREAK, lay_out(value)))


def _is_bracketed(part: Part) -> bool:
    if isinstance(part, Rule) and part.kind == "unary":
        return _is_bracketed(part.children[1])
    return part.kind in _BRACKETED


# Programs and statements


def _program(parts: Sequence[Part]) -> Document:
    """A program's members are always on lines of their own."""
    *heading, body = parts
    assert isinstance(body, Rule)
    if body.kind == "short_body":
        return _spaced([*heading, *body.children])
    return concat(_spaced(heading), " ", _block(body.children, always_broken=True))


def _block(parts: Sequence[Part], always_broken: bool = False) -> Document:
    """Lays out `{ statements }`, which may share a line only if there is just one."""
    opening, *statements, closing = parts
    assert isinstance(closing, Token)
    edge = SPACE_OR_BREAK if statements else NOTHING_OR_BREAK
    if statements and always_broken:
        edge = NEW_LINE
    inside = sequence(split_items(statements), NEW_LINE, closing, lay_out)
    return group(lay_out(opening), indented(edge, inside), edge, lay_out(closing))


def _if_statement(parts: Sequence[Part]) -> Document:
    """An `if` with an `else` has each block's statements on lines of their own."""
    has_else = any(_text(part) == "else" for part in parts)
    documents = []
    for part in parts:
        if isinstance(part, Token):
            documents.append(lay_out(part))
        elif part.kind == "bracketed":
            documents.append(_block(part.children, always_broken=has_else))
        else:
            documents.append(indented(lay_out(part)))
    return join(" ", documents)


# Brackets


def _bracketed(parts: Sequence[Part]) -> Document:
    """Lays out indices, parameters, an automaton's rules or a block."""
    if _text(parts[0]) != "{":
        return _list(parts)
    return _list(parts, padded=True) if parts[1].kind == "pair" else _block(parts)


def _list(parts: Sequence[Part], padded: bool = False) -> Document:
    """Lays out items in brackets: on one line, or else one to a line. A comma after the last of several forces that.

    Args:
        parts: The brackets, the items and the commas.
        padded: Whether there are spaces inside the brackets.
    """
    opening, *inside, closing = parts
    assert isinstance(closing, Token)
    items = split_items(inside)
    if len(items) == 1 and items[0].part.kind in ("list_", "lottery", "match") and not items[0].comma:
        return _tight(parts)

    is_several = len(items) > 1
    has_last_comma = bool(items and items[-1].comma)
    edge = SPACE_OR_BREAK if padded else NOTHING_OR_BREAK
    if is_several and has_last_comma:
        edge = NEW_LINE
    # Plain values fill their lines. They are given no last comma, with which a long row is slower to read.
    is_plain = all(_is_plain(item.part) for item in items)
    last_edge = edge
    if is_several and not is_plain and not has_last_comma:
        last_edge = _add_last_comma(items, closing, edge)

    body = sequence(items, WRAP if is_plain else SPACE_OR_BREAK, closing, lay_out)
    return group(lay_out(opening), indented(edge, body), last_edge, lay_out(closing))


def _add_last_comma(items: list[Item], closing: Token, edge: Break) -> Break:
    """Arranges for a comma after the last item if the list is broken. Returns the break before the closing bracket."""
    if closing.comments_before:  # the break comes after those comments, and is sure to be taken
        items[-1] = Item(items[-1].part, Token("COMMA", ",", last_token(items[-1].part).start))
        return edge
    return Break(edge.flat, ending=",")


def _is_plain(part: Part) -> bool:
    """Returns whether a part is a name, a label, a number or a fraction."""
    if isinstance(part, Token) or part.kind in _ATOMS or _is_number(part):
        return True
    return part.kind == "arithmetic" and len(part.children) == 3 and _is_fraction(*part.children)


def _is_number(part: Part) -> bool:
    if isinstance(part, Rule) and part.kind == "unary" and _text(part.children[0]) == "-":
        part = part.children[1]
    return part.kind == "number"


def _is_fraction(left: Part, operator: Part, right: Part) -> bool:
    return _is_number(left) and _text(operator) == "/" and right.kind == "number"


def _number_row(parts: Sequence[Part]) -> Document:
    """Lays out a long list of numbers, which is one token, as `_list` would."""
    (row,) = parts
    assert isinstance(row, Token)
    entries = [entry.strip() for entry in row.text[1:-1].split(",")]
    inside = join(concat(",", WRAP), entries)
    return with_comments(row, group("[", indented(NOTHING_OR_BREAK, inside), NOTHING_OR_BREAK, "]"))


def _call_or_index(parts: Sequence[Part]) -> Document:
    return concat(lay_out(parts[0]), _list(parts[1:]))


def _match(parts: Sequence[Part]) -> Document:
    return concat(_spaced(parts[:2]), " ", _list(parts[2:], padded=True))


def _domain(parts: Sequence[Part]) -> Document:
    return concat(*(concat(lay_out(part), WRAP) if _text(part) == "," else lay_out(part) for part in parts))


# Operators


def _chain(parts: Sequence[Part]) -> Document:
    """Lays out operands and operators, which break before each operator. A fraction such as 1/3 has no spaces."""
    documents = [lay_out(parts[0])]
    for at in range(1, len(parts), 2):
        left, operator, right = parts[at - 1 : at + 2]
        follows_division = at > 1 and _text(parts[at - 2]) in _DIVISIONS  # `x / 1/2` would mislead
        if _is_fraction(left, operator, right) and not follows_division:
            documents += [lay_out(operator), lay_out(right)]
        else:
            documents += [SPACE_OR_BREAK, lay_out(operator), " ", lay_out(right)]
    return group(*documents)


def _unary(parts: Sequence[Part]) -> Document:
    return join(" " if _text(parts[0]) == "not" else "", map(lay_out, parts))


def _conditional(parts: Sequence[Part]) -> Document:
    """Lays out `if … then … else …`. It breaks before each `else`, and before `then` in a branch that is too long."""
    documents: list[Document] = []
    for at in range(0, len(parts) - 1, 5):
        if_word, condition, then_word, value, else_word = parts[at : at + 5]
        test = concat(lay_out(if_word), " ", indented(lay_out(condition)))
        result = concat(lay_out(then_word), " ", indented(lay_out(value)))
        documents += [group(test, SPACE_OR_BREAK, result), SPACE_OR_BREAK, lay_out(else_word), " "]
    otherwise = parts[-1]
    return group(*documents, lay_out(otherwise) if _is_bracketed(otherwise) else indented(lay_out(otherwise)))


def _generator(parts: Sequence[Part]) -> Document:
    return group(join(SPACE_OR_BREAK, map(lay_out, parts)))


_STYLES: dict[str, Callable[[Sequence[Part]], Document]] = {
    "alternatives": _chain,
    "arithmetic": _chain,
    "bracketed": _bracketed,
    "call": _call_or_index,
    "compare": _chain,
    "conditional": _conditional,
    "domain": _domain,
    "generator": _generator,
    "if_": _if_statement,
    "index": _call_or_index,
    "list_": _list,
    "logic": _chain,
    "lottery": _list,
    "match": _match,
    "number_row": _number_row,
    "open_range": _tight,
    "parenthesised": _list,
    "program": _program,
    "range": _tight,
    "unary": _unary,
}
