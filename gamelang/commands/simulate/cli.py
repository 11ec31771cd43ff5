"""The flags of `gamelang simulate`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.shared import options, play_options


@click.command("simulate", short_help="Compare learners by reward and regret.")
@options.optional_spec_argument
@options.combine(play_options.learner_option, play_options.opponent_option, play_options.all_options)
@click.option(
    "--checkpoints",
    multiple=True,
    callback=play_options.parse_counts,
    metavar="N,N,…",
    help="Report at these steps too.",
)
@click.option("--out", type=click.Path(), metavar="FILE.csv", help="Write each run's curves as a tidy CSV.")
@click.option(
    "--trace",
    type=click.Path(),
    metavar="FILE.csv",
    help="Write every stage of the first run as a CSV, which audit reads.",
)
@options.property_option
@options.combine(options.set_option, options.limit_option, options.json_option, options.plot_option)
def command(
    spec: str | None, learner: tuple[str, ...], params: dict[str, str], as_json: bool, plot: Path | None, **given: Any
) -> None:
    """Run learners against opponents; print reward and regret with 95% intervals.

    With no SPEC, it takes the only .game file in this folder. The default learner is regret-matching.

    \b
    Examples:
      gamelang simulate --learner regret-matching --learner hedge --plot regret.png
      gamelang simulate rain --classifier yesterday
      gamelang simulate example-1 --learner approach --baseline cbe --steps 1e5
    """
    from gamelang.commands.simulate.api import simulate

    outputs = (plot, given["out"], given["trace"])
    spec = options.choose_spec(spec, play_options.DEFAULT_SPEC)
    game = options.load_game(spec, params, *outputs, property=given.pop("property"))
    options.present(simulate(game, learner or "regret-matching", **given), as_json, plot)
