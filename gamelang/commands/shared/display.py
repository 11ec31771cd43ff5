"""Shows any study's result. A command's folder has the `text` and `draw` of its result."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gamelang.support import files
from gamelang.support.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def text(result: Any) -> str:
    return import_module(f"{type(result).__module__.rpartition('.')[0]}.text").text(result)


def plot(result: Any) -> "Figure":
    """A Matplotlib figure of a result: the one that `--plot` saves."""
    from gamelang.commands.shared.figure import NotebookFigure, styled

    home = _home(result, "text")
    if home is None or not hasattr(home, "draw"):
        raise UsageError(f"there is no plot of a {type(result).__name__}")
    with styled():
        figure = NotebookFigure(figsize=(8, 4.5), dpi=130, layout="constrained")
        home.draw(result, figure)
    return figure


def save_plot(result: Any, path: Path) -> None:
    figure = plot(result)
    with files.atomic_write(path) as temporary:
        figure.savefig(temporary)


def _home(result: Any, module: str) -> ModuleType | None:
    """The module of that name in the folder of the command that made the result, if the command has one."""
    command = type(result).__module__.rpartition(".")[0]
    if not command.startswith("gamelang.commands.") or not hasattr(result, "to_json"):
        raise UsageError(f"expected the result of a gamelang function, not a {type(result).__name__}")
    return import_module(f"{command}.{module}") if find_spec(f"{command}.{module}") else None
