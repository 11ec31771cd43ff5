"""A Pygments lexer for .game files. Pygments finds it by an entry point, under the names `gamelang` and `game`."""

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from gamelang.language.syntax.words import BUILT_IN_NAMES, DECLARATION_KEYWORDS, KEYWORDS, SOFT_KEYWORDS

_NAME = r"[^\W\d]\w*"
_OPERATOR_WORDS = {"and", "or", "not", "in"}
_TRUTH_VALUES = {"true", "false"}


def _any_of(names: frozenset[str] | set[str], prefix: str = "", suffix: str = "") -> Any:
    return words(sorted(names), prefix=prefix, suffix=rf"\b{suffix}")


class GameLexer(RegexLexer):
    """Colours .game source."""

    name = "gamelang"
    aliases: ClassVar = ["gamelang", "game"]
    filenames: ClassVar = ["*.game"]
    mimetypes: ClassVar = ["text/x-gamelang"]
    tokens: ClassVar = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (r'"([^"\\\n]|\\.)*"?', String.Double),
            (_any_of(SOFT_KEYWORDS, prefix="^"), Keyword.Declaration),
            (
                r"(strategy|automaton|learner|family|classifier)(\s+)(\w+)",
                bygroups(Keyword.Declaration, Whitespace, Name.Class),
            ),
            (_any_of({"actions", "duration"}, suffix=r"(?=\()"), Name.Function),
            (_any_of(DECLARATION_KEYWORDS), Keyword.Declaration),
            (_any_of(_OPERATOR_WORDS), Operator.Word),
            (_any_of(_TRUTH_VALUES), Keyword.Constant),
            (_any_of(KEYWORDS), Keyword),
            (_any_of(BUILT_IN_NAMES), Name.Builtin),
            (rf"{_NAME}(?=\()", Name.Function),
            (_NAME, Name),
            (r"\.\.|->|[-+*/%<>=!|]+", Operator),
            (r"([0-9]+(_[0-9]+)*(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?", Number),
            (r"[()\[\]{},:]", Punctuation),
        ]
    }
