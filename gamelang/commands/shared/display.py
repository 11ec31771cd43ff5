"""Turns any command's result into text or a figure, by calling `text.py` or `plot.py` in that command's folder."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gamelang.support import files
from gamelang.support.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def text(result: Any) -> str:
    """Returns what the command line prints for a result."""
    return import_module(f"{_command_package(result)}.text").text(result)


def plot(result: Any) -> "Figure":
    """Draws a result, as `--plot` does.

    Args:
        result: What `analyze`, `simulate`, `audit`, `attack`, `tournament` or `sweep` returned.

    Returns:
        A Matplotlib figure. A notebook shows it, and its `savefig` writes it to a file.

    Raises:
        UsageError: If the result has no plot.
    """
    module = f"{_command_package(result)}.plot"
    if find_spec(module) is None:
        raise UsageError(f"there is no plot of a {type(result).__name__}")

    from gamelang.commands.shared.figure import NotebookFigure, plot_style

    draw = import_module(module).draw
    with plot_style():
        figure = NotebookFigure(figsize=(8, 4.5), dpi=130, layout="constrained")
        draw(result, figure)
    return figure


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
