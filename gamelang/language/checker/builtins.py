"""The built-in functions that mean the same in the model and in programs.

Each is an entry of `FUNCTIONS`: a function that checks the call's `Arguments` and returns its value. Those that exist
only in the model or only in programs are in the `functions` of that resolver.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from gamelang.language.checker import conversion, distributions, operators, ranges, sequences
from gamelang.language.checker.sequences import Table, Value, as_scalar, as_term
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
    """The loops of a generator, and what it gives in each round. A list is read as a generator of its entries.

    Attributes:
        loops: One for each `for`, outermost first.
        element: The variable of the last `for`; for a list, the index of the entry.
        key: The part before the colon in `key: value for …`, if there is one.
        value: The value.
        span: Where the value is written.
        over: What each loop runs over.
    """

    loops: tuple[Loop, ...]
    element: Value
    key: Value | None
    value: Value
    span: Span
    over: tuple[Table, ...]

    def scalar(self) -> Term:
        """Returns the value, which must be neither a list nor a distribution."""
        return as_scalar(self.value, self.span)

    def number(self) -> Term:
        """Returns the value, which must be a number."""
        return conversion.as_number(self.scalar(), self.span)


@dataclass(frozen=True)
class Arguments:
    """A call whose arguments are not checked yet, with methods that check them in the caller's scope."""

    call: tree.Call
    scope: "Scope"

    @property
    def span(self) -> Span:
        """Where the call is written."""
        return self.call.span

    def nodes(self, *counts: int) -> tuple[tree.Node, ...]:
        """Returns the arguments as syntax. Their number must be one of `counts`, and none may be named."""
        given = self.call.arguments
        if self.call.named:
            raise SpecError.at(self.call.named[0][0].span, f"`{self.call.function.text}` takes no named arguments")
        if len(given) not in counts:
            wanted = " or ".join(map(str, counts)) + (" argument" if counts == (1,) else " arguments")
            raise SpecError.at(self.span, f"`{self.call.function.text}` takes {wanted}, not {len(given)}")
        return given

    def numbers(self, count: int) -> list[Term]:
        """Checks that there are `count` arguments, and returns them as numbers of one type."""
        numbers = [conversion.as_number(self.scope.term(node), node.span) for node in self.nodes(count)]
        return sequences.unify(numbers, self.span, "the arguments")[1]

    def text(self, node: tree.Node) -> str:
        """Checks an argument that must be constant text, and returns the text."""
        term = self.scope.term(node)
        if not (isinstance(term, Const) and isinstance(term.type, Labels)):
            raise SpecError.at(node.span, "expected text in quotes")
        return str(term.type.values[int(term.value)])

    def elements(self, keyed: bool | None = False) -> Elements:
        """Checks a sole argument that is a generator or a list.

        Args:
            keyed: Whether it must have the form `key: value for …` (True), must not (False), or may (None).
        """
        (node,) = self.nodes(1)
        name = self.call.function.text
        has_key = isinstance(node, tree.Generator) and node.key is not None
        if keyed is not None and keyed != has_key:
            form = "a: weight for a in …" if keyed else "value for a in …"
            raise SpecError.at(node.span, f"`{name}` is written `{name}({form})`")
        if isinstance(node, tree.Generator):
            return self._generator(node)

        entries = self.scope.table(node)
        loop = build.loop(entries.count, node.span)
        index = sequences.Axis(entries.count, entries.low, entries.keys).key(loop.counter)
        return Elements((loop,), index, key=None, value=entries.at(loop.counter), span=node.span, over=(entries,))

    def _generator(self, node: tree.Generator) -> Elements:
        scope = self.scope
        loops = []
        over = []
        for binder, condition in node.clauses:
            entries = scope.table(binder.over)
            loop = build.loop(entries.count, binder.over.span)
            element = entries.at(loop.counter)
            scope = scope.with_name(binder.name, element)
            if condition is not None:
                loop.condition = scope.condition(condition)
            loops.append(loop)
            over.append(entries)
        key = scope.value(node.key) if node.key else None
        return Elements(tuple(loops), element, key, scope.value(node.value), node.value.span, tuple(over))


