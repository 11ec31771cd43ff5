"""Rewrites the stage of one run as a function that plays several runs at once, one in each lane of a vector.

Each lane does the same operations in the same order as the run would alone, so it gets the same numbers. The blocks are
written one after another, and each has a mask of the lanes that have come to it. A value that passes between blocks
goes through a variable, which LLVM later removes.
"""

import re

from gamelang.play.engine.fusion import inlining
from gamelang.play.engine.fusion.accesses import Access, Accesses
from gamelang.play.engine.fusion.assembly import BINARY, CASTS, Function, Instruction, Operand
from gamelang.play.engine.fusion.layout import CLOCK, LANES, Arrangement, CannotFuse, Layout
from gamelang.play.engine.fusion.memory import Array, Memory
from gamelang.play.engine.fusion.writer import ALL, Value, Writer, integer

_MOST_INSTRUCTIONS = 4000
_LONGEST_SHORT_STAGE = 350  # instructions
_MOST_UNGUARDED = 12  # instructions of a block that runs even if no lane has come to it
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_RARELY = ", !prof !0"
_MOSTLY = ", !prof !1"
_WEIGHTS = ['!0 = !{!"branch_weights", i32 1, i32 100000}', '!1 = !{!"branch_weights", i32 100000, i32 1}']

# The functions that LLVM can apply to each lane. In those of the second kind, the last argument is an option.
_BY_LANE = re.compile(
    r"llvm\.([su](min|max)|[su](add|sub)\.sat|[su]cmp|fsh[lr]|ctpop|bswap|fabs|sqrt"
    r"|(min|max)(num|imum)|floor|ceil|round|roundeven|rint|trunc|copysign|exp|log|log2|pow|sin|cos|fpto[su]i\.sat)"
    r"(\.[if]\d+)+"
)
_BY_LANE_WITH_OPTION = re.compile(r"llvm\.(abs|ctlz|cttz|is\.fpclass)\.[if]\d+")


def in_lanes(function: Function, layout: Layout) -> tuple[str, Arrangement]:
    """Rewrites the optimised stage of one run.

    Returns:
        A module with `i1 stage(buffers, sizes, variables, i64 first, i64 runs)`, which plays the runs from `first` and
        returns whether one has failed; and the arrangement that it needs. A lane past the last run repeats that run.

    Raises:
        CannotFuse: If it does something that lanes cannot, such as writing to memory that the runs share.
    """
    length = sum(map(len, function.blocks.values()))
    if length > _MOST_INSTRUCTIONS:
        raise CannotFuse("the stage is too long")

    # Long vectors hide the wait for each result, but in a long stage they would run out of registers.
    lanes = min(layout.most_lanes, LANES[0] if length <= _LONGEST_SHORT_STAGE else LANES[1])
    return _Rewriter(function, layout, lanes).write()


