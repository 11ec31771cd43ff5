"""Mutated models and properties give a game or a message. `python -m tests.formats.prism.test_fuzzing N` tries N."""

import logging
import random
import re
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

import gamelang
from gamelang.commands.shared.display import text
from gamelang.formats.prism.model import read_model
from gamelang.formats.prism.properties import Query, read_properties
from gamelang.formats.prism.translation import Translator
from gamelang.language.syntax.parser import parse_spec
from gamelang.support.errors import GamelangError, Source
from gamelang.support.limits import with_limits
from gamelang.support.recursion import deep_recursion
from tests.formats.prism.models import DOORS, LADDER, SEARCH, WEATHER

TOKEN = re.compile(r'"[^"\n]*"|\d+\.\d+|\w+\'?|\.\.|->|<<|>>|[<>!]=|\S')
CASES = [
    (LADDER.replace("top;", "top = 2;", 1), 'R{"effort"}min=? [F "top"]'),
    (LADDER.replace("top;", "top = 2;", 1), "filter(max, Pmax=? [!fallen U<=top rung=top], rung>=0)"),
    (WEATHER + "init wet | !wet endinit", "P>=0.5 [G[1,2] wet]"),
    (DOORS, '<<guest>> Pmax=? [X "open"]'),
    (SEARCH, "<<first,second>> Rmax=? [C<=2]"),
]
NUMBERS = ["0", "-1", "007", "0.0", "1e999", "1e-999", "9" * 30, "1/0", "pow(2,99)", "mod(1,0)", "log(0,1)"]
NAMES = ["t", "pass", "state", "_", "until", "true", "false", '"init"', '"deadlock"', '"\x01"', "x'", "min(1)", "\0"]
OPERATORS = ["+", "-", "*", "/", "^", "&", "|", "=", "!=", "<", ">=", "=>", "<=>"]


def mutated(seed):
    """A model and a property, in which a few tokens are changed, mostly for others of their kind."""
    rng = random.Random(seed)
    texts = [TOKEN.findall(source) for source in rng.choice(CASES)]
    words = [token for token in texts[0] + texts[1] if token[0].isalpha() or token[0] == '"']
    for _ in range(rng.choice([1, 1, 2])):
        tokens = rng.choice([texts[0], *texts])
        at = rng.randrange(len(tokens))
        if tokens[at][0].isdigit():
            tokens[at] = rng.choice(NUMBERS + words[-9:])
        elif tokens[at] in OPERATORS:
            tokens[at] = rng.choice(OPERATORS)
        elif tokens[at] in words and rng.random() < 0.5:
            name = tokens[at]
            other = rng.choice(NAMES[:5] + words)
            texts = [[other if token == name else token for token in each] for each in texts]
        else:
            tokens[at : at + rng.choice([1, 1, 4])] = rng.choice([[], [rng.choice(NAMES + words + tokens)]])
    return [" ".join(tokens) for tokens in texts]


def translate(model_text, property_text):
    """Returns the source of a translation, or None if it is refused."""
    with suppress(GamelangError), deep_recursion():
        model = read_model(Source("model", model_text))
        query = read_properties(Source("property", property_text)).properties[0].query
        if isinstance(query, Query):
            return Translator(model, model.definitions).for_query(query).mapped.source
    return None


def test_what_is_translated_is_valid_source():
    sources = [translate(*mutated(seed)) for seed in range(200)]
    assert 15 < sum(map(bool, sources)) < 150
    for source in filter(None, sources):
        parse_spec(source)


def is_answered(seed, folder):
    """Whether `analyze --property` answers, rather than refusing. Any failure but a GamelangError is raised."""
    model_text, property_text = mutated(seed)
    path = Path(folder, "model.prism")
    path.write_text(model_text, "utf-8")
    try:
        with with_limits(states=2000):
            result = gamelang.analyze(path, property=property_text, value_only=seed % 2 == 0, time_limit=2)
    except GamelangError as error:
        assert error.render()
        return False
    return bool(text(result) and result.to_json())


if __name__ == "__main__":
    logging.disable()  # notices would bury the faults
    answered = 0
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(sys.argv[1])):
            try:
                answered += is_answered(number, scratch)
            except Exception:
                print(f"seed {number}: {traceback.format_exc(-3)}", flush=True)
    print(f"{answered} were answered")
