"""Checks expressions: resolves their names, and turns them into terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gamelang.language.checker import conversion, distributions, operators, ranges, sequences
from gamelang.language.checker.builtins import FUNCTIONS, Arguments
from gamelang.language.checker.lets import Let
from gamelang.language.checker.modules import Module, declare
from gamelang.language.checker.resolver import NameResolver, in_state, sample
from gamelang.language.checker.sequences import Table, Value, single, sure
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import Const, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError, did_you_mean

_MOST_EFFORT = 3_000_000
_LARGEST_TERM = 3_000_000
PROGRAM_FUNCTIONS = (
    "last",
    "recent",
    "payoff",
    "duration",
    "probability",
    "replay",
    "states",
    "reward_bounds",
    "reward_scale",
    "best_rate",
    "stages_played",
)

Leaf = Callable[[Value, Span], Value]
"""Fits a value to the place that it is for. It reaches into branches, so that an error marks only the one at fault."""


def _as_it_is(value: Value, span: Span) -> Value:
    return value


@dataclass(frozen=True)
class Scope:
    world: NameResolver
    module: Module
    names: Mapping[str, Value | tree.Definition] = field(default_factory=dict)
    functions: Mapping[str, tree.Definition] = field(default_factory=dict)

    def with_names(self, names: Mapping[str, Value]) -> "Scope":
        return replace(self, names={**self.names, **names})

    def having(self, name: tree.Name, value: Value) -> "Scope":
        if name.text != "_":
            declare(name, {})
        return self.with_names({name.text: value})

    def term(self, node: tree.Node) -> Term:
        return sure(self.value(node), node.span)

    def condition(self, node: tree.Node) -> Term:
        return conversion.condition(self.term(node), node.span)

    def elsewhere(self, node: tree.Node, state: Term, read: Callable[["Scope"], Value]) -> Value:
        """What `read` makes of the argument of `next` or `last`. Local names keep the values they have in `state`."""
        words = node.words()
        local = {
            name: value
            for name in words
            if isinstance(value := self.names.get(name), Term | Table)
            and all("memory" not in term.reads for term in sample(value))
        }
        if local and local.keys() == words:
            hint = "name the variable itself, as in `next(queue[i])` or `last(other)`"
            raise SpecError.at(node.span, f"`{min(words)}` holds a value, which is the same at any stage", hint)
        here = build.named(state)
        pinned = {
            name: in_state(here, value)
            for name, value in local.items()
            if any(isinstance(each, str) for term in sample(value) for each in term.reads)
        }
        result = read(self.with_names(pinned))
        return sequences.wrapped(result, lambda body: build.let(here, state, body) if here in body.reads else body)

    def constant(self, value: Value, span: Span, what: str) -> Value:
        for term in sample(value):
            sure(term, span)
            if culprit := next((each for each in terms.walk(term) if isinstance(each, terms.Seen)), None):
                raise SpecError.at(span, f"{what} must be a constant, but it depends on `{culprit.span.text}`")
        if isinstance(value, Table):
            return value
        if value.reads:
            raise SpecError.at(span, f"{what} must be a constant")
        return folding.needed(value, span)

    def whole_constant(self, node: tree.Node, what: str) -> int:
        value = self.constant(conversion.converted(self.term(node), INT, node.span), node.span, what)
        assert isinstance(value, Const)
        if abs(int(value.value)) >= 2**62:
            raise SpecError.at(node.span, f"{what} must be below 2^62")
        return int(value.value)

    def axes(self, binders: Sequence[tree.Binder]) -> list[sequences.Axis]:
        return [
            sequences.axis(sequences.table(self.value(each.over), each.over.span), each.over.span) for each in binders
        ]

    def each_entry(
        self, binders: Sequence[tree.Binder], axes: Sequence[sequences.Axis], span: Span
    ) -> tuple[terms.Loop, list[Term], "Scope"]:
        """One loop over all the entries of a declaration: with the position on each axis, and the indices bound."""
        total: Term = terms.ONE
        for axis in axes:
            total = build.op("*", total, axis.count, span)
        loop = build.loop(total, span)
        scope, positions = self, list[Term]()
        rest: Term = loop.counter
        for index, axis in reversed(list(enumerate(axes))):
            count = build.op("max", axis.count, terms.ONE)
            position = build.op("%", rest, count) if index else rest
            position.bounds = (0, max(0, axis.capacity - 1))
            rest = build.op("//", rest, count)
            positions.insert(0, position)
            scope = scope.having(binders[index].name, axis.key(position))
        return loop, positions, scope

    def value(self, node: tree.Node, leaf: Leaf = _as_it_is) -> Value:
        self.world.effort += 1
        match node:
            case tree.Conditional():
                tests = [self.condition(condition) for condition, _ in node.branches]
                result = self._branches(tests, [value for _, value in node.branches], node.otherwise, node.span, leaf)
            case tree.Match():
                result = sequences.bound(self.value(node.subject), lambda subject: self._match(node, subject, leaf))
            case tree.Lottery():
                values = [single(self.value(value, leaf), value.span) for value, _ in node.chances]
                chances = [distributions.probability(self.term(chance), chance.span) for _, chance in node.chances]
                result = distributions.lottery(values, chances, node.span)
            case _:
                result = leaf(self._plain(node), node.span)
        if self.world.effort > _MOST_EFFORT or (isinstance(result, Term) and result.size > _LARGEST_TERM):
            raise SpecError.at(node.span, sequences.TOO_LARGE)
        return result

    def _plain(self, node: tree.Node) -> Value:
        match node:
            case tree.Literal(value=str() as text):
                return conversion.label(text, node.span)
            case tree.Literal(value=value):
                return Const({bool: BOOL, int: INT}.get(type(value), REAL), value, node.span)  # type: ignore[arg-type]
            case tree.NumberRow(values=values):
                kind = INT if isinstance(values[0], int) else REAL
                return sequences.of_constants(sequences.Constants(kind, (len(values),), values), node.span)
            case tree.Name():
                return self._name(node)
            case tree.List():
                return sequences.of_items([self.value(item) for item in node.items], node.span)
            case tree.Range(low=low, high=tree.Node() as high):
                ranges.refuse_decimal_ends(node)
                first, last = (conversion.converted(self.term(end), INT, end.span) for end in (low, high))
                return sequences.of_range(first, last, node.span)
            case tree.Index():
                return self.indexed(self.value(node.table), node)
            case tree.Call():
                return self._call(node)
            case tree.Unary(operator="not"):
                return build.negation(self.condition(node.operand))
            case tree.Unary(operator="-"):
                return operators.negated(self.value(node.operand), node.operand.span)
            case tree.Unary():
                return conversion.number(self.term(node.operand), node.operand.span)
            case tree.Logic(operands=operands):
                return operators.logic(
                    node.operators[0], list(map(self.term, operands)), [each.span for each in operands]
                )
            case tree.Comparison():
                return self._comparison(self.value(node.operands[0]), node.operands, node.operators)
            case tree.Arithmetic():
                total, span = self.term(node.operands[0]), node.operands[0].span
                for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                    total = operators.arithmetic(operator, total, self.term(operand), span, operand.span)
                    span = span.to(operand.span)
                return total
            case tree.Alternatives():
                raise SpecError.at(node.span, "`|` is only for the patterns of a `match`", "write `or`")
        raise SpecError.at(node.span, "this cannot be used as a value here")

    def indexed(self, value: Value, node: tree.Index) -> Value:
        if isinstance(value, Term):
            if value.type is NEVER:
                return value
            raise SpecError.at(node.table.span, f"this is {value.type}, so it cannot be indexed")
        return sequences.indexed(value, self.term(node.index), node.index.span, self.world.position_of_label)

    # Names

    def let(self, definition: tree.Definition) -> Let:
        """A definition, which must have been made in this scope."""
        if definition not in self.world.lets:
            self.world.lets[definition] = Let(definition, self)
        return self.world.lets[definition]

    def _let_in(self, module: Module, definition: tree.Definition) -> Let:
        return self.world.lets.get(definition) or Scope(self.world, module).let(definition)

    def _far_modules(self) -> Iterator[Module]:
        yield from self.module.with_imports()
        yield from self.world.root.with_imports() if self.world.root else ()

    def _name(self, node: tree.Name) -> Value:
        if (value := self.find(node)) is not None:
            return value
        if node.text in FUNCTIONS or any(node.text in module.functions for module in self._far_modules()):
            raise SpecError.at(node.span, f"`{node.text}` is a function", f"call it: `{node.text}(…)`")
        if any(node.text in module.programs for module in self._far_modules()):
            raise SpecError.at(node.span, f"`{node.text}` is a program, not a value")
        known = [*self.names, *self.world.names(), *self.world.labels, *self.module.values, "true", "false"]
        raise SpecError.at(node.span, f"unknown name `{node.text}`", did_you_mean(node.text, known))

    def find(self, node: tree.Name) -> Value | None:
        text, root = node.text, self.world.root
        if text in self.names and text != "_":
            found = self.names[text]
            return self.world.lets[found].value(node.span) if isinstance(found, tree.Definition) else found
        own = self.module.values.get(text)
        # An imported file's param gives way to the spec's, so that its programs fit the game that they are used in.
        if own and own.kind == "param" and root and text in root.values:
            return self._let_in(root, root.values[text]).value(node.span)
        if own:
            return self._let_in(self.module, own).value(node.span)
        if (variable := self.world.variable(node)) is not None:
            return variable
        if text in self.world.labels and not (root and text in root.values and self.module is root):
            return conversion.label(text, node.span)
        home = next((module for module in self._far_modules() if text in module.values), None)
        return self._let_in(home, home.values[text]).value(node.span) if home else None

    def _call(self, node: tree.Call) -> Value:
        name, arguments = node.function.text, Arguments(node, self)
        built_in = self.world.functions.get(name) or FUNCTIONS.get(name)
        homes = [self.module] if built_in else self._far_modules()
        if name in self.functions:
            let = self.world.lets[self.functions[name]]
        elif home := next((module for module in homes if name in module.functions), None):
            let = self._let_in(home, home.functions[name])
        elif built_in:
            return built_in(arguments)
        elif name in PROGRAM_FUNCTIONS:
            raise SpecError.at(node.function.span, f"`{name}` is for programs; the model cannot use it")
        else:
            known = [*FUNCTIONS, *self.world.functions, *self.module.functions, *self.functions]
            is_value = name in self.names or name in self.module.values
            hint = "a table is indexed with `[…]`" if is_value else did_you_mean(name, known)
            raise SpecError.at(node.function.span, f"unknown function `{name}`", hint)
        return let.call([self.value(argument) for argument in arguments.nodes(len(let.formals))], node.span)

    # Comparisons and branches

    def _comparison(self, left: Value, nodes: Sequence[tree.Node], operators_: Sequence[str]) -> Value:
        """`a < b < c` is `a < b and b < c`."""
        operator, spans = operators_[0], (nodes[0].span, nodes[1].span)

        def with_right(right: Value) -> Value:
            if operator in ("in", "not in"):
                among = sequences.table(right, spans[1])
                test = sure(sequences.bound(left, lambda value: operators.member(value, among, *spans)), spans[0])
            elif operator in ("==", "!="):
                test = operators.equal(left, right, *spans)
                if operator == "==" and isinstance(left, Term) and isinstance(right, Term):
                    test = self.world.equality(left, right, test, spans[0].to(spans[1]))
            else:
                test = operators.ordered(operator, sure(left, spans[0]), sure(right, spans[1]), *spans)
            test = build.negation(test) if operator in ("not in", "!=") else test
            if len(operators_) == 1:
                return test
            return build.all_of([test, sure(self._comparison(right, nodes[1:], operators_[1:]), spans[1])])

        right = self.value(nodes[1])
        return with_right(right) if len(operators_) == 1 else sequences.bound(right, with_right)

    def _branches(
        self, tests: list[Term], nodes: Sequence[tree.Node], otherwise: tree.Node | Term, span: Span, leaf: Leaf
    ) -> Value:
        cases, last = build.live(list(zip(tests, nodes, strict=True)), otherwise)
        taken = {last, *(node for _, node in cases)}
        for node in (*nodes, otherwise):
            if node not in taken and isinstance(node, tree.Node):
                self.value(node)  # a branch that these params rule out must still make sense
        values = [(test, self.value(node, leaf)) for test, node in cases]  # type: ignore[arg-type]
        return sequences.branch(values, last if isinstance(last, Term) else self.value(last, leaf), span)

    def _match(self, node: tree.Match, subject: Value, leaf: Leaf) -> Value:
        span = node.subject.span
        tests = [self._fits(subject, pattern, span) for pattern, _ in node.arms]
        parts: list[str | Term] = [sure(subject, span)] if isinstance(subject, Term) else ["this value"]
        items = subject.items() if isinstance(subject, Table) and subject.count.bounds[1] <= terms.MOST_SHOWN else None
        if items and all(isinstance(item, Term) for item in items):
            parts = ["(", *[part for item in items for part in (", ", sure(item, span))][1:], ")"]
        failure = build.fail(span, "no arm of this `match` fits ", *parts, hint="add an arm for it, or `_ -> …`")
        return self._branches(tests, [value for _, value in node.arms], failure, node.span, leaf)

    def _fits(self, subject: Value, pattern: tree.Node, span: Span) -> Term:
        match pattern:
            case tree.Name(text="_"):
                return terms.TRUE
            case tree.Alternatives():
                return build.any_of([self._fits(subject, each, span) for each in pattern.patterns])
            case tree.Range():
                return operators.member(subject, sequences.table(self.value(pattern), pattern.span), span, pattern.span)
            case tree.List(items=items):
                count = terms.integer(len(items))
                if isinstance(subject, Term) or not subject.count.bounds[0] <= len(items) <= subject.count.bounds[1]:
                    size = 1 if isinstance(subject, Term) else subject.count.bounds[1]
                    raise SpecError.at(pattern.span, f"this pattern has {len(items)} parts, but the value has {size}")
                parts = [self._fits(subject.at(terms.integer(at)), item, span) for at, item in enumerate(items)]
                return build.all_of([build.compare("==", subject.count, count), *parts])
        return operators.equal(subject, self.value(pattern), span, pattern.span)
