"""Reads an optimised LLVM function into blocks of simple instructions on single numbers.

An address becomes an integer: the number of bytes into the array that it points to. A vector or a pair becomes its
elements. Flags that promise something about a result, such as `nsw`, are dropped: they need not hold in an idle lane.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gamelang.play.engine.fusion.layout import CannotFuse

BINARY = {"add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "udiv", "sdiv", "urem", "srem"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem"}
CASTS = {"zext", "sext", "trunc", "sitofp", "uitofp", "fptosi", "fptoui", "bitcast"}
BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "double": 8}
WORD = 8  # bytes

_RARE = 1000  # a branch is rare if the other is this many times as likely
_NUMBERS = itertools.count()  # for new names
_HINTS = ("@llvm.assume", "@llvm.lifetime", "@llvm.experimental.noalias")
_NAME = re.compile(r'%("[^"]*"|[-\w.$]+)|^("[^"]*"|[-\w.$]+):.*', re.MULTILINE)
_PROMISES = re.compile(
    r"\b(?:(?:range|dereferenceable|dereferenceable_or_null|nofpclass|captures|initializes)\((?:[^()]|\([^()]*\))*\)"
    r"|nsw|nuw|nusw|exact|nneg|samesign|inbounds|tail|noundef|nonnull|noalias|writeonly|readonly|nnan|ninf) "
    r"|,? align \d+|, ![\w.]+ !\d+| #\d+"
)
_CONSTANT_ADDRESS = re.compile(r"getelementptr \(([^()]*)\)")
_TYPE = r"<[^>]*>|\{[^}]*\}|\[.*\]|\w+"
_TYPED = re.compile(rf"({_TYPE}) (.+)")
_PARTS = re.compile(r"(?:<[^>]*>|\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,])+")
_SEQUENCE = re.compile(r"[<\[](\d+) x (.*)[>\]]")
_WEIGHTS = re.compile(r'!(\d+) = !\{!"branch_weights", (?:!"expected", )?i32 (\d+), i32 (\d+)\}')
_CHECKED = re.compile(r"llvm\.[su](add|sub|mul)\.with\.overflow")
_GLOBAL = re.compile(r"^(@[\w.$]+) = .*?constant (\[\d+ x \w+\]).*", re.MULTILINE)


class Operand(NamedTuple):
    """A type with a value, which is a name such as `%v1` or a constant."""

    type: str
    value: str


@dataclass
class Instruction:
    """One instruction.

    Attributes:
        name: The name of its result, or "".
        opcode: What it does.
        type: The type of its result.
        operands: Its values. Those of a "switch" are the number and then each case.
        detail: The predicate of a comparison, the function of a call, or the bytes of an "alloca".
        blocks: Where each operand of a "phi" comes from, or where a branch goes. A "switch" has its default first.
        rare: The targets of a branch that are seldom taken.
        flags: Permissions that it keeps, such as `nsz`.
    """

    name: str
    opcode: str
    type: str
    operands: list[Operand]
    detail: str = ""
    blocks: list[str] = field(default_factory=list)
    rare: list[str] = field(default_factory=list)
    flags: str = ""


class Function(NamedTuple):
    """A function.

    Attributes:
        parameters: The name of each parameter.
        blocks: The instructions of each block, by its name. The first block is the entry.
        constants: For each constant array of the module, its size in bytes and the line that defines it.
    """

    parameters: list[str]
    blocks: dict[str, list[Instruction]]
    constants: dict[str, tuple[int, str]]

    def definitions(self) -> dict[str, Instruction]:
        """Returns the instruction that gives each value."""
        return {each.name: each for block in self.blocks.values() for each in block if each.name}


def read_function(module: str, name: str) -> Function:
    """Reads one function from the assembly of a module, in which every block has a name.

    Raises:
        CannotFuse: If it has an instruction that is not known here.
    """
    found = re.search(rf"^define [^@]*@{name}\((.*)\n((?:.*\n)*?)\}}", module, re.MULTILINE)
    assert found
    names: dict[str, str] = {}

    def rename(match: re.Match[str]) -> str:
        new = names.setdefault(match[1] or match[2], f"v{len(names)}")
        return f"%{new}" if match[1] else f"{new}:"

    parameters = [rename(match) for match in _NAME.finditer(found[1])]
    body = _PROMISES.sub("", _mark_rare(_NAME.sub(rename, found[2]), module))
    body = re.sub(r"\n +(?=i\d+ |\])", " ", body)  # puts each `switch` on one line

    # An address within a constant array becomes an instruction at the start.
    addresses = {
        text: f"%address{number}" for number, text in enumerate(dict.fromkeys(_CONSTANT_ADDRESS.findall(body)))
    }
    first, *rest = _CONSTANT_ADDRESS.sub(lambda match: addresses[match[1]], body).splitlines()
    lines = [first, *(f"{address} = getelementptr {text}" for text, address in addresses.items()), *rest]

    blocks: dict[str, list[Instruction]] = {}
    block: list[Instruction] = []
    for line in filter(None, map(str.strip, lines)):
        if line.endswith(":"):
            block = blocks[f"%{line[:-1]}"] = []
        elif not any(hint in line for hint in _HINTS):
            block += [single for instruction in _read(line) for single in _by_element(instruction)]
    constants = {match[1]: (_size_of(match[2]), match[0]) for match in _GLOBAL.finditer(module)}
    return Function(parameters, blocks, constants)


def _mark_rare(body: str, module: str) -> str:
    """Writes `rare` before each target of a branch that the branch's weights show to be seldom taken."""
    weights = {number: (int(first), int(second)) for number, first, second in _WEIGHTS.findall(module)}

    def mark(branch: re.Match[str]) -> str:
        first, second = weights.get(branch[3], (1, 1))
        marks = ["rare " if _RARE * own < other else "" for own, other in ((first, second), (second, first))]
        return f"{marks[0]}{branch[1]}, {marks[1]}{branch[2]}"

    return re.sub(r"(label %\w+), (label %\w+), !prof !(\d+)", mark, body)


