"""Mutates the bundled specs, and runs what still compiles. `python -m tests.fuzzing FIRST LAST` runs those seeds."""

import faulthandler
import logging
import random
import re
import sys
import traceback
from functools import cache

import gamelang
from gamelang.language.syntax.words import KEYWORDS, SOFT_KEYWORDS
from gamelang.play.engine.block import Block
from gamelang.play.players.build import player_factory
from gamelang.play.players.options import PlayerOptions
from gamelang.support import files
from tests.language.codegen.random_programs import random_model, random_program

TOKEN = re.compile(r'"[^"\n]*"|\d+\.\d+(?:e-?\d+)?|\d+e-?\d+|\w+|\.\.|->|\*\*|//|[=!<>+*/-]=|\S')
ODD = ["0", "-1", "0.0", "1e308", "2 ** 62", "9223372036854775807", "[]", "(1, 2)", "1..0", "t", "pass", "true", '""']
ODD += ["uniform(1..3)", "actions(me)", "last(other, t)", "recent(me, 2)", "next(state)", "state", "_", "[[1]]", "\0"]
ODD += ["poisson(2)", "poisson(1e-300)", "poisson(1e15)", "geometric(0.5)", "geometric(1e-20)"]
ODD += ["until", "-inf", "continuation()", "normal(0, 1)", "beta(t, 1)", "gumbel(0, 1e308)", "uniform(0, 1)"]
ODD += ["sort([2, t])", "sort(a: 1 for a in actions(me))", "project(t for a in actions(me))"]
ODD += ["game_value([[t, 0], [0, 1]])", "row_strategy([[1]])", "column_strategy([[]])"]
GOALS = ["until false", "until true", "until {} == {} else -inf", "until {} != {}", "until {} > {} else inf"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">="]
LIMITS = {"states": 2000, "cells": 50_000, "transitions": 10**5, "outcomes": 4096, "actions": 200, "steps": 10**5}
LIMITS |= {"memory": 10**4, "nodes": 200, "members": 200}
# An indented program stays with the one above it, which calls it.
DRAWS_AND_CALLS = """
param load = 1.5
state queue: 0..4 = 0
actions server: slow, fast
actions crowd: calm, rush
chance arrivals = poisson(if crowd == rush then load else 0.5)
chance served = geometric(if server == fast then 0.4 else 0.8)
transition queue = clamp(queue + arrivals - served, 0, 4)
reward server = -queue - (server == fast) + min(served, 2)
family patient(k in 1..3) = waiting(10 * k)
  strategy waiting(stages) { memory n = 0  play if n < stages then slow else fast  update { n = n + 1 } }
family nested(k in 1..) = above(k - 1, 0.5)
  family above(level in 0.., doubt in 0..1 = 0.0) = if queue > level then fast else {slow: 1 - doubt, fast: doubt}
import learners
  family tuned(k in 1..5) = hedge(rate = k / 10, start = [0.25, 0.75])
strategy noisy {
  memory x = 0.0
  play if x > 1 then fast else slow
  update { let y = normal(x, 1)  let z = beta(2, t + 1)  x = y * z }
}
strategy perturbed {
  memory x = gumbel(0, 1)
  play if x > 1 then fast else slow
  update { x = uniform(0.0, 2.0) }
}
strategy ranked = if sort([queue, t, 2])[1] > project([t, 0.5, 1])[0] then fast else slow
strategy solved = if row_strategy([[t, 0], [1, queue]])[0] > game_value([[0.5, t], [1, 0]]) then fast else slow
"""


@cache
def corpus():
    """Each spec's declarations. The libraries are given a game to play."""
    texts = [re.sub(r"#.*", "", files.read_text(path)) for path in files.bundled_specs().values()]
    model = "actions p1: cooperate, defect\nactions p2: cooperate, defect\nreward p1 = [[3, 0], [5, 1]]\n"
    texts = [text if re.search(r"(?m)^actions", text) else model + text for text in texts]
    texts += [make(seed)[0] for seed in range(4) for make in (random_model, random_program)]
    texts += [DRAWS_AND_CALLS] * 6
    return [re.split(r"(?m)^(?=strategy|automaton|learner|family|classifier|import)", text) for text in texts]


def kind(token):
    """Tokens of one kind can often take each other's place."""
    if token in KEYWORDS | SOFT_KEYWORDS or not (token[0].isalnum() or token in OPERATORS):
        return token
    return "a number" if token[0].isdigit() else "an operator" if token in OPERATORS else "a name"


def mutated(seed):
    """A spec of the corpus, with at most one of its programs, in which a few tokens are changed."""
    rng = random.Random(seed)
    model, *programs = rng.choice(corpus())
    programs = rng.sample(programs, min(len(programs), 1))
    parts = [TOKEN.findall(each) for each in (model, *programs)]
    foreign = TOKEN.findall("".join(rng.choice(corpus())))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        tokens = rng.choice(parts[-1:] + parts)
        values = [at for at, each in enumerate(tokens) if kind(each) != each and ":" not in tokens[at + 1 : at + 2]]
        at = rng.choice(values if values and rng.random() < 0.85 else range(len(tokens)))
        word = tokens[at]
        start = rng.randrange(len(foreign))
        alike = [each for each in tokens + parts[0] if kind(each) == kind(word)]
        tokens[at : at + 1] = rng.choice(
            [
                *[[rng.choice(OPERATORS if word in OPERATORS else alike)]] * 6,
                *[[rng.choice(ODD)]] * 2,
                [f"({word}", rng.choice([*OPERATORS, ",", "and"]), rng.choice(ODD), ")"],
                [word, "[", rng.choice(ODD + alike), "]"],
                [word, word],
                foreign[start : start + rng.randint(1, 8)],
                [] if len(tokens) > 1 else [word],
            ]
        )
    text = "\n".join(" ".join(tokens) for tokens in parts)
    return f"{text}\n{goal(model, rng)}" if rng.random() < 0.15 else text


def goal(model, rng):
    """An `until` that compares one of the model's state variables with the last word of its declaration."""
    variables = re.findall(r"(?m)^state (\w+):.*?(\w+)\s*$", model)
    return rng.choice(GOALS).format(*rng.choice(variables)) if variables else GOALS[0]


def survives(seed):
    """Whether the spec still compiles and its programs play. Any failure but a GamelangError is raised."""
    with gamelang.with_limits(**LIMITS):
        try:
            game = gamelang.parse(mutated(seed))
            for program in gamelang.check(game).programs:
                play(game, program, seed)
        except gamelang.GamelangError as error:
            assert error.render()
            return False
    return True


def play(game, program, seed):
    """Plays a program for 20 stages against a uniform opponent. A classifier is given a learner to steer."""
    seat = game.players.index(program.players[-1])
    options = PlayerOptions(stages=20)
    if program.kind == "classifier":
        name = "regret-matching"
        options = PlayerOptions(stages=20, classifier=program.name, advised_seats=(seat,))
    else:
        name = f"{program.name}[:1]" if program.members else program.name
    pair = player_factory(game, name, seat, options), player_factory(game, "uniform", 1 - seat)
    Block(game, pair[::-1] if seat else pair, range(3), seed, noise=0.2).play_until(20)


if __name__ == "__main__":
    logging.disable()  # notices would bury the faults
    compiled = 0
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        faulthandler.dump_traceback_later(120, exit=True)  # a hang is a fault too
        try:
            compiled += survives(number)
        except Exception:
            print(f"seed {number}: {traceback.format_exc(-2)}", flush=True)
    print(f"{compiled} compiled and ran")
