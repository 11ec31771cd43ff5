"""Checks the declarations that make the game: players, states, chance, transitions and what a stage yields."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from gamelang.language.checker import conversion, sequences, storage
from gamelang.language.checker.actions import Players
from gamelang.language.checker.model_resolver import ModelResolver, only_the_state
from gamelang.language.checker.modules import Diagnostics, Module, declare
from gamelang.language.checker.overrides import apply_overrides
from gamelang.language.checker.resolver import deep_recursion, forbid
from gamelang.language.checker.sequences import Table, Value, single
from gamelang.language.checker.spec import Draw, Spec, Yield
from gamelang.language.checker.storage import Stored
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Const, Input, Place, Term
from gamelang.language.ir.types import INT, NEVER, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError, did_you_mean

_LARGEST_DOUBLE = build.real(np.finfo(np.float64).max)
_SETTINGS = ("game", "horizon", "discount", "duration", "signal")


def check_model(module: Module, overrides: Mapping[str, object]) -> Spec:
    with deep_recursion():
        return _ModelChecker(module, overrides).spec()


class _ModelChecker:
    def __init__(self, module: Module, overrides: Mapping[str, object]) -> None:
        self.module, self.problems = module, Diagnostics()
        self.settings: dict[str, tree.Definition] = {}
        taken: dict[str, Span] = {}
        for each in self.definitions(*_SETTINGS):
            with self.problems.about(each):
                declare(each.name, taken, frozenset())
                self.settings[each.kind] = each
        apply_overrides(module, self.settings, overrides)
        self.world = ModelResolver(module)
        self.scope = self.world.scope
        self.lines = [each for each in module.declarations if isinstance(each, tree.Actions)]
        self.variables = [each for each in module.declarations if isinstance(each, tree.Variable)]
        self.yields: list[Yield] = []

    def definitions(self, *kinds: str) -> list[tree.Definition]:
        return [each for each in self.module.declarations if isinstance(each, tree.Definition) and each.kind in kinds]

    def spec(self) -> Spec:
        world, problems = self.world, self.problems
        players = Players(world, self.lines, problems)
        for variable in self.variables:  # labels first, since a param or a range may name one
            world.labels.update(each.text for each in variable.domain or () if isinstance(each, tree.Name))
        world.labels.discard("bool")
        horizon, discount = self.objective()
        by_action = [each for each in self.variables if any("actions" in index.words() for index in each.indices)]
        self.declare_states([each for each in self.variables if each not in by_action])
        players.declare_actions()
        self.declare_states(by_action)
        for definition in self.module.values.values():
            if definition.kind == "param":
                with problems.about(definition):
                    self.scope.find(definition.name)
        problems.stop()

        world.states = {each.name.text: world.states[each.name.text] for each in self.variables}
        world.width = storage.lay_out([each.place for each in world.states.values()], first=1 if horizon else 0)
        if "signal" in self.settings:
            with problems.about(self.settings["signal"]):
                world.labels.update(storage.invented_labels(self.settings["signal"].value, self.scope))
        seats = players.seat(0), players.seat(1)
        start = self.start()
        for definition in self.definitions("chance"):
            with problems.about(definition):
                world.chance(definition, definition.name.span)
        transitions, results = self.transitions(), self.results()
        problems.stop()

        chances = list(world.chances.values())
        steady = [draw for draw, each in zip(results, self.yields, strict=True) if not each.by_chance]
        title = self.settings["game"].value if "game" in self.settings else None
        return Spec(
            module=self.module,
            title=str(title.value) if isinstance(title, tree.Literal) else "",
            horizon=horizon,
            discount=discount,
            seats=seats,
            states=list(world.states.values()),
            width=world.width,
            chances=chances,
            drawn_cells=storage.lay_out([each.place for each in chances] + [each.place for each in self.yields]),
            start=start,
            stage=steady + world.chance_draws + transitions + [draw for draw in results if draw not in steady],
            yields=self.yields,
        )

    def objective(self) -> tuple[int | None, float | None]:
        horizon = discount = None
        if setting := self.settings.get("horizon"):
            with self.problems.about(setting):
                horizon = self.scope.whole_constant(setting.value, "the horizon")
                if horizon < 1:
                    raise SpecError.at(setting.value.span, f"the horizon must be at least 1, not {horizon}")
                self.world.settings["horizon"] = terms.integer(horizon)
                self.world.step.bounds = (0, horizon - 1)
        if setting := self.settings.get("discount"):
            with self.problems.about(setting):
                span = setting.value.span
                value = self.scope.constant(
                    conversion.converted(self.scope.term(setting.value), REAL, span), span, "it"
                )
                if not (isinstance(value, Const) and 0 <= value.value < 1 and float(value.value) < 1):
                    raise SpecError.at(span, "the discount must be at least 0 and below 1")
                self.world.settings["discount"], discount = value, float(value.value)
        given = [self.settings[kind] for kind in ("horizon", "discount", "duration") if kind in self.settings]
        if len(given) > 1:
            hint = f"remove one, or clear it with --set {given[0].kind}=none"
            self.problems.add(
                SpecError.at(
                    given[1].name.span, f"a game cannot have both a {given[0].kind} and a {given[1].kind}", hint
                )
            )
        return horizon, discount

    # States

    def declare_states(self, variables: list[tree.Variable]) -> None:
        for variable in variables:
            with self.problems.about(variable):
                kind, ends = storage.declared_type(variable, self.scope)
                if isinstance(kind, Labels):
                    self.world.know(kind)
                axes = self.scope.axes(variable.indices)
                self.world.states[variable.name.text] = self.world.stored("states", variable.name, axes, kind, ends)

    def next_cell(self, state: Stored, positions: Sequence[Term]) -> terms.Load:
        return state.cell(positions, terms.integer(self.world.width))

    def start(self) -> list[Draw]:
        draws = []
        for variable in self.variables:
            state = self.world.states[variable.name.text]
            with self.problems.about(variable):
                loop, positions, scope = self.scope.each_entry(variable.indices, state.axes, variable.name.span)
                value = (
                    single(scope.value(variable.start, state.fitted), variable.span)
                    if variable.start
                    else state.first_value()
                )
                reasons = dict.fromkeys([*only_the_state(""), "state", "step"], "a start value cannot depend on {}")
                forbid(value, reasons, variable.span)
                draws.append(Draw(loop, self.next_cell(state, positions), value))
        return draws

    def transitions(self) -> list[Draw]:
        draws = []
        covered = {
            name: np.zeros([axis.capacity for axis in each.axes], bool) for name, each in self.world.states.items()
        }
        for definition in self.definitions("transition"):
            with self.problems.about(definition):
                name = definition.name
                if name.text not in covered:
                    raise SpecError.at(
                        name.span, f"`{name.text}` is not a state variable", did_you_mean(name.text, covered)
                    )
                state = self.world.states[name.text]
                if len(definition.indices) != len(state.axes):
                    count = f"{len(state.axes)} {'index' if len(state.axes) == 1 else 'indices'}"
                    raise SpecError.at(
                        name.span, f"`{name.text}` has {count}, but this gives {len(definition.indices)}"
                    )
                axes = self.scope.axes(definition.indices)
                chosen = [_positions(*each) for each in zip(axes, state.axes, definition.indices, strict=True)]
                if covered[name.text][np.ix_(*chosen)].any():
                    raise SpecError.at(name.span, f"`{name.text}` already has a transition")
                covered[name.text][np.ix_(*chosen)] = True
                loop, at, scope = self.scope.each_entry(definition.indices, axes, name.span)
                value = single(scope.value(definition.value, state.fitted), definition.value.span)
                reason = "a transition cannot use {}; share the value through a `let` or a `chance` instead"
                forbid(value, {"next": reason}, definition.span)
                positions = [build.lookup(INT, each, position) for each, position in zip(chosen, at, strict=True)]
                draws.append(Draw(loop, self.next_cell(state, positions), value))
        return draws

    # What a stage yields

    def results(self) -> list[Draw]:
        players, draws = self.world.players, []
        rewarded: dict[str, Span] = {}
        for definition in self.definitions("reward"):
            with self.problems.about(definition):
                player = definition.name
                if player.text not in players:
                    hint = did_you_mean(player.text, players) or f"the players are {' and '.join(players)}"
                    rewarded[players[0]] = player.span
                    raise SpecError.at(player.span, f"`{player.text}` is not a player", hint)
                if player.text in rewarded:
                    first = f"the first is on line {rewarded[player.text].line}"
                    raise SpecError.at(player.span, f"`{player.text}` already has a reward", first)
                rewarded[player.text] = player.span
                name = "reward" if player.text == players[0] else "opponent_reward"
                draws.append(
                    self.result(name, self.scope.value(definition.value, partial(self.amount, "reward")), definition)
                )
        if players[0] not in rewarded:
            hint = f"add `reward {players[0]} = …`; the first player named is the learner"
            self.problems.add(SpecError.at(self.lines[0].name.span, f"`{players[0]}` has no reward", hint))
        if duration := self.settings.get("duration"):
            with self.problems.about(duration):
                draws.append(
                    self.result(
                        "duration", self.scope.value(duration.value, partial(self.amount, "duration")), duration
                    )
                )
        if signal := self.settings.get("signal"):
            with self.problems.about(signal):
                value = self.scope.value(signal.value, partial(self.entry, least_rank=2))
                parts = [value] if isinstance(value, Term) else value.items() if value.count.bounds[1] <= 64 else None
                if not parts:
                    raise SpecError.at(signal.value.span, "a signal is one value, or a tuple of up to 64")
                draws += [self.result("signal", part, signal) for part in parts]
        return draws

    def result(self, name: str, value: Value, definition: tree.Definition) -> Draw:
        value = single(value, definition.value.span)
        place = Place("drawn", name, REAL if value.type is NEVER else value.type)
        by_chance = name == "signal" or value.random or not value.reads.isdisjoint({"chance", "next"})
        self.yields.append(Yield(name, place, by_chance))
        return Draw(build.loop(terms.ONE, definition.name.span), build.load(place), value)

    def amount(self, what: str, value: Value, span: Span) -> Term:
        def checked(number: Term) -> Term:
            large = build.op("max", number, build.op("-", build.real(0), number))
            failures = [(build.compare(">", large, _LARGEST_DOUBLE, span), build.fail(span, f"the {what} is infinite"))]
            if what == "duration":
                failure = build.fail(span, "a duration must be positive, but this is ", number)
                failures.append((build.compare("<=", number, build.real(0)), failure))
            return build.choice(REAL, failures, number)

        term = conversion.converted(single(self.entry(value, span), span), REAL, span)
        return build.mapped(term, lambda number: build.bind(number, checked))

    def entry(self, value: Value, span: Span, least_rank: int = 1) -> Value:
        """The entry of a matrix for the actions played. Any other value stays as it is."""
        if isinstance(value, Term):
            return value
        rank = 2 if isinstance(value.at(terms.ZERO if value.count.bounds[0] else terms.Local(INT)), Table) else 1
        if rank < least_rank:
            return value
        if rank == 1 and any(line.name.text == self.world.players[1] for line in self.lines):
            raise SpecError.at(span, "expected a number or a matrix, but this is a list", "a matrix is a list of rows")
        for seat in range(rank):
            value = self.pick(sequences.table(value, span), seat, span)
        if isinstance(value, Table):
            hint = "give each player a `reward` of its own"
            raise SpecError.at(span, "the entries of this matrix are lists, not single values", hint)
        return single(value, span)

    def pick(self, entries: Table, seat: int, span: Span) -> Value:
        player = self.world.players[seat]
        if entries.keys is not None:
            action = Input(self.world.action_labels[seat], f"action {seat}")
            return sequences.indexed(entries, action, span, self.world.position_of_label)
        count, sides = self.world.actions(seat, span).count, ("rows", "columns")[seat]
        failure = build.fail(
            span, f"the number of {sides} is ", entries.count, f", but `{player}` has ", count, " actions"
        )
        position = Input(INT, f"position {seat}", bounds=(0, count.bounds[1] - 1))
        return entries.at(build.provided(build.compare("==", entries.count, count), position, failure))


def _positions(given: sequences.Axis, declared: sequences.Axis, binder: tree.Binder) -> np.ndarray:
    """Where the indices of a transition lie along the variable's axis."""
    names = declared.names()
    position = names.index if isinstance(names, range) else {name: at for at, name in enumerate(names)}.__getitem__
    try:
        return np.array([position(name) for name in given.names()], np.int64)  # type: ignore[arg-type]
    except (KeyError, ValueError):
        raise SpecError.at(binder.over.span, "this runs over indices that the variable does not have") from None
