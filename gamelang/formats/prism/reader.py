"""Compiles a PRISM model, with given constants and with one property at a time, to a `Game`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gamelang.formats.prism.marks import MappedSource
from gamelang.formats.prism.model import Definition, Model, read_model
from gamelang.formats.prism.properties import Properties, Property, Query, read_properties
from gamelang.formats.prism.provenance import Provenance, record
from gamelang.formats.prism.starts import Starts
from gamelang.formats.prism.syntax import parse_expression, unsupported
from gamelang.formats.prism.translation import Translator
from gamelang.language.checker.model import check_model
from gamelang.language.checker.modules import load_module
from gamelang.language.explore.game import compile_game
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.model.game import Game
from gamelang.support import files
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError, Source, SpecError, UsageError, comma_list, did_you_mean
from gamelang.support.recursion import deep_recursion

_PROPERTY_SUFFIXES = (".props", ".pctl", ".csl", ".prop")


class Reader:
    """A model, with the values of its constants and the properties that are asked of it.

    Attributes:
        model: The model.
        params: The values that were given for constants, or for `horizon` and `discount`.
        asked: The text or the file of the properties, as it was given.
        properties: The properties, of which there may be none.
    """

    def __init__(self, model: Model | Path, params: Mapping[str, object], asked: object = None) -> None:
        """Reads a model and its properties.

        Args:
            model: The model, or its file.
            params: The values of constants. Text is read as a PRISM expression.
            asked: The text of properties, or the path of a file of them.

        Raises:
            GamelangError: If a file has a mistake, or a param is not a constant.
        """
        with _deep_nesting():
            self.model = model if isinstance(model, Model) else read_model(files.read_source(model))
        given = Properties() if asked is None else read_properties(_source_of(asked))
        self.params = params
        self.asked = asked
        self.properties = given.properties
        self._definitions = dict(self.model.definitions)
        self._settings: dict[str, object] = {}

        variables = {variable.name for variable in self.model.variables}
        for name, definition in given.definitions.items():
            if name in self._definitions or name in variables:
                raise SpecError.at(definition.span, f"the model already has `{name}`")
            self._definitions[name] = definition
        for name, value in params.items():
            self._set(name, value)

    @property
    def sets_objective(self) -> bool:
        """Whether a `horizon` or a `discount` was given, which makes the model a question without a property."""
        return bool(self._settings)

    def only_game(self) -> Game:
        """Returns the game of the one property, or that of the model alone if there is none."""
        if len(self.properties) > 1:
            raise UsageError(f"a game has one objective, but {len(self.properties)} properties were given; choose one")
        return self.game(self.properties[0] if self.properties else None)

    def game(self, asked: Property | None, unrolled: bool = True) -> Game:
        """Returns the game whose value answers a property.

        Args:
            asked: The property, or None for the model alone.
            unrolled: If false, the game lacks the horizon that its translation records, and so has each state once.

        Raises:
            SpecError: If the property is refused, or it or the model has a mistake.
        """
        query = asked.query if asked else None
        if isinstance(query, SpecError):
            raise query
        with _deep_nesting():
            starts = self._starts(query)
            translator = self._translator(starts)
            translation = translator.for_query(query) if query else translator.without_query()
            settings = self._settings if unrolled or not translation.horizon else {"horizon": None}
            game = _compile(translation.mapped, settings)

            # A probability is earned on entering the goal. So play that starts there needs a stage in which to enter.
            if query and query.operator == "P" and game.terminal is not None and game.start[game.terminal].any():
                translation = self._translator(starts).for_query(query, sets_start=True)
                game = _compile(translation.mapped, settings)
        record(game, Provenance(self, asked, query, translation))
        return game

    def offers(self) -> dict[str, list[str]]:
        """Returns what a property can name: the model's labels, reward structures and players, where it has any."""
        model = self.model
        offers = {
            "labels": [name for name, each in model.definitions.items() if each.kind == "label"],
            "rewards": [each.name or str(number) for number, each in enumerate(model.rewards, start=1)],
            "players": [player.name for player in model.players],
        }
        return {kind: names for kind, names in offers.items() if names}

    def missing_property(self) -> UsageError:
        """Returns the error for a model that is to be analysed without a property. It suggests some."""
        model = self.model
        offers = self.offers()
        unset = [name for name, each in self._definitions.items() if each.value is None]
        lines = [f"{model.source.name} is a PRISM model of type {model.type}; ask it a question with --property"]
        for kind, names in (offers | {"constants to set": unset}).items():
            if names:
                lines.append(f"  {kind}: {comma_list(names, most=20)}")

        goal = offers.get("labels", ['"deadlock"'])[0]
        coalition = f"<<{model.players[0].name}>> " if model.players else ""
        most, least = ("", "") if model.type == "dtmc" else ("max", "min")
        queries = [f"P{most}=? [F {goal}]"]
        queries += [f"R{{{name}}}{least}=? [F {goal}]" for name in offers.get("rewards", [])[:1]]
        settings = "".join(f" --set {name}=…" for name in unset)
        lines += ["for example:", *(f"  --property '{coalition}{query}'{settings}" for query in queries)]
        return UsageError("\n".join(lines))

    def _translator(self, starts: Starts | None = None) -> Translator:
        return Translator(self.model, self._definitions, starts)

    def _set(self, name: str, value: object) -> None:
        constants = {key: each for key, each in self._definitions.items() if each.kind == "constant"}
        if name in constants:
            self._definitions[name] = _with_value(constants[name], value)
        elif name in OBJECTIVES and not self.properties:
            self._settings[name] = value
        elif name in OBJECTIVES:
            raise UsageError(f"a property sets the objective, so `{name}` cannot be set as well")
        else:
            hint = did_you_mean(name, constants) or f"it has {comma_list(constants) or 'none'}"
            raise UsageError(f"{self.model.source.name} has no constant `{name}`; {hint}")

    def _starts(self, query: Query | None) -> Starts | None:
        """Returns the states from which a query is asked, or None for the one start that the model states."""
        initial = None
        translator = self._translator()
        if not translator.has_one_start:
            initial = Starts(self._paying_states(translator.initial_states()))
            if self.model.initial and not initial.states:
                raise SpecError.at(self.model.initial.span, "no state satisfies this")
        if query is None:
            return initial

        if query.filter and not (query.states and query.states.text == '"init"'):
            states = self._paying_states(self._translator(initial).reachable_states(query.states))
        elif initial:
            states = initial.states
        else:
            return None
        return _filtered(states, query)

    def _paying_states(self, mapped: MappedSource) -> list[list[int]]:
        """Returns the values of the model's variables, in each state in which a game pays something."""
        game = _compile(mapped, {})
        pays = game.reward.mean[game.dynamics.cell_start[:-1]] > 0
        return np.unique(game.valuation[pays, : len(self.model.variables)], axis=0).tolist()


