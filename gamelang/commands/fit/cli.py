"""The flags of `gamelang fit`."""

from typing import Any

import click

from gamelang.commands.shared import options


@click.command("fit", short_help="Estimate a spec's params from a log.")
@options.spec_argument
@click.argument("log", metavar="LOG.csv")
@click.option("--param", multiple=True, metavar="NAME", help="A param to estimate; repeatable.")
@options.log_options
@click.option(
    "--out", type=click.Path(), metavar="FILE.game", help="Write the fitted spec, with the opponent as a strategy."
)
@options.combine(options.set_option, options.limit_option, options.json_option)
def command(spec: str, log: str, params: dict[str, str], as_json: bool, **given: Any) -> None:
    """Estimate a spec's params and the opponent's strategy from a log, and test the fit.

    The log has a row for each stage. Its columns are named after the players and the state variables, and it may have
    `reward`, `duration` and `signal`.

    \b
    Examples:
      gamelang fit admission jobs.csv --param load --out fitted.game
      gamelang fit shop.game sales.csv --param demand --param margin --run store
    """
    from gamelang.commands.fit.api import fit

    options.present(fit(options.load_game(spec, params), log, **given), as_json)
