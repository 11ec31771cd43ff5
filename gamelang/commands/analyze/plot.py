"""The plot of `analyze`: its slice if it has one, and otherwise its policies."""

from matplotlib.figure import Figure

from gamelang.commands.analyze.policy_plot import draw_policies
from gamelang.commands.analyze.result import Analysis
from gamelang.commands.analyze.slice_plot import draw_slice
from gamelang.support.errors import UsageError


def draw(result: Analysis, figure: Figure) -> None:
    """Draws an analysis.

    Raises:
        UsageError: If it has no slice, and the game has only one state.
    """
    if result.axes:
        draw_slice(result, figure)
    elif result.states > 1:
        draw_policies(result, figure)
    else:
        raise UsageError("there is no slice to draw; analyze with grid=True")
