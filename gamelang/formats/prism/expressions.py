"""Checks the types of PRISM's expressions, and writes them as .game source with the lets and params that they use."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from gamelang.formats import source
from gamelang.formats.prism.marks import Marks
from gamelang.formats.prism.model import Definition, Model
from gamelang.language.checker.model_resolver import ModelResolver
from gamelang.language.checker.modules import load_module
from gamelang.language.ir.terms import Const
from gamelang.language.syntax.foreign import Node
from gamelang.support.errors import Span, SpecError, did_you_mean

# How tightly each form of .game binds.
CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)

_TYPE_NAMES = {"int": "an integer", "double": "a number", "bool": "true or false"}
_ARITIES = {"floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2, "min": None, "max": None}


class Code(NamedTuple):
    """An expression in .game source.

    Attributes:
        text: The source, with marks.
        binding: How tightly its outermost operator binds.
        type: Its type in PRISM: "int", "double" or "bool".
        varies: Whether it reads the state.
    """

    text: str
    binding: int
    type: str = "bool"
    varies: bool = True

    def within(self, binding: int) -> str:
        """Returns the text, in parentheses if it binds less tightly than `binding`."""
        return self.text if self.binding >= binding else f"({self.text})"


def all_of(conditions: Iterable[Code]) -> Code:
    """Joins conditions with `and`."""
    return _joined(list(conditions), "and", AND, "true")


def any_of(conditions: Iterable[Code]) -> Code:
    """Joins conditions with `or`."""
    return _joined(list(conditions), "or", OR, "false")


def negation(condition: Code) -> Code:
    """Returns `not condition`."""
    return Code(f"not {condition.within(NOT)}", NOT, varies=condition.varies)


def _joined(conditions: list[Code], word: str, binding: int, empty: str) -> Code:
    conditions = [condition for condition in conditions if condition.text != empty]
    if len(conditions) <= 1:
        return conditions[0] if conditions else Code(empty, ATOM, varies=False)
    return Code(f" {word} ".join(condition.within(binding) for condition in conditions), binding)


class Expressions:
    """Writes the expressions of one translation, and gives out its names.

    Attributes:
        marks: The origins of what has been written.
        definitions: The constants, formulas and labels that may be used, by name.
        names: The .game name of each of those and of each variable.
        written: The value of each definition that has been used, after those that it uses.
        built_in: The values of the labels "init" and "deadlock", once they are known.
        next_names: For each variable of a csg that is read with a prime, the name of its next value.
        fixed: The constants on whose values the translation depends.
    """

    def __init__(self, model: Model, definitions: Mapping[str, Definition]) -> None:
        self.marks = Marks()
        self.definitions = definitions
        self.written: dict[str, Code] = {}
        self.built_in: dict[str, Code] = {}
        self.next_names: dict[str, str] = {}
        self.fixed: set[str] = set()
        self._model = model
        self._types = {variable.name: variable.type for variable in model.variables}
        self._in_progress: set[str] = set()
        self._in_update = False
        self._values: dict[Node, int | Fraction] = {}

        # A name that .game allows is kept. The others are then changed so as to clash with none.
        declared = [*self._types, *definitions]
        self.names = {name: name for name in declared if source.name(name) == name}
        self._taken = set(self.names)
        self._labels: dict[str, str] = {}
        for action in model.actions:
            self.label(action)
        self.names |= {name: self.fresh(name) for name in declared if name not in self.names}

    def fresh(self, wanted: str) -> str:
        """Returns a name like `wanted` that nothing else has."""
        name = source.name(wanted, self._taken)
        self._taken.add(name)
        return name

    def label(self, text: str) -> str:
        """Writes the label of an action, in quotes if it is also a name."""
        if text not in self._labels:
            self._labels[text] = source.label(text, self._taken)
            self._taken.add(text)
        return self._labels[text]

    def write(self, node: Node, wanted: str = "") -> Code:
        """Writes an expression, which must be of the type `wanted` if that is given. An integer is also a double."""
        code = getattr(self, f"_{node.kind.lower()}")(node)
        if wanted and code.type != wanted and (code.type, wanted) != ("int", "double"):
            found = "a double" if code.type == "double" else _TYPE_NAMES[code.type]
            raise SpecError.at(node.span, f"expected {_TYPE_NAMES[wanted]}, but this is {found}")
        if node.kind == "truth":
            return code
        return code._replace(text=self.marks.mark(code.text, node.span))

    def new_value(self, variable: str, node: Node) -> Code:
        """Writes the value that an update gives a variable. In a csg it may read the next values of others."""
        self._in_update = self._model.type == "csg"
        try:
            return self.write(node, self._types[variable])
        finally:
            self._in_update = False

    def constant(self, node: Node, wanted: str) -> Code:
        """Writes an expression that must not read the state."""
        code = self.write(node, wanted)
        if code.varies:
            raise SpecError.at(node.span, "this must be a constant, but it depends on the state")
        return code

    def evaluate(self, node: Node, wanted: str = "") -> int | Fraction:
        """Returns the exact value of a constant expression, as the compiler works it out."""
        code = self.constant(node, wanted)
        if node not in self._values:
            self._values[node] = self._value_of(code, node)
        return self._values[node]

    def fix(self, node: Node) -> None:
        """Records that the translation depends on the value of an expression."""
        self.fixed.update(self._used_by(node))

    def define(self, name: str, span: Span) -> Code:
        """Returns the value of a constant, a formula or a label, for a use at `span`."""
        if name in self.written:
            return self.written[name]
        definition = self.definitions[name]
        if definition.value is None:
            raise SpecError.at(definition.span, f"the constant `{name}` has no value", f"give it one: --set {name}=…")
        if name in self._in_progress:
            raise SpecError.at(span, f"`{name}` is defined in terms of itself")

        self._in_progress.add(name)
        write = self.constant if definition.kind == "constant" else self.write
        code = write(definition.value, definition.type)
        self.written[name] = code._replace(type=definition.type or code.type)
        self._in_progress.remove(name)
        return self.written[name]

    def lacks_a_value(self, name: str) -> bool:
        """Returns whether a definition is, or uses, a constant that has no value."""
        value = self.definitions[name].value
        return value is None or any(self.definitions[used].value is None for used in self._used_by(value))

    def _used_by(self, node: Node) -> set[str]:
        """Returns the definitions that an expression uses, directly or not."""
        used: set[str] = set()
        pending = [node]
        while pending:
            for each in pending.pop().descendants():
                if each.text in self.definitions and each.text not in used:
                    used.add(each.text)
                    pending += filter(None, [self.definitions[each.text].value])
        return used

    def _value_of(self, code: Code, node: Node) -> int | Fraction:
        lines = [f"let {self.names[name]} = {self.written[name].text}" for name in self._used_by(node)]
        text = "\n".join([*lines, f"discount = {code.text}"])  # a setting needs no name of its own
        mapped = self.marks.finish("<constant>", text, node.span)
        with mapped.errors_at_origins():
            module = load_module(mapped.source, Path())
            scope = ModelResolver(module).scope
            expression = module.declarations[-1].value  # type: ignore[attr-defined]
            value = scope.constant(scope.term(expression), expression.span, "this")
        assert isinstance(value, Const)
        return int(value.value) if code.type != "double" else Fraction(value.value)

    # A method for each kind of node

    def _number(self, node: Node) -> Code:
        return Code(node.text, ATOM, "int" if node.text.isdigit() else "double", varies=False)

    def _truth(self, node: Node) -> Code:
        return Code(node.parts[0].text, ATOM, varies=False)

    def _name(self, node: Node) -> Code:
        name = node.text
        if name in self._types:
            return Code(self.names[name], ATOM, self._types[name])
        if name not in self.definitions:
            what = f"label {name}" if node.kind == "TEXT" else f"name `{name}`"
            raise SpecError.at(node.span, f"unknown {what}", did_you_mean(name, self.names))
        return self.define(name, node.span)._replace(text=self.names[name], binding=ATOM)

    def _text(self, node: Node) -> Code:
        return self.built_in.get(node.text) or self._name(node)

    def _primed(self, node: Node) -> Code:
        name = node.text[:-1]
        if not (self._in_update and name in self._types):
            raise SpecError.at(node.span, "only an update of a csg can read the next value of a variable")
        if name not in self.next_names:
            self.next_names[name] = self.fresh(f"next_{name}")
        return Code(self.next_names[name], ATOM, self._types[name])

    def _conditional(self, node: Node) -> Code:
        tests = [self.write(test, "bool") for test in node.parts[:-1:2]]
        values = [self.write(value) for value in (*node.parts[1::2], node.parts[-1])]
        if len({value.type == "bool" for value in values}) > 1:
            raise SpecError.at(node.span, "one branch of this is a number, and another is true or false")
        branches = [f"if {test.within(OR)} then {value.within(OR)}" for test, value in zip(tests, values, strict=False)]
        text = " else ".join([*branches, values[-1].within(OR)])
        return _combined(text, CONDITIONAL, _widest_type(values), tests + values)

    def _implication(self, node: Node) -> Code:
        premise, conclusion = self._operands(node, "bool")
        return _combined(any_of([negation(premise), conclusion]).within(OR), OR, "bool", [premise, conclusion])

    def _disjunction(self, node: Node) -> Code:
        operands = self._operands(node, "bool")
        return _combined(any_of(operands).within(OR), OR, "bool", operands)

    def _conjunction(self, node: Node) -> Code:
        operands = self._operands(node, "bool")
        return _combined(all_of(operands).within(AND), AND, "bool", operands)

    def _negation(self, node: Node) -> Code:
        return negation(self.write(node.parts[1], "bool"))

    def _relation(self, node: Node) -> Code:
        """Writes a chain of comparisons, which PRISM groups from the left."""
        left = self.write(node.parts[0])
        for operator, operand in zip(node.parts[1::2], node.parts[2::2], strict=True):
            wanted = {"relation": "double", "equivalence": "bool"}.get(node.kind)
            if wanted and (left.type == "bool") != (wanted == "bool"):
                raise SpecError.at(operator.span, f"the left side of `{operator.text}` must be {_TYPE_NAMES[wanted]}")
            right = self.write(operand, "bool" if left.type == "bool" else "double")
            symbol = "==" if operator.text in ("=", "<=>") else operator.text
            left = _combined(f"{left.within(SUM)} {symbol} {right.within(SUM)}", COMPARISON, "bool", [left, right])
        return left

    _equality = _relation
    _equivalence = _relation

    def _sum(self, node: Node) -> Code:
        binding = SUM if node.kind == "sum" else PRODUCT
        operands = self._operands(node, "double")
        operators = [operator.text for operator in node.parts[1::2]]
        text = operands[0].within(binding)
        for operator, operand in zip(operators, operands[1:], strict=True):
            text += f" {operator} {operand.within(binding + 1)}"
        return _combined(text, binding, "double" if "/" in operators else _widest_type(operands), operands)

    _product = _sum

    def _minus(self, node: Node) -> Code:
        operand = self.write(node.parts[1], "double")
        return operand._replace(text=f"-{operand.within(POWER)}", binding=SIGN)

    def _power(self, node: Node) -> Code:
        base, exponent = self._operands(node, "double")
        return self._raised(base, exponent, node.parts[-1])

    def _call(self, node: Node) -> Code:
        function, *nodes = node.parts
        if function.text == "func":
            function, *nodes = nodes
        name = function.text
        if name not in _ARITIES:
            raise SpecError.at(function.span, f"unknown function `{function.span.text}`", did_you_mean(name, _ARITIES))
        if len(nodes) != (_ARITIES[name] or max(2, len(nodes))):
            raise SpecError.at(
                node.span, f"`{name}` takes {_ARITIES[name] or '2 or more'}, not {len(nodes)}, arguments"
            )

        arguments = [self.write(each, "int" if name == "mod" else "double") for each in nodes]
        first = arguments[0]
        last = arguments[-1]
        match name:
            case "pow":
                return self._raised(first, last, nodes[-1])
            case "mod":
                return _combined(f"{first.within(PRODUCT)} % {last.within(SIGN)}", PRODUCT, "int", arguments)
            case "log":
                return _combined(f"log({first.text}) / log({last.text})", PRODUCT, "double", arguments)
            case "round":  # a tie goes up
                return _combined(f"floor({first.within(SUM)} + 0.5)", ATOM, "int", arguments)
        kind = _widest_type(arguments) if name in ("min", "max") else "int"
        return _combined(f"{name}({', '.join(each.text for each in arguments)})", ATOM, kind, arguments)

    def _raised(self, base: Code, exponent: Code, exponent_node: Node) -> Code:
        """Writes a power. In PRISM the declared types, and not the values, say whether it is an integer."""
        kind = _widest_type([base, exponent])
        left = f"(1.0 * {base.within(SIGN)})" if kind == "double" else base.within(ATOM)
        right = exponent.within(SIGN)
        if kind == "int" and exponent_node.kind != "NUMBER":
            message = "an integer cannot be raised to a negative power; write the base as a double, such as 2.0"
            right = self.marks.require(f"{exponent.within(SUM)} >= 0", exponent.text, exponent_node.span, message)
        return _combined(f"{left} ** {right}", POWER, kind, [base, exponent])

    def _operands(self, node: Node, wanted: str) -> list[Code]:
        return [self.write(operand, wanted) for operand in node.parts[::2]]


def _combined(text: str, binding: int, kind: str, operands: list[Code]) -> Code:
    return Code(text, binding, kind, any(operand.varies for operand in operands))


def _widest_type(operands: list[Code]) -> str:
    return "double" if any(operand.type == "double" for operand in operands) else operands[0].type
