"""Turns any command's result into text, HTML or a figure, by calling `text.py` or `plot.py` in its folder."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.commands.shared import terminal
from gamelang.support import files, reprs
from gamelang.support.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(reprs.Record):
    """The base of every command's result. It has a short `repr`, and a notebook shows what the command prints."""

    def _repr_html_(self) -> str:
        if find_spec(f"{_command_package(self)}.text") is None:
            return super()._repr_html_()
        return terminal.as_html(lambda: text(self))


def text(result: Any) -> str:
    """Returns what the command line prints for a result."""
    return import_module(f"{_command_package(result)}.text").text(result)


def plot(result: Any, ax: Any = None, panel: int | Sequence[int] | None = None) -> "Figure":
    """Draws a result, as `--plot` does.

    Args:
        result: What `check`, `analyze`, `simulate`, `audit`, `attack`, `tournament` or `sweep` returned.
        ax: Matplotlib Axes to draw on, or a list or array with one for each panel. Their figure keeps its size, title
            and style. By default the plot gets a new figure.
        panel: The number of the panel to draw, or several. Panels are numbered from 0, row by row. The default is all
            of them or, with `ax`, as many as it has Axes.

    Returns:
        A Matplotlib figure. A notebook shows it, and its `savefig` writes it to a file.

    Raises:
        UsageError: If the result has no plot, or if `ax` or `panel` does not fit it.
    """
    module = f"{_command_package(result)}.plot"
    if find_spec(module) is None:
        raise UsageError(f"there is no plot of a {type(result).__name__}")

    from matplotlib.axes import Axes

    from gamelang.commands.shared.canvas import Canvas
    from gamelang.commands.shared.figure import plot_style

    given = _one_or_several("ax", ax, Axes, "Matplotlib Axes")
    chosen = _one_or_several("panel", panel, Integral, "the number of a panel")
    if given and chosen and len(given) != len(chosen):
        raise UsageError(f"`ax` has {len(given)} Axes, but `panel` chooses {len(chosen)}")

    draw = import_module(module).draw
    with nullcontext() if given else plot_style():
        canvas = Canvas(given, chosen)
        draw(result, canvas)
        canvas.finish()
    return canvas.figure


def _one_or_several(name: str, given: Any, kind: type, description: str) -> list[Any] | None:
    """Returns an argument as a flat list of different items of one kind, or None if it was not given."""
    if given is None:
        return None
    items = list(np.array(given, object).flat)
    if not items or not all(isinstance(item, kind) for item in items) or len(set(items)) < len(items):
        raise UsageError(f"`{name}` takes {description}, or a list of different ones, not {reprs.short(given)}")
    return items


def save_plot(result: Any, path: Path) -> None:
    """Draws a result and writes the figure atomically, in the format that the path's suffix names."""
    figure = plot(result)
    with files.atomic_write(path) as temporary:
        figure.savefig(temporary)


def _command_package(result: Any) -> str:
    """Returns the package of the command that made a result, such as `gamelang.commands.simulate`."""
    package, _, _ = type(result).__module__.rpartition(".")
    if not package.startswith("gamelang.commands.") or not hasattr(result, "to_json"):
        raise UsageError(f"expected the result of a gamelang function, not a {type(result).__name__}")
    return package
