"""What `convert` prints."""

from gamelang.commands.convert.result import Conversion
from gamelang.support.errors import printable


def text(result: Conversion) -> str:
    """Returns a line on what was written, and a line for each note."""
    states = f"{result.states:,} states, up to " if result.states > 1 else ""
    actions = "×".join(map(str, result.actions.values()))
    lines = [f"wrote {result.path}: {states}{actions} actions"]
    lines += [f"note: {note}" for note in result.notes]
    return "\n".join(map(printable, lines))
