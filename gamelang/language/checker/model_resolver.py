"""Gives names their meaning in the model: in guards, chance variables, transitions, rewards, durations and signals."""

from collections.abc import Collection, Sequence

from gamelang.language.checker import sequences, storage
from gamelang.language.checker.builtins import Arguments
from gamelang.language.checker.diagnostics import AlreadyReported
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.modules import Module
from gamelang.language.checker.resolver import NameResolver, forbid, in_state, missing_setting_error
from gamelang.language.checker.sequences import Axis, Table, Value
from gamelang.language.checker.spec import Draw
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Input, Place, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, Labels, Type
from gamelang.language.syntax import tree
from gamelang.model.game import PASS
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

STATE = Input(INT, "state")  # where the state that is being read starts, in the area "states"
_PROGRAM_NAMES = ("t", "episode", "me", "other", "reward", "duration", "signal", "state")
_HINTS = {"t": "keep count in a state variable", "me": "use a player's name", "other": "use a player's name"}
# What the model can read apart from the state.
_OF_THE_STAGE = ("action 0", "action 1", "actions", "chance", "next")


def state_only_reasons(reader: str) -> dict[str, str]:
    """Returns the reasons for `forbid` that let `reader`, such as "`next`", read only the state."""
    return dict.fromkeys(_OF_THE_STAGE, f"{reader} can depend only on the state, not on {{}}")


