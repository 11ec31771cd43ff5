"""A PRISM model as its declarations, with renamed modules written out. Expressions stay as the parser's nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gamelang.formats.prism.syntax import parse_model
from gamelang.language.syntax.foreign import Node
from gamelang.support.errors import Source, Span, SpecError, did_you_mean

_OLD_MODEL_TYPES = {"probabilistic": "dtmc", "nondeterministic": "mdp"}


@dataclass(frozen=True)
class Definition:
    """A constant, a formula or a label.

    Attributes:
        kind: "constant", "formula" or "label".
        name: Its name. That of a label includes its quotes.
        span: Where it is declared.
        value: Its expression, or None for a constant that must be given a value from outside.
        type: "int", "double" or "bool", or "" for a formula.
    """

    kind: str
    name: str
    span: Span
    value: Node | None
    type: str = ""


@dataclass(frozen=True)
class Variable:
    """A state variable. `ends` are those of an integer's range, and are empty for a bool or an unbounded integer."""

    name: str
    span: Span
    type: str
    ends: tuple[Node, ...]
    start: Node | None


@dataclass(frozen=True)
class Update:
    """One outcome of a command: its probability, unless it is the only one, and the new values by variable."""

    probability: Node | None
    values: dict[str, Node]


@dataclass(frozen=True, eq=False)
class Command:
    """`[actions] guard -> updates`. Only a command of a concurrent game can have several actions."""

    span: Span
    actions: tuple[str, ...]
    guard: Node
    updates: tuple[Update, ...]


@dataclass(frozen=True, eq=False)
class Module:
    """A module's variables and commands, with the tree that they were read from."""

    name: str
    tree: Node
    variables: tuple[Variable, ...]
    commands: tuple[Command, ...]


@dataclass(frozen=True)
class Reward:
    """An item of a reward structure. `actions` is None for a state reward, and empty for `[]`."""

    span: Span
    actions: tuple[str, ...] | None
    guard: Node
    value: Node


@dataclass(frozen=True)
class Rewards:
    """A reward structure. Its name, which may be empty, includes its quotes."""

    name: str
    items: tuple[Reward, ...]


@dataclass(frozen=True)
class Player:
    """A player, with the names of the modules and of the actions that it controls."""

    name: str
    span: Span
    modules: tuple[str, ...]
    actions: tuple[str, ...]


@dataclass
class Model:
    """A model file.

    Attributes:
        source: Its name and text.
        type: "mdp", "dtmc", "smg" or "csg".
        definitions: The constants, formulas and labels, by name.
        globals: The global variables.
        modules: The modules, in source order.
        rewards: The reward structures.
        players: The players of a game.
        initial: The condition of `init … endinit`, if there is one.
    """

    source: Source
    type: str = "mdp"
    definitions: dict[str, Definition] = field(default_factory=dict)
    globals: list[Variable] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    rewards: list[Rewards] = field(default_factory=list)
    players: list[Player] = field(default_factory=list)
    initial: Node | None = None

    @property
    def span(self) -> Span:
        """The place for an error that is about the model as a whole."""
        return self.modules[0].tree.parts[1].span if self.modules else Span(self.source, 0, 0)

    @property
    def variables(self) -> list[Variable]:
        """All the state variables, the global ones first."""
        return [*self.globals, *(variable for module in self.modules for variable in module.variables)]

    @property
    def actions(self) -> list[str]:
        """The actions of all the commands, each once."""
        return list(dict.fromkeys(action for _, command in self.commands() for action in command.actions))

    def commands(self) -> Iterator[tuple[Module, Command]]:
        """Yields each command, with its module."""
        return ((module, command) for module in self.modules for command in module.commands)


def read_model(source: Source) -> Model:
    """Parses a model, and checks that its declarations fit together. Expressions are checked when they are written.

    Raises:
        SpecError: At the first mistake.
    """
    model = Model(source)
    declarations = parse_model(source).parts
    for node in declarations:
        _add_declaration(model, node)
    for kind, what in (("model_type", "its type"), ("initial", "`init … endinit`")):
        for extra in [node for node in declarations if node.kind == kind][1:]:
            raise SpecError.at(extra.span, f"the model has {what} twice")

    # A module may rename one that comes later, and it needs all the formulas.
    written_out = {node.parts[1].text: node for node in declarations if node.kind == "module"}
    for node in declarations:
        if node.kind == "renamed_module":
            node = written_out[node.parts[1].text] = _Renaming(model, node).module(written_out)
        if node.kind == "module":
            model.modules.append(_module(node))

    _check_names(model)
    _check_commands(model)
    _check_players(model)
    return model


