"""What `convert` wrote, and what it could not."""

from gamelang.commands.convert.api import Conversion
from gamelang.support.errors import printable


def text(result: Conversion) -> str:
    states = f"{result.states:,} states, up to " if result.states > 1 else ""
    summary = f"wrote {result.path}: {states}{'×'.join(map(str, result.actions.values()))} actions"
    return "\n".join(map(printable, [summary, *(f"note: {note}" for note in result.notes)]))
