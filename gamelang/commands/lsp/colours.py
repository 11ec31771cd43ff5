"""Semantic tokens, with which an editor that has no grammar for .game files can colour one."""

from pygments import token

from gamelang.commands.lsp.document import Document
from gamelang.language.syntax.highlighting import GameLexer

# The protocol's name for each kind of token that gets a colour.
_TYPE_OF = {
    token.Comment.Single: "comment",
    token.String.Double: "string",
    token.Number: "number",
    token.Keyword: "keyword",
    token.Keyword.Constant: "keyword",
    token.Keyword.Declaration: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Builtin: "macro",
    token.Name.Class: "type",
    token.Name.Function: "function",
}
TOKEN_TYPES = sorted(set(_TYPE_OF.values()))
_MOST_COLOURED = 100_000  # characters, at the start of a file


def semantic_tokens(document: Document) -> list[int]:
    """Returns five numbers for each token: its line and column, counted from the last token's; length; type; and 0."""
    numbers: list[int] = []
    previous = document.position(0)
    for start, kind, text in GameLexer().get_tokens_unprocessed(document.text[:_MOST_COLOURED]):
        if kind in _TYPE_OF:
            position = document.position(start)
            lines = position.line - previous.line
            columns = position.character - (0 if lines else previous.character)
            length = document.codec.client_num_units(text.rstrip())
            numbers += [lines, columns, length, TOKEN_TYPES.index(_TYPE_OF[kind]), 0]
            previous = position
    return numbers
