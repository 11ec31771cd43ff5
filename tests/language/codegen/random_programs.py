"""Random well-typed expressions and programs, each as source together with a plain Python evaluator."""

import math
import operator
import random
from collections import namedtuple

Made = namedtuple("Made", "source evaluate")
LABELS = ["red", "green", "blue"]
TABLE = [3, -1, 4, 1, -5]
PRELUDE = f"""
let digits = {TABLE}
let gcd(a, b) = if b == 0 then abs(a) else gcd(b, a % b)
let triangle[n in 0..6] = if n == 0 then 0 else n + triangle[n - 1]
"""
OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv},
    **{"%": operator.mod, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
# What the evaluator raises where the product must report an error.
FAILURES = (ArithmeticError, ValueError, LookupError)


def in_64_bits(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def apply(template, function, *parts):
    source = template.format(*(part.source for part in parts))
    return Made(source, lambda env: in_64_bits(function(*(part.evaluate(env) for part in parts))))


def variable(name):
    return Made(name, lambda env: env[name])


def constant(value):
    return Made(f"({str(value).lower()})", lambda env: value)


class Maker:
    """`leaves` has the variables of each type. The integer `zero` must be among the names, and always 0."""

    def __init__(self, seed, leaves):
        self.random, self.leaves, self.names = random.Random(seed), leaves, 0

    def make(self, kind, depth):
        if depth > 0 and self.random.random() < 0.9:
            return self.random.choice([self.conditional, self.match, *[getattr(self, kind)] * 8])(kind, depth - 1)
        if self.leaves[kind] and self.random.random() < 0.7:
            return self.random.choice(self.leaves[kind])
        choices = {"int": range(-4, 8), "real": [0.5, -1.25, 2.0, 0.0], "bool": [True, False], "label": LABELS}
        return constant(self.random.choice(choices[kind]))

    def late(self, kind, depth):
        """Constants fold exactly and doubles do not, so what could round is made to wait for run time."""
        return apply("({} + {})", operator.add, self.make(kind, depth), variable("zero"))

    def number(self, depth):
        return self.make(self.random.choice(["int", "real", "bool"]), depth)

    def binary(self, signs, left, right):
        sign = self.random.choice(signs.split())
        return apply(f"({{}} {sign} {{}})", OPERATORS[sign], left, right)

    def conditional(self, kind, depth):
        test, yes, no = self.make("bool", depth), self.make(kind, depth), self.make(kind, depth)
        source = f"(if {test.source} then {yes.source} else {no.source})"
        return Made(source, lambda env: (yes if test.evaluate(env) else no).evaluate(env))

    def match(self, kind, depth):
        label, flag = self.random.choice(self.leaves["label"]), self.random.choice(self.leaves["bool"])
        arms = [self.make(kind, depth) for _ in range(3)]
        source = "match ({}, {}) {{ (red | blue, true) -> {}, (green, _) -> {}, _ -> {} }}"

        def evaluate(env):
            arm = 1 if label.evaluate(env) == "green" else 0 if flag.evaluate(env) else 2
            return arms[arm].evaluate(env)

        return Made(source.format(*(each.source for each in [label, flag, *arms])), evaluate)

    def within(self, kind, make_body):
        """A new variable's name, and something made with it in scope."""
        self.names += 1
        name = f"v{self.names}"
        self.leaves[kind].append(variable(name))
        body = make_body()
        self.leaves[kind].pop()
        return name, body

    def reduction(self, function, kind, depth):
        low, high = (apply("({} % 5)", lambda n: n % 5, self.late("int", depth // 2)) for _ in range(2))
        name, (value, test) = self.within("int", lambda: (self.make(kind, depth), self.make("bool", depth // 2)))

        def evaluate(env):
            rounds = ({**env, name: at} for at in range(low.evaluate(env) - 1, high.evaluate(env) + 2))
            kept = (each for each in rounds if test.evaluate(each))
            if function.startswith("arg"):
                return {"argmax": max, "argmin": min}[function](kept, key=value.evaluate)[name]
            values = (value.evaluate(each) for each in kept)
            if function == "sum":
                total = 0.0 if kind == "real" else 0
                for each in values:
                    total = in_64_bits(total + each)
                return total
            return {"min": min, "max": max, "any": any, "all": all}[function](values)

        source = f"{function}({value.source} for {name} in {low.source} - 1..{high.source} + 1 if {test.source})"
        return Made(source, evaluate)

    def int(self, kind, depth):
        def part():
            return self.make("int", depth)

        def late():
            return self.late("int", depth)

        return self.random.choice(
            [
                lambda: self.binary("+ - * // %", late(), self.make(self.random.choice(["int", "bool"]), depth)),
                lambda: self.binary("+ - *", late(), part()),
                lambda: apply("({} ** ({} % 9))", lambda a, b: a ** (b % 9), late(), part()),
                lambda: apply("min({}, {})", min, part(), part()),
                lambda: apply("max({}, {}, {})", max, part(), part(), part()),
                lambda: apply("clamp({}, -2, 3)", lambda n: min(3, max(-2, n)), part()),
                lambda: apply("abs({})", abs, part()),
                lambda: apply("(-{})", operator.neg, part()),
                lambda: apply("floor({})", math.floor, self.make("real", depth)),
                lambda: apply("ceil({})", math.ceil, self.make("real", depth)),
                lambda: apply("digits[{} % 6]", lambda n: TABLE[n % 6], part()),
                lambda: apply("digits[{}]", lambda each: TABLE[LABELS.index(each)], self.make("label", depth)),
                lambda: apply("triangle[{} % 7]", lambda n: sum(range(n % 7 + 1)), part()),
                lambda: apply("gcd({}, {})", math.gcd, part(), part()),
                lambda: self.reduction(self.random.choice(["sum", "min", "max", "argmax", "argmin"]), "int", depth),
            ]
        )()

    def real(self, kind, depth):
        def late():
            return self.late("real", depth)

        return self.random.choice(
            [
                lambda: self.binary("+ - * / // %", late(), self.number(depth)),
                lambda: self.binary("+ - *", late(), self.number(depth)),
                lambda: self.binary("/", self.late("int", depth), self.make("int", depth)),
                lambda: apply("min({}, {})", lambda a, b: float(min(a, b)), late(), self.number(depth)),
                lambda: apply("sqrt(abs({}))", lambda x: math.sqrt(abs(x)), late()),
                lambda: apply("log({})", math.log, late()),
                lambda: apply("exp(min({}, 3))", lambda x: math.exp(min(x, 3)), late()),
                lambda: self.reduction(self.random.choice(["sum", "min", "max"]), "real", depth),
            ]
        )()

    def bool(self, kind, depth):
        def logic(word):
            left, right = self.make("bool", depth), self.make("bool", depth)
            join = all if word == "and" else any
            source = f"({left.source} {word} {right.source})"
            return Made(source, lambda env: join(each.evaluate(env) for each in (left, right)))

        return self.random.choice(
            [
                lambda: self.binary("< <= > >= == !=", self.number(depth), self.number(depth)),
                lambda: self.binary("== !=", self.make("label", depth), self.make("label", depth)),
                lambda: logic("and"),
                lambda: logic("or"),
                lambda: apply("(not {})", operator.not_, self.make("bool", depth)),
                lambda: apply("({} in [1, 3, 4])", lambda n: n in (1, 3, 4), self.make("int", depth)),
                lambda: apply("({} not in -1..2)", lambda n: not -1 <= n <= 2, self.make("int", depth)),
                lambda: apply("(0 <= {} < 4)", lambda n: 0 <= n < 4, self.number(depth)),
                lambda: self.reduction(self.random.choice(["any", "all"]), "bool", depth),
            ]
        )()

    def label(self, kind, depth):
        return apply("[blue, red, green][{} % 3]", lambda n: ["blue", "red", "green"][n % 3], self.make("int", depth))

    # Statements change `env` in place, and only assign the memory of `random_program`.

    def block(self, depth):
        parts = [self.statement(depth) for _ in range(self.random.randint(1, 3))]
        return Made(
            "{ " + "  ".join(each.source for each in parts) + " }", lambda env: [each.evaluate(env) for each in parts]
        )

    def statement(self, depth):
        form = self.random.choice(["assign"] * 3 + ["entry", *(["if", "for", "while"] if depth else [])])
        if form == "assign":
            name, kind = self.random.choice([("n", "int"), ("x", "real"), ("flag", "bool"), ("colour", "label")])
            value = self.make(kind, 2)
            return Made(f"{name} = {value.source}", lambda env: env.update({name: value.evaluate(env)}))
        if form == "entry":
            index, value = self.make("label", 1), self.make("int", 1)

            def add(env):
                key = f"seen[{index.evaluate(env)}]"
                env[key] = in_64_bits(env[key] + value.evaluate(env))

            return Made(f"seen[{index.source}] += {value.source}", add)
        if form == "if":
            test, yes, no = self.make("bool", 2), self.block(depth - 1), self.block(depth - 1)
            source = f"if {test.source} {yes.source} else {no.source}"
            return Made(source, lambda env: (yes if test.evaluate(env) else no).evaluate(env))
        count = apply("({} % 4)", lambda n: n % 4, self.make("int", 1))
        name, body = self.within("int", lambda: self.block(depth - 1))

        def repeat(env):
            values = range(1, count.evaluate(env) + 1)
            for env[name] in values if form == "for" else reversed(values):
                body.evaluate(env)

        if form == "for":
            return Made(f"for {name} in 1..{count.source} {body.source}", repeat)
        return Made(f"let {name} = {count.source}  while {name} > 0 {body.source[:-1]} {name} -= 1 }}", repeat)


def random_model(seed, depth=4):
    """A spec whose reward is a random expression, and that expression."""
    leaves = {"int": [variable("n"), variable("p2")], "real": [Made("(n / 4)", lambda env: env["n"] / 4)]}
    leaves |= {"bool": [variable("flag")], "label": [variable("p1")]}
    maker = Maker(seed, leaves)
    reward = maker.make(maker.random.choice(["int", "real", "bool"]), depth)
    return (
        f"""{PRELUDE}
        state zero: 0..0
        state n: -2..3 = uniform([-2, 1, 3])
        state flag: bool = bernoulli(1/2)
        actions p1: {", ".join(LABELS)}
        actions p2: 2, 5
        reward p1 = {reward.source}""",
        reward,
    )


START = {"zero": 0, "n": 1, "x": 0.5, "flag": False, "colour": "green", **{f"seen[{each}]": 0 for each in LABELS}}
CYCLE = ["red", "blue", "blue", "green", "red"]


def random_program(seed):
    """A spec with the strategies `random` and `cycle`, and the former's `play` and `update`."""
    earlier = Made("(if t < 2 then red else last(other, 2))", lambda env: env["earlier"])
    leaves = {"int": [variable(name) for name in ("n", "t", "seen[blue]")], "real": [variable("x")]}
    maker = Maker(seed, leaves | {"bool": [variable("flag")], "label": [variable("colour"), earlier]})
    play = maker.make("label", 3)
    maker.leaves["label"] += [variable("me"), variable("other")]
    maker.leaves["real"].append(variable("reward"))
    update = maker.block(2)
    source = f"""{PRELUDE}
    actions p1: {", ".join(LABELS)}
    actions p2: {", ".join(LABELS)}
    reward p1 = if p1 == p2 then 1.5 else -0.25
    strategy cycle = [{", ".join(CYCLE)}][t % {len(CYCLE)}]
    strategy random {{
      memory zero = 0  memory n = 1  memory x = 0.5  memory flag = false  memory colour: red, green, blue = green
      memory seen[a in actions(other)] = 0
      play {play.source}
      update {update.source}
    }}"""
    return source, play, update
