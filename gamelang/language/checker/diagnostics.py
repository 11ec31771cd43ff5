"""Collects independent errors, so that one run of the checker reports them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from gamelang.language.syntax import tree
from gamelang.support.errors import Diagnostic, GamelangError, Span, SpecError

_MOST_ERRORS = 20


class AlreadyReported(SpecError):
    """Abandons the check of code that uses a name whose declaration has an error. It adds no error of its own."""


class Diagnostics:
    """The errors found so far. One that is met several times, as in a `let` with several uses, is kept once."""

    def __init__(self) -> None:
        self._errors: dict[tuple[Span, str], Diagnostic] = {}

    @property
    def has_errors(self) -> bool:
        """Whether any error has been recorded."""
        return bool(self._errors)

    def add(self, error: SpecError) -> None:
        """Records each mistake that an error reports."""
        for diagnostic in error.diagnostics:
            self._errors[diagnostic.span, diagnostic.message] = diagnostic

    @contextmanager
    def collect(self, node: tree.Node) -> Iterator[None]:
        """Records an error that ends the `with` block, and goes on. One without a place is reported at `node`."""
        span = node.name.span if isinstance(node, tree.Declaration) else node.span
        try:
            yield
        except SpecError as error:
            self.add(error)
        except GamelangError as error:
            self.add(SpecError.at(span, str(error)))
        except RecursionError:
            self.add(SpecError.at(span, "this depends on too long a chain of definitions"))

    def add_if_elsewhere(self, error: SpecError) -> None:
        """Records each mistake that an error reports, unless one is already recorded at the same place."""
        taken = {span for span, _ in self._errors}
        self.add(SpecError(*(diagnostic for diagnostic in error.diagnostics if diagnostic.span not in taken)))

    def error(self) -> SpecError:
        """Returns one error that reports the first twenty mistakes, in source order."""
        in_order = sorted(self._errors.values(), key=lambda error: (error.span.source.name, error.span.start))
        return SpecError(*in_order[:_MOST_ERRORS])

    def raise_if_any(self) -> None:
        """Raises the errors, if there are any."""
        if self._errors:
            raise self.error()