def _sum(arguments: Arguments) -> Value:
    elements = arguments.elements()
    return build.reduction("sum", elements.loops, terms.ZERO, elements.number(), arguments.span)


def _quantifier(operation: str, arguments: Arguments) -> Value:
    """Checks `any` or `all`."""
    elements = arguments.elements()
    condition = conversion.as_condition(elements.scalar(), elements.span)
    return build.reduction(operation, elements.loops, terms.ZERO, condition, arguments.span)


def _extreme(operation: str, arguments: Arguments) -> Value:
    """Checks `min` or `max`, of several numbers or of one list or generator."""
    count = len(arguments.call.arguments)
    if count != 1:
        return reduce(partial(build.op, operation), arguments.numbers(max(2, count)))
    elements = arguments.elements()
    value = elements.number()
    return build.reduction(f"arg{operation}", elements.loops, value, value, arguments.span)


def _best(operation: str, arguments: Arguments) -> Value:
    """Checks `argmin` or `argmax`."""
    elements = arguments.elements(keyed=None)
    if elements.key is None and len(elements.loops) > 1:
        raise SpecError.at(arguments.span, f"with several `for`s, say what to give: `{operation}(key: value for …)`")
    value = elements.number()
    key = as_scalar(elements.key or elements.element, arguments.span)
    return build.reduction(operation, elements.loops, key, value, arguments.span)


def _abs(arguments: Arguments) -> Value:
    (number,) = arguments.numbers(1)
    span = arguments.span
    result = build.bind(number, lambda x: build.op("max", x, as_scalar(operators.negate(x, span), span)))
    return result if result.type is REAL else build.op("max", result, terms.ZERO)  # only tightens the bounds


def _clamp(arguments: Arguments) -> Value:
    def checked(given: list[Term]) -> Term:
        value, low, high = given
        failure = build.fail(arguments.span, "the bounds are the wrong way round: ", low, " is above ", high)
        ordered = build.compare("<=", low, high, arguments.span)
        return build.guarded_by(ordered, build.op("min", high, build.op("max", low, value)), failure)

    return build.bind_all(arguments.numbers(3), checked)


def _rounding(name: str, arguments: Arguments) -> Value:
    """Checks `floor` or `ceil`, which give integers."""
    (number,) = arguments.numbers(1)
    span = arguments.span
    return number if number.type is INT else conversion.convert(build.function(name, number, span), INT, span)


def _real_function(name: str, domain: str, arguments: Arguments) -> Value:
    """Checks a function of one real. `domain` is how the argument must compare with 0, or "" if it may be anything."""
    (number,) = arguments.numbers(1)
    span = arguments.span

    def checked(x: Term) -> Term:
        defined = build.compare(domain, x, build.real(0), span) if domain else terms.TRUE
        failure = build.fail(span, f"`{name}` is not defined at ", x)
        return build.guarded_by(defined, build.function(name, x, span), failure)

    real = build.cast(number, REAL)
    return build.bind(real, checked) if domain else build.function(name, real, span)


def _len(arguments: Arguments) -> Value:
    (node,) = arguments.nodes(1)
    return arguments.scope.table(node).count


def _distribution(make: Callable[[Term, Span], Term], arguments: Arguments) -> Value:
    """Checks a distribution that has one parameter."""
    (node,) = arguments.nodes(1)
    return make(arguments.scope.term(node), node.span)


def _binomial(arguments: Arguments) -> Value:
    trials, chance = arguments.nodes(2)
    return distributions.binomial(arguments.scope.term(trials), arguments.scope.term(chance), trials.span, chance.span)


