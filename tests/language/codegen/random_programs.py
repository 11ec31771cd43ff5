"""Random well-typed expressions and programs, each as source together with a plain Python evaluator."""

import math
import operator
import random
from collections import namedtuple

Fragment = namedtuple("Fragment", "source evaluate")
LABELS = ["red", "green", "blue"]
TABLE = [3, -1, 4, 1, -5]
PRELUDE = f"""
let digits = {TABLE}
let gcd(a, b) = if b == 0 then abs(a) else gcd(b, a % b)
let triangle[n in 0..6] = if n == 0 then 0 else n + triangle[n - 1]
"""
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
# What the evaluator raises where the product must report an error.
FAILURES = (ArithmeticError, ValueError, LookupError)


def in_64_bits(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def apply(template, function, *parts):
    source = template.format(*(part.source for part in parts))
    return Fragment(source, lambda env: in_64_bits(function(*(part.evaluate(env) for part in parts))))


def projection(*point):
    """The nearest distribution, by sorting."""
    descending = sorted(point, reverse=True)
    moved = [each - descending[0] for each in descending]
    threshold = max((sum(moved[:size]) - 1) / size for size in range(1, len(point) + 1))
    return [max(0.0, each - descending[0] - threshold) for each in point]


def value_of_two_by_two(a, b, c, d):
    maximin = max(min(a, b), min(c, d))
    return maximin if maximin == min(max(a, c), max(b, d)) else (a * d - b * c) / (a + d - b - c)


def variable(name):
    return Fragment(name, lambda env: env[name])


def constant(value):
    return Fragment(f"({str(value).lower()})", lambda env: value)


class Generator:
    """Draws random fragments. `leaves` has the variables of each type. The name `zero` must exist, and be 0."""

    def __init__(self, seed, leaves, is_program=False):
        self.is_program = is_program
        self.random = random.Random(seed)
        self.leaves = leaves
        self.names = 0

    def make(self, kind, depth):
        if self.is_program and kind == "int" and depth > 0 and self.random.random() < 0.2:
            return self.computed(depth - 1)
        if depth > 0 and self.random.random() < 0.9:
            return self.random.choice([self.conditional, self.match, *[getattr(self, kind)] * 8])(kind, depth - 1)
        if self.leaves[kind] and self.random.random() < 0.7:
            return self.random.choice(self.leaves[kind])
        choices = {"int": range(-4, 8), "real": [0.5, -1.25, 2.0, 0.0], "bool": [True, False], "label": LABELS}
        return constant(self.random.choice(choices[kind]))

    def computed(self, depth):
        """An integer from a function of a whole list. A real is rounded, away from where its last digits matter."""
        a, b, c, d = (apply("({} % 7)", lambda n: n % 7, self.make("int", depth)) for _ in range(4))

        def rounded(real):
            return math.floor(100 * real + 0.0001)

        def rank(*values):
            return sorted(range(3), key=values.__getitem__)[1]

        template, function, parts = self.random.choice(
            [
                ("sort([{}, {}, {}])[{} % 3]", lambda a, b, c, d: sorted([a, b, c])[d % 3], (a, b, c, d)),
                ("sort(k: [{}, {}, {}][k] for k in 0..2)[1]", rank, (a, b, c)),
                (
                    "floor(100 * project([{} / 8, {} / 8, {} / 8])[0] + 0.0001)",
                    lambda a, b, c: rounded(projection(a / 8, b / 8, c / 8)[0]),
                    (a, b, c),
                ),
                (
                    "floor(100 * game_value([[{}, {}], [{}, {}]]) + 0.0001)",
                    lambda *entries: rounded(value_of_two_by_two(*entries)),
                    (a, b, c, d),
                ),
            ]
        )
        return apply(template, function, *parts)

    def at_run_time(self, kind, depth):
        """Constants fold exactly and doubles do not, so what could round is made to wait for run time."""
        return apply("({} + {})", operator.add, self.make(kind, depth), variable("zero"))

    def number(self, depth):
        return self.make(self.random.choice(["int", "real", "bool"]), depth)

    def binary(self, signs, left, right):
        sign = self.random.choice(signs.split())
        return apply(f"({{}} {sign} {{}})", OPERATORS[sign], left, right)

    def conditional(self, kind, depth):
        test = self.make("bool", depth)
        yes = self.make(kind, depth)
        no = self.make(kind, depth)
        source = f"(if {test.source} then {yes.source} else {no.source})"
        return Fragment(source, lambda env: (yes if test.evaluate(env) else no).evaluate(env))

    def match(self, kind, depth):
        label = self.random.choice(self.leaves["label"])
        flag = self.random.choice(self.leaves["bool"])
        arms = [self.make(kind, depth) for _ in range(3)]
        source = "match ({}, {}) {{ (red | blue, true) -> {}, (green, _) -> {}, _ -> {} }}"

        def evaluate(env):
            if label.evaluate(env) == "green":
                return arms[1].evaluate(env)
            return arms[0 if flag.evaluate(env) else 2].evaluate(env)

        return Fragment(source.format(*(each.source for each in [label, flag, *arms])), evaluate)

    def within(self, kind, make_body):
        """A new variable's name, and something made with it in scope."""
        self.names += 1
        name = f"v{self.names}"
        self.leaves[kind].append(variable(name))
        body = make_body()
        self.leaves[kind].pop()
        return name, body

    def reduction(self, function, kind, depth):
        low, high = (apply("({} % 5)", lambda n: n % 5, self.at_run_time("int", depth // 2)) for _ in range(2))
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
        return Fragment(source, evaluate)

    def int(self, kind, depth):
        def part():
            return self.make("int", depth)

        def at_run_time():
            return self.at_run_time("int", depth)

        return self.random.choice(
            [
                lambda: self.binary("+ - * // %", at_run_time(), self.make(self.random.choice(["int", "bool"]), depth)),
                lambda: self.binary("+ - *", at_run_time(), part()),
                lambda: apply("({} ** ({} % 9))", lambda a, b: a ** (b % 9), at_run_time(), part()),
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
        def at_run_time():
            return self.at_run_time("real", depth)

        return self.random.choice(
            [
                lambda: self.binary("+ - * / // %", at_run_time(), self.number(depth)),
                lambda: self.binary("+ - *", at_run_time(), self.number(depth)),
                lambda: self.binary("/", self.at_run_time("int", depth), self.make("int", depth)),
                lambda: apply("min({}, {})", lambda a, b: float(min(a, b)), at_run_time(), self.number(depth)),
                lambda: apply("sqrt(abs({}))", lambda x: math.sqrt(abs(x)), at_run_time()),
                lambda: apply("log({})", math.log, at_run_time()),
                lambda: apply("exp(min({}, 3))", lambda x: math.exp(min(x, 3)), at_run_time()),
                lambda: self.reduction(self.random.choice(["sum", "min", "max"]), "real", depth),
            ]
        )()

    def bool(self, kind, depth):
        def logic(word):
            left = self.make("bool", depth)
            right = self.make("bool", depth)
            join = all if word == "and" else any
            source = f"({left.source} {word} {right.source})"
            return Fragment(source, lambda env: join(each.evaluate(env) for each in (left, right)))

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
        return Fragment(
            "{ " + "  ".join(each.source for each in parts) + " }", lambda env: [each.evaluate(env) for each in parts]
        )

    def statement(self, depth):
        form = self.random.choice(["assign"] * 3 + ["entry", "draw", *(["if", "for", "while"] if depth else [])])
        if form == "assign":
            name, kind = self.random.choice([("n", "int"), ("x", "real"), ("flag", "bool"), ("colour", "label")])
            value = self.make(kind, 2)
            return Fragment(f"{name} = {value.source}", lambda env: env.update({name: value.evaluate(env)}))
        if form == "draw":  # with no spread, so that the evaluator knows the outcome
            value = apply("({} % 7)", lambda n: n % 7, self.make("int", 1))
            template = self.random.choice(["normal({0}, zero)", "gumbel({0}, zero)", "uniform({0}, {0})"])
            return Fragment(
                f"x = {template.format(value.source)}", lambda env: env.update(x=float(value.evaluate(env)))
            )
        if form == "entry":
            index = self.make("label", 1)
            value = self.make("int", 1)

            def add(env):
                key = f"seen[{index.evaluate(env)}]"
                env[key] = in_64_bits(env[key] + value.evaluate(env))

            return Fragment(f"seen[{index.source}] += {value.source}", add)
        if form == "if":
            test = self.make("bool", 2)
            yes = self.block(depth - 1)
            no = self.block(depth - 1)
            source = f"if {test.source} {yes.source} else {no.source}"
            return Fragment(source, lambda env: (yes if test.evaluate(env) else no).evaluate(env))
        count = apply("({} % 4)", lambda n: n % 4, self.make("int", 1))
        name, body = self.within("int", lambda: self.block(depth - 1))

        def repeat(env):
            values = range(1, count.evaluate(env) + 1)
            for env[name] in values if form == "for" else reversed(values):
                body.evaluate(env)

        if form == "for":
            return Fragment(f"for {name} in 1..{count.source} {body.source}", repeat)
        return Fragment(f"let {name} = {count.source}  while {name} > 0 {body.source[:-1]} {name} -= 1 }}", repeat)


def random_model(seed, depth=4):
    """A spec whose reward is a random expression, and that expression."""
    leaves = {"int": [variable("n"), variable("p2")], "real": [Fragment("(n / 4)", lambda env: env["n"] / 4)]}
    leaves |= {"bool": [variable("flag")], "label": [variable("p1")]}
    generator = Generator(seed, leaves)
    reward = generator.make(generator.random.choice(["int", "real", "bool"]), depth)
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
    earlier = Fragment("(if t < 2 then red else last(other, 2))", lambda env: env["earlier"])
    leaves = {"int": [variable(name) for name in ("n", "t", "seen[blue]")], "real": [variable("x")]}
    leaves |= {"bool": [variable("flag")], "label": [variable("colour"), earlier]}
    generator = Generator(seed, leaves, is_program=True)
    play = generator.make("label", 3)
    generator.leaves["label"] += [variable("me"), variable("other")]
    generator.leaves["real"].append(variable("reward"))
    update = generator.block(2)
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
