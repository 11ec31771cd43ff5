"""Formats a .game file. Only white space changes, and the commas that end broken lists."""

from gamelang.language.formatting.layout import render
from gamelang.language.formatting.style import lay_out_file
from gamelang.language.syntax.concrete import parse_concrete
from gamelang.language.syntax.parser import parse_spec
from gamelang.support.errors import GamelangError, Source
from gamelang.support.recursion import deep_recursion


def format_source(source: Source) -> str:
    """Returns the text of a spec in the standard style. The spec need not compile, but it must parse.

    Raises:
        GamelangError: If it has syntax errors, or thousands of nested parentheses.
    """
    parse_spec(source)  # for its error messages
    root, end = parse_concrete(source)
    try:
        with deep_recursion():
            document = lay_out_file(root, end)
    except RecursionError:
        raise GamelangError(f"{source.name}: its parentheses are nested too deep to format") from None
    return render(document)
