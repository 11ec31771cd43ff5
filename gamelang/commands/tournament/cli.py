"""The flags of `gamelang tournament`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.shared import options, play_options


@click.command("tournament", short_help="Play everyone against everyone.")
@options.optional_spec_argument
@click.option(
    "--entrant",
    "--learner",
    "--opponent",
    "--against",
    multiple=True,
    metavar="E",
    help="A strategy, learner or family; repeatable.  [default: all that the spec declares]",
)
@click.option("--declared", is_flag=True, help="Enter all that the spec declares, beside those that are named.")
@play_options.all_options
@click.option("--out", type=click.Path(), metavar="FILE.csv", help="Write each side of each match as a tidy CSV.")
@options.property_option
@options.combine(options.set_option, options.limit_option, options.json_option, options.plot_option)
def command(spec: str | None, params: dict[str, str], as_json: bool, plot: Path | None, **given: Any) -> None:
    """Play everyone against everyone, and rank them by their own mean reward.

    Each entrant meets every other and itself, in both seats where it fits. Where the players have different actions,
    each seat has its own ranking. Regret is measured only if --baseline asks for it.

    \b
    Examples:
      gamelang tournament prisoners-dilemma --steps 200 --noise 0.05 --plot heat.png
      gamelang tournament prisoners-dilemma --declared --entrant q-learning
      gamelang tournament admission --entrant threshold --entrant outages
    """
    from gamelang.commands.tournament.api import tournament

    spec = options.choose_spec(spec, play_options.DEFAULT_SPEC)
    game = options.load_game(spec, params, plot, given["out"], property=given.pop("property"))
    options.present(tournament(game, **given), as_json, plot)
