"""The plot of `analyze`: its slice if it has one, and otherwise its equilibria or its policies."""

from gamelang.commands.analyze.policy_plot import draw_policies
from gamelang.commands.analyze.result import Analysis, Answers
from gamelang.commands.analyze.slice_plot import draw_slice
from gamelang.commands.shared.canvas import Canvas
from gamelang.support.errors import UsageError


def draw(result: Analysis | Answers, canvas: Canvas) -> None:
    """Draws an analysis.

    Raises:
        UsageError: If it has no slice, and the game is zero-sum with only one state.
    """
    if isinstance(result, Answers):
        raise UsageError("there is no plot of several properties; ask for one")
    if not result.has_strategies:
        raise UsageError("no strategy was kept for this property, so there is nothing to draw")
    if result.axes:
        draw_slice(result, canvas)
    elif result.equilibria is not None:
        from gamelang.commands.analyze.equilibrium_plot import draw_equilibria

        draw_equilibria(result, canvas)
    elif result.states > 1:
        draw_policies(result, canvas)
    else:
        raise UsageError("there is no slice to draw; analyze with grid=True")