def _read(line: str) -> Iterator[Instruction]:
    name, _, text = line.rpartition(" = ")
    opcode, _, text = text.partition(" ")
    flags = ""
    for flag in ("nsz ", "disjoint "):
        if text.startswith(flag):
            flags = flag
            text = text.removeprefix(flag)
    if flags == "disjoint ":
        opcode = "add"
        flags = ""

    if opcode in BINARY:
        operands = _of_one_type(text)
        yield Instruction(name, opcode, operands[0].type, operands, flags=flags)
    elif opcode in ("icmp", "fcmp"):
        predicate, _, text = text.partition(" ")
        yield Instruction(name, opcode, "i1", _of_one_type(text), predicate)
    elif opcode in CASTS:
        text, _, target = text.rpartition(" to ")
        yield Instruction(name, opcode, target, _operands(text))
    elif opcode in ("select", "freeze", "fneg"):
        operands = _operands(text)
        yield Instruction(name, opcode, operands[-1].type, operands, flags=flags)
    elif opcode in ("store", "shufflevector", "extractelement", "insertelement"):
        operands = _operands(text)
        yield Instruction(name, opcode, operands[0].type, operands)
    elif opcode == "load":
        kind, address = _split(text)
        yield Instruction(name, opcode, kind, _operands(address))
    elif opcode == "extractvalue":
        pair, index = _split(text)
        part = _element(_operands(pair)[0], int(index))
        yield Instruction(name, "freeze", part.type, [part])
    elif opcode == "alloca":
        kind, *count = _split(text)
        size = _size_of(kind) * int(count[0].split()[1] if count else 1)
        yield Instruction(name, opcode, "ptr", [], str(size))
    elif opcode == "phi":
        kind, _, text = text.partition(" [")
        pairs = [part.strip("[] ").rpartition(", ") for part in _split(f"[{text}")]
        operands = [Operand(kind, value) for value, _, _ in pairs]
        yield Instruction(name, opcode, kind, operands, blocks=[block for _, _, block in pairs])
    elif opcode in ("br", "switch", "ret", "unreachable"):
        operands = [Operand(*pair) for pair in re.findall(r"(i\d+) ([-%\w]+)", text)]
        targets = re.findall(r"label (%\w+)", text)
        yield Instruction(name, opcode, "void", operands, blocks=targets, rare=re.findall(r"rare label (%\w+)", text))
    elif opcode == "getelementptr":
        yield from _read_address(name, text)
    elif opcode == "call":
        yield from _read_call(name, text, flags)
    else:
        raise CannotFuse(f"the instruction `{opcode}`")


def _read_address(name: str, text: str) -> Iterator[Instruction]:
    kind, _, text = text.partition(", ")
    address, *indices = _operands(text)
    for number, index in enumerate(indices):
        if index.type != "i64":
            raise CannotFuse(f"an index of the type {index.type}")
        step = f"{name}.step{number}"
        yield Instruction(step, "mul", "i64", [index, Operand("i64", str(_size_of(kind)))])
        result = name if number == len(indices) - 1 else f"{name}.part{number}"
        yield Instruction(result, "add", "ptr", [address, Operand("i64", step)])
        address = Operand("ptr", result)
        kind = _elements(kind)[1]


