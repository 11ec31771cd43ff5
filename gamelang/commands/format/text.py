"""What `format` prints."""

from gamelang.commands.format.result import Formatting
from gamelang.support.errors import printable


def text(result: Formatting) -> str:
    """Returns a line for each file that changed, and a line of counts."""
    verb = "would be reformatted" if result.check else "reformatted"
    lines = [printable(f"{path} {verb}") for path in result.changed]
    counts = {verb: result.changed, "already formatted": result.unchanged, "with errors": result.errors}
    lines.append(", ".join(f"{len(paths):,} {outcome}" for outcome, paths in counts.items() if paths))
    return "\n".join(lines)
