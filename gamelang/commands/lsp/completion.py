"""Lists what may complete the word at the cursor: the names in scope, the built-in functions and the keywords."""

from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.symbols import in_scope
from gamelang.commands.lsp.vocabulary import FUNCTIONS, WORDS
from gamelang.language.syntax.words import BUILT_IN_NAMES
from gamelang.support import files

_MOST_ITEMS = 300
_KINDS = {"function": Kind.Function, "label": Kind.EnumMember, "param": Kind.Constant, "program": Kind.Class}


def completions(document: Document, index: int) -> types.CompletionList:
    """Returns the words that start with what is typed before an index, nearest first."""
    start, word = document.word_at(index)
    typed = word[: index - start]
    found: dict[tuple[str, bool], types.CompletionItem] = {}
    for item in _candidates(document, start, typed) if document.is_code(index) else ():
        if item.label.startswith(typed):
            item.sort_text = f"{len(found):04}"
            found.setdefault((item.label, item.kind == Kind.Function), item)
        if len(found) == _MOST_ITEMS:
            break
    # In a huge file the search may have been cut short, so the editor should ask again after each letter.
    return types.CompletionList(is_incomplete=True, items=list(found.values()))


def _candidates(document: Document, start: int, typed: str) -> Iterator[types.CompletionItem]:
    line_start = document.text.rfind("\n", 0, start) + 1
    if document.text[line_start:start].split() == ["import"]:
        yield from (types.CompletionItem(name, kind=Kind.Module) for name in files.bundled_specs() if "-" not in name)
        return

    for symbol in in_scope(document, start, typed):
        is_being_typed = symbol.document is document and symbol.start == start
        if not is_being_typed:
            yield types.CompletionItem(symbol.name, kind=_KINDS.get(symbol.kind, Kind.Variable), detail=symbol.kind)
    for name, (usage, meaning) in FUNCTIONS.items():
        yield types.CompletionItem(name, kind=Kind.Function, detail=usage, documentation=_markdown(meaning))
    for name, meaning in WORDS.items():
        kind = Kind.Variable if name in BUILT_IN_NAMES else Kind.Keyword
        yield types.CompletionItem(name, kind=kind, documentation=_markdown(meaning))


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)
