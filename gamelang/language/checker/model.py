"""Checks the model: the declarations that make the game, as opposed to the programs that play it."""

from collections.abc import Mapping, Sequence

import numpy as np

from gamelang.language.checker import conversion, sequences, storage
from gamelang.language.checker.actions import ActionChecker
from gamelang.language.checker.diagnostics import AlreadyReported, Diagnostics
from gamelang.language.checker.model_resolver import ModelResolver, state_only_reasons
from gamelang.language.checker.modules import Module, declare
from gamelang.language.checker.overrides import apply_overrides
from gamelang.language.checker.resolver import forbid
from gamelang.language.checker.sequences import as_term
from gamelang.language.checker.spec import Draw, FreeParam, ModelError, Spec
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.checker.yields import YieldChecker
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Const, Place, Term
from gamelang.language.ir.types import INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.support.errors import Span, SpecError, UsageError, did_you_mean
from gamelang.support.recursion import deep_recursion

_SETTINGS = ("game", "horizon", "discount", "duration", "signal", "until")
_START_REASONS = dict.fromkeys([*state_only_reasons(""), "state", "step"], "a start value cannot depend on {}")
_GOAL_REASONS = {**state_only_reasons("`until`"), "step": "`until` cannot use {}; the horizon ends an episode by time"}
_TRANSITION_REASONS = {"next": "a transition cannot use {}; share the value through a `let` or a `chance` instead"}


def check_model(module: Module, overrides: Mapping[str, object], free: Sequence[str] = ()) -> Spec:
    """Checks the players, states, chance variables, transitions and rewards of a spec.

    Args:
        module: The spec. The overrides are written into it.
        overrides: New values of params, `horizon` and `discount`, as from `--set`.
        free: Params of the module itself that are to be read at run time, as reals.

    Raises:
        SpecError: With the independent mistakes that were found.
        UsageError: If an override names no param, or has a value of the wrong kind, or a free param is no number.
    """
    with deep_recursion():
        return _ModelChecker(module, overrides).check(free)