def _uniform(arguments: Arguments) -> Value:
    if len(arguments.call.arguments) == 2:
        raise continuous_draw_in_model("uniform(low, high)", arguments.span)
    (node,) = arguments.nodes(1)
    if arguments.scope.names.keys().isdisjoint(node.words()):  # a local name may hide a param
        ranges.refuse_continuous_draw(node, arguments.scope.module)
    elements = arguments.elements()
    value = as_term(elements.value, elements.span)
    return terms.Weighted(value.type, elements.loops, value, build.real(1), arguments.span, "uniform")


def continuous_draw_in_model(name: str, span: Span) -> SpecError:
    """Returns the error for a continuous distribution outside a program."""
    message = f"`{name}` is a continuous distribution, but every draw of the model has finitely many outcomes"
    hint = "use integers, as in `uniform(1..6)`, or a grid, as in `uniform((k + 0.5) / 100 for k in 0..99)`"
    return SpecError.at(span, message, hint)


def _weighted(rule: str, arguments: Arguments) -> Value:
    """Checks `weighted` or `softmax`."""
    elements = arguments.elements(keyed=True)
    key = as_term(elements.key or elements.element, arguments.span)
    weight = conversion.convert(elements.scalar(), REAL, elements.span)
    return terms.Weighted(key.type, elements.loops, key, weight, arguments.span, rule)


def _actions(arguments: Arguments) -> Value:
    resolver = arguments.scope.resolver
    return resolver.actions(resolver.seat_of(*arguments.nodes(1)), arguments.span)


def _table(arguments: Arguments) -> Value:
    """Checks `table("file.csv")`, which reads a matrix. Any headers become the keys of its rows and columns."""
    name = arguments.text(*arguments.nodes(1))
    domains = arguments.scope.resolver.domains
    try:
        matrix = read_matrix(arguments.scope.module.folder / name, [domain.values for domain in domains])
    except GamelangError as error:
        raise SpecError.at(arguments.span, str(error)) from None

    constants = sequences.Constants(REAL, matrix.values.shape, matrix.values.ravel())  # type: ignore[arg-type]
    rows = sequences.of_constants(constants, arguments.span)
    row_keys = _header_labels(matrix.rows, domains, seat=0, role=f"a row of {name}")
    column_keys = _header_labels(matrix.columns, domains, seat=1, role=f"a column of {name}")

    def row(position: Term) -> Value:
        return replace(sequences.as_table(rows.at(position), arguments.span), keys=column_keys)

    return Table(rows.count, row, keys=row_keys)


def _header_labels(headers: tuple[str, ...] | None, domains: list[Labels], seat: int, role: str) -> Labels | None:
    """Returns a table's headers as labels, spelt as the game spells them. The domain at `seat` has the last word."""
    if headers is None:
        return None
    labels = [label_of(header) for header in headers]
    find = label_finder(labels.copy())
    for domain in [*domains, *domains[seat : seat + 1]]:
        for label in domain.values:
            position = find(str(label))
            if position is not None:
                labels[position] = label
    return Labels(tuple(labels), role)


FUNCTIONS: dict[str, Callable[[Arguments], Value]] = {
    "abs": _abs,
    "actions": _actions,
    "all": partial(_quantifier, "all"),
    "any": partial(_quantifier, "any"),
    "argmax": partial(_best, "argmax"),
    "argmin": partial(_best, "argmin"),
    "bernoulli": partial(_distribution, distributions.bernoulli),
    "binomial": _binomial,
    "ceil": partial(_rounding, "ceil"),
    "clamp": _clamp,
    "cos": partial(_real_function, "cos", ""),
    "exp": partial(_real_function, "exp", ""),
    "floor": partial(_rounding, "floor"),
    "geometric": partial(_distribution, distributions.geometric),
    "len": _len,
    "log": partial(_real_function, "log", ">"),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "poisson": partial(_distribution, distributions.poisson),
    "sin": partial(_real_function, "sin", ""),
    "softmax": partial(_weighted, "softmax"),
    "sqrt": partial(_real_function, "sqrt", ">="),
    "sum": _sum,
    "table": _table,
    "uniform": _uniform,
    "weighted": partial(_weighted, "weighted"),
}
