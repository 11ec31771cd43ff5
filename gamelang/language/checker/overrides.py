"""Puts values given from outside, as with `--set`, in the place of those in the source."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_argument
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.support.arguments import plain
from gamelang.support.errors import Source, Span, SpecError, UsageError, comma_list, did_you_mean


def apply_overrides(module: Module, settings: dict[str, tree.Definition], overrides: Mapping[str, object]) -> None:
    homes: dict[str, Module] = {}
    for home in module.with_imports():
        for name, definition in home.values.items():
            if definition.kind == "param":
                homes.setdefault(name, home)
    for name, given in overrides.items():
        if name in OBJECTIVES:
            settings.pop(name, None)
            if given is not None and str(given).lower() != "none":
                node = _value(name, given, None)
                settings[name] = tree.Definition(node.span, tree.Name(node.span, name), name, node)
        elif name in homes:
            definition = homes[name].values[name]
            homes[name].values[name] = replace(definition, value=_value(name, given, definition.value))
        else:
            hint = did_you_mean(name, [*homes, *OBJECTIVES]) or f"it has {comma_list(homes) or 'none'}"
            raise UsageError(f"{module.source.name} has no param `{name}`; {hint}")


def _value(name: str, given: object, default: tree.Node | None) -> tree.Node:
    is_label = isinstance(default, tree.Name) or isinstance(getattr(default, "value", None), str)
    if isinstance(default, tree.Literal) and is_label and isinstance(given, str) and not given.startswith('"'):
        return tree.Literal(Span(Source(f"--set {name}", given), 0, len(given)), given)
    node = as_node(given, f"--set {name}")
    if not is_label and (isinstance(node, tree.Name) or isinstance(getattr(node, "value", None), str)):
        raise UsageError(f"`{name}` cannot be `{given}`: it takes a number, `true`, `false` or a list")
    return node


def as_node(given: object, origin: str) -> tree.Node:
    """A Python value as syntax. A string is read as an expression."""
    given = plain(given)
    if isinstance(given, str):
        try:
            return parse_argument(given, origin)
        except SpecError as error:
            raise UsageError(f"{origin}: {error.diagnostics[0].message} in `{given}`") from None
    text = "[…]" if isinstance(given, list | tuple | range) else str(given)
    span = Span(Source(origin, text), 0, len(text))
    if isinstance(given, list | tuple | range):
        return tree.List(span, tuple(as_node(item, origin) for item in given))
    if isinstance(given, float) and math.isfinite(given):
        return tree.Literal(span, Fraction(repr(given)))
    if isinstance(given, int | Fraction):
        return tree.Literal(span, given)
    raise UsageError(f"{origin}: expected a finite number, text or a list, not {given!r}")
