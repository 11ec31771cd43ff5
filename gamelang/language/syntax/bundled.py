"""Keeps the syntax trees of the bundled libraries in the cache: they are long, and most commands read one."""

import io
import pickle
from typing import Any

from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import grammar, parse_spec
from gamelang.support import cache
from gamelang.support.errors import Source, Span


def parse_bundled(source: Source) -> list[tree.Declaration]:
    """Returns the declarations of a library that comes with gamelang, as `parse_spec` does."""
    key = cache.fingerprint(__name__) + grammar() + source.text
    data = cache.fetch("trees", key, lambda: _pickled(parse_spec(source)))
    return _Unpickler(data, source).load()


def _pickled(declarations: list[tree.Declaration]) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(declarations)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    """Stores a span as its two ends, without its source."""

    def persistent_id(self, value: Any) -> tuple[int, int] | None:
        return (value.start, value.end) if isinstance(value, Span) else None


class _Unpickler(pickle.Unpickler):
    """Gives each span its source again."""

    def __init__(self, data: bytes, source: Source) -> None:
        super().__init__(io.BytesIO(data))
        self._source = source

    def persistent_load(self, ends: tuple[int, int]) -> Span:
        return Span(self._source, *ends)
