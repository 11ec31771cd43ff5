"""The built-in functions that mean the same in the model and in programs. Each is one entry of `FUNCTIONS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from gamelang.language.checker import conversion, distributions, operators, ranges, sequences
from gamelang.language.checker.sequences import Table, Value, single, sure
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Const, Loop, Term
from gamelang.language.ir.types import INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import GamelangError, Span, SpecError
from gamelang.tables.cells import label_finder, label_of
from gamelang.tables.matrix import read_matrix

if TYPE_CHECKING:
    from gamelang.language.checker.expressions import Scope


@dataclass(frozen=True)
class Elements:
    """What a generator, or a list in its place, runs over."""

    loops: tuple[Loop, ...]
    element: Value  # of the last `for`
    key: Value | None
    value: Value
    span: Span  # of the value


@dataclass(frozen=True)
class Arguments:
    call: tree.Call
    scope: "Scope"

    @property
    def span(self) -> Span:
        return self.call.span

    def nodes(self, *counts: int) -> tuple[tree.Node, ...]:
        given = self.call.arguments
        if self.call.named:
            raise SpecError.at(self.call.named[0][0].span, f"`{self.call.function.text}` takes no named arguments")
        if len(given) not in counts:
            wanted = " or ".join(map(str, counts)) + (" argument" if counts == (1,) else " arguments")
            raise SpecError.at(self.span, f"`{self.call.function.text}` takes {wanted}, not {len(given)}")
        return given

    def numbers(self, count: int) -> list[Term]:
        """The arguments, as numbers of one type."""
        numbers = [conversion.number(self.scope.term(node), node.span) for node in self.nodes(count)]
        return sequences.unified(numbers, self.span, "the arguments")[1]

    def text(self, node: tree.Node) -> str:
        term = self.scope.term(node)
        if not (isinstance(term, Const) and isinstance(term.type, Labels)):
            raise SpecError.at(node.span, "expected text in quotes")
        return str(term.type.values[int(term.value)])

    def elements(self, keyed: bool | None = False) -> Elements:
        """`keyed` says whether the generator has the form `key: value`; None allows either."""
        (node,) = self.nodes(1)
        name = self.call.function.text
        if keyed is not None and keyed != (isinstance(node, tree.Generator) and node.key is not None):
            form = "a: weight for a in …" if keyed else "value for a in …"
            raise SpecError.at(node.span, f"`{name}` is written `{name}({form})`")
        if not isinstance(node, tree.Generator):
            entries = sequences.table(self.scope.value(node), node.span)
            loop = build.loop(entries.count, node.span)
            index = sequences.Axis(entries.count, entries.low, entries.keys).key(loop.counter)
            return Elements((loop,), index, None, entries.at(loop.counter), node.span)
        scope, loops = self.scope, []
        for binder, condition in node.clauses:
            entries = sequences.table(scope.value(binder.over), binder.over.span)
            loops.append(build.loop(entries.count, binder.over.span))
            element = entries.at(loops[-1].counter)
            scope = scope.having(binder.name, element)
            if condition is not None:
                loops[-1].condition = scope.condition(condition)
        return Elements(
            tuple(loops), element, scope.value(node.key) if node.key else None, scope.value(node.value), node.value.span
        )


def _sum(arguments: Arguments) -> Value:
    each = arguments.elements()
    value = conversion.number(sure(each.value, each.span), each.span)
    return build.reduced("sum", each.loops, terms.ZERO, value, arguments.span)


def _quantifier(operation: str, arguments: Arguments) -> Value:
    each = arguments.elements()
    value = conversion.condition(sure(each.value, each.span), each.span)
    return build.reduced(operation, each.loops, terms.ZERO, value, arguments.span)


def _extreme(operation: str, arguments: Arguments) -> Value:
    count = len(arguments.call.arguments)
    if count != 1:
        return reduce(lambda left, right: build.op(operation, left, right), arguments.numbers(max(2, count)))
    each = arguments.elements()
    value = conversion.number(sure(each.value, each.span), each.span)
    return build.reduced(f"arg{operation}", each.loops, value, value, arguments.span)


def _best(operation: str, arguments: Arguments) -> Value:
    each = arguments.elements(keyed=None)
    if each.key is None and len(each.loops) > 1:
        raise SpecError.at(arguments.span, f"with several `for`s, say what to give: `{operation}(key: value for …)`")
    value = conversion.number(sure(each.value, each.span), each.span)
    return build.reduced(operation, each.loops, sure(each.key or each.element, arguments.span), value, arguments.span)


def _abs(arguments: Arguments) -> Value:
    (number,) = arguments.numbers(1)
    span = arguments.span
    result = build.bind(number, lambda x: build.op("max", x, sure(operators.negated(x, span), span)))
    return result if result.type is REAL else build.op("max", result, terms.ZERO)  # only tightens the bounds


def _clamp(arguments: Arguments) -> Value:
    def checked(given: list[Term]) -> Term:
        value, low, high = given
        failure = build.fail(arguments.span, "the bounds are the wrong way round: ", low, " is above ", high)
        ordered = build.compare("<=", low, high, arguments.span)
        return build.provided(ordered, build.op("min", high, build.op("max", low, value)), failure)

    return build.bind_all(arguments.numbers(3), checked)


def _rounding(name: str, arguments: Arguments) -> Value:
    (number,) = arguments.numbers(1)
    span = arguments.span
    return number if number.type is INT else conversion.converted(build.function(name, number, span), INT, span)


def _real_function(name: str, domain: str, arguments: Arguments) -> Value:
    """`domain` is how the argument must compare with 0, if it must."""
    span = arguments.span

    def checked(x: Term) -> Term:
        defined = build.compare(domain, x, build.real(0), span) if domain else terms.TRUE
        return build.provided(
            defined, build.function(name, x, span), build.fail(span, f"`{name}` is not defined at ", x)
        )

    return build.bind(build.cast(arguments.numbers(1)[0], REAL), checked)


def _len(arguments: Arguments) -> Value:
    (node,) = arguments.nodes(1)
    return sequences.table(arguments.scope.value(node), node.span).count


def _bernoulli(arguments: Arguments) -> Value:
    (node,) = arguments.nodes(1)
    return distributions.bernoulli(arguments.scope.term(node), node.span)


def _binomial(arguments: Arguments) -> Value:
    trials, chance = arguments.nodes(2)
    return distributions.binomial(arguments.scope.term(trials), arguments.scope.term(chance), trials.span, chance.span)


def _uniform(arguments: Arguments) -> Value:
    (node,) = arguments.nodes(1)
    if arguments.scope.names.keys().isdisjoint(node.words()):  # a local name may hide a param
        ranges.refuse_continuous_draw(node, arguments.scope.module)
    each = arguments.elements()
    value = single(each.value, each.span)
    return terms.Weighted(value.type, each.loops, value, build.real(1), arguments.span, "uniform")


def _weighted(rule: str, arguments: Arguments) -> Value:
    each = arguments.elements(keyed=True)
    key = single(each.key or each.element, arguments.span)
    weight = conversion.converted(sure(each.value, each.span), REAL, each.span)
    return terms.Weighted(key.type, each.loops, key, weight, arguments.span, rule)


def _actions(arguments: Arguments) -> Value:
    world = arguments.scope.world
    return world.actions(world.seat_of(*arguments.nodes(1)), arguments.span)


def _table(arguments: Arguments) -> Value:
    name = arguments.text(*arguments.nodes(1))
    try:
        declared = [domain.values for domain in arguments.scope.world.domains]
        matrix = read_matrix(arguments.scope.module.folder / name, declared)
    except GamelangError as error:
        raise SpecError.at(arguments.span, str(error)) from None

    def keys(headers: tuple[str, ...] | None, seat: int) -> Labels | None:
        """The headers, spelt as the game spells them."""
        if headers is None:
            return None
        values = [label_of(header) for header in headers]
        find, domains = label_finder(values.copy()), arguments.scope.world.domains
        for label in [label for domain in [*domains, *domains[seat : seat + 1]] for label in domain.values]:
            if (position := find(str(label))) is not None:
                values[position] = label
        return Labels(tuple(values), f"a {('row', 'column')[seat]} of {name}")

    constants = sequences.Constants(REAL, matrix.values.shape, matrix.values.ravel())  # type: ignore[arg-type]
    rows, columns = sequences.of_constants(constants, arguments.span), keys(matrix.columns, 1)

    def row(position: Term) -> Value:
        return replace(sequences.table(rows.at(position), arguments.span), keys=columns)

    return Table(rows.count, row, keys=keys(matrix.rows, 0))


FUNCTIONS: dict[str, Callable[[Arguments], Value]] = {
    "abs": _abs,
    "actions": _actions,
    "all": partial(_quantifier, "all"),
    "any": partial(_quantifier, "any"),
    "argmax": partial(_best, "argmax"),
    "argmin": partial(_best, "argmin"),
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "ceil": partial(_rounding, "ceil"),
    "clamp": _clamp,
    "cos": partial(_real_function, "cos", ""),
    "exp": partial(_real_function, "exp", ""),
    "floor": partial(_rounding, "floor"),
    "len": _len,
    "log": partial(_real_function, "log", ">"),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "sin": partial(_real_function, "sin", ""),
    "softmax": partial(_weighted, "softmax"),
    "sqrt": partial(_real_function, "sqrt", ">="),
    "sum": _sum,
    "table": _table,
    "uniform": _uniform,
    "weighted": partial(_weighted, "weighted"),
}