class _ModelChecker:
    def __init__(self, module: Module, overrides: Mapping[str, object]) -> None:
        self.module = module
        self.diagnostics = Diagnostics()
        self.settings = self._find_settings()
        apply_overrides(module, self.settings, overrides)
        self.resolver = ModelResolver(module)
        self.scope = self.resolver.scope
        self.action_lines = [each for each in module.declarations if isinstance(each, tree.Actions)]
        self.variables = [each for each in module.declarations if isinstance(each, tree.Variable)]

    def check(self, free: Sequence[str]) -> Spec:
        resolver = self.resolver
        diagnostics = self.diagnostics

        # First come the names and their types, without which no formula can be checked.
        actions = ActionChecker(resolver, self.action_lines, diagnostics)
        self._declare_state_labels()
        free_params = {name: self._free_param(name) for name in free}
        horizon, discount = self._check_objective()
        self._declare_states_and_actions(actions)
        self._check_params()

        self._lay_out_state(episodic=horizon is not None)
        self._declare_signal_labels()
        seats = (actions.seat(0), actions.seat(1))
        start = self._check_start()
        goal, unending_reward = self._check_goal()
        for definition in self._definitions("chance"):
            with diagnostics.collect(definition):
                resolver.chance(definition, definition.name.span)
        transitions = self._check_transitions()
        yields = YieldChecker(resolver, self.action_lines, diagnostics)
        yields.check(self._definitions("reward"), self.settings.get("duration"), self.settings.get("signal"))

        chances = list(resolver.chances.values())
        drawn = [each.place for each in chances] + [each.place for each in yields.yields]
        drawn += [each.place for each in free_params.values()]
        spec = Spec(
            module=self.module,
            title=self._title(),
            horizon=horizon,
            discount=discount,
            seats=seats,
            states=list(resolver.states.values()),
            width=resolver.width,
            chances=chances,
            drawn_cells=storage.lay_out(drawn),
            start=start,
            stage=yields.before_chance + resolver.chance_draws + transitions + yields.after_transition,
            yields=yields.yields,
            goal=goal,
            unending_reward=unending_reward,
            free=free_params,
            failed=frozenset(resolver.failed),
        )
        if diagnostics.has_errors:
            error = ModelError(*diagnostics.error().diagnostics)
            error.spec = spec
            raise error
        return spec

    def _definitions(self, *kinds: str) -> list[tree.Definition]:
        return [each for each in self.module.declarations if isinstance(each, tree.Definition) and each.kind in kinds]

    # Settings and params

    def _find_settings(self) -> dict[str, tree.Definition]:
        settings = {}
        taken: dict[str, Span] = {}
        for definition in self._definitions(*_SETTINGS):
            with self.diagnostics.collect(definition):
                declare(definition.name, taken, reserved=frozenset())
                settings[definition.kind] = definition
        return settings

    def _title(self) -> str:
        setting = self.settings.get("game")
        return str(setting.value.value) if setting and isinstance(setting.value, tree.Literal) else ""

    def _check_objective(self) -> tuple[int | None, float | None]:
        """Returns the horizon and the discount. A game has at most one of those and a duration."""
        horizon = None
        discount = None
        if "horizon" in self.settings:
            with self.diagnostics.collect(self.settings["horizon"]):
                horizon = self._check_horizon(self.settings["horizon"].value)
        if "discount" in self.settings:
            with self.diagnostics.collect(self.settings["discount"]):
                discount = self._check_discount(self.settings["discount"].value)

        if horizon is None and "horizon" in self.settings:
            self.resolver.failed.update(["horizon", "step", "episode"])
        if discount is None and "discount" in self.settings:
            self.resolver.failed.add("discount")

        given = [self.settings[kind] for kind in ("horizon", "discount", "duration") if kind in self.settings]
        if len(given) > 1:
            message = f"a game cannot have both a {given[0].kind} and a {given[1].kind}"
            hint = f"remove one, or clear it with --set {given[0].kind}=none"
            self.diagnostics.add(SpecError.at(given[1].name.span, message, hint))
        return horizon, discount

    def _check_horizon(self, node: tree.Node) -> int:
        horizon = self.scope.integer_constant(node, "the horizon")
        if horizon < 1:
            raise SpecError.at(node.span, f"the horizon must be at least 1, not {horizon}")
        self.resolver.settings["horizon"] = terms.integer(horizon)
        self.resolver.step.bounds = (0, horizon - 1)
        return horizon

    def _check_discount(self, node: tree.Node) -> float:
        discount = self.scope.constant(conversion.convert(self.scope.term(node), REAL, node.span), node.span, "it")
        # A fraction just below 1 may round to 1 as a double.
        if not (isinstance(discount, Const) and 0 <= discount.value < 1 and float(discount.value) < 1):
            raise SpecError.at(node.span, "the discount must be at least 0 and below 1")
        self.resolver.settings["discount"] = discount
        return float(discount.value)

    def _check_goal(self) -> tuple[Term | None, float | None]:
        """Returns the condition of `until`, and what a play earns that never meets it."""
        until = self.settings.get("until")
        if not isinstance(until, tree.Until):
            return None, None
        with self.diagnostics.collect(until):
            if "duration" in self.settings:
                hint = "durations give a reward per unit of time; for a total, put the cost of time in the reward"
                raise SpecError.at(until.name.span, "a game cannot have both a duration and an `until`", hint)
            goal = self.scope.condition(until.value)
            forbid(goal, _GOAL_REASONS, until.span)

            # A horizon or a discount gives every play a finite sum, whether it ends or not.
            is_total = not any(kind in self.settings for kind in OBJECTIVES)
            return goal, until.unending_reward if is_total else None
        return None, None

    def _check_params(self) -> None:
        for definition in self.module.values.values():
            if definition.kind == "param":
                with self.diagnostics.collect(definition):
                    self.scope.find(definition.name)

    def _free_param(self, name: str) -> FreeParam:
        """Makes a param stand for a cell that is read at run time. No formula may have used it yet."""
        definition = self.module.values[name]
        value = self.scope.find(definition.name)
        if not (isinstance(value, Const) and value.type in (INT, REAL)):
            raise UsageError(f"`{name}` is not a single number, so it cannot be fitted")
        place = Place("drawn", name, REAL)
        self.resolver.lets[definition].replace_value(build.load(place))
        return FreeParam(place, float(value.value))

    # Labels and state variables

    def _declare_state_labels(self) -> None:
        """Makes the labels of state variables known before the variables, since a param or a range may name one."""
        for variable in self.variables:
            self.resolver.labels.update(node.text for node in variable.domain or () if isinstance(node, tree.Name))
        self.resolver.labels.discard("bool")

    def _declare_signal_labels(self) -> None:
        signal = self.settings.get("signal")
        if signal:
            with self.diagnostics.collect(signal):
                self.resolver.labels.update(storage.implicit_labels(signal.value, self.scope))

    def _declare_states_and_actions(self, actions: ActionChecker) -> None:
        """Declares state variables before the actions, whose ranges may read them, unless actions index them."""
        by_action = [each for each in self.variables if any("actions" in index.words() for index in each.indices)]
        self._declare_states([each for each in self.variables if each not in by_action])
        actions.declare_actions()
        self._declare_states(by_action)

    def _declare_states(self, variables: list[tree.Variable]) -> None:
        resolver = self.resolver
        for variable in variables:
            with self.diagnostics.collect(variable):
                kind, ends = storage.declared_type(variable, self.scope)
                if isinstance(kind, Labels):
                    resolver.register_labels(kind)
                axes = self.scope.axes(variable.indices)
                resolver.states[variable.name.text] = resolver.allocate("states", variable.name, axes, kind, ends)
            if variable.name.text not in resolver.states:
                resolver.fail(variable.name.text, variable.domain or ())

    def _lay_out_state(self, episodic: bool) -> None:
        """Gives the state variables their cells in declaration order, after the step if the game is episodic."""
        resolver = self.resolver
        self.variables = [variable for variable in self.variables if variable.name.text in resolver.states]
        resolver.states = {variable.name.text: resolver.states[variable.name.text] for variable in self.variables}
        places = [state.place for state in resolver.states.values()]
        resolver.width = storage.lay_out(places, first=1 if episodic else 0)

    # The start and the transitions

    def _next_cell(self, state: StoredVariable, positions: Sequence[Term]) -> terms.Load:
        return state.cell(positions, terms.integer(self.resolver.width))

    def _check_start(self) -> list[Draw]:
        draws = []
        for variable in self.variables:
            state = self.resolver.states[variable.name.text]
            with self.diagnostics.collect(variable):
                loop, positions, scope = self.scope.loop_over_entries(variable.indices, state.axes, variable.name.span)
                value = state.first_value()
                if variable.start:
                    value = as_term(scope.value(variable.start, state.coerce), variable.span)
                forbid(value, _START_REASONS, variable.span)
                draws.append(Draw(loop, self._next_cell(state, positions), value))
        return draws

    def _check_transitions(self) -> list[Draw]:
        covered = {}
        for name, state in self.resolver.states.items():
            covered[name] = np.zeros([axis.capacity for axis in state.axes], bool)
        draws = []
        for definition in self._definitions("transition"):
            with self.diagnostics.collect(definition):
                draws.append(self._check_transition(definition, covered))
        return draws

    def _check_transition(self, definition: tree.Definition, covered: dict[str, np.ndarray]) -> Draw:
        """Checks one transition. `covered` marks the entries of each state variable that have one so far."""
        name = definition.name
        if name.text in self.resolver.failed:  # its value may have mistakes of its own
            _, _, scope = self.scope.loop_over_entries(
                definition.indices, self.scope.axes(definition.indices), name.span
            )
            scope.value(definition.value)
            raise AlreadyReported
        if name.text not in covered:
            raise SpecError.at(name.span, f"`{name.text}` is not a state variable", did_you_mean(name.text, covered))
        state = self.resolver.states[name.text]
        if len(definition.indices) != len(state.axes):
            count = f"{len(state.axes)} {'index' if len(state.axes) == 1 else 'indices'}"
            raise SpecError.at(name.span, f"`{name.text}` has {count}, but this gives {len(definition.indices)}")

        axes = self.scope.axes(definition.indices)
        selections = list(map(_selected_positions, axes, state.axes, definition.indices))
        entries = np.ix_(*selections)
        if covered[name.text][entries].any():
            raise SpecError.at(name.span, f"`{name.text}` already has a transition")
        covered[name.text][entries] = True

        loop, positions, scope = self.scope.loop_over_entries(definition.indices, axes, name.span)
        value = as_term(scope.value(definition.value, state.coerce), definition.value.span)
        forbid(value, _TRANSITION_REASONS, definition.span)
        target = [build.lookup(INT, selected, at) for selected, at in zip(selections, positions, strict=True)]
        return Draw(loop, self._next_cell(state, target), value)


def _selected_positions(given: sequences.Axis, declared: sequences.Axis, binder: tree.Binder) -> np.ndarray:
    """Returns where the values of a transition's index lie along the variable's own axis."""
    names = declared.names()
    position = names.index if isinstance(names, range) else {name: at for at, name in enumerate(names)}.__getitem__
    try:
        return np.array([position(name) for name in given.names()], np.int64)  # type: ignore[arg-type]
    except (KeyError, ValueError):
        raise SpecError.at(binder.over.span, "this runs over indices that the variable does not have") from None
