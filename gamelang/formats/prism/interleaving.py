"""The moves of an mdp, a dtmc or an smg, in each stage of which one choice is taken.

A choice is an unlabelled command, or a command from each of the modules that share an action. There are too many such
combinations to list. So a module's commands for one action are sorted into *layers*, within which no two guards can
hold together. A choice then names only a layer of each module, and the state decides the command.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from gamelang.formats import source
from gamelang.formats.prism import moves
from gamelang.formats.prism.expressions import ATOM, COMPARISON, SIGN, Code, Expressions, all_of, any_of, negation
from gamelang.formats.prism.model import Model, Module
from gamelang.formats.prism.moves import Moves, Seat
from gamelang.formats.prism.overlap import Overlaps
from gamelang.support.errors import SpecError
from gamelang.support.limits import format_count

_FEW_COMBINATIONS = 8  # more than these are worth reducing at the cost of fixing constants
_MOST_COMBINATIONS = 5_000  # each is a line of source, whose condition is evaluated in every state


@dataclass(frozen=True, eq=False)
class _Layer:
    """Commands of one module. `name` is the let that gives the number of the one that is enabled, or 0."""

    module: Module
    name: str


@dataclass(frozen=True, eq=False)
class _Choice:
    """An action of the translation. `action` is PRISM's, which is "" for an unlabelled command."""

    label: str
    action: str
    layers: tuple[_Layer, ...]

    @property
    def enabled(self) -> Code:
        return all_of(Code(f"{layer.name} > 0", COMPARISON) for layer in self.layers)


def interleaved_moves(model: Model, expressions: Expressions, seats: tuple[Seat, Seat], ready: Code) -> Moves:
    """Writes the moves of an mdp, a dtmc or an smg. No command can run unless `ready` holds."""
    return _Interleaving(model, expressions, seats, ready).moves()


