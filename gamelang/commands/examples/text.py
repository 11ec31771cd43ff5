"""The list of bundled specs, or one's source."""

import shutil
import textwrap

from gamelang.commands.examples.api import Examples


def text(result: Examples) -> str:
    if result.chosen:
        return result.specs[0].source.rstrip("\n")
    indent = max(len(each.name) for each in result.specs) + 2
    width = max(80, shutil.get_terminal_size((120, 0)).columns)
    return "\n".join(
        textwrap.fill(each.summary, width, initial_indent=each.name.ljust(indent), subsequent_indent=" " * indent)
        for each in result.specs
    )
