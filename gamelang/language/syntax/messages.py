"""Turns Lark's syntax errors into messages that name the likely mistake and point at it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from lark import Token, UnexpectedCharacters, UnexpectedToken

from gamelang.language.syntax.words import DECLARATION_KEYWORDS, KEYWORDS, SOFT_KEYWORDS
from gamelang.support.errors import Source, Span, SpecError, did_you_mean

# An operator at the end of a line, followed by a keyword that can also start a value.
_CUT_SHORT = re.compile(
    r"([-+*/%=<>,:]+|\b(?:then|else|and|or|when))[ \t]*(#.*)?\n\s*(reward|state|actions|until)[ \t]+\Z"
)
_SLASHES_THEN_WORDS = re.compile(r"//[ \t]*[^\W\d][\w \t]{0,200}\Z")
SLASHES_HINT = "`//` divides; a comment starts with `#`"
_LOOK_BACK = 1000  # characters in which to search for that
_DECLARATION_STARTS = DECLARATION_KEYWORDS | SOFT_KEYWORDS
_LONGEST_QUOTED_TOKEN = 29
_CODE_OR_COMMENT = re.compile(r'#.*|"(?:[^"\\\n]|\\.)*"|[^\s#"]+')
_OPERATORS = {"+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">=", "..", "[", "(", "|"}
_OPERATORS |= {"and", "or", "not", "in"}
_CHARACTER_HINTS = {
    '"': "this text has no closing quote on its line",
    "'": "labels are quoted with double quotes",
    "“": 'use straight double quotes: "',
    "^": "a power is written `**`",
    "&": "write `and`",
    "!": "write `not`",
    ";": "nothing is needed between declarations or statements",
    "~": "a draw is written with `=`, as in `chance x = poisson(2)`",
    "−": "use the hyphen `-` for minus",
    "×": "use `*` to multiply",
    ".": "a range is written `1..5`, and a number needs a digit after its point",
}
# Words with which other languages start a declaration.
_FOREIGN_DECLARATIONS = {
    ("goal", "target", "terminal", "stop"): "play ends at a goal with `until CONDITION`",
    ("cost", "loss"): "a cost is a negative reward: `reward PLAYER = -(…)`",
    ("payoff", "utility"): "write `reward PLAYER = …`",
    ("player", "players"): "a player is declared by its actions: `actions PLAYER: a, b`",
    ("const", "constant"): "write `param NAME = …`, or `let NAME = …`",
    ("var", "variable"): "write `state NAME: 0..9`",
    ("def", "function"): "write `let NAME(x) = …`",
}


def character_error(source: Source, error: UnexpectedCharacters) -> SpecError:
    """Returns the error for a character that starts no token."""
    start = error.pos_in_stream or 0
    span = Span(source, start, start + 1)
    return SpecError.at(span, unexpected_character(span.text), _CHARACTER_HINTS.get(span.text, ""))


def unexpected_character(character: str) -> str:
    """Returns the message for a character that starts no token."""
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    return f"unexpected character {shown}"


def quote_token(text: str) -> str:
    """Names a token that was found. Empty text is the end of the input."""
    if not text:
        return "the end"
    return f"`{text}`" if len(text) <= _LONGEST_QUOTED_TOKEN else "this"


def one_of(terminals: Iterable[str]) -> str:
    """Lists what was expected. Each terminal is its spelling, its pattern if it is quoted text, "NAME" or "$END"."""
    *others, last = sorted({_describe(terminal) for terminal in terminals})
    return f"{', '.join(others)} or {last}" if others else last


def token_error(source: Source, text: str, error: UnexpectedToken, patterns: Mapping[str, str]) -> SpecError:
    """Returns the error for a token that the grammar does not allow where it stands.

    Args:
        source: The file.
        text: The text that was parsed, in which the part before an earlier error is blank.
        error: Lark's error.
        patterns: The spelling of each terminal of the grammar, by Lark's name for it.
    """
    failure = _ParseFailure(source, text, error, patterns)
    found = failure.unfinished_expression() or failure.misused_token() or failure.unexpected_token()
    if not _SLASHES_THEN_WORDS.search(failure.line_before + failure.token):
        return found
    return SpecError.at(failure.span, found.diagnostics[0].message, SLASHES_HINT)


class _ParseFailure:
    """The parser's state at an unexpected token, with a method for each group of likely mistakes."""

    def __init__(self, source: Source, text: str, error: UnexpectedToken, patterns: Mapping[str, str]) -> None:
        self.source = source
        self.text = text
        self.token: Token = error.token
        self.span = self._span_of(self.token)

        stack = error.interactive_parser.parser_state.value_stack
        self.previous = stack[-1] if stack else None
        self.open_bracket = _open_bracket(stack)
        # Finding what may follow runs the reductions on a copy, without the tree builder.
        self.accepted = {name if name in ("NAME", "NUMBER", "$END") else patterns.get(name) for name in error.accepts}
        self.accepted -= SOFT_KEYWORDS  # where one is accepted, so is any name or any declaration
        self.expects_value = "NUMBER" in self.accepted

        line_start = text.rfind("\n", 0, self.span.start) + 1
        self.at_end = self.token.type == "$END"
        self.line_before = text[line_start : self.span.start]
        self.starts_line = not self.at_end and not self.line_before.strip()
        self.ends_declaration = self.at_end or (self.starts_line and self.token.value in _DECLARATION_STARTS)

    def unfinished_expression(self) -> SpecError | None:
        """Explains a missing value or a missing bracket."""
        # `reward` is a value too, so a line that ends too early swallows the keyword of the next declaration.
        cut = _CUT_SHORT.search(self.text, max(0, self.span.start - _LOOK_BACK), self.span.start)
        if cut:
            return self._missing_value(Span(self.source, *cut.span(1)))

        previous = self.previous
        if self.expects_value and isinstance(previous, Token):
            if self.token == "if" and previous not in (":", ","):
                return SpecError.at(self.span, "an `if` inside a larger expression needs parentheses")
            may_close_here = previous is self.open_bracket or (previous == "," and self.open_bracket)
            if self.ends_declaration and not may_close_here:
                return self._missing_value(self._span_of(previous))

        if self.ends_declaration and self.open_bracket and not self.accepted & {"then", "else"}:
            return SpecError.at(self._span_of(self.open_bracket), f"this `{self.open_bracket}` is never closed")
        return None

    def misused_token(self) -> SpecError | None:
        """Explains a keyword used as a name, and habits from other languages."""
        token = self.token
        if token.value in KEYWORDS and "NAME" in self.accepted and not self.ends_declaration:
            note = f'as a label, write "{token}"' if self.expects_value else "choose another name"
            return SpecError.at(self.span, f"`{token}` is a keyword, so it cannot be a name", note)
        if token == "//" and (self.starts_line or self.expects_value):
            return SpecError.at(self.span, "unexpected `//`", "a comment starts with `#`")
        if token == "=" and isinstance(self.previous, Token) and self.previous == "reward" and "NAME" in self.accepted:
            return SpecError.at(self.span, "expected a player, found `=`", "write `reward PLAYER = …`")
        if token == "=" and self.accepted == {":", "["} and self.line_before.split()[-2:-1] == ["state"]:
            return SpecError.at(self.span, "a state variable needs its values", "list them, as in `state x: 0..9 = 0`")
        if token == "=" and "==" in self.accepted:
            return SpecError.at(self.span, "unexpected `=`", "to compare, write `==`")
        return None

    def unexpected_token(self) -> SpecError:
        """Says what was expected and what was found."""
        found = quote_token(self.token.value)
        if "param" in self.accepted:
            return SpecError.at(self.span, f"expected a declaration, found {found}", self._declaration_hint())

        span = self.span
        if self.ends_declaration and self.previous is not None:
            span = self._last_character_of_code()
        return SpecError.at(span, f"expected {self._expectation()}, found {found}")

    def _missing_value(self, operator: Span) -> SpecError:
        is_trailing_comma = operator.text == "," and not self.open_bracket
        note = "a trailing comma is allowed inside brackets only" if is_trailing_comma else ""
        return SpecError.at(operator, f"expected a value after `{operator.text}`", note)

    def _declaration_hint(self) -> str:
        if self.token == "if":
            return "the condition comes first: `if … then … else …`"
        if self.token.type != "NAME":
            return ""
        if self.text.startswith("'", self.span.end):
            return f"the next value of a variable is written `transition {self.token} = …`"
        for words, hint in _FOREIGN_DECLARATIONS.items():
            if self.starts_line and self.token in words:
                return hint
        suggestion = did_you_mean(self.token, _DECLARATION_STARTS)
        if not suggestion and "," in self.accepted and not self.starts_line:
            return "labels are separated by commas; quote one that has a space"
        return suggestion

    def _last_character_of_code(self) -> Span:
        """Returns the place where the unfinished declaration stops, ignoring comments."""
        pieces = _CODE_OR_COMMENT.finditer(self.text, 0, self.span.end if self.at_end else self.span.start)
        end = max((piece.end() for piece in pieces if not piece[0].startswith("#")), default=0)
        return Span(self.source, max(0, end - 1), end)

    def _expectation(self) -> str:
        if self.expects_value:
            return "a value"
        # After a value any operator may follow, which is never what was missed.
        terminals = self.accepted - _OPERATORS if "+" in self.accepted else self.accepted
        return one_of(filter(None, terminals))

    def _span_of(self, token: Token) -> Span:
        return Span(self.source, token.start_pos or 0, token.end_pos or 0)


def _open_bracket(stack: list[Any]) -> Token | None:
    """Returns the last bracket on the parser's stack, if it is an opening one."""
    brackets = [item for item in stack if isinstance(item, Token) and item.value in "([{)]}"]
    return brackets[-1] if brackets and brackets[-1].value in "([{" else None


def _describe(terminal: str) -> str:
    if terminal.startswith('"'):
        return "quoted text"
    return {"NAME": "a name", "$END": "the end"}.get(terminal, f"`{terminal}`")
