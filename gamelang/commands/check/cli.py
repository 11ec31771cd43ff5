import click

from gamelang.commands.shared import options


@click.command("check")
@options.together(options.spec_argument, options.set_option, options.limit_option, options.json_option)
def command(spec: str, params: dict[str, str], as_json: bool) -> None:
    """Compile a spec; print its sizes, structure and programs.

    \b
    Example:
      gamelang check admission --set capacity=50
    """
    from gamelang.commands.check.api import check

    options.present(check(options.loaded(spec, params)), as_json)
