"""Writes what the editor shows for the name under the pointer: its declaration, its type and its comment."""

import re
import textwrap
from collections.abc import Mapping

from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.symbols import Symbol, resolve
from gamelang.commands.lsp.vocabulary import FUNCTIONS, WORDS

_MOST_LINES = 8  # of a declaration, or of its comment
_WIDEST_LINE = 200
_MOST_USES_TRIED = 50
_MARKDOWN_SIGN = re.compile(r"[!-/:-@\[-`{-~]")


def hover_text(document: Document, start: int, word: str, types: Mapping[int, str]) -> str:
    """Returns Markdown about a word, or "" if there is nothing to say.

    Args:
        document: The file.
        start: The index of the word.
        word: The word.
        types: The descriptions of names from the check of this version, by index.
    """
    symbol = resolve(document, start, word)
    description = types.get(start, "")
    if symbol is None:
        return _paragraphs(_built_in(document, start, word), _as_text(description))

    if symbol.document is document and not description:
        description = _description_of_a_use(symbol, types)
    text = symbol.document.text
    first, last = symbol.declaration
    line_start = text.rfind("\n", 0, first) + 1
    starts_line = not text[line_start:first].strip()
    if not starts_line:
        return _paragraphs(_as_code(text[first:last]), _as_text(description))

    line_end = text.find("\n", last)
    rest_of_line = text[last : len(text) if line_end < 0 else line_end]
    source = text[line_start:last] + (rest_of_line if rest_of_line.lstrip().startswith("#") else "")
    return _paragraphs(
        _as_code(textwrap.dedent(source)), _as_text(description), _as_text(_comment_above(text, line_start))
    )


def _built_in(document: Document, start: int, word: str) -> str:
    if word in FUNCTIONS and (word not in WORDS or document.text.startswith("(", start + len(word))):
        usage, meaning = FUNCTIONS[word]
        return _paragraphs(_as_code(usage), meaning)
    return WORDS.get(word, "")


def _description_of_a_use(symbol: Symbol, types: Mapping[int, str]) -> str:
    """Returns the description of a symbol where it is used, since the checker describes uses and not declarations."""
    text = symbol.document.text
    starts = (use.start() for use in re.finditer(rf"\b{re.escape(symbol.name)}\b", text) if types.get(use.start()))
    for _, start in zip(range(_MOST_USES_TRIED), starts, strict=False):
        if resolve(symbol.document, start, symbol.name) == symbol:
            return types[start]
    return ""


def _comment_above(text: str, line_start: int) -> str:
    """Returns the comment on the lines just above a line, as one paragraph."""
    lines: list[str] = []
    for line in reversed(text[:line_start].rsplit("\n", _MOST_LINES + 1)[:-1]):
        if not line.lstrip().startswith("#"):
            break
        lines.insert(0, line.strip().lstrip("# ")[:_WIDEST_LINE])
    return " ".join(lines)


def _as_code(source: str) -> str:
    """Fences source. The fence is longer than any run of backticks in it."""
    lines = [line[:_WIDEST_LINE].rstrip() for line in source.split("\n", _MOST_LINES)]
    if len(lines) > _MOST_LINES:
        lines[-1] = "…"
    code = "\n".join(lines)
    fence = "``" + max(re.findall("`+", code), key=len, default="`") + ("`" if "`" in code else "")
    return f"{fence}gamelang\n{code}\n{fence}"


def _as_text(text: str) -> str:
    """Escapes a user's text, so that it holds no link, image or other markup."""
    return _MARKDOWN_SIGN.sub(lambda sign: sign[0] if sign[0] in ",.:;-" else f"\\{sign[0]}", text)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