def add_definition(definitions: dict[str, Definition], node: Node) -> None:
    """Reads a constant, a formula or a label into `definitions`."""
    keyword, *middle, value = node.parts
    name = next(part for part in middle if part and part.kind in ("NAME", "TEXT"))
    kind = {"formula": "", "label": "bool"}.get(node.kind, "int")
    if keyword.kind == "old_type":
        kind = "double"
    elif middle[0] and middle[0].kind == "type":
        kind = middle[0].parts[0].text
    if name.text in definitions:
        raise _declared_twice(name.text, name.span, definitions[name.text].span)
    if name.text in ('"init"', '"deadlock"'):
        raise SpecError.at(name.span, f"the label {name.text} is built in")
    definitions[name.text] = Definition(node.kind, name.text, name.span, value, kind)


def _add_declaration(model: Model, node: Node) -> None:
    inner = node.parts[1:-1]  # without the keywords around them
    match node.kind:
        case "model_type":
            model.type = _OLD_MODEL_TYPES.get(node.parts[0].text, node.parts[0].text)
        case "constant" | "formula" | "label":
            add_definition(model.definitions, node)
        case "global":
            model.globals.append(_variable(node.parts[1]))
        case "initial":
            model.initial = inner[0]
        case "rewards":
            name = inner[0].text if inner[0] else ""
            if name and any(name == other.name for other in model.rewards):
                raise SpecError.at(inner[0].span, f"there are two reward structures called {name}")
            model.rewards.append(Rewards(name, tuple(map(_reward, inner[1:]))))
        case "player":
            name, *owned = filter(None, inner)
            modules = tuple(each.text for each in owned if each.kind == "NAME")
            actions = tuple(action for each in owned for action in _texts(each))
            model.players.append(Player(name.text, name.span, modules, actions))


def _texts(node: Node) -> tuple[str, ...]:
    return tuple(part.text for part in node.parts)


def _reward(node: Node) -> Reward:
    actions, guard, value = node.parts
    return Reward(node.span, _texts(actions) if actions else None, guard, value)


def _variable(node: Node) -> Variable:
    name, domain, *_, start = node.parts
    if domain.kind == "range":
        return Variable(name.text, name.span, "int", domain.parts, start)
    if domain.parts[0].text == "double":
        raise SpecError.at(domain.span, "a variable is an integer or a bool")
    return Variable(name.text, name.span, domain.parts[0].text, (), start)


def _module(node: Node) -> Module:
    variables = tuple(_variable(part) for part in node.parts if part.kind == "variable")
    commands = tuple(_command(part) for part in node.parts if part.kind == "command")
    return Module(node.parts[1].text, node, variables, commands)


def _command(node: Node) -> Command:
    actions, guard, *outcomes = node.parts
    updates = []
    for outcome in outcomes[::2]:
        probability, update = outcome.parts if outcome.kind == "weighted" else (None, outcome)
        values = {}
        for assignment in update.parts[::2]:
            if assignment.kind == "assignment":
                target, value = assignment.parts
                if _identifier(target) in values:
                    raise SpecError.at(assignment.span, f"this update sets `{_identifier(target)}` twice")
                values[_identifier(target)] = value
        updates.append(Update(probability, values))
    return Command(node.span, _texts(actions), guard, tuple(updates))


def _identifier(token: Node) -> str:
    """Returns the name in a token such as `x`, `x'` or `(x'=`."""
    return token.text.lstrip("(").partition("'")[0].strip()