def _read_call(name: str, text: str, flags: str) -> Iterator[Instruction]:
    head, _, arguments = text.removesuffix(")").partition("(")
    kind, _, function = head.rpartition(" @")
    operands = _operands(arguments)
    checked = _CHECKED.match(function)
    if checked:
        yield Instruction(f"{name}.0", checked[1], operands[0].type, operands)
        yield Instruction(f"{name}.1", "overflows", "i1", operands, function)
        return
    if not function.startswith(("llvm.memset", "llvm.memcpy", "llvm.memmove")):
        yield Instruction(name, "call", kind, operands, function, flags=flags)
        return

    # These become a vector's load and store, and so those of each word.
    target, source, length, _ = operands
    if not length.value.isdigit() or int(length.value) % WORD or (source.type == "i8" and source.value != "0"):
        raise CannotFuse(f"this use of `{function}`")
    words = Operand(f"<{int(length.value) // WORD} x i64>", "zeroinitializer")
    if source.type == "ptr":
        words = words._replace(value=f"%copy{next(_NUMBERS)}")
        yield Instruction(words.value, "load", words.type, [source])
    yield Instruction("", "store", words.type, [words, target])


def _by_element(instruction: Instruction) -> Iterator[Instruction]:
    """Yields an instruction or, if it is on vectors or pairs, one for each element."""
    name = instruction.name
    opcode = instruction.opcode
    operands = instruction.operands
    if not any(kind.startswith(("<", "{")) for kind in (instruction.type, *(operand.type for operand in operands))):
        yield instruction
        return

    count, kind = _elements(instruction.type)
    if opcode == "extractelement" and operands[1].value.isdigit():
        yield Instruction(name, "freeze", kind, [_element(operands[0], int(operands[1].value))])
    elif opcode == "shufflevector":
        for place in range(_elements(operands[2].type)[0]):
            picked = _element(operands[2], place).value
            which, index = divmod(int(picked) if picked.isdigit() else 0, count)
            yield Instruction(f"{name}.{place}", "freeze", kind, [_element(operands[which], index)])
    elif opcode in ("load", "store"):
        for index in range(count):
            address = Operand("ptr", f"%place{next(_NUMBERS)}")
            yield Instruction(address.value, "add", "ptr", [operands[-1], Operand("i64", str(index * _size_of(kind)))])
            stored = [_element(operand, index) for operand in operands[:-1]]
            yield Instruction(name and f"{name}.{index}", opcode, kind, [*stored, address])
    elif opcode == "insertelement" and operands[2].value.isdigit():
        for index in range(count):
            element = operands[1] if index == int(operands[2].value) else _element(operands[0], index)
            yield Instruction(f"{name}.{index}", "freeze", kind, [element])
    elif opcode in (*BINARY, "phi", "select", "freeze"):
        for index in range(2 if kind.startswith("{") else count):
            elements = [each if each.type == "i1" else _element(each, index) for each in operands]
            yield replace(instruction, name=f"{name}.{index}", type=elements[-1].type, operands=elements)
    else:
        raise CannotFuse(f"`{opcode}` on a vector or a pair")


def _element(whole: Operand, index: int) -> Operand:
    kind = _split(whole.type[1:-1])[index] if whole.type.startswith("{") else _elements(whole.type)[1]
    if whole.value.startswith("%"):
        return Operand(kind, f"{whole.value}.{index}")
    if whole.value.startswith(("<", "{")):
        return _operands(whole.value[1:-1])[index]
    if whole.value.startswith("splat"):
        return _operands(whole.value.removeprefix("splat (")[:-1])[0]
    return Operand(kind, "0.0" if kind == "double" else "0")


def _elements(kind: str) -> tuple[int, str]:
    """Returns the length and the type of element of an array's or a vector's type. Any other has one element."""
    match = _SEQUENCE.fullmatch(kind)
    return (int(match[1]), match[2]) if match else (1, kind)


def _size_of(kind: str) -> int:
    count, element = _elements(kind)
    if element != kind:
        return count * _size_of(element)
    if kind not in BYTES:
        raise CannotFuse(f"the type {kind} in memory")
    return BYTES[kind]


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    return [part.strip() for part in _PARTS.findall(text)]


def _operands(text: str) -> list[Operand]:
    matches = [_TYPED.fullmatch(part) for part in _split(text)]
    if not all(matches):
        raise CannotFuse(f"the operands `{text}`")
    return [Operand(match[1], match[2]) for match in matches if match]


def _of_one_type(text: str) -> list[Operand]:
    first, second = _split(text)
    (left,) = _operands(first)
    return [left, Operand(left.type, second)]
