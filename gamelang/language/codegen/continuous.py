"""Generates draws from continuous distributions.

A draw takes one word of the program's random stream. If it needs more, that word is the key of a stream of its own. No
draw calls the C library, whose last digits depend on the processor.
"""

from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import cache

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.distributions import Distributions, Sink
from gamelang.language.codegen.emitter import F64, POINTER, Value
from gamelang.language.codegen.unit import Routine, machine_type
from gamelang.language.ir import terms
from gamelang.language.ir.computed import Continuous
from gamelang.language.ir.terms import Term

# The ziggurat covers exp(−x²/2), for x ≥ 0, with layers of equal area. The lowest has the tail.
_LAYERS = 256
_TAIL_START = 3.6541528853610088
_LAYER_AREA = 0.004928673233974658


class ContinuousDraws(Distributions):
    """Extends `Distributions` to continuous ones, in which the outcome that is drawn stands for them all."""

    def outcomes(self, term: Term, sink: Sink, chance: Value, sampling: bool = False) -> None:
        if not isinstance(term, Continuous):
            return super().outcomes(term, sink, chance, sampling)
        shapes = [self.value(shape) for shape in term.shapes]
        sink(_call(self.code, _SAMPLERS[term.name], self._next_random_word(), *shapes), chance)

    def draw(self, term: Term) -> Value:
        if any(isinstance(part, terms.Lottery | terms.Weighted) for part in terms.walk(term)):
            return super().draw(term)

        # There is one outcome, so no word is spent on choosing it.
        result = self.code.variable(self.code.value(0, machine_type(term.type)))

        def keep(value: Value, _: Value) -> None:
            result.value = value

        self.outcomes(term, keep, self.code.value(1.0))
        return result.value


def _call(code: Routine, sampler: Callable[..., Value], *arguments: Value) -> Value:
    """Calls a sampler as a function of the generated code, which is written at its first use. It has no frame."""
    function = code.module.globals.get(sampler.__name__)
    if function is None:
        signature = ir.FunctionType(F64, [POINTER, POINTER, *(argument.type for argument in arguments)])
        function = ir.Function(code.module, signature, sampler.__name__)
        function.linkage = "internal"
        body = Routine(code.unit, function)
        body.builder.ret(sampler(body, *map(body.value, function.args[2:])).ir)
        body.builder.position_at_end(body.failed)
        body.builder.unreachable()
    no_frame = ir.Constant(POINTER, None)
    return code.value(code.builder.call(function, [code.words, no_frame, *(argument.ir for argument in arguments)]))


class _Stream:
    """The further words of one draw."""

    def __init__(self, key: Value) -> None:
        self._key = key
        self._drawn = key.code.variable(0)

    def word(self) -> Value:
        self._drawn.value += 1
        return numerics.random_word(self._key, self._drawn.value)

    def uniform(self) -> Value:
        return _open_unit_interval(self.word())


def _open_unit_interval(word: Value) -> Value:
    """Turns a random word into a double strictly between 0 and 1."""
    return numerics.unit_interval(word) + 2.0**-53


def _uniform(code: Routine, word: Value) -> Value:
    return _open_unit_interval(word)


def _gumbel(code: Routine, word: Value) -> Value:
    exponential = numerics.log_of_positive(_open_unit_interval(word)) * -1.0
    return numerics.log_of_positive(exponential) * -1.0


@cache
def _ziggurat() -> tuple[list[float], list[float]]:
    """Returns the width of each layer and the height of its floor, and then those of the peak.

    Decimals have the same digits on every processor.
    """
    with localcontext(Context(prec=20)):
        area = Decimal(_LAYER_AREA)
        tail_start = Decimal(_TAIL_START)
        heights = [Decimal(0), (-tail_start * tail_start / 2).exp()]
        widths = [area / heights[1], tail_start]
        while len(widths) < _LAYERS:
            heights.append(heights[-1] + area / widths[-1])
            widths.append((-2 * heights[-1].ln()).sqrt())
    return [*map(float, widths), 0.0], [*map(float, heights), 1.0]


def _point_in_layer(code: Routine, word: Value) -> tuple[Value, Value, Value]:
    """Returns a random layer, a signed x across it, and whether the curve is above the whole layer at x."""
    widths = code.constant(_ziggurat()[0], F64)
    layer = word & (_LAYERS - 1)
    x = (_open_unit_interval(word) * 2.0 - 1.0) * widths[layer]
    return layer, x, code.call("llvm.fabs.f64", F64, x) < widths[layer + 1]