class _Rewriter:
    def __init__(self, function: Function, layout: Layout, lanes: int) -> None:
        self._function = function
        self._layout = layout
        self._writer = Writer(lanes)
        self._definitions = function.definitions()
        self._accesses = Accesses(function, layout)
        self._flow = self._accesses.flow
        self._interleaved = self._accesses.interleaved
        self._memory = Memory(self._writer, self._value, self._write_start())

        self._values: dict[str, Value] = {}  # those that can be used in this block as they are
        self._variables: dict[str, Value] = {}  # for each value, where it is kept for other blocks
        self._incoming: dict[str, Value] = {}  # for each `phi`, where the edges leave its next value
        self._masks: dict[str, Value] = {}  # for each block, the lanes that have come to it
        self._seldom_reached = self._flow.seldom_reached()
        self._failed = self._writer.name()

    # Memory

    def _write_load(self, load: Access, mask: Value) -> Value:
        kind = load.instruction.type
        if load.word in self._accesses.common:
            return self._memory.load_common(kind, self._array(load), load.constant)
        return self._memory.load(kind, self._array(load), self._accesses.offset(load), mask)

    def _write_store(self, store: Access, mask: Value) -> None:
        if store.word in self._accesses.overwritten:
            return
        value = self._value(store.instruction.operands[0])
        array = self._array(store)
        if store.by_run:
            self._memory.store(value, array, self._accesses.offset(store), mask)
        elif store.array == CLOCK and value == integer(1) and not store.factors:
            # Any run may ask for a pause. The block is guarded, so one has.
            self._writer.lines.append(f"store {value}, {self._memory.address(array, integer(store.constant))}")
        else:
            raise CannotFuse("a store to memory that the runs share")

    def _array(self, access: Access) -> Array:
        number = access.array
        if number in self._definitions:
            return Array(f"{number}.stack", integer(int(self._definitions[number].detail)), True, interleaved=True)
        if isinstance(number, str):
            return Array(number, integer(self._function.constants[number][0]))
        by_run = self._layout.buffers[number].by_run
        if number in self._interleaved:
            return Array(f"%group{number}", self._size(number), by_run, interleaved=True)
        return Array(f"%buffer{number}", self._size(number), by_run)

    def _size(self, number: int) -> Value:
        size = self._layout.buffers[number].size
        return Value("i64", f"%size{number}") if size is None else integer(size)

    # The function

    def write(self) -> tuple[str, Arrangement]:
        writer = self._writer
        flow = self._flow
        layout = self._layout

        for name in flow.order:
            self._masks[name] = writer.variable("i1", varies=name in flow.masked)
            writer.set(self._masks[name], Value("i1", "true" if name == flow.order[0] else "false"))
        for name in flow.order:
            self._write_block(name)
            self._close_loops(name)
        writer.lines += ["ret i1 false", f"{self._failed[1:]}:", "ret i1 true"]

        sizes = [f"i64 %size{number}" for number in range(len(layout.buffers))]
        buffers = [f"ptr %buffer{number}" for number in range(len(layout.buffers))]
        parameters = [*buffers, *sizes, *inlining.variable_parameters(layout)]
        head = f"define i1 @stage({', '.join(parameters)}, i64 %first, i64 %runs) {{"
        constants = [line for _, line in self._function.constants.values()]
        lines = [head, "start:", *writer.preamble, *writer.lines, "}", *writer.declarations.values()]
        lines += [*constants, *_WEIGHTS]
        accesses = self._accesses
        return "\n".join(lines), Arrangement(
            writer.lanes, self._interleaved, sorted(accesses.common), accesses.may_pause
        )

    def _write_start(self) -> Value:
        """Finds the interleaved parts of this vector's runs, and returns the run in each lane."""
        writer = self._writer
        first = Value("i64", "%first")
        for number in self._interleaved:
            offset = writer.binary("mul", first, self._size(number))
            writer.lines.append(f"%group{number} = getelementptr i8, ptr %buffer{number}, {offset}")

        runs = writer.binary("add", first, writer.integers(range(writer.lanes)))
        last = writer.spread(writer.binary("sub", Value("i64", "%runs"), integer(1)))
        return writer.call(f"llvm.umin.v{writer.lanes}i64", writer.value("i64"), runs, last)

    def _write_block(self, name: str) -> None:
        writer = self._writer
        *instructions, branch = self._function.blocks[name]
        self._values = {}
        self._memory.is_sparse = name in self._seldom_reached
        writer.begin(name)
        mask = writer.get(self._masks[name])
        writer.set(self._masks[name], Value("i1", "false"))

        if not mask.varies or self._flow.is_rare(name) or self._needs_guard(instructions):
            hint = _MOSTLY if mask.varies and self._flow.is_rare(name) else ""
            writer.jump_if(writer.binary("xor", writer.any(mask), ALL), self._label_after_region(name), hint)
        if not mask.varies:
            mask = ALL

        for instruction in instructions:
            result = self._write_instruction(instruction, mask)
            if result:
                self._values[instruction.name] = result
                writer.set(self._variable(instruction.name), result)
        self._write_branch(name, branch, mask)

    def _close_loops(self, block: str) -> None:
        """Goes round again, while a lane has come back, each loop that ends with a block."""
        writer = self._writer
        writer.begin(f"{block}.end0")
        for closed, header in enumerate(self._flow.loops_ending_with(block), 1):
            writer.jump_if(writer.any(writer.get(self._masks[header])), header)
            writer.begin(f"{block}.end{closed}")

    def _label_after_region(self, block: str) -> str:
        """Returns where to go on if no lane has come to a block."""
        region = self._flow.region(block)
        closed = sum(header in region for header in self._flow.loops_ending_with(region[-1]))
        return f"{region[-1]}.end{closed}"

    def _needs_guard(self, instructions: list[Instruction]) -> bool:
        """Returns whether a block must be skipped when no lane has come to it, to be safe or to be quick."""
        work = [each for each in instructions if each.opcode != "phi" and each.type != "ptr"]
        for each in work:
            if each.opcode in ("load", "store"):
                access = self._accesses[each]
                is_plain = self._array(access).interleaved if access.by_run else not access.is_store
                if access.factors or not (is_plain or access.word in self._accesses.overwritten):
                    return True
            if each.opcode in (*_DIVISIONS, "fdiv", "frem") or re.search(r"sqrt|exp|log|pow|sin|cos", each.detail):
                return True
        return len(work) > _MOST_UNGUARDED

    # Values

    def _variable(self, name: str) -> Value:
        if name not in self._variables:
            kind = self._definitions[name].type
            self._variables[name] = self._writer.variable(_as_number(kind), name in self._flow.varying)
        return self._variables[name]

    def _incoming_variable(self, phi: Instruction) -> Value:
        if phi.name not in self._incoming:
            self._incoming[phi.name] = self._writer.variable(_as_number(phi.type), phi.name in self._flow.varying)
        return self._incoming[phi.name]

    def _value(self, operand: Operand) -> Value:
        kind, name = operand
        if name in self._definitions:
            return self._values.get(name) or self._writer.get(self._variable(name))
        if kind == "ptr" or name in ("poison", "undef"):
            return Value(_as_number(kind), "zeroinitializer")
        if name in self._function.parameters:
            return Value(kind, f"%variable{self._function.parameters.index(name) - len(self._layout.buffers)}")
        return Value(kind, name)

    def _write_instruction(self, instruction: Instruction, mask: Value) -> Value | None:
        writer = self._writer
        opcode = instruction.opcode
        if opcode == "phi":
            return writer.get(self._incoming_variable(instruction))
        if opcode == "alloca":
            size = int(instruction.detail) * writer.lanes
            writer.preamble.append(f"{instruction.name}.stack = alloca [{size} x i8], align 64")
            return integer(0)
        if opcode == "load":
            return self._write_load(self._accesses[instruction], mask)
        if opcode == "store":
            self._write_store(self._accesses[instruction], mask)
            return None

        values = [self._value(operand) for operand in instruction.operands]
        first = values[0] if values else ALL
        if opcode in _DIVISIONS and values[1].text.startswith("%") and instruction.name in self._flow.varying:
            values[1] = writer.select(mask, values[1], Value(first.type, "1"))  # an idle lane must not divide by 0

        if opcode in BINARY:
            result = writer.binary(f"{opcode} {instruction.flags}", *values)
        elif opcode in ("icmp", "fcmp"):
            result = writer.binary(f"{opcode} {instruction.detail}", *values)
        elif opcode in CASTS:
            result = writer.cast(opcode, first, instruction.type)
        elif opcode == "select":
            result = writer.select(*values)
        elif opcode in ("freeze", "fneg"):
            result = writer.emit(first.type, first.varies, f"{opcode} {first}")
        elif opcode == "overflows":
            result = self._write_overflow_test(instruction, values)
        elif opcode == "call":
            result = self._write_call(instruction, values)
        else:
            raise CannotFuse(f"the instruction `{opcode}`")
        return result

    def _write_call(self, call: Instruction, values: list[Value]) -> Value:
        function = call.detail
        options = []
        if _BY_LANE_WITH_OPTION.fullmatch(function):
            option = values.pop()
            options = [Value("i1", "false") if option.type == "i1" else option]
        elif not _BY_LANE.fullmatch(function):
            raise CannotFuse(f"a call of `{function}`")

        values = self._writer.alike(*values)
        like = values[0]._replace(type=call.type, text=call.flags)
        return self._writer.call(_name_for(function, like), like, *values, *options)

    def _write_overflow_test(self, test: Instruction, values: list[Value]) -> Value:
        writer = self._writer
        left, right = writer.alike(*values)
        kind = f"{{ {left.whole_type}, {left._replace(type='i1').whole_type} }}"
        pair = writer.call(_name_for(test.detail, left), Value(kind, ""), left, right)
        return writer.emit("i1", left.varies, f"extractvalue {pair}, 1")

    # Edges

    def _write_branch(self, block: str, branch: Instruction, mask: Value) -> None:
        writer = self._writer
        flow = self._flow
        conditions = self._conditions(branch)
        for target, condition in conditions.items():
            if target not in flow.successors:
                writer.jump_if(writer.any(writer.both(mask, condition)), self._failed, _RARELY)

        for target in flow.successors[block]:
            edge = writer.both(mask, conditions[target]) if len(flow.successors[block]) > 1 else mask
            self._pass_values(block, target, edge)
            if target in flow.masked:
                self._arrive(target, edge)
            if block not in flow.masked:  # then all lanes will come to the same block, sooner or later
                self._arrive(flow.reunion(target), ALL if edge.varies else edge)

    def _conditions(self, branch: Instruction) -> dict[str, Value]:
        """Returns, for each target of a branch, the condition on which a lane goes there."""
        writer = self._writer
        if len(set(branch.blocks)) <= 1:
            return dict.fromkeys(branch.blocks, ALL)
        number, *cases = map(self._value, branch.operands)
        number = writer.freeze(number)
        if branch.opcode == "br":
            return dict(zip(branch.blocks, (number, writer.binary("xor", number, ALL)), strict=True))

        default, *targets = branch.blocks
        conditions: dict[str, Value] = {}
        no_case = ALL
        for target, case in zip(targets, cases, strict=True):
            if target != default:
                is_case = writer.binary("icmp eq", number, case)
                conditions[target] = writer.binary("or", conditions.get(target, Value("i1", "false")), is_case)
                no_case = writer.both(no_case, writer.binary("xor", is_case, ALL))
        return {**conditions, default: no_case}

    def _arrive(self, block: str, lanes: Value) -> None:
        writer = self._writer
        writer.set(self._masks[block], writer.binary("or", writer.get(self._masks[block]), lanes))

    def _pass_values(self, source: str, target: str, edge: Value) -> None:
        """Gives each `phi` of a block its value in the lanes that come by one edge."""
        writer = self._writer
        flow = self._flow
        for phi in self._function.blocks[target]:
            if phi.opcode == "phi":
                variable = self._incoming_variable(phi)
                value = self._value(phi.operands[phi.blocks.index(source)])

                # The other lanes are free to be overwritten if none of them can be waiting there.
                is_first = source == min(phi.blocks, key=flow.order.index) and not flow.leaves_loop(source, target)
                if not (is_first or target in flow.loops):
                    value = writer.select(edge, value, writer.get(variable))
                writer.set(variable, value)


def _as_number(kind: str) -> str:
    return "i64" if kind == "ptr" else kind


def _name_for(function: str, like: Value) -> str:
    """Returns the name of one of LLVM's own functions, given its name for single numbers, for values like this one."""
    return re.sub(r"\.([if]\d+)", rf".v{like.lanes}\1", function) if like.varies else function
