"""Writes the LLVM assembly of a function on vectors, which have a lane for each of several runs."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Value(NamedTuple):
    """A value in the new function.

    Attributes:
        type: The type of one lane.
        text: Its name, or a constant.
        lanes: The length of a vector, or 0 for one number, which stands for all the lanes.
    """

    type: str
    text: str
    lanes: int = 0

    @property
    def varies(self) -> bool:
        """Whether it is a vector."""
        return self.lanes > 0

    @property
    def whole_type(self) -> str:
        """The type of all its lanes together."""
        return f"<{self.lanes} x {self.type}>" if self.varies else self.type

    def __str__(self) -> str:
        return f"{self.whole_type} {self.text}"


ALL = Value("i1", "true")  # the mask in which every lane is set


def integer(number: int) -> Value:
    """Returns a constant i64."""
    return Value("i64", str(number))


class Writer:
    """Collects the lines of a function's body. Each operation gives a vector if one of its operands is a vector.

    Attributes:
        lanes: The length of a vector.
        preamble: The lines that go first, which make room for the variables.
        lines: The other lines.
        declarations: The declaration of each function that the lines call.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.preamble: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self._numbers = itertools.count()

    def name(self) -> str:
        """Returns a new name, for a value or a block."""
        return f"%t{next(self._numbers)}"

    def value(self, kind: str, text: str = "", varies: bool = True) -> Value:
        """Returns a vector, or else one number. Without a text, it serves to state a type."""
        return Value(kind, text, self.lanes if varies else 0)

    def integers(self, numbers: Iterable[int]) -> Value:
        """Returns a constant vector of i64."""
        return self.value("i64", "<" + ", ".join(f"i64 {number}" for number in numbers) + ">")

    def emit(self, kind: str, varies: bool, text: str) -> Value:
        """Writes an instruction, and returns its result."""
        result = self.value(kind, self.name(), varies)
        self.lines.append(f"{result.text} = {text}")
        return result

    def spread(self, value: Value) -> Value:
        """Returns a value as a vector."""
        if value.varies:
            return value
        if not value.text.startswith("%"):
            return self.value(value.type, f"splat ({value})")
        vector = self.value(value.type).whole_type
        first = self.emit(value.type, True, f"insertelement {vector} poison, {value}, i64 0")
        return self.emit(
            value.type, True, f"shufflevector {first}, {vector} poison, <{self.lanes} x i32> zeroinitializer"
        )

    def alike(self, *values: Value) -> list[Value]:
        """Returns the values as they are or, if one is a vector, all as vectors."""
        return [self.spread(value) for value in values] if any(value.varies for value in values) else list(values)

    def binary(self, opcode: str, left: Value, right: Value) -> Value:
        """Writes an operation such as "add", or a comparison such as "icmp eq"."""
        left, right = self.alike(left, right)
        return self.emit("i1" if "cmp" in opcode else left.type, left.varies, f"{opcode} {left}, {right.text}")

    def cast(self, opcode: str, value: Value, kind: str) -> Value:
        """Writes a conversion to another type."""
        return self.emit(kind, value.varies, f"{opcode} {value} to {value._replace(type=kind).whole_type}")

    def freeze(self, value: Value) -> Value:
        """Returns a value in which any lane that is undefined has some fixed content."""
        return self.emit(value.type, value.varies, f"freeze {value}")

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        """Chooses in each lane between two values."""
        if condition == ALL:
            return yes
        if condition.varies:
            yes = self.spread(yes)
        yes, no = self.alike(yes, no)
        return self.emit(yes.type, yes.varies, f"select {condition}, {yes}, {no}")

    def both(self, left: Value, right: Value) -> Value:
        """Returns the lanes that are set in both of two masks."""
        if ALL in (left, right):
            return right if left == ALL else left
        return self.binary("and", left, right)

    def any(self, mask: Value) -> Value:
        """Returns whether any lane of a mask is set."""
        return self.call(f"llvm.vector.reduce.or.v{self.lanes}i1", Value("i1", ""), mask) if mask.varies else mask

    def lane_of(self, vector: Value, lane: Value) -> Value:
        """Returns one lane of a vector."""
        return self.emit(vector.type, False, f"extractelement {vector}, {lane}")

    @contextmanager
    def for_each_lane(self, mask: Value) -> Iterator[Value]:
        """Repeats the body for each lane of a mask that is not empty, and yields the lane's number."""
        bits = self.emit(f"i{self.lanes}", False, f"bitcast {mask} to i{self.lanes}")
        left = self.variable("i64", varies=False)
        self.set(left, self.cast("zext", bits, "i64"))
        top = self.name()
        self.begin(top)
        bits = self.get(left)
        yield self.call("llvm.cttz.i64", bits._replace(text=""), bits, Value("i1", "false"))
        bits = self.binary("and", bits, self.binary("sub", bits, integer(1)))
        self.set(left, bits)
        self.jump_if(self.binary("icmp ne", bits, integer(0)), top)

    def call(self, function: str, like: Value, *arguments: Value) -> Value:
        """Writes a call of a function whose result has the type of `like`. The text of that is the call's flags."""
        returns = like.whole_type
        kinds = ", ".join(argument.whole_type for argument in arguments)
        self.declarations[function] = f"declare {returns} @{function}({kinds})"
        text = f"call {like.text} {returns} @{function}({', '.join(map(str, arguments))})"
        if like.type == "void":
            self.lines.append(text)
            return like
        return self.emit(like.type, like.varies, text)

    def variable(self, kind: str, varies: bool) -> Value:
        """Makes room for a variable. The result has the variable's type, and the name of its address."""
        place = self.value(kind, self.name(), varies)
        self.preamble.append(f"{place.text} = alloca {place.whole_type}")
        return place

    def get(self, variable: Value) -> Value:
        """Reads a variable."""
        return self.emit(variable.type, variable.varies, f"load {variable.whole_type}, ptr {variable.text}")

    def set(self, variable: Value, value: Value) -> None:
        """Writes a variable."""
        value = self.spread(value) if variable.varies else value
        self.lines.append(f"store {value}, ptr {variable.text}")

    def begin(self, label: str) -> None:
        """Ends a block by going on to a new one, in which the next lines go."""
        self.lines += [f"br label {label}", f"{label[1:]}:"]

    def jump_if(self, condition: Value, label: str, hint: str = "") -> None:
        """Goes to a block if a single condition holds. Otherwise the next lines run."""
        onward = self.name()
        self.lines += [f"br {condition}, label {label}, label {onward}{hint}", f"{onward[1:]}:"]