class _Renaming:
    """Writes out `module new = old [a=b, …] endmodule`.

    PRISM expands formulas before it renames. So a formula that the renaming changes gets a copy for the new module.
    """

    def __init__(self, model: Model, node: Node) -> None:
        self._definitions = model.definitions
        _, self._new, _, self._old, *pairs, _ = node.parts
        self._names: dict[str, str] = {}
        for pair in pairs:
            old, _, new = pair.parts
            if old.text in self._names:
                raise SpecError.at(old.span, f"`{old.text}` is renamed twice")
            self._names[old.text] = new.text
        self._formulas: dict[str, str] = {}

    def module(self, written_out: dict[str, Node]) -> Node:
        """Returns the tree of the new module, given the trees of the modules that it may copy."""
        old = self._old
        if old.text not in written_out:
            raise SpecError.at(old.span, f"there is no module `{old.text}`", did_you_mean(old.text, written_out))
        keyword, _, *body = written_out[old.text].parts
        for name in (part.parts[0].text for part in body if part.kind == "variable"):
            if name not in self._names:
                raise SpecError.at(self._new.span, f"`{self._new.text}` must rename the variable `{name}`")
        return replace(written_out[old.text], parts=(keyword, self._new, *map(self._renamed, body)))

    def _renamed(self, node: Node) -> Node:
        if node.parts:
            return replace(node, parts=tuple(part and self._renamed(part) for part in node.parts))
        if node.kind not in ("NAME", "PRIMED", "ASSIGNED", "FUNCTION"):
            return node
        name = _identifier(node)
        definition = self._definitions.get(name)
        is_formula = node.kind == "NAME" and definition and definition.kind == "formula"
        new_name = self._formula(name) if is_formula else self._names.get(name, name)
        return replace(node, text=node.text.replace(name, new_name))

    def _formula(self, name: str) -> str:
        """Returns the name of a formula's renamed copy, or its own if the renaming leaves it as it is."""
        if name not in self._formulas:
            self._formulas[name] = name  # for a formula that uses itself, which is refused later
            formula = self._definitions[name]
            assert formula.value
            value = self._renamed(formula.value)
            if value != formula.value:
                copy = self._formulas[name] = f"{name} {self._new.text}"  # no declared name has a space
                self._definitions[copy] = replace(formula, name=copy, value=value)
        return self._formulas[name]


def _declared_twice(name: str, span: Span, other: Span) -> SpecError:
    return SpecError.at(span, f"`{name}` is declared twice", f"it is also at {other.source.name}:{other.line}")


def _check_names(model: Model) -> None:
    if not model.modules:
        raise SpecError.at(model.span, "the model has no module")
    namespaces = [
        [(each.name, each.span) for each in model.definitions.values()]
        + [(each.name, each.span) for each in model.variables],
        [(module.name, module.tree.parts[1].span) for module in model.modules],
        [(player.name, player.span) for player in model.players],
    ]
    for declared in namespaces:
        taken: dict[str, Span] = {}
        for name, span in declared:
            if name in taken:
                raise _declared_twice(name, span, taken[name])
            taken[name] = span
    for variable in model.variables:
        if model.initial and variable.start:
            raise SpecError.at(variable.start.span, "a variable cannot have `init` in a model with `init … endinit`")


def _check_commands(model: Model) -> None:
    """Checks that each command sets only what it may, and that each reward is for an action that exists."""
    owners = {variable.name: module for module in model.modules for variable in module.variables}
    global_names = [variable.name for variable in model.globals]
    writers: dict[tuple[str, tuple[str, ...]], Module] = {}
    for module, command in model.commands():
        if len(command.actions) > 1 and model.type != "csg":
            raise SpecError.at(command.span, "only a command of a csg can have several actions")
        for name, value in (pair for update in command.updates for pair in update.values.items()):
            if name in global_names:
                # In a csg all the modules move at once, whatever their actions.
                moves_with_others = command.actions or model.type == "csg"
                occasion = () if model.type == "csg" else command.actions
                if moves_with_others and writers.setdefault((name, occasion), module) is not module:
                    raise SpecError.at(value.span, f"two modules that move together both set the global `{name}`")
            elif name not in owners:
                raise SpecError.at(value.span, f"`{name}` is not a variable", did_you_mean(name, owners))
            elif owners[name] is not module:
                raise SpecError.at(
                    value.span, f"`{module.name}` cannot set `{name}`, which is in `{owners[name].name}`"
                )

    actions = model.actions
    for item in (item for rewards in model.rewards for item in rewards.items):
        if len(item.actions or ()) > 1 and model.type != "csg":
            raise SpecError.at(item.span, "only a reward of a csg can have several actions")
        for action in item.actions or ():
            if action not in actions:
                raise SpecError.at(item.span, f"no command has the action `{action}`", did_you_mean(action, actions))


def _check_players(model: Model) -> None:
    is_game = model.type in ("smg", "csg")
    if is_game and not model.players:
        raise SpecError.at(model.span, f"the {model.type} has no `player … endplayer`")
    known = {"module": [module.name for module in model.modules], "action": model.actions}
    owners: dict[tuple[str, str], Player] = {}
    for player in model.players:
        if not is_game:
            raise SpecError.at(player.span, f"only an smg or a csg has players, and this is of type {model.type}")
        for kind, names in (("module", player.modules), ("action", player.actions)):
            for name in names:
                if name not in known[kind]:
                    raise SpecError.at(player.span, f"there is no {kind} `{name}`", did_you_mean(name, known[kind]))
                owner = owners.setdefault((kind, name), player)
                if owner is not player:
                    raise SpecError.at(player.span, f"the {kind} `{name}` already belongs to `{owner.name}`")
