"""The flags of `gamelang analyze`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.shared import options
from gamelang.support import files


@click.command("analyze", short_help="Find values, best responses, equilibria and guarantees.")
@options.optional_spec_argument
@click.option("--envelope", multiple=True, metavar="NAME", help="An envelope, such as cbe or bayes; repeatable.")
@click.option(
    "--at", multiple=True, metavar="POINT", help="Frequencies, as s1.heads=1/4,s2=3/4 or a CSV file; repeatable."
)
@click.option(
    "--against",
    "--opponent",
    multiple=True,
    metavar="STRATEGY",
    help="An opponent; repeatable.  [default: each declared one that is stationary or finite]",
)
@click.option("--grid", type=int, metavar="N", help="Evaluate a slice, at N points along each axis.")
@click.option("--vary", multiple=True, metavar="STATE.ACTION", help="An axis of the slice; give one or two.")
@click.option(
    "--ties",
    type=click.Choice(["all", "first", "last"]),
    default="all",
    show_default=True,
    help="Which best replies count.",
)
@click.option(
    "--counts",
    type=click.Choice(["actions", "signals", "joint"]),
    default="actions",
    help="What frequencies count in each state: the opponent's actions, signals, or both players' actions.",
    show_default=True,
)
@click.option(
    "--tol",
    type=float,
    metavar="X",
    help="The gap to reach, as a share of how much the rewards in play vary.  [default: 1e-4; 1e-8 for values]",
)
@click.option(
    "--time-limit", type=float, default=30, show_default=True, metavar="SECONDS", help="For the whole analysis."
)
@click.option(
    "--out",
    type=click.Path(),
    metavar="FILE",
    help="Write the strategies and best responses found: as .game source, or as .csv with each state's value.",
)
@click.option("--value-only", is_flag=True, help="Print no strategies, and study only the opponents that are named.")
@options.property_option
@options.combine(options.set_option, options.limit_option, options.json_option, options.plot_option)
def command(
    spec: str | None, params: dict[str, str], as_json: bool, plot: Path | None, grid: int | None, **settings: Any
) -> None:
    """The value, optimal strategies, best responses, and what can be guaranteed.

    With no SPEC, it takes the only .game file in this folder. Every number is a bracket that holds the true one. An
    envelope is a reward level, as a function of how often the opponent played each action in each state. In a
    general-sum game, the first player's security level takes the place of the value, and if it has one state, its Nash
    and correlated equilibria are listed.

    \b
    Envelopes:
      bayes                        the best fixed action in each state
      cbe, cbe-feasible, cbe-state what a learner can guarantee, highest first
      ebe, ebe-feasible, ebe-state the best responses of which those are the convex hulls
      calibration, temporal        what a learner can guarantee in a repeated game with durations

    \b
    Examples:
      gamelang analyze two-lanes --plot policy.png --out policy.csv
      gamelang analyze example-1 --envelope cbe --at s1.heads=1/4,s1.tails=1/4,s2=1/2
      gamelang analyze section-5 --envelope cbe-state --plot figure.png
      gamelang analyze robot.nm --property 'Pmax=? [F "goal"]' --set size=20
    """
    from gamelang.commands.analyze.api import analyze
    from gamelang.commands.analyze.slices import is_worth_drawing
    from gamelang.commands.analyze.time_limit import TimeLimit
    from gamelang.formats.registry import is_prism

    spec = options.choose_spec(spec)
    limit = TimeLimit(settings.pop("time_limit"))
    if is_prism(spec) or settings["property"] is not None:
        files.check_outputs([plot])
        result = analyze(spec, grid=grid, time_limit=limit, constants=params, **settings)
        options.present(result, as_json, plot)
        return

    game = limit.load(lambda: options.load_game(spec, params, settings["out"], plot))
    if grid is None and plot:
        grid = bool(settings["envelope"] or settings["at"]) or is_worth_drawing(game)
    result = analyze(game, grid=grid, time_limit=limit, **settings)
    options.present(result, as_json, plot)
