"""Plain-text tables and numbers. No markup is read, so users' names print as they are."""

from collections.abc import Sequence

from gamelang.model.bracket import Bracket
from gamelang.model.digits import ends
from gamelang.support.errors import printable

_DIGITS = 6


def table(header: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Columns aligned left for the first `text_columns`, and right after them."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - cell_len(cell))
        return cell + space if index < text_columns else space + cell

    return "\n".join("  ".join(padded(*each) for each in enumerate(line)).rstrip() for line in lines)


def facts(rows: Sequence[tuple[str, object]]) -> str:
    """A name and a value on each line."""
    width = max(len(name) for name, _ in rows)
    return "\n".join(printable(f"{name:{width}}  {value}") for name, value in rows)


def paragraphs(*parts: str) -> str:
    """Those that are not empty."""
    return "\n\n".join(filter(None, parts))


def notes(remarks: Sequence[str]) -> str:
    return "\n".join(printable(f"note: {remark}") for remark in remarks)


def counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"


def steered_by(controller: str, players: Sequence[str]) -> str:
    who = {"none": "nobody", "p1": players[0], "p2": players[1], "both": "both players"}
    return f"steered by {who[controller]}"


def number(value: float, digits: int = _DIGITS) -> str:
    return f"{value + 0.0:.{digits}g}"


def bracket(interval: Bracket, unit: str = "", spread: float = 0.0) -> str:
    """One number where both ends round to it, else the ends rounded outwards. `spread` is as for `digits.ends`."""
    lower, upper = ends(interval, spread)
    text = lower if lower == upper else f"[{lower}, {upper}]"
    text = f"{text} {unit}," if unit else text
    return text.removesuffix(",") if interval.converged else f"{text} not converged"
