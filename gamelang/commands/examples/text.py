"""What `examples` prints."""

import shutil
import textwrap
from itertools import groupby

from gamelang.commands.examples.result import Examples
from gamelang.commands.shared import terminal

_LEAST_WIDTH = 80
_WIDTH_WITHOUT_TERMINAL = 120


def text(result: Examples) -> str:
    """Returns the source of the chosen spec, or else the name and summary of each spec under its group's heading."""
    if result.chosen:
        return result.specs[0].source.rstrip("\n")

    width = max(_LEAST_WIDTH, shutil.get_terminal_size((_WIDTH_WITHOUT_TERMINAL, 0)).columns)
    name_width = max(len(spec.name) for spec in result.specs)
    sections = []
    for group, specs in groupby(result.specs, key=lambda spec: spec.group):
        lines = [f"{group.capitalize()}:"]
        for spec in specs:
            label = f"  {spec.name:{name_width}}  "
            lines.append(textwrap.fill(spec.summary, width, initial_indent=label, subsequent_indent=" " * len(label)))
        sections.append("\n".join(lines))
    return terminal.paragraphs(*sections)
