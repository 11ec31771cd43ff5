"""Checks expressions: resolves their names, checks their types, and turns them into terms or tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gamelang.language.checker import conversion, distributions, observation, operators, ranges, sequences
from gamelang.language.checker.builtins import FUNCTIONS, Arguments, continuous_draw_in_model
from gamelang.language.checker.diagnostics import AlreadyReported
from gamelang.language.checker.lets import Let
from gamelang.language.checker.modules import Module, declare
from gamelang.language.checker.resolver import NameResolver, in_state, representative_terms
from gamelang.language.checker.sequences import Table, Value, as_scalar, as_term
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import Const, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL
from gamelang.language.syntax import tree
from gamelang.language.syntax.messages import SLASHES_HINT
from gamelang.support.errors import Span, SpecError, did_you_mean

_MOST_NODES_CHECKED = 3_000_000
_LARGEST_TERM = 3_000_000
_CONTINUOUS_DISTRIBUTIONS = ("beta", "gumbel", "normal")
_LIST_FUNCTIONS = ("sort", "project", "game_value", "row_strategy", "column_strategy")
# These names are common in specs, so a function of any file of the user's hides them.
_GIVING_WAY = (
    *_CONTINUOUS_DISTRIBUTIONS,
    *_LIST_FUNCTIONS,
    "poisson",
    "geometric",
    "has_goal",
    "by_action",
    "executed_probability",
)
_BUILT_IN_VALUES = ("true", "false", "other", "reward", "duration", "signal", "step", "episode", "horizon")
PROGRAM_FUNCTIONS = (
    *_CONTINUOUS_DISTRIBUTIONS,
    *_LIST_FUNCTIONS,
    "last",
    "recent",
    "payoff",
    "duration",
    "probability",
    "executed_probability",
    "by_action",
    "replay",
    "context",
    "states",
    "reward_bounds",
    "reward_scale",
    "best_rate",
    "stages_played",
    "continuation",
    "has_goal",
    "index",
)

Coercion = Callable[[Value, Span], Value]
"""Converts a value for its use. It is applied to each branch in turn, so that an error marks only the one at fault."""


def _unchanged(value: Value, span: Span) -> Value:
    return value


def _message_parts(value: Value, span: Span) -> list[str | Term]:
    """Returns how a run-time message shows a value: in full if it is a single value or a short tuple."""
    if isinstance(value, Term):
        return [as_scalar(value, span)]
    items = value.items() if value.count.bounds[1] <= terms.MOST_SHOWN else None
    if not items or not all(isinstance(item, Term) for item in items):
        return ["this value"]
    parts: list[str | Term] = ["(", as_scalar(items[0], span)]
    for item in items[1:]:
        parts += [", ", as_scalar(item, span)]
    return [*parts, ")"]


def _reads_input(value: Value) -> bool:
    """Returns whether a value reads something of the stage, such as the state, and not only locals and cells."""
    return any(isinstance(read, str) for term in representative_terms(value) for read in term.reads)


@dataclass(frozen=True)
class Scope:
    """The names that are visible at one place in the source, with methods that check an expression there.

    Attributes:
        resolver: Gives the game's names their meaning.
        module: The file that the expression is in.
        names: The local names: parameters, loop variables, and a program's memory and lets. A name whose declaration
            has an error maps to None.
        functions: A program's own functions.
    """

    resolver: NameResolver
    module: Module
    names: Mapping[str, Value | tree.Definition | None] = field(default_factory=dict)
    functions: Mapping[str, tree.Definition] = field(default_factory=dict)

    def with_names(self, names: Mapping[str, Value | None]) -> "Scope":
        """Returns a scope that also has these local names."""
        return replace(self, names={**self.names, **names})

    def with_name(self, name: tree.Name, value: Value) -> "Scope":
        """Returns a scope that also has a name that the source declares. A built-in name is an error."""
        if name.text != "_":
            declare(name, {})
        observation.note(name, value)
        return self.with_names({name.text: value})

    def term(self, node: tree.Node) -> Term:
        """Checks an expression that must be a single value, not a list or a distribution."""
        return as_scalar(self.value(node), node.span)

    def condition(self, node: tree.Node) -> Term:
        """Checks an expression that must be true or false."""
        value = self.value(node)
        if isinstance(value, Term) and value.random:
            hint = "or give each choice its chance, as in `{uniform([a, b]): 0.1, a: 0.9}`"
            raise SpecError.at(node.span, "this is a distribution, not a condition", sequences.HOW_TO_DRAW, hint)
        return conversion.as_condition(as_scalar(value, node.span), node.span)

    def integer(self, node: tree.Node) -> Term:
        """Checks an expression that must be an integer."""
        return conversion.convert(self.term(node), INT, node.span)

    def table(self, node: tree.Node) -> Table:
        """Checks an expression that must be a list, a range or a table."""
        return sequences.as_table(self.value(node), node.span)

    def read_at_other_stage(self, node: tree.Node, state: Term, read: Callable[["Scope"], Value]) -> Value:
        """Checks the argument of `next` or `last`, in which local names keep their present values.

        Args:
            node: The argument.
            state: The present state.
            read: Checks the argument in a scope that it is given.
        """
        words = node.words()
        local_values = {}
        for name in words:
            value = self.names.get(name)
            if isinstance(value, Term | Table) and all("memory" not in t.reads for t in representative_terms(value)):
                local_values[name] = value
        if local_values and local_values.keys() == words:
            hint = "name the variable itself, as in `next(queue[i])` or `last(other)`"
            raise SpecError.at(node.span, f"`{min(words)}` holds a value, which is the same at any stage", hint)

        present = build.new_local(state)
        pinned = {name: in_state(present, value) for name, value in local_values.items() if _reads_input(value)}

        def bind_present(body: Term) -> Term:
            return build.let(present, state, body) if present in body.reads else body

        return sequences.map_terms(read(self.with_names(pinned)), bind_present)

    def constant(self, value: Value, span: Span, what: str) -> Value:
        """Evaluates a value that must be a constant. An error calls it `what`, such as "the horizon"."""
        for term in representative_terms(value):
            as_scalar(term, span)
            for part in terms.walk(term):
                if isinstance(part, terms.Seen):
                    raise SpecError.at(span, f"{what} must be a constant, but it depends on `{part.span.text}`")
        if isinstance(value, Table):
            return value
        if value.reads:
            raise SpecError.at(span, f"{what} must be a constant")
        return folding.evaluate(value, span)

    def integer_constant(self, node: tree.Node, what: str) -> int:
        """Evaluates an expression that must be a constant integer. An error calls it `what`."""
        value = self.constant(self.integer(node), node.span, what)
        assert isinstance(value, Const)
        if abs(int(value.value)) >= 2**62:
            raise SpecError.at(node.span, f"{what} must be below 2^62")
        return int(value.value)

    def axes(self, binders: Sequence[tree.Binder]) -> list[sequences.Axis]:
        """Checks the indices of a declaration, and returns what each runs over."""
        return [sequences.axis_of(self.table(binder.over), binder.over.span) for binder in binders]

    def loop_over_entries(
        self, binders: Sequence[tree.Binder], axes: Sequence[sequences.Axis], span: Span
    ) -> tuple[terms.Loop, list[Term], "Scope"]:
        """Makes one loop over all the entries of an indexed declaration, in row-major order.

        Returns:
            The loop, the current entry's position along each axis, and a scope in which the indices name that entry.
        """
        total: Term = terms.ONE
        for axis in axes:
            total = build.op("*", total, axis.count, span)
        loop = build.loop(total, span)

        scope = self
        positions: list[Term] = []
        rest: Term = loop.counter
        for index, axis in reversed(list(enumerate(axes))):
            count = build.op("max", axis.count, terms.ONE)
            position = build.op("%", rest, count) if index else rest
            position.bounds = (0, max(0, axis.capacity - 1))
            rest = build.op("//", rest, count)
            positions.insert(0, position)
            scope = scope.with_name(binders[index].name, axis.key(position))
        return loop, positions, scope

    def value(self, node: tree.Node, coerce: Coercion = _unchanged) -> Value:
        """Checks any expression.

        Args:
            node: The expression.
            coerce: Converts the value, or each branch of an `if`, a `match` or a lottery, for its use.

        Raises:
            SpecError: At the first mistake in the expression.
        """
        self.resolver.nodes_checked += 1
        match node:
            case tree.Conditional():
                tests = [self.condition(condition) for condition, _ in node.branches]
                branches = [value for _, value in node.branches]
                result = self._branches(tests, branches, node.otherwise, node.span, coerce)
            case tree.Match():
                result = sequences.bind(self.value(node.subject), lambda subject: self._match(node, subject, coerce))
            case tree.Lottery():
                values = [as_term(self.value(value, coerce), value.span) for value, _ in node.chances]
                chances = [distributions.probability(self.term(chance), chance.span) for _, chance in node.chances]
                result = distributions.lottery(values, chances, node.span)
            case _:
                result = coerce(self._plain(node), node.span)
        if self.resolver.nodes_checked > _MOST_NODES_CHECKED or (
            isinstance(result, Term) and result.size > _LARGEST_TERM
        ):
            raise SpecError.at(node.span, sequences.TOO_LARGE)
        return result

    def _plain(self, node: tree.Node) -> Value:
        """Checks an expression that has no branches of its own."""
        match node:
            case tree.Literal(value=str() as text):
                return conversion.label(text, node.span)
            case tree.Literal(value=value):
                kind = {bool: BOOL, int: INT}.get(type(value), REAL)
                return Const(kind, value, node.span)  # type: ignore[arg-type]
            case tree.NumberRow(values=values):
                kind = INT if isinstance(values[0], int) else REAL
                return sequences.of_constants(sequences.Constants(kind, (len(values),), values), node.span)
            case tree.Name():
                return self._name(node)
            case tree.List():
                return sequences.of_items([self.value(item) for item in node.items], node.span)
            case tree.Range(low=low, high=tree.Node() as high):
                ranges.refuse_decimal_ends(node)
                return sequences.of_range(self.integer(low), self.integer(high), node.span)
            case tree.Index():
                return self.index(self.value(node.table), node)
            case tree.Call():
                return self._call(node)
            case tree.Unary(operator="not"):
                return build.negation(self.condition(node.operand))
            case tree.Unary(operator="-"):
                return operators.negate(self.value(node.operand), node.operand.span)
            case tree.Unary():
                return conversion.as_number(self.term(node.operand), node.operand.span)
            case tree.Logic(operands=operands):
                spans = [operand.span for operand in operands]
                return operators.logic(node.operators[0], [self.term(operand) for operand in operands], spans)
            case tree.Comparison():
                return self._comparison(self.value(node.operands[0]), node.operands, node.operators)
            case tree.Arithmetic():
                total = self.term(node.operands[0])
                span = node.operands[0].span
                for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                    total = operators.arithmetic(operator, total, self.term(operand), span, operand.span)
                    span = span.to(operand.span)
                return total
            case tree.Alternatives():
                raise SpecError.at(node.span, "`|` is only for the patterns of a `match`", "write `or`")
        raise SpecError.at(node.span, "this cannot be used as a value here")

    def index(self, value: Value, node: tree.Index) -> Value:
        """Checks `value[node.index]`, where `value` is what `node.table` stands for."""
        if isinstance(value, Term):
            if value.type is NEVER:
                return value
            raise SpecError.at(node.table.span, f"this is {value.type}, so it cannot be indexed")
        return sequences.index_table(value, self.term(node.index), node.index.span, self.resolver.position_of_label)

    # Names

    def let(self, definition: tree.Definition) -> Let:
        """Returns the `Let` of a definition that is written in this scope, creating it on first use."""
        if definition not in self.resolver.lets:
            self.resolver.lets[definition] = Let(definition, self)
        return self.resolver.lets[definition]

    def _let_in(self, module: Module, definition: tree.Definition) -> Let:
        return self.resolver.lets.get(definition) or Scope(self.resolver, module).let(definition)

    def _visible_modules(self) -> Iterator[Module]:
        """Yields this file and its imports, then the spec and its imports."""
        yield from self.module.with_imports()
        yield from self.resolver.root.with_imports() if self.resolver.root else ()

    def _name(self, node: tree.Name) -> Value:
        value = self.find(node)
        if value is not None:
            return value
        if node.text in FUNCTIONS or any(node.text in module.functions for module in self._visible_modules()):
            raise SpecError.at(node.span, f"`{node.text}` is a function", f"call it: `{node.text}(…)`")
        if any(node.text in module.programs for module in self._visible_modules()):
            raise SpecError.at(node.span, f"`{node.text}` is a program, not a value")
        known = [*self.names, *self.resolver.names(), *self.resolver.labels, *_BUILT_IN_VALUES]
        known += [name for module in self._visible_modules() for name in module.values]
        raise SpecError.at(node.span, f"unknown name `{node.text}`", advice_on_name(node, known))

    def find(self, node: tree.Name) -> Value | None:
        """Returns the value of a name, or None if it has none.

        It tries local names, this file's definitions, the game's variables, labels, and other files, in that order.
        """
        value = self._look_up(node)
        if value is not None:
            observation.note(node, value)
        return value

    def _look_up(self, node: tree.Name) -> Value | None:
        text = node.text
        if text in self.names and text != "_":
            local = self.names[text]
            if local is None:
                raise AlreadyReported
            return self.resolver.lets[local].value(node.span) if isinstance(local, tree.Definition) else local

        root = self.resolver.root
        in_spec = root.values.get(text) if root else None
        own = self.module.values.get(text)
        # An imported file's param gives way to the spec's, so that its programs fit the game that they are used in.
        if own and own.kind == "param" and root and in_spec:
            return self._let_in(root, in_spec).value(node.span)
        if own:
            return self._let_in(self.module, own).value(node.span)

        if text in self.resolver.failed:
            raise AlreadyReported
        variable = self.resolver.variable(node)
        if variable is not None:
            return variable
        if text in self.resolver.labels:
            return conversion.label(text, node.span)
        for module in self._visible_modules():
            if text in module.values:
                return self._let_in(module, module.values[text]).value(node.span)
        return None

    def _call(self, node: tree.Call) -> Value:
        name = node.function.text
        arguments = Arguments(node, self)
        built_in = self.resolver.functions.get(name) or FUNCTIONS.get(name)
        # As a rule, only a function of this file can hide a built-in one.
        gives_way = built_in is None or (name in _GIVING_WAY and self._is_in_users_file())
        let = self._find_function(name, self._visible_modules() if gives_way else [self.module])
        if let:
            return let.call([self.value(argument) for argument in arguments.nodes(len(let.formals))], node.span)
        if built_in:
            return built_in(arguments)

        if name in _CONTINUOUS_DISTRIBUTIONS:
            raise continuous_draw_in_model(name, node.span)
        if name in PROGRAM_FUNCTIONS:
            raise SpecError.at(node.function.span, f"`{name}` is for programs; the model cannot use it")
        known = [*FUNCTIONS, *self.resolver.functions, *self.functions]
        known += [function for module in self._visible_modules() for function in module.functions]
        if any(name in module.programs for module in self._visible_modules()):
            hint = (
                f"a call must be a program's whole body, as in `strategy mine = {name}(…)`; share a formula with `let`"
            )
            raise SpecError.at(node.function.span, f"`{name}` is a program, not a function", hint)
        is_value = name in self.names or name in self.module.values
        hint = "a table is indexed with `[…]`" if is_value else did_you_mean(name, known)
        raise SpecError.at(node.function.span, f"unknown function `{name}`", hint)

    def _is_in_users_file(self) -> bool:
        root = self.resolver.root
        return root is not None and self.module in root.with_imports() and not self.module.is_bundled

    def _find_function(self, name: str, modules: Iterable[Module]) -> Let | None:
        if name in self.functions:
            return self.resolver.lets[self.functions[name]]
        for module in modules:
            if name in module.functions:
                return self._let_in(module, module.functions[name])
        return None

    # Comparisons and branches

    def _comparison(self, left: Value, nodes: Sequence[tree.Node], symbols: Sequence[str]) -> Value:
        """Checks a chain of comparisons whose first operand is `left`. `a < b < c` means `a < b and b < c`."""
        left_span = nodes[0].span
        right_span = nodes[1].span
        right = self.value(nodes[1])
        if len(symbols) == 1:
            return self._compare(symbols[0], left, right, left_span, right_span)

        def chain(middle: Value) -> Value:
            first = self._compare(symbols[0], left, middle, left_span, right_span)
            rest = as_scalar(self._comparison(middle, nodes[1:], symbols[1:]), right_span)
            return build.all_of([first, rest])

        return sequences.bind(right, chain)

    def _compare(self, symbol: str, left: Value, right: Value, left_span: Span, right_span: Span) -> Term:
        if symbol in ("in", "not in"):
            among = sequences.as_table(right, right_span)
            is_member = sequences.bind(left, lambda value: operators.member(value, among, left_span, right_span))
            test = as_scalar(is_member, left_span)
        elif symbol in ("==", "!="):
            test = operators.equal(left, right, left_span, right_span)
            if symbol == "==" and isinstance(left, Term) and isinstance(right, Term):
                test = self.resolver.equality(left, right, test, left_span.to(right_span))
        else:
            left = as_scalar(left, left_span)
            right = as_scalar(right, right_span)
            test = operators.inequality(symbol, left, right, left_span, right_span)
        return build.negation(test) if symbol in ("not in", "!=") else test

    def _branches(
        self, tests: list[Term], nodes: Sequence[tree.Node], otherwise: tree.Node | Term, span: Span, coerce: Coercion
    ) -> Value:
        """Checks the branches of an `if` or a `match`, given the condition of each."""
        cases, last = build.live_branches(list(zip(tests, nodes, strict=True)), otherwise)
        taken = {last, *(node for _, node in cases)}
        for node in (*nodes, otherwise):
            if node not in taken and isinstance(node, tree.Node):
                self.value(node)  # a branch that these params rule out must still make sense
        values = [(test, self.value(node, coerce)) for test, node in cases]  # type: ignore[arg-type]
        return sequences.branch(values, last if isinstance(last, Term) else self.value(last, coerce), span)

    def _match(self, node: tree.Match, subject: Value, coerce: Coercion) -> Value:
        span = node.subject.span
        tests = [self._fits(subject, pattern, span) for pattern, _ in node.arms]
        shown = _message_parts(subject, span)
        failure = build.fail(span, "no arm of this `match` fits ", *shown, hint="add an arm for it, or `_ -> …`")
        return self._branches(tests, [value for _, value in node.arms], failure, node.span, coerce)

    def _fits(self, subject: Value, pattern: tree.Node, span: Span) -> Term:
        """Returns the condition that the subject of a `match`, written at `span`, fits a pattern."""
        match pattern:
            case tree.Name(text="_"):
                return terms.TRUE
            case tree.Alternatives():
                return build.any_of([self._fits(subject, each, span) for each in pattern.patterns])
            case tree.Range():
                return operators.member(subject, self.table(pattern), span, pattern.span)
            case tree.List(items=items):
                count = terms.integer(len(items))
                if isinstance(subject, Term) or not subject.count.bounds[0] <= len(items) <= subject.count.bounds[1]:
                    size = 1 if isinstance(subject, Term) else subject.count.bounds[1]
                    raise SpecError.at(pattern.span, f"this pattern has {len(items)} parts, but the value has {size}")
                parts = [self._fits(subject.at(terms.integer(at)), item, span) for at, item in enumerate(items)]
                return build.all_of([build.compare("==", subject.count, count), *parts])
        return operators.equal(subject, self.value(pattern), span, pattern.span)


def advice_on_name(name: tree.Name, known: Iterable[str]) -> str:
    """Returns what was probably meant by an unknown name, or "" if there is no telling."""
    if name.text.lower() in ("inf", "infinity"):
        return "every number and range is finite; give a large bound"
    before = name.span.source.text[max(0, name.span.start - len("// ")) : name.span.start]
    comment_hint = SLASHES_HINT if before.rstrip().endswith("//") else ""
    return did_you_mean(name.text, known) or comment_hint