@contextmanager
def _deep_nesting() -> Iterator[None]:
    """Makes room for deep expressions, and refuses a chain of formulas that is longer still."""
    try:
        with deep_recursion():
            yield
    except RecursionError:
        raise GamelangError("the model's formulas are nested too deep") from None


def _compile(mapped: MappedSource, settings: Mapping[str, object]) -> Game:
    with mapped.errors_at_origins():
        return compile_game(check_model(load_module(mapped.source, Path()), settings))


def _source_of(asked: object) -> Source:
    """Returns the text of properties, which is given directly or as the name of a file."""
    if not isinstance(asked, str | os.PathLike):
        raise UsageError(f"--property is the text of a property or the name of a file, not {asked!r}")
    if isinstance(asked, os.PathLike) or asked.lower().endswith(_PROPERTY_SUFFIXES) or os.path.isfile(asked):
        return files.read_source(Path(asked))
    return Source("--property", asked)


def _with_value(constant: Definition, value: object) -> Definition:
    value = plain(value)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return replace(constant, value=parse_expression(Source(f"--set {constant.name}", text)))


def _filtered(states: list[list[int]], query: Query) -> Starts:
    """Returns the starts from which the game's value is what the query's filter makes of some states."""
    if not states:
        raise SpecError.at(query.span, "no reachable state satisfies the filter's condition")
    if len(states) == 1 or query.filter == "first":
        return Starts(states[:1])
    if query.filter in ("min", "max", "avg"):
        return Starts(states, query.filter)
    if query.filter == "state":
        raise SpecError.at(query.span, f"the filter `state` needs one state, but {len(states):,} satisfy its condition")
    if not query.relation:
        hint = f'choose how to combine them, as in filter(max, {query.span.text}, "init")'
        raise unsupported(query.span, f"a range of values, one for each of {len(states):,} initial states", hint)

    # A threshold holds in all the states if it holds in the worst, and in some state if it holds in the best.
    wants_least = query.relation.startswith(">") != (query.filter == "exists")
    return Starts(states, "min" if wants_least else "max")