class _Interleaving:
    def __init__(self, model: Model, expressions: Expressions, seats: tuple[Seat, Seat], ready: Code) -> None:
        self._model = model
        self._expressions = expressions
        self._seats = seats
        self._ready = ready
        self._overlaps = Overlaps(expressions)
        self._overlaps_by_value = Overlaps(expressions, use_constants=True)
        self._lets: list[str] = []
        self._checks: list[str] = []
        self._labels: set[str] = set()
        self._choices: list[_Choice] = []
        self._choosers: dict[str, list[_Choice]] = {}  # by the name of a player or of a chance variable

    def moves(self) -> Moves:
        model = self._model
        for module in model.modules:
            self._add_choices("", [module])
        for action in model.actions:
            modules = [each for each in model.modules if any(action in command.actions for command in each.commands)]
            self._add_choices(action, modules)

        actions: tuple[list[tuple[str, Code]], list[tuple[str, Code]]] = ([], [])
        if model.type == "dtmc":
            self._draw_a_choice()
        elif model.type == "smg":
            actions = self._share_among_players()
        else:
            self._choosers[self._seats[0].name] = self._choices
            actions[0].extend((choice.label, all_of([self._ready, choice.enabled])) for choice in self._choices)

        commands = {module: self._command_of(module) for module in model.modules}
        deadlock = negation(any_of(choice.enabled for choice in self._choices))
        return Moves(self._lets, actions, commands, deadlock, self._takes, self._checks)

    # Listing the choices

    def _add_choices(self, action: str, modules: list[Module]) -> None:
        """Adds the choices in which some modules run a command each, for an action or without one."""
        numbers = [self._sort_into_layers(module, action, self._overlaps) for module in modules]
        if len(modules) > 1 and math.prod(map(len, numbers)) > _FEW_COMBINATIONS:
            numbers = [self._sort_into_layers(module, action, self._overlaps_by_value) for module in modules]
        count = math.prod(map(len, numbers))
        if len(modules) > 1 and count > _MOST_COMBINATIONS:
            message = f"the commands for `[{action}]` whose guards may overlap make {format_count(count)} actions"
            raise SpecError.at(self._model.span, f"{message}; the most is {_MOST_COMBINATIONS:,}")

        layers = [self._declare_layers(module, action, each) for module, each in zip(modules, numbers, strict=True)]
        stem = action or modules[0].name
        for number, combination in enumerate(product(*layers), start=1):
            label = moves.distinct_label(self._expressions, stem if count == 1 else f"{stem}_{number}", self._labels)
            if self._model.type == "dtmc" and not label.startswith('"'):  # no `actions` line declares it
                label = source.string(label)
            self._choices.append(_Choice(label, action, combination))

    def _sort_into_layers(self, module: Module, action: str, overlaps: Overlaps) -> list[list[int]]:
        """Returns the numbers, from 1, of the module's commands in each layer for an action."""
        actions = (action,) if action else ()
        numbers = [number for number, command in enumerate(module.commands, start=1) if command.actions == actions]
        layer_of = overlaps.layers([module.commands[number - 1].guard for number in numbers])
        layers = defaultdict(list)
        for number, layer in zip(numbers, layer_of, strict=True):
            layers[layer].append(number)
        return list(layers.values())

    def _declare_layers(self, module: Module, action: str, numbers: list[list[int]]) -> list[_Layer]:
        layers = []
        for position, members in enumerate(numbers, start=1):
            stem = f"{module.name}_{action or 'alone'}"
            name = self._expressions.fresh(stem if len(numbers) == 1 else f"{stem}_{position}")
            cases = [(self._expressions.write(module.commands[number - 1].guard), str(number)) for number in members]
            self._lets.append(moves.declaration(f"let {name}", moves.first_that_holds(cases, "0")))
            layers.append(_Layer(module, name))
        return layers

    # Who chooses

    def _draw_a_choice(self) -> None:
        """In a dtmc, each enabled choice is equally likely."""
        name = self._expressions.fresh("move")
        self._choosers[name] = self._choices
        enabled = [all_of([self._ready, choice.enabled]) for choice in self._choices]
        if len(enabled) <= 1:
            cases = [(condition, choice.label) for condition, choice in zip(enabled, self._choices, strict=True)]
            self._lets.append(moves.declaration(f"let {name}", moves.first_that_holds(cases, '"pass"')))
            return

        count = self._expressions.fresh("moves")
        weights = [condition.within(SIGN) for condition in enabled]
        shares = [f"  {each.label}: {weight} / {count},\n" for each, weight in zip(self._choices, weights, strict=True)]
        self._lets.append(f"let {count} =\n  " + "\n  + ".join(weights))
        self._lets.append(f'chance {name} = if {count} == 0 then "pass" else {{\n{"".join(shares)}}}')

    def _share_among_players(self) -> tuple[list[tuple[str, Code]], list[tuple[str, Code]]]:
        """Returns each seat's actions in an smg. A choice that no player owns goes to the one whose turn it is."""
        owned = [[choice for choice in self._choices if _owns(seat, choice)] for seat in self._seats]
        unowned = [choice for choice in self._choices if choice not in owned[0] and choice not in owned[1]]
        turns = []
        for seat, choices in zip(self._seats, owned, strict=True):
            turns.append(Code(self._expressions.fresh(f"turn_of_{seat.name}"), ATOM))
            self._lets.append(f"let {turns[-1].text} =\n  " + _alternatives(choices))

        marks = self._expressions.marks
        span = self._model.players[0].span
        if all(owned):
            message = "in an smg the players take turns, but both sides have a choice in this state"
            self._checks.append(marks.require(negation(all_of(turns)).text, "true", span, message))
        if len(unowned) > 1:
            count = " + ".join(choice.enabled.within(SIGN) for choice in unowned)
            is_clear = any_of([*turns, Code(f"{count} <= 1", COMPARISON)])
            message = "this state has several choices, and none of them belongs to a player"
            self._checks.append(marks.require(is_clear.text, "true", span, message))

        actions: tuple[list[tuple[str, Code]], list[tuple[str, Code]]] = ([], [])
        takes_unowned = [negation(turns[1]), turns[1]] if owned[1] else [all_of([])]
        for index, condition in enumerate(takes_unowned):
            self._choosers[self._seats[index].name] = owned[index] + unowned
            actions[index].extend((each.label, all_of([self._ready, each.enabled])) for each in owned[index])
            actions[index].extend((each.label, all_of([self._ready, condition, each.enabled])) for each in unowned)
        return actions

    # What a choice does

    def _is_taken(self, choices: list[_Choice]) -> Code:
        wanted = set(choices)
        conditions = []
        for name, own in self._choosers.items():
            conditions.append(moves.is_among(name, [choice.label for choice in own if choice in wanted]))
        return any_of(conditions)

    def _command_of(self, module: Module) -> str:
        choices_by_layer = defaultdict(list)
        for choice in self._choices:
            for layer in choice.layers:
                if layer.module is module:
                    choices_by_layer[layer.name].append(choice)
        cases = [(self._is_taken(choices), name) for name, choices in choices_by_layer.items()]
        return moves.first_that_holds(cases, "0")

    def _takes(self, actions: tuple[str, ...]) -> Code:
        return self._is_taken([choice for choice in self._choices if choice.action == "".join(actions)])


def _owns(seat: Seat, choice: _Choice) -> bool:
    """Returns whether a seat has a choice: by its action or, if it has none, by its module."""
    if choice.action:
        return any(choice.action in player.actions for player in seat.players)
    return any(choice.layers[0].module.name in player.modules for player in seat.players)


def _alternatives(choices: list[_Choice]) -> str:
    """Writes the condition that some choice is enabled, with a line for each."""
    return "\n  or ".join(choice.enabled.text for choice in choices) or "false"
