"""The moves of a csg, in each stage of which every player picks an action, and then every module runs a command.

A player's actions are those that come first in the enabled commands of its modules. With none, it is idle. A module
runs the enabled command whose actions were all picked. A longer list of actions overrides a shorter one that starts
alike, and any list overrides `[]`.
"""

import math
from itertools import combinations, product

from gamelang.formats.prism import moves
from gamelang.formats.prism.expressions import ATOM, Code, Expressions, all_of, any_of, negation
from gamelang.formats.prism.model import Command, Model, Module, Player
from gamelang.formats.prism.moves import Moves, Seat
from gamelang.formats.prism.overlap import Overlaps
from gamelang.support.errors import SpecError

_IDLE = "-"
_MOST_NAMED_ACTIONS = 1000  # of a coalition, over all states
_MOST_NUMBERED_ACTIONS = 1000  # in one state


def concurrent_moves(model: Model, expressions: Expressions, seats: tuple[Seat, Seat], ready: Code) -> Moves:
    """Writes the moves of a csg. No command can run unless `ready` holds."""
    return _Concurrency(model, expressions, ready).moves(seats)


class _Concurrency:
    def __init__(self, model: Model, expressions: Expressions, ready: Code) -> None:
        self._model = model
        self._expressions = expressions
        self._ready = ready
        self._overlaps = Overlaps(expressions)
        self._lets: list[str] = []
        self._checks: list[str] = []
        self._owners: dict[str, Player] = {}  # by action
        self._enabled: dict[str, Code] = {}  # by action
        self._picked: dict[str, Code] = {}  # by action

    def moves(self, seats: tuple[Seat, Seat]) -> Moves:
        self._find_actions()
        actions = (self._joint_actions(seats[0]), self._joint_actions(seats[1]))
        commands = {module: self._command_of(module) for module in self._model.modules}
        for player in self._model.players:
            self._require_a_command(player)

        unlabelled = [command.guard for _, command in self._model.commands() if not command.actions]
        can_move = any_of([*self._enabled.values(), *map(self._expressions.write, unlabelled)])

        def takes(listed: tuple[str, ...]) -> Code:
            return self._all_picked(listed) if listed else all_of([self._ready, can_move])

        return Moves(self._lets, actions, commands, negation(can_move), takes, self._checks)

    def _find_actions(self) -> None:
        """Finds each action's player, and names the condition under which it is enabled."""
        guards: dict[str, list[Code]] = {}
        for module, command in self._model.commands():
            player = next((player for player in self._model.players if module.name in player.modules), None)
            if player is None:
                continue
            if not command.actions:
                raise SpecError.at(command.span, "in a csg, each command of a player's module needs an action")
            action = command.actions[0]
            if self._owners.setdefault(action, player) is not player:
                raise SpecError.at(command.span, f"`{action}` is already an action of `{self._owners[action].name}`")
            guards.setdefault(action, []).append(self._expressions.write(command.guard))

        for _, command in self._model.commands():
            for action in command.actions:
                if action not in self._owners:
                    raise SpecError.at(command.span, f"no player has the action `{action}`")
            if len({self._owners[action] for action in command.actions}) < len(command.actions):
                raise SpecError.at(command.span, "this command lists two actions of one player")

        for action, conditions in guards.items():
            self._enabled[action] = Code(self._expressions.fresh(f"can_{action}"), ATOM)
            self._lets.append(f"let {self._enabled[action].text} = {any_of(conditions).text}")

    def _joint_actions(self, seat: Seat) -> list[tuple[str, Code]]:
        """Returns a seat's actions, each of which has an action of each of its players, such as "send,wait"."""
        options = [self._options(player) for player in seat.players]
        if len(options) > 1 and math.prod(map(len, options)) > _MOST_NAMED_ACTIONS:
            return self._numbered_actions(seat)
        actions = []
        labels_with: dict[str, list[str]] = {}
        used: set[str] = set()
        for combination in product(*options):
            names = [name for name, _ in combination]
            played = [name for name in names if name != _IDLE]
            if played:  # otherwise the seat passes
                label = moves.distinct_label(self._expressions, ",".join(names), used)
                actions.append((label, all_of([self._ready, *(condition for _, condition in combination)])))
                for name in played:
                    labels_with.setdefault(name, []).append(label)

        for action, labels in labels_with.items():
            self._picked[action] = moves.is_among(seat.name, labels)
            if len(labels) > 1:
                name = self._expressions.fresh(f"plays_{action}")
                self._lets.append(f"let {name} = {self._picked[action].text}")
                self._picked[action] = Code(name, ATOM)
        return actions

    def _numbered_actions(self, seat: Seat) -> list[tuple[str, Code]]:
        """Numbers the combinations that are available in each state, where there are too many in all to name.

        The number has a digit for each player, which says which of its enabled actions it plays.
        """
        fresh = self._expressions.fresh
        counts: list[str] = []
        for player in seat.players:
            count = fresh(f"choices_of_{player.name}")
            digit = fresh(f"choice_of_{player.name}")
            earlier: list[str] = []
            for action, enabled in self._options(player)[:-1]:
                name = fresh(f"plays_{action}")
                self._lets.append(f"let {name} = {enabled.text} and {digit} == {' + '.join(earlier) or 0}")
                self._picked[action] = all_of([self._ready, Code(name, ATOM)])
                earlier.append(enabled.text)
            self._lets.append(f"let {count} = max(1, {' + '.join(earlier) or 0})")
            self._lets.append(f"let {digit} = {' // '.join([seat.name, *counts])} % {count}")
            counts.append(count)

        total = fresh("combinations")
        most = _MOST_NUMBERED_ACTIONS
        message = f"the players of a coalition have more than {most:,} combinations of actions in one state"
        self._lets.append(f"let {total} = {' * '.join(counts)}")
        self._checks.append(
            self._expressions.marks.require(f"{total} <= {most}", "true", seat.players[0].span, message)
        )
        return [(f"0..min({total}, {most}) - 1", self._ready)]

    def _options(self, player: Player) -> list[tuple[str, Code]]:
        """Returns a player's actions and its idling, each with the condition under which it is available."""
        options = [(action, self._enabled[action]) for action, owner in self._owners.items() if owner is player]
        return [*options, (_IDLE, negation(any_of(condition for _, condition in options)))]

    def _all_picked(self, actions: tuple[str, ...]) -> Code:
        return all_of(self._picked[action] for action in actions)

    def _fits(self, command: Command) -> Code:
        """Returns the condition that a command is enabled, and that its actions were picked."""
        picked = self._all_picked(command.actions) if command.actions else self._ready
        return all_of([picked, self._expressions.write(command.guard)])

    def _command_of(self, module: Module) -> str:
        for first, second in combinations(module.commands, 2):
            if self._may_clash(first, second):
                rivals = [each for each in module.commands if _overrides(each, first) or _overrides(each, second)]
                clash = all_of(
                    [self._fits(first), self._fits(second), *(negation(self._fits(each)) for each in rivals)]
                )
                message = f"`{module.name}` can run both this command and the one on line {first.span.line}"
                self._checks.append(self._expressions.marks.require(negation(clash).text, "true", second.span, message))

        numbered = sorted(enumerate(module.commands, start=1), key=lambda pair: -len(pair[1].actions))
        return moves.first_that_holds([(self._fits(command), str(number)) for number, command in numbered], "0")

    def _may_clash(self, first: Command, second: Command) -> bool:
        actions = {*first.actions, *second.actions}
        if len({self._owners[action] for action in actions}) < len(actions):
            return False
        if _overrides(first, second) or _overrides(second, first):
            return False
        return not self._overlaps.exclusive(first.guard, second.guard)

    def _require_a_command(self, player: Player) -> None:
        """Checks that the player's action always has a command, whatever the others pick."""
        commands = [command for module, command in self._model.commands() if module.name in player.modules]
        for action in dict.fromkeys(command.actions[0] for command in commands if len(command.actions) > 1):
            own = [command for command in commands if command.actions[0] == action]
            fitting = any_of(self._fits(command) for command in own)
            holds = any_of([negation(self._picked[action]), fitting])
            message = f"no command for `{action}` fits the actions of the other players"
            self._checks.append(self._expressions.marks.require(holds.text, "true", own[0].span, message))


def _overrides(command: Command, other: Command) -> bool:
    return len(command.actions) > len(other.actions) and other.actions[:1] in ((), command.actions[:1])
