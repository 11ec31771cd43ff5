"""Shows any study's result. A result from `studies/NAME.py` has its `text` and `draw` in `display/NAME.py`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gamelang import files
from gamelang.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def text(result: Any) -> str:
    return _home(result).text(result)


def plot(result: Any) -> "Figure":
    """A Matplotlib figure of a result: the one that `--plot` saves."""
    from gamelang.display.figure import NotebookFigure, styled

    if not hasattr(_home(result), "draw"):
        raise UsageError(f"there is no plot of a {type(result).__name__}")
    with styled():
        figure = NotebookFigure(figsize=(8, 4.5), dpi=130, layout="constrained")
        _home(result).draw(result, figure)
    return figure


def save_plot(result: Any, path: Path) -> None:
    figure = plot(result)
    with files.written(path) as temporary:
        figure.savefig(temporary)


def _home(result: Any) -> ModuleType:
    package, _, name = type(result).__module__.rpartition(".")
    if package != "gamelang.studies":
        raise UsageError(f"expected the result of a gamelang function, not a {type(result).__name__}")
    return import_module(f"gamelang.display.{name}")
