"""The flags of `gamelang sweep`, most of which are those of `analyze` and `simulate`."""

from pathlib import Path
from typing import Any

import click

from gamelang.commands.analyze import cli as analyze
from gamelang.commands.shared import options, play_options
from gamelang.commands.simulate import cli as simulate
from gamelang.support import files
from gamelang.support.errors import GamelangError

_own_options = options.combine(
    click.option(
        "--set",
        "params",
        multiple=True,
        callback=options.parse_pairs,
        metavar="NAME=VALUES",
        help="A param's values: a range such as 0.1:0.9:0.1, a list such as 5,10,20, or one; repeatable.",
    ),
    click.option(
        "--out",
        type=click.Path(),
        metavar="FILE.csv",
        help="The CSV to write.  [default: SPEC-COMMAND.csv, in this folder]",
    ),
    click.option("--jobs", type=play_options.COUNT, help="Processes; the numbers are the same.  [default: every core]"),
    click.option("--cluster", metavar="ADDRESS", help="Work on the Dask cluster that has this scheduler."),
)


@click.group("sweep", short_help="Run analyze or simulate over a grid of parameters.")
def command() -> None:
    """Run analyze or simulate over a grid of parameters, and write a tidy CSV.

    Finished cells are kept beside the CSV. Run the same command again to finish a sweep that was stopped.

    \b
    Examples:
      gamelang sweep analyze admission --set load=0.1:0.9:0.1 --plot value.png
      gamelang sweep simulate admission --set capacity=5,10 --learner 'hedge(rate=0.1:0.5:0.1)'
    """


def _flags_of(other: click.Command) -> list[click.Parameter]:
    """Returns another command's flags, without those that a sweep lacks or defines differently."""
    return [each for each in other.params if each.name not in ("params", "out", "jobs", "trace", "noise")]


@command.command("analyze", params=_flags_of(analyze.command))
@_own_options
def _analyze(spec: str | None, **given: Any) -> None:
    """The value, best responses and envelopes in each cell. --time-limit is for one cell.

    \b
    Example:
      gamelang sweep analyze admission --set load=0.1:0.9:0.1 --set capacity=5,10 --plot value.png
    """
    _run("analyze", options.choose_spec(spec), **given)


@command.command("simulate", params=_flags_of(simulate.command))
@click.option("--noise", metavar="VALUES", help="The probability that an action is replaced: a range, a list or one.")
@_own_options
def _simulate(spec: str | None, **given: Any) -> None:
    """Reward and regret in each cell. A player's named arguments take ranges and lists too.

    \b
    Examples:
      gamelang sweep simulate admission --set load=0.2:0.8:0.2 --learner 'hedge(rate=0.01,0.1,1)'
      gamelang sweep simulate prisoners-dilemma --learner grim --opponent grim --noise 0:0.1:0.02
    """
    _run("simulate", options.choose_spec(spec, play_options.DEFAULT_SPEC), **given)


def _run(name: str, spec: str, out: str | None, as_json: bool, plot: Path | None, **given: Any) -> None:
    """Runs the sweep and prints it. A failed cell makes the command fail, once the other cells have been written."""
    from gamelang.commands.sweep.api import sweep

    out = out or f"{Path(spec).stem}-{name}.csv"
    files.check_outputs([out, plot])
    result = sweep(name, spec, out=out, **given)
    options.present(result, as_json, plot)
    if result.failures:
        raise GamelangError(
            f"{len(result.failures):,} of the {result.cells:,} cells failed; another run tries them again"
        )
