"""The flags of `gamelang format`."""

import click

from gamelang.commands.shared import options


@click.command("format")
@click.argument("paths", nargs=-1, required=True, type=click.Path(), metavar="FILE...")
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if a file would change.")
@options.limit_option
@options.json_option
def command(paths: tuple[str, ...], check: bool, as_json: bool) -> None:
    """Rewrite .game files in the standard style.

    Comments are kept, and the meaning does not change. A folder stands for the .game files under it.

    \b
    Examples:
      gamelang format queue.game
      gamelang format --check models/
    """
    from gamelang.commands.format.api import format

    result = format(*paths, check=check)
    for message in result.errors.values():
        click.echo(f"{message}\n", err=True)
    options.present(result, as_json)
    if not result.ok:
        click.get_current_context().exit(1)
