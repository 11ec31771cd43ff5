"""The flags of `gamelang audit`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.shared import options, play_options
from gamelang.support.errors import UsageError


@click.command("audit", short_help="Find the regret in a log of real decisions.")
@click.argument("paths", nargs=-1, required=True, metavar="[SPEC] LOG.csv", shell_complete=options.complete_spec)
@click.option("--chose", metavar="COLUMN", help="With no SPEC: the column of the chosen action, if any.")
@click.option("--costs", multiple=True, metavar="A,B,…", help="With no SPEC: a column of costs for each action.")
@click.option("--rewards", multiple=True, metavar="A,B,…", help="With no SPEC: a column of rewards for each action.")
@click.option("--cost", metavar="COLUMN", help="In a bandit log: the column of the chosen action's cost.")
@click.option("--reward", metavar="COLUMN", help="In a bandit log: the column of the chosen action's reward.")
@click.option("--propensity", metavar="COLUMN", help="In a bandit log: the column of the chosen action's probability.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Let the best policy depend on a column; repeatable.")
@click.option("--bands", type=play_options.COUNT, help="Cut the numbers of --by into N bands; 0 keeps each value.")
@options.log_options
@click.option("--learner", multiple=True, metavar="L", help="Show what this would have earned; repeatable.")
@click.option("--simulated", is_flag=True, help="Where P1 steers: learners meet an estimated P2, not the logged one.")
@options.combine(play_options.runs_option, play_options.seed_option, play_options.jobs_option)
@options.combine(play_options.learning_options, play_options.baseline_options)
@options.combine(options.set_option, options.limit_option, options.json_option, options.plot_option)
def command(paths: tuple[str, ...], params: dict[str, str], as_json: bool, plot: Path | None, **given: Any) -> None:
    """Report the regret of play that really happened, from a log with a row for each stage.

    With a SPEC, the log's columns are named after the players and the state variables. Baselines that need the
    opponent's true strategy, such as truth, do not apply; best-response uses the one that the log suggests.

    \b
    Examples:
      gamelang audit commute.csv --chose route --costs A,B --by weather
      gamelang audit ads.csv --chose ad --reward click --propensity p
      gamelang audit prices.csv --costs north,south
      gamelang simulate rain --trace days.csv && gamelang audit rain days.csv --learner hedge
    """
    from gamelang.commands.audit.api import audit
    from gamelang.formats.load import load
    from gamelang.support import files

    *spec, log = paths
    if len(spec) > 1:
        raise UsageError(f"expected a log, or a spec and a log, but there are {len(paths)} files")
    flag_without_spec = next((name for name in ("chose", "costs", "rewards") if given[name]), None)
    if spec and flag_without_spec:
        raise UsageError(
            f"--{flag_without_spec} takes a log alone, not `{spec[0]}` and `{log}`; list columns with commas, as in A,B"
        )
    if params and not spec:
        raise UsageError("--set needs a spec")
    given |= {name: ",".join(given[name]) for name in ("costs", "rewards")}
    game = load(spec[0], **params) if spec else None
    files.check_outputs([plot])
    options.present(audit(game, log, **given), as_json, plot)
