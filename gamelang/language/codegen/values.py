"""Generates the code of terms that have a single value."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I1, I64, POINTER, Array, Value, Variable
from gamelang.language.codegen.unit import Routine, cell_type, machine_type
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import Fail, Term
from gamelang.language.ir.types import INT, NEVER, REAL
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

DEEPEST_RECURSION = 10_000
_MOST_STACK_BYTES = 4 * 2**20
_INTRINSICS = {"floor", "ceil", "sqrt", "exp", "log", "sin", "cos"}


def message(span: Span, *parts: str | Term, hint: str = "") -> Fail:
    return Fail(NEVER, span, parts, hint)


class Values:
    def __init__(self, code: Routine, span: Span) -> None:
        self.code = code
        self.span = span  # for the errors of terms that have none of their own
        self.locals: dict[Term, Variable] = {}

    def begin_stage(self) -> None:
        self.code["steps"] = limits.limit("steps")

    def fresh(self, term: Term) -> Value:
        """A term's value, after something that it may read has changed."""
        self.code["epoch"] += 1
        return self.value(term)

    def charge(self, steps: Value | int, span: Span) -> None:
        code = self.code
        code["steps"] = left = code["steps"] - steps
        code.fail_if(left < 0, message(span, "this stage takes too many steps", hint=limits.how_to_raise("steps")))

    def set(self, local: Term, value: Value) -> None:
        if local not in self.locals:
            self.locals[local] = Variable(self.code, value.type)
        self.locals[local].value = value

    def cells(self, load: terms.Load) -> Array:
        offset = int(load.offset.value) if isinstance(load.offset, terms.Const) else self.value(load.offset)
        return (self.code.area(load.place.area) + load.place.base + offset).holding(cell_type(load.type))

    def value_as(self, term: Term, kind: ir.Type) -> Value:
        """A term that never gives a value fits any type."""
        value = self.value(term)
        return self.code.value(0, kind) if term.type is NEVER else value

    def value(self, term: Term) -> Value:
        code, kind = self.code, machine_type(term.type)
        match term:
            case terms.Const():
                with self._fitting(term):
                    if kind == I64 and not build.INT_MIN <= term.value <= build.INT_MAX:
                        raise OverflowError
                    return code.value(term.value, kind)
            case terms.Local():
                return self.locals[term].value
            case terms.Input():
                return code["input", term.name]
            case terms.Load():
                return self.cells(term)[0].to(kind)
            case terms.Lookup():
                with self._fitting(term):
                    data = code.constant(term.values, cell_type(term.type))
                return data[self.value(term.offset)].to(kind)
            case terms.Seen():
                return self.value(term.value)
            case terms.Op():
                return self._operation(term)
            case terms.If():
                result = Variable(code, kind)

                def give(branch: Term) -> None:
                    result.value = self.value_as(branch, kind)

                code.cases(
                    [(partial(self.value, test), partial(give, value)) for test, value in term.branches],
                    partial(give, term.otherwise),
                )
                return result.value
            case terms.Let():
                with self.bound(term):
                    return self.value(term.body)
            case terms.InState():
                with self.in_state(term):
                    return self.value(term.body)
            case terms.Fail():
                code.fail(term, *map(self.value, term.parts()))
                return code.value(0)
            case terms.Warn():
                code.array("warnings")[code.unit.warnings.setdefault(term, len(code.unit.warnings))] = code["row"] + 1
                return code.value(True)
            case terms.Apply():
                return self._apply(term) if term.arguments or term.function.recursive else self._remembered(term)
            case terms.Reduce():
                return self._reduce(term)
        raise TypeError(f"{type(term).__name__} has no single value")

    @contextmanager
    def _fitting(self, term: terms.Const | terms.Lookup) -> Iterator[None]:
        try:
            yield
        except OverflowError:
            what = "a double" if term.type is REAL else "a 64-bit integer"
            raise SpecError.at(term.span or self.span, f"this constant does not fit in {what}") from None

    @contextmanager
    def bound(self, term: terms.Let) -> Iterator[None]:
        """The entries of one table share a local, and the index of one may read another in a different state."""
        outer = self.locals.pop(term.local, None)
        self.set(term.local, self.value(term.value))
        yield
        if outer is not None:
            self.locals[term.local] = outer

    @contextmanager
    def in_state(self, term: terms.InState) -> Iterator[None]:
        code = self.code
        state, before = self.value(term.state), code["input", "state"]
        code["input", "state"] = state
        code["epoch"] += 1
        yield
        code["input", "state"] = before
        code["epoch"] += 1

    # Primitives

    def _operation(self, term: terms.Op) -> Value:
        chain = [term]  # a long sum leans left, too deep to recurse on
        while isinstance(first := chain[-1].operands[0], terms.Op):
            chain.append(first)
        result = self.value(first)
        for each in reversed(chain):
            result = self._primitive(each, result, *map(self.value, each.operands[1:]))
        return result

    def _primitive(self, term: terms.Op, left: Value, right: Value | None = None) -> Value:
        code, name, span = self.code, term.name, term.span
        if name == "cast":
            return left.to(machine_type(term.type))
        if name == "not":
            return ~left
        if right is None:
            return code.call(f"llvm.{name}.f64" if name in _INTRINSICS else name, F64, left)
        if name in ("==", "!=", "<", "<="):
            if left.type == F64 and span:
                unordered = code.value(code.builder.fcmp_unordered("uno", left.ir, right.ir))
                code.fail_if(unordered, message(span, "this is NaN", hint="infinity minus infinity has no value"))
            left, right = (left.to(I64), right.to(I64)) if left.type == I1 else (left, right)
            return {"==": left.equals, "!=": left.differs, "<": left.__lt__, "<=": left.__le__}[name](right)
        if name in ("min", "max"):
            return self._extreme(term, left, right)
        if left.type == F64 and name == "**":
            return code.call("llvm.pow.f64", F64, left, right)
        if name in ("//", "%"):
            if left.type == I64 and term.operands[0].bounds[0] >= 0 and term.operands[1].bounds[0] >= 0:
                return code.value((code.builder.udiv if name == "//" else code.builder.urem)(left.ir, right.ir))
            result = numerics.floor_divide(left, right)[name == "%"]
            if left.type == F64 or name == "%":
                return result
            overflow = left.equals(build.INT_MIN) & right.equals(-1)
        elif name == "**":
            result, overflow = numerics.integer_power(code, left, right)
        elif left.type == F64 or not span:
            return folding.PRIMITIVES[name](left, right)
        else:
            result, overflow = numerics.with_overflow(name, left, right)
        self._refuse_overflow(overflow, span or self.span)
        return result

    def _refuse_overflow(self, overflow: Value, span: Span) -> None:
        self.code.fail_if(
            overflow, message(span, "this integer overflows 64 bits", hint="a decimal such as 2.0 makes it a double")
        )

    def _extreme(self, term: terms.Op, left: Value, right: Value) -> Value:
        """NaN is passed on, to be reported where it is used."""
        if left.type == F64 and not any(isinstance(each, terms.Const) for each in term.operands):
            return self.code.call(f"llvm.{term.name}imum.f64", F64, left, right)
        if isinstance(term.operands[1], terms.Const):
            left, right = right, left
        return self.code.select(left < right if term.name == "min" else left > right, left, right)

    # Loops

    @contextmanager
    def rounds(self, loops: Sequence[terms.Loop]) -> Iterator[None]:
        with ExitStack() as nest:
            for loop in loops:
                count = self.value(loop.count)
                self.charge(count, loop.span)
                self.set(loop.counter, nest.enter_context(self.code.for_(1 if loop.count.bounds == (1, 1) else count)))
                if loop.condition is not None:
                    nest.enter_context(self.code.if_(self.value(loop.condition)))
            yield

    def _reduce(self, term: terms.Reduce) -> Value:
        code, operation = self.code, term.operation
        result = code.variable(code.value(operation == "all", machine_type(term.type)))
        if operation in ("argmax", "argmin"):
            best, found = code.variable(code.value(0, machine_type(term.value.type))), code.variable(False)
            with self.rounds(term.loops):
                value = self.value(term.value)
                if value.type == F64:
                    code.fail_if(~value.equals(value), message(term.span, "one of these values is NaN"))
                with code.if_(~found.value | (value > best.value if operation == "argmax" else value < best.value)):
                    best.value, result.value = value, value if term.key is term.value else self.value(term.key)
                found.value = True
            code.fail_if(~found.value, folding.nothing_to_choose(term))
            return result.value
        done = code.block()
        with self.rounds(term.loops):
            value = self.value(term.value)
            if operation == "hash":
                result.value = numerics.mix(result.value + numerics.GOLDEN) + value
            elif operation != "sum":
                result.value = value
                with code.if_(value if operation == "any" else ~value):
                    code.go(done)
            elif term.type is INT and not build.INT_MIN < term.bounds[0] <= term.bounds[1] < build.INT_MAX:
                result.value, overflow = numerics.with_overflow("+", result.value, value)
                self._refuse_overflow(overflow, term.span)
            else:
                result.value += value
        code.arrive(done)
        return result.value

    # Functions

    def _remembered(self, term: terms.Apply) -> Value:
        """A large `let` is worked out once for as long as nothing changes."""
        code, function = self.code, term.function
        with code.if_(code["epoch of", function].differs(code["epoch"])):
            code["value of", function] = self._apply(term).bits()
            code["epoch of", function] = code["epoch"]
        return code["value of", function].from_bits(machine_type(term.type))

    def _apply(self, term: terms.Apply) -> Value:
        code, function = self.code, term.function
        arguments = [self.value(argument).ir for argument in term.arguments]
        self.charge(1, term.span)
        if function.recursive:
            code["depth"] = depth = code["depth"] + 1
            too_deep = (depth > DEEPEST_RECURSION) | (code["stack"] - code.address_of_stack() > _MOST_STACK_BYTES)
            code.fail_if(
                too_deep,
                message(term.span, "this recursion is too deep", hint=f"the limit is {DEEPEST_RECURSION:,} calls"),
            )
        failed = code.builder.call(self._function(function), [code.words, code.frame.pointer, *arguments])
        with code.if_(code.value(failed), rarely=True):
            code.go(code.failed)
        if function.recursive:
            code["depth"] = depth - 1
        return code["result"].from_bits(machine_type(term.type))

    def _function(self, function: terms.Function) -> ir.Function:
        """It returns whether it failed, and leaves its result in the frame."""
        unit = self.code.unit
        if function not in unit.functions:
            signature = ir.FunctionType(
                I1, [POINTER, POINTER, *(machine_type(each.type) for each in function.parameters)]
            )
            compiled = unit.functions[function] = ir.Function(unit.module, signature, f"let{len(unit.functions)}")
            compiled.linkage = "internal"
            inner = Values(Routine(unit, compiled), function.span)
            for parameter, argument in zip(function.parameters, compiled.args[2:], strict=True):
                inner.set(parameter, inner.code.value(argument))
            assert function.body is not None
            inner.code["result"] = inner.value(function.body).bits()
            inner.code.builder.ret(I1(0))
            inner.code.builder.position_at_end(inner.code.failed)
            inner.code.builder.ret(I1(1))
        return unit.functions[function]
