"""The flags that most commands share, and the first and last steps of a command: loading and printing."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gamelang.support import files, limits, progress
from gamelang.support.errors import UsageError, comma_list

if TYPE_CHECKING:
    from gamelang.model.game import Game


def parse_pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Converts the values of a repeatable NAME=VALUE flag to a dict. It is a click callback."""
    result: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"expected NAME=VALUE, not {text!r}")
        if name in result:
            raise click.BadParameter(f"{name} is given twice")
        result[name] = value
    return result


def _apply_limits(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> None:
    """Changes the size limits for as long as the command runs."""
    try:
        changes = {name: int(float(value)) for name, value in parse_pairs(context, option, given).items()}
    except (ValueError, OverflowError):
        raise click.BadParameter("a limit is a number, as in states=2e7") from None
    context.with_resource(limits.with_limits(**changes))


def _plot_path(context: click.Context, option: click.Parameter, given: str | None) -> Path | None:
    return files.output_path("--plot", given, ".png", ".svg", ".pdf")


def complete_spec(context: click.Context, argument: click.Parameter, typed: str) -> list[Any]:
    """Returns the shell's completions for a spec: the names of bundled specs, or else files."""
    from click.shell_completion import CompletionItem

    # The shells offer either names or files, not both, and a user's own files come first.
    names = [name for name in files.bundled_specs() if name.startswith(typed)]
    if names and not any(each.name.startswith(typed) for each in Path().iterdir()):
        return [CompletionItem(name) for name in names]
    return [CompletionItem(typed, type="file")]


def choose_spec(spec: str | None, bundled: str | None = None) -> str:
    """Returns `spec` or, if that is None, the only .game file in the current folder, or else `bundled`."""
    if spec is not None:
        return spec
    found = sorted(path.name for path in Path().glob("*.game") if path.is_file() and not path.name.startswith("."))
    if len(found) > 1:
        raise UsageError(f"there are several specs here, so name one: {comma_list(found, 20)}")
    if found:
        return found[0]
    if bundled is None:
        raise UsageError("there is no .game file here, so name a spec; `gamelang examples` lists the bundled ones")
    progress.notice(f"there is no .game file here, so this is the bundled {bundled}")
    return bundled


def combine(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combines several click decorators into one, which lists them in `--help` in this order."""

    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


spec_argument = click.argument("spec", shell_complete=complete_spec)
optional_spec_argument = click.argument("spec", required=False, shell_complete=complete_spec)
set_option = click.option(
    "--set", "params", multiple=True, callback=parse_pairs, metavar="NAME=VALUE", help="Override a param; repeatable."
)
property_option = click.option(
    "--property", metavar="TEXT", help="For a PRISM model: a query such as 'Pmax=? [F \"goal\"]', or a .props file."
)
limit_option = click.option(
    "--limit",
    multiple=True,
    callback=_apply_limits,
    expose_value=False,
    metavar="NAME=N",
    help="Change a size limit, as in states=2e7; repeatable.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
plot_option = click.option(
    "--plot", type=click.Path(), metavar="FILE", callback=_plot_path, help="Draw a PNG, SVG or PDF."
)
log_options = combine(
    click.option("--run", metavar="COLUMN", help="The column that names each row's trajectory, if there are several."),
    click.option(
        "--column",
        multiple=True,
        callback=parse_pairs,
        metavar="NAME=HEADER",
        help="The header of a column, if it differs from the name; repeatable.",
    ),
)


def load_game(spec: str, params: dict[str, str], *outputs: str | Path | None, property: str | None = None) -> "Game":
    """Loads a game, and checks that the command's outputs can be written and would overwrite none of its files.

    Args:
        spec: A path, or the name of a bundled example.
        params: The values from `--set`.
        outputs: The files that the command will write. None stands for one that was not asked for.
        property: The value of `--property`.
    """
    from gamelang.formats.load import load_with_property

    game = load_with_property(spec, params, property)
    files.check_outputs(outputs)
    return game


def present(result: Any, as_json: bool, plot: Path | None = None) -> None:
    """Prints a result as JSON or as text, and saves its figure if `plot` is a path."""
    from gamelang.commands.shared import display

    if as_json:
        click.echo(json.dumps(result.to_json(), indent=2, allow_nan=False))
    else:
        click.echo(display.text(result))
    if plot:
        display.save_plot(result, plot)
