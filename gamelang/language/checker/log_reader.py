"""Implements `replay` and `context`, with which a program reads a log's row for the current stage."""

from typing import TYPE_CHECKING

import numpy as np

from gamelang.language.checker.builtins import Arguments
from gamelang.language.checker.context import Column, read_column
from gamelang.language.checker.sequences import Value
from gamelang.language.ir import build
from gamelang.language.ir.terms import Term, integer
from gamelang.support.errors import GamelangError, Span, SpecError
from gamelang.tables.records import read_table

if TYPE_CHECKING:
    from gamelang.language.checker.program_resolver import ProgramResolver


class LogReader:
    """The logs that one program reads.

    Attributes:
        recorded_stages: The length of the shortest of them, if there is any.
    """

    def __init__(self, resolver: "ProgramResolver") -> None:
        self.resolver = resolver
        self.recorded_stages: int | None = None

    def replay(self, arguments: Arguments) -> Value:
        """Checks `replay("log.csv", "column")`: the action that a log has for the current stage."""
        name, column = map(arguments.text, arguments.nodes(2))
        labels = self.resolver.action_labels[self.resolver.seat]
        span = arguments.span
        try:
            recorded = read_table(arguments.scope.module.folder / name, [column]).indices(column, labels.values)
        except GamelangError as error:
            raise SpecError.at(span, str(error)) from None
        return self._at_this_stage(Column(labels, recorded.astype(np.int64)), name, span)

    def context(self, arguments: Arguments) -> Value:
        """Checks `context("log.csv", "column")`, or `context("column")` for the audited log: this stage's cell."""
        *names, header = map(arguments.text, arguments.nodes(1, 2))
        span = arguments.span
        if self.resolver.seating.observed:
            hint = f"make `{header}` a state variable of the spec, and give its value to `act`"
            raise SpecError.at(span, "an agent has no log for `context` to read", hint)
        try:
            if not names:
                return self._audited_column(header, span)
            column = read_column(read_table(arguments.scope.module.folder / names[0], [header], True), header)
        except GamelangError as error:
            raise SpecError.at(span, str(error)) from None
        return self._at_this_stage(column, names[0], span)

    def _audited_column(self, header: str, span: Span) -> Term:
        spec = self.resolver.spec
        log = spec.log if spec else None
        if log is None:  # only play fails, so that the program can still be checked
            hint = f'outside `audit`, name a file too, as in `context("log.csv", "{header}")`'
            return build.seen("clock", build.fail(span, "no log is being audited", hint=hint), span)

        role = log.role(header)
        if role == "state":
            raise GamelangError(f"the column `{header}` holds the log's state; a program reads its own, by name")
        value = self._at_this_stage(log.column(header), log.table.path, span)
        return build.seen(role, value, span) if role else value  # `play` cannot see this stage's outcome

    def _at_this_stage(self, column: Column, file_name: str, span: Span) -> Term:
        """Returns the cell of a log's column for the current stage. A stage past its end is a run-time error."""
        rows = len(column.values)
        self.recorded_stages = min(rows, self.recorded_stages or rows)
        clock = self.resolver.clock(span)
        inside = build.compare("<", clock, integer(rows))
        failure = build.fail(span, f"{file_name} has only {rows:,} rows, and a replay never wraps")
        return build.guarded_by(inside, build.lookup(column.type, column.values, clock), failure)