def _normal(code: Routine, word: Value) -> Value:
    """The ziggurat method of Marsaglia and Tsang (2000). This part settles 98.5% of the draws."""
    _, x, is_inside = _point_in_layer(code, word)
    result = code.variable(x)
    with code.if_(~is_inside, rarely=True):
        result.value = _call(code, _normal_by_rejection, word)
    return result.value


def _normal_by_rejection(code: Routine, key: Value) -> Value:
    """Finishes a draw whose first point may be above the curve."""
    code.builder.function.attributes.add("noinline")
    heights = code.constant(_ziggurat()[1], F64)
    stream = _Stream(key)
    word = code.variable(key)
    result = code.variable(0.0)
    is_rejected = code.variable(True)
    with code.while_(lambda: is_rejected.value):
        layer, x, is_inside = _point_in_layer(code, word.value)
        height = heights[layer] + stream.uniform() * (heights[layer + 1] - heights[layer])
        is_rejected.value = ~is_inside & (height >= numerics.exp_of_nonpositive(x * x * -0.5))
        result.value = x
        with code.if_(~is_inside & layer.equals(0)):
            result.value = code.select(x < 0.0, -1.0, 1.0) * _normal_tail(code, stream)
            is_rejected.value = False
        word.value = stream.word()
    return result.value


def _normal_tail(code: Routine, stream: _Stream) -> Value:
    """Draws a normal number beyond `_TAIL_START`, by Marsaglia's (1964) method."""
    excess = code.variable(0.0)
    is_rejected = code.variable(True)
    with code.while_(lambda: is_rejected.value):
        excess.value = _call(code, _log, stream.uniform()) / -_TAIL_START
        is_rejected.value = _call(code, _log, stream.uniform()) * -2.0 <= excess.value * excess.value
    return excess.value + _TAIL_START


def _log(code: Routine, x: Value) -> Value:
    """The logarithm for rare paths, which share one copy of its code."""
    code.builder.function.attributes.add("noinline")
    return numerics.log_of_positive(x)


def _gamma(code: Routine, key: Value, shape: Value) -> Value:
    """Draws from the gamma distribution of a shape of at least 1, by the method of Marsaglia and Tsang (2000)."""
    stream = _Stream(key)
    d = shape - 1 / 3
    c = code.value(1 / 3) / code.call("llvm.sqrt.f64", F64, d)
    result = code.variable(0.0)
    is_rejected = code.variable(True)
    with code.while_(lambda: is_rejected.value):
        x = _call(code, _normal, stream.word())
        u = stream.uniform()
        step = c * x
        root = step + 1.0
        cube = root * root * root
        result.value = d * cube

        # The log of the chance to accept is 3d (ln(1 + step) less its first three terms), and so at least −shortfall.
        square = step * step
        shortfall = d * square * square * 0.75
        is_rejected.value = (root <= 0.0) | ((code.value(1.0) - u) * code.select(root < 1.0, root, 1.0) < shortfall)
        with code.if_(is_rejected.value & (root > 0.0), rarely=True):
            log_chance = x * x * 0.5 + d * (_call(code, _log, cube) - cube + 1.0)
            is_rejected.value = _call(code, _log, u) >= log_chance
    return result.value


def _beta(code: Routine, key: Value, first_shape: Value, second_shape: Value) -> Value:
    """Returns x / (x + y) for two gamma draws.

    A gamma draw of a shape s below 1 is one of the shape s + 1, times u^(1/s) for a uniform u. Those factors can both
    underflow, so only their ratio is worked out.
    """
    stream = _Stream(key)
    shapes = (first_shape, second_shape)
    raised = [code.select(shape < 1.0, shape + 1.0, shape) for shape in shapes]
    x, y = (code.variable(_call(code, _gamma, stream.word(), shape) * 0.25) for shape in raised)  # so x + y is finite

    least = code.select(first_shape < second_shape, first_shape, second_shape)
    with code.if_(least < 1.0, rarely=True):
        logs = [_call(code, _log, stream.uniform()) * code.select(shape < 1.0, least / shape, 0.0) for shape in shapes]
        log_ratio = (logs[0] - logs[1]) / least
        factor = numerics.exp_of_nonpositive(code.call("llvm.fabs.f64", F64, log_ratio) * -1.0)
        x.value *= code.select(log_ratio < 0.0, factor, 1.0)
        y.value *= code.select(log_ratio < 0.0, 1.0, factor)
    return x.value / (x.value + y.value)


_SAMPLERS: dict[str, Callable[..., Value]] = {"uniform": _uniform, "normal": _normal, "gumbel": _gumbel, "beta": _beta}
