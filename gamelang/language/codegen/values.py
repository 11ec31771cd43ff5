"""Generates the code of terms that have a single value, which are all the terms that draw nothing at random."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.branches import write_conditional
from gamelang.language.codegen.computed_lists import ComputedList
from gamelang.language.codegen.emitter import F64, I1, I64, POINTER, Array, Value, Variable
from gamelang.language.codegen.reductions import write_reduction
from gamelang.language.codegen.unit import Routine, cell_type, machine_type
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.computed import Computation, Entry
from gamelang.language.ir.terms import Fail, Term
from gamelang.language.ir.types import NEVER, REAL
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

DEEPEST_RECURSION = 10_000
_MOST_UNROLLED = 64  # LLVM is told the greatest length of a loop up to this, so that it can unroll it
_MOST_STACK_BYTES = 4 * 2**20
_INTRINSICS = {"floor", "ceil", "sqrt", "exp", "log", "fabs", "sin", "cos"}  # other functions come from the C library
_COMPARISONS = {"==": Value.equals, "!=": Value.differs, "<": Value.__lt__, "<=": Value.__le__}


def message(span: Span, *parts: str | Term, hint: str = "") -> Fail:
    """Returns an error for generated code to report. Its message is made of text and the values of terms."""
    return Fail(NEVER, span, parts, hint)


def _is_capped_at_zero(term: Term) -> bool:
    """Returns whether a term has the form `min(0, x)`."""
    if not (isinstance(term, terms.Op) and term.name == "min"):
        return False
    return any(isinstance(operand, terms.Const) and operand.value == 0 for operand in term.operands)


class Values:
    """Writes the code of terms into a routine. `unit` lists the words of the frame that it uses.

    Attributes:
        code: The routine.
        span: The place to report for an error in a term that has no place of its own.
        locals: The variable of each local name that is in scope.
        spare_words: How much of the stack it may still use to speed up reductions.
    """

    def __init__(self, code: Routine, span: Span) -> None:
        self.code = code
        self.span = span
        self.locals: dict[Term, Variable] = {}
        self.spare_words = 0
        self._lists: dict[Computation, ComputedList] = {}

    def value(self, term: Term) -> Value:
        """Writes the code of a term, and returns its value."""
        code = self.code
        kind = machine_type(term.type)
        match term:
            case terms.Const():
                with self._refuse_if_too_large(term):
                    if kind == I64 and not build.INT_MIN <= term.value <= build.INT_MAX:
                        raise OverflowError
                    return code.value(term.value, kind)
            case terms.Local():
                return self.locals[term].value
            case terms.Input():
                return code["input", term.name]
            case terms.Load():
                return self.address(term)[0].to(kind)
            case terms.Lookup():
                with self._refuse_if_too_large(term):
                    data = code.constant(term.values, cell_type(term.type))
                return data[self.value(term.offset)].to(kind)
            case terms.Seen():
                return self.value(term.value)
            case terms.Op():
                return self._operation(term)
            case terms.If():
                return self._conditional(term)
            case terms.Let():
                with self.binding(term):
                    return self.value(term.body)
            case terms.InState():
                with self.in_state(term):
                    return self.value(term.body)
            case terms.Fail():
                code.fail(term, *map(self.value, term.parts()))
                return code.value(0)
            case terms.Warn():
                number = code.unit.warnings.setdefault(term, len(code.unit.warnings))
                code.array("warnings")[number] = code["row"] + 1
                return code.value(True)
            case terms.Apply() if term.arguments or term.function.recursive:
                return self._call(term)
            case terms.Apply():
                return self._memoised_call(term)
            case terms.Reduce():
                return write_reduction(self, term)
            case Entry():
                return self._entry(term).to(kind)
        raise TypeError(f"{type(term).__name__} has no single value")

    def value_as(self, term: Term, kind: ir.Type) -> Value:
        """Returns `value(term)`. For a term that always fails, it returns a placeholder of type `kind`."""
        value = self.value(term)
        return self.code.value(0, kind) if term.type is NEVER else value

    def fresh_value(self, term: Term) -> Value:
        """Returns `value(term)` after something that the term may read has changed."""
        self.forget_memoised()
        return self.value(term)

    def forget_memoised(self) -> None:
        """Makes each memoised `let` be worked out again. Call it whenever something that a term may read changes."""
        self.code["epoch"] += 1

    def address(self, load: terms.Load) -> Array:
        """Returns the address of the cell that a `Load` reads."""
        offset = int(load.offset.value) if isinstance(load.offset, terms.Const) else self.value(load.offset)
        cells = self.code.area(load.place.area) + load.place.base + offset
        return cells.view(cell_type(load.type))

    def _conditional(self, term: terms.If) -> Value:
        kind = machine_type(term.type)
        result = Variable(self.code, kind)

        def assign(branch: Term) -> None:
            result.value = self.value_as(branch, kind)

        write_conditional(self, term, assign)
        return result.value

    def _entry(self, term: Entry) -> Value:
        position = self.value(term.position)  # first, since it may read this list with other values of its locals
        if term.computation not in self._lists:
            self._lists[term.computation] = ComputedList(self, term.computation)
        computed = self._lists[term.computation]
        if not term.is_stored:
            computed.refresh()
        return computed.entries[position]

    @contextmanager
    def _refuse_if_too_large(self, term: terms.Const | terms.Lookup) -> Iterator[None]:
        """Turns an `OverflowError` into an error at the constant that caused it."""
        try:
            yield
        except OverflowError:
            what = "a double" if term.type is REAL else "a 64-bit integer"
            raise SpecError.at(term.span or self.span, f"this constant does not fit in {what}") from None

    # The limit on steps

    def begin_stage(self) -> None:
        """Gives the code that follows a whole stage's allowance of steps."""
        self.code["steps"] = limits.limit("steps")

    def count_steps(self, steps: Value | int, span: Span) -> None:
        """Takes steps from the stage's allowance, and fails at `span` if that runs out."""
        steps_left = self.code["steps"] - steps
        self.code["steps"] = steps_left
        too_many = message(span, "this stage takes too many steps", hint=limits.how_to_raise("steps"))
        self.code.fail_if(steps_left < 0, too_many)

    # Scopes

    def set_local(self, local: Term, value: Value) -> None:
        """Assigns a local name, and makes its variable if it has none yet."""
        if local not in self.locals:
            self.locals[local] = Variable(self.code, value.type)
        self.locals[local].value = value

    @contextmanager
    def binding(self, term: terms.Let) -> Iterator[None]:
        """Binds the local of a `Let` while its body is written.

        A local can be bound again inside its own scope: the entries of one table share a local, and the index of one
        entry may read another in a different state. So the outer variable is set aside.
        """
        outer = self.locals.pop(term.local, None)
        self.set_local(term.local, self.value(term.value))
        yield
        if outer is not None:
            self.locals[term.local] = outer

    @contextmanager
    def in_state(self, term: terms.InState) -> Iterator[None]:
        """Makes the state of an `InState` the current one while its body is written."""
        code = self.code
        state = self.value(term.state)
        outer_state = code["input", "state"]
        code["input", "state"] = state
        self.forget_memoised()
        yield
        code["input", "state"] = outer_state
        self.forget_memoised()

    # Operators

    def _operation(self, term: terms.Op) -> Value:
        """Follows the left operands in a loop, since a long sum is too deep to recurse on."""
        chain = []
        leftmost: Term = term
        while isinstance(leftmost, terms.Op):
            chain.append(leftmost)
            leftmost = leftmost.operands[0]

        result = self.value(leftmost)
        for operation in reversed(chain):
            if len(operation.operands) == 1:
                result = self._unary(operation, result)
            else:
                result = self._binary(operation, result, self.value(operation.operands[1]))
        return result

    def _unary(self, term: terms.Op, operand: Value) -> Value:
        if term.name == "cast":
            return operand.to(machine_type(term.type))
        if term.name == "not":
            return ~operand
        if term.name == "exp" and _is_capped_at_zero(term.operands[0]):
            return numerics.exp_of_nonpositive(operand)  # unlike the C library's, it vectorises
        function = f"llvm.{term.name}.f64" if term.name in _INTRINSICS else term.name
        return self.code.call(function, F64, operand)

    def _binary(self, term: terms.Op, left: Value, right: Value) -> Value:
        """Comparisons, sums and products are checked at run time only if they have a span."""
        if term.name in _COMPARISONS:
            return self._compare(term, left, right)
        if term.name in ("min", "max"):
            return self._min_or_max(term, left, right)
        if term.name in ("//", "%"):
            return self._divide(term, left, right)

        if term.name == "**" and left.type == F64:
            return self.code.call("llvm.pow.f64", F64, left, right)
        if term.name == "**":
            result, overflow = numerics.integer_power(self.code, left, right)
        elif left.type == I64 and term.span:
            result, overflow = numerics.with_overflow(term.name, left, right)
        else:
            return folding.PRIMITIVES[term.name](left, right)
        self.fail_on_overflow(overflow, term.span or self.span)
        return result

    def _compare(self, term: terms.Op, left: Value, right: Value) -> Value:
        code = self.code
        if left.type == F64 and term.span:
            has_nan = code.value(code.builder.fcmp_unordered("uno", left.ir, right.ir))
            code.fail_if(has_nan, message(term.span, "this is NaN", hint="infinity minus infinity has no value"))
        if left.type == I1:  # as a signed integer of one bit, true would be less than false
            left = left.to(I64)
            right = right.to(I64)
        return _COMPARISONS[term.name](left, right)

    def _min_or_max(self, term: terms.Op, left: Value, right: Value) -> Value:
        """A NaN is passed on, to be reported where it is used."""
        has_constant = any(isinstance(operand, terms.Const) for operand in term.operands)
        if left.type == F64 and not has_constant:
            intrinsic = "llvm.minimum.f64" if term.name == "min" else "llvm.maximum.f64"
            return self.code.call(intrinsic, F64, left, right)

        # A comparison with NaN is false and selects the right operand, so the constant goes on the left.
        if isinstance(term.operands[1], terms.Const):
            left, right = right, left
        takes_left = left < right if term.name == "min" else left > right
        return self.code.select(takes_left, left, right)

    def _divide(self, term: terms.Op, left: Value, right: Value) -> Value:
        """Writes `//` or `%`, with Python's rounding."""
        builder = self.code.builder
        if left.type == I64 and all(operand.bounds[0] >= 0 for operand in term.operands):
            emit = builder.udiv if term.name == "//" else builder.urem
            return self.code.value(emit(left.ir, right.ir))

        quotient, remainder = numerics.floor_divide(left, right)
        if term.name == "%":
            return remainder
        if left.type == I64:
            self.fail_on_overflow(left.equals(build.INT_MIN) & right.equals(-1), term.span or self.span)
        return quotient

    def fail_on_overflow(self, overflow: Value, span: Span) -> None:
        """Reports at `span` that an integer is too large, if `overflow` holds."""
        error = message(span, "this integer overflows 64 bits", hint="a decimal such as 2.0 makes it a double")
        self.code.fail_if(overflow, error)

    # Loops

    @contextmanager
    def loops(self, loops: Sequence[terms.Loop]) -> Iterator[None]:
        """Runs the body inside nested loops, with their counters set, wherever their conditions hold."""
        with ExitStack() as nest:
            for loop in loops:
                count = self.value(loop.count)
                self.count_steps(count, loop.span)
                runs_once = loop.count.bounds == (1, 1)
                if 0 <= loop.count.bounds[0] <= loop.count.bounds[1] <= _MOST_UNROLLED:
                    count = self.code.at_most(count, int(loop.count.bounds[1]))
                counter = nest.enter_context(self.code.for_(1 if runs_once else count))
                self.set_local(loop.counter, counter)
                if loop.condition is not None:
                    nest.enter_context(self.code.if_(self.value(loop.condition)))
            yield

    # Functions

    def _memoised_call(self, term: terms.Apply) -> Value:
        """Works out a large `let` without parameters once, for as long as nothing that it may read changes."""
        code = self.code
        function = term.function
        with code.if_(code["epoch of", function].differs(code["epoch"])):
            code["value of", function] = self._call(term).bits()
            code["epoch of", function] = code["epoch"]
        return code["value of", function].from_bits(machine_type(term.type))

    def _call(self, term: terms.Apply) -> Value:
        code = self.code
        function = term.function
        arguments = [self.value(argument).ir for argument in term.arguments]
        self.count_steps(1, term.span)
        if function.recursive:
            depth = code["depth"] + 1
            code["depth"] = depth
            too_deep = (depth > DEEPEST_RECURSION) | (code["stack"] - code.address_of_stack() > _MOST_STACK_BYTES)
            hint = f"the limit is {DEEPEST_RECURSION:,} calls"
            code.fail_if(too_deep, message(term.span, "this recursion is too deep", hint=hint))

        failed = code.builder.call(self._llvm_function(function), [code.words, code.frame.pointer, *arguments])
        with code.if_(code.value(failed), rarely=True):
            code.go(code.failed)
        if function.recursive:
            code["depth"] = depth - 1
        return code["result"].from_bits(machine_type(term.type))

    def _llvm_function(self, function: terms.Function) -> ir.Function:
        """Returns the LLVM function of a `let`, which is written at its first use.

        It takes the unit's arguments, the frame and its own parameters. It returns whether it failed, and leaves its
        result in the frame.
        """
        unit = self.code.unit
        if function in unit.functions:
            return unit.functions[function]

        parameter_types = [machine_type(parameter.type) for parameter in function.parameters]
        signature = ir.FunctionType(I1, [POINTER, POINTER, *parameter_types])
        llvm_function = ir.Function(unit.module, signature, f"let{len(unit.functions)}")
        llvm_function.linkage = "internal"
        unit.functions[function] = llvm_function  # before the body is written, since that may call it

        code = Routine(unit, llvm_function)
        writer = Values(code, function.span)
        for parameter, argument in zip(function.parameters, llvm_function.args[2:], strict=True):
            writer.set_local(parameter, code.value(argument))
        assert function.body is not None
        code["result"] = writer.value(function.body).bits()
        code.builder.ret(I1(0))

        code.builder.position_at_end(code.failed)
        code.builder.ret(I1(1))
        return llvm_function
