"""The process that checks files for the server, which can then end a check that has been overtaken by an edit.

It reads a line of JSON with a file's path and text, and writes a `Report` after each phase of the check.
"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from gamelang.commands.check.programs import describe_programs
from gamelang.commands.lsp.descriptions import describe_names
from gamelang.commands.lsp.report import Problem, Report
from gamelang.formats.load import compile_module
from gamelang.language.checker.modules import Module, load_module
from gamelang.language.checker.observation import observing
from gamelang.language.syntax import tree
from gamelang.support import pipes, progress
from gamelang.support.errors import Diagnostic, GamelangError, Source, SpecError
from gamelang.support.recursion import deep_recursion

_TIME_LIMIT = 10  # seconds, for exploring the states and running the programs
_OUT_OF_TIME = f"this game takes more than {_TIME_LIMIT} s to check; `gamelang check` finds any errors that are left"
_WARM_UP = "actions p: a, b state x: bool transition x = bernoulli(0.5) reward p = x strategy s = a"


class Check(progress.Listener):
    """The check of one version of a file. It listens for the start of slow work, to report what is known before it."""

    def __init__(self, source: Source, send: Callable[[Report], None]) -> None:
        self._source = source
        self._send = send
        self._declarations: list[tree.Declaration] = []
        self._types: dict[int, str] | None = None

    def run(self) -> None:
        """Does what `gamelang check` does, and sends reports. The last says that it is."""
        warnings: list[Diagnostic] = []
        problems: list[Problem] = []
        deadline = progress.Deadline(_TIME_LIMIT)
        try:
            with observing() as self._observed, progress.listening(self), progress.within(deadline):
                self._check(warnings)
        except SpecError as error:
            problems += map(self._problem, error.diagnostics)
        except GamelangError as error:
            problems.append(Problem(0, 0, "error", str(error)))
        except progress.OutOfTime:
            problems.append(Problem(0, 0, "note", _OUT_OF_TIME))
        self._report([*problems, *map(self._problem, warnings)], complete=True, last=True)

    def _check(self, warnings: list[Diagnostic]) -> None:
        module = load_module(self._source, Path(self._source.name).parent)
        self._declarations = module.declarations
        if _is_library(module):
            return
        game = compile_module(module, {})
        warnings += game.spec.warnings
        self._report(list(map(self._problem, warnings)), complete=True, last=False)
        describe_programs(game)

    def task(self, description: str) -> AbstractContextManager[progress.Report]:
        if self._types is None:
            self._report([], complete=False, last=False)
        return super().task(description)

    def notice(self, message: str) -> None:
        """Drops a notice, since a spec's warnings are read from the spec."""

    def _report(self, problems: list[Problem], complete: bool, last: bool) -> None:
        with deep_recursion(), observing():  # describing a table may check more names
            self._types = describe_names(self._observed, self._source, self._declarations)
        self._send(Report(problems, self._types, complete, last))

    def _problem(self, diagnostic: Diagnostic) -> Problem:
        """Converts a diagnostic. One about another file is shown at the first import."""
        span = diagnostic.span
        message = "\n".join([diagnostic.message, *diagnostic.notes])
        if span.source is self._source:
            return Problem(span.start, span.end, diagnostic.severity, message)
        start = self._source.text.find("\nimport") + 1
        place = f"{span.source.name}:{span.line}:{span.column}"
        return Problem(start, start + len("import"), diagnostic.severity, f"{place}: {message}")


def _is_library(module: Module) -> bool:
    """Returns whether a file declares nothing of a game, so that its programs can be checked only where imported."""
    shared = {*module.values.values(), *module.functions.values(), *module.programs.values()}
    return all(each in shared or isinstance(each, tree.Import) for each in module.declarations)


def main() -> None:
    """Answers requests until the server closes the pipe. An empty line first says that it is ready."""
    incoming, outgoing = pipes.take_standard_streams()

    def send(line: bytes) -> None:
        outgoing.write(line)
        outgoing.flush()

    Check(Source("warm-up.game", _WARM_UP), lambda report: None).run()
    send(b"\n")
    for line in incoming:
        path, text = json.loads(line)
        Check(Source(path, text), lambda report: send(report.to_line())).run()


if __name__ == "__main__":
    main()