class ModelResolver(NameResolver):
    """The names of the model. The model's checker fills in its attributes as it meets the declarations.

    Attributes:
        scope: The scope at the top of the spec.
        settings: The values of `horizon` and `discount`, where they are set.
        action_labels: Each player's actions.
        guarded: For each player, whether its available actions depend on the state.
        menus: For each player, the cells that list the actions available in the current state.
        step: The cell that holds the step of an episode.
        states: The state variables, by name.
        width: The number of cells of a state.
        chances: The chance variables that have been checked, by name.
        chance_draws: Their draws, each after those that it reads.
    """

    def __init__(self, root: Module) -> None:
        super().__init__(root)
        self.scope = Scope(self, root)
        self.settings: dict[str, Term] = {}
        self.action_labels: list[Labels] = []
        self.guarded: list[bool] = []
        self.menus = [Place(f"menu {seat}", "actions", INT) for seat in (0, 1)]
        self.step = Place("states", "step", INT)
        self.states: dict[str, StoredVariable] = {}
        self.width = 0
        self.chances: dict[str, StoredVariable] = {}
        self.chance_draws: list[Draw] = []
        self._variables = 0
        self._drawing: set[str] = set()  # the chance variables that are being checked
        self._declared = {
            each.name.text: each
            for each in root.declarations
            if isinstance(each, tree.Variable | tree.Actions) or getattr(each, "kind", "") == "chance"
        }
        self.functions["next"] = self._next

    def names(self) -> Collection[str]:
        return self._declared

    def fail(self, name: str, domain: Sequence[tree.Node]) -> None:
        """Records that the declaration of a name has an error, so that neither it nor its labels cause more."""
        self.failed.add(name)
        self.labels.update(
            node.value for node in domain if isinstance(node, tree.Literal) and isinstance(node.value, str)
        )

    def variable(self, name: tree.Name) -> Value | None:
        text = name.text
        span = name.span
        if text in self.players[: len(self.action_labels)]:
            seat = self.players.index(text)
            return build.seen(f"action {seat}", Input(self.action_labels[seat], f"action {seat}"), span)
        if text in self.states:
            state = self.states[text]
            return sequences.over_axes(state.axes, lambda at: build.seen("state", state.cell(at, STATE), span))

        declaration = self._declared.get(text)
        if isinstance(declaration, tree.Definition):
            chance = self.chance(declaration, span)
            return sequences.over_axes(chance.axes, lambda at: build.seen("chance", chance.cell(at), span))
        if declaration:  # a player or a state variable that is not set up yet, so this is a range or a setting
            raise SpecError.at(span, f"a constant is needed here, but `{text}` changes during play")
        return self._built_in_name(text, span)

    def _built_in_name(self, text: str, span: Span) -> Value | None:
        if text in self.settings:
            return self.settings[text]
        if text == "step" and "horizon" in self.settings:
            return build.seen("step", build.load(self.step), span)
        if text in ("step", "horizon", "discount"):
            raise missing_setting_error(text, span)
        if text in _PROGRAM_NAMES:
            raise SpecError.at(span, f"`{text}` is for programs; the model cannot use it", _HINTS.get(text, ""))
        return None

    def allocate(
        self, area: str, name: tree.Name, axes: Sequence[Axis], kind: Type, ends: tuple[Term, Term] | None
    ) -> StoredVariable:
        """Creates a variable as `storage.allocate` does, and counts it against the model's limit."""
        result = storage.allocate(area, name, axes, kind, ends)
        self._variables += result.place.size
        limits.require("variables", self._variables, "the model has at least {} state and chance variables")
        return result

    def chance(self, definition: tree.Definition, span: Span) -> StoredVariable:
        """Returns a chance variable, for a use at `span`. Checking it on first use puts the draws in a valid order."""
        name = definition.name.text
        if name in self.chances:
            return self.chances[name]
        if name in self._drawing:
            raise SpecError.at(span, f"`{name}` is defined in terms of itself")

        self._drawing.add(name)
        try:
            axes = self.scope.axes(definition.indices)
            loop, positions, scope = self.scope.loop_over_entries(definition.indices, axes, definition.name.span)
            value = sequences.as_term(scope.value(definition.value), definition.value.span)
        finally:
            self._drawing.remove(name)
        reason = "a chance variable is drawn before the transition, so it cannot use {}"
        forbid(value, {"next": reason}, definition.span)

        chance = self.allocate("drawn", definition.name, axes, INT if value.type is NEVER else value.type, None)
        self.chances[name] = chance
        self.chance_draws.append(Draw(loop, chance.cell(positions), value))
        return chance

    def actions(self, seat: int, span: Span) -> Table:
        if seat >= len(self.action_labels):
            raise SpecError.at(span, "the actions are not known yet here")
        if self.players[seat] in self.failed:
            raise AlreadyReported
        labels = self.action_labels[seat]
        if not self.guarded[seat]:
            return Table(terms.integer(len(labels.values)), lambda at: build.cast(at, labels), domain=labels)
        count = build.seen("actions", Input(INT, f"count {seat}", bounds=(1, len(labels.values))), span)
        return Table(count, lambda at: build.cast(build.load(self.menus[seat], at), labels), domain=labels)

    def _next(self, arguments: Arguments) -> Value:
        (node,) = arguments.nodes(1)
        return self._in_next_state(node, arguments)

    def _in_next_state(self, node: tree.Node, arguments: Arguments) -> Value:
        """Checks the argument of `next`. Its indices are read in the current state."""
        if isinstance(node, tree.Index):
            return arguments.scope.index(self._in_next_state(node.table, arguments), node)

        def read(scope: Scope) -> Value:
            value = scope.value(node)
            forbid(value, {**state_only_reasons("`next`"), "step": "`next` cannot take {}; add 1 to it"}, node.span)
            return in_state(build.seen("next", terms.integer(self.width), arguments.span), value)

        return arguments.scope.read_at_other_stage(node, STATE, read)

    def equality(self, left: Term, right: Term, result: Term, span: Span) -> Term:
        """Adds a warning to `p1 == p2`, for states in which it holds only because both `pass`."""
        if {getattr(left, "what", None), getattr(right, "what", None)} != {"action 0", "action 1"}:
            return result
        assert isinstance(left.type, Labels)
        if PASS not in left.type.position or not all(self.guarded):
            return result
        passes = build.compare("==", build.cast(left, INT), terms.integer(left.type.position[PASS]))
        warning = terms.Warn(BOOL, span, "this holds only because both players `pass`")
        return build.all_of([result, build.any_of([build.negation(passes), warning])])
