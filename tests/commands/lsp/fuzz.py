"""Gives the language server mutated and half-typed specs. `python -m tests.commands.lsp.fuzz FIRST LAST` runs those."""

import faulthandler
import random
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from pygls.workspace import PositionCodec

import gamelang
from gamelang.commands.lsp.colours import semantic_tokens
from gamelang.commands.lsp.completion import completions
from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.hover import hover_text
from gamelang.commands.lsp.symbols import imported_file, resolve
from gamelang.commands.lsp.worker import Check
from gamelang.language.formatting.formatter import format_source
from gamelang.support import files
from gamelang.support.errors import Source
from tests.fuzzing import DRAWS_AND_CALLS, LIMITS, ODD, TOKEN, kind, mutated

PATH = Path("fuzz.game").absolute()


def half_typed(rng):
    """A whole spec, with its layout and all of its programs, that has a few wrong words or a part missing."""
    text = rng.choice([DRAWS_AND_CALLS, *[files.read_text(rng.choice(list(files.bundled_specs().values())))] * 4])
    if rng.random() < 0.25:
        at = rng.randrange(len(text))
        return text[:at] + rng.choice(["", "", '"', "\r\n", "é𝛼"]) + text[at + rng.choice([1, 9, 99, len(text)]) :]
    for _ in range(rng.randint(1, 3)):
        code = [each for each in TOKEN.finditer(text) if "#" not in text[: each.end()].rpartition("\n")[2]]
        word = rng.choice([each for each in code if kind(each[0]) != each[0]])
        alike = [each[0] for each in code if kind(each[0]) == kind(word[0])]
        text = text[: word.start()] + rng.choice(rng.choice([alike, alike, ODD, ["misspelt"]])) + text[word.end() :]
    return text


def count_problems(seed):
    """Checks a spec, and makes each request at some places in it. Returns how many problems the check reports."""
    rng = random.Random(seed)
    text = half_typed(rng) if seed % 3 else mutated(seed)
    document = Document(PATH.as_uri(), PATH, text, PositionCodec())
    source = Source(str(PATH), document.text)

    reports = []
    with gamelang.with_limits(**LIMITS):
        Check(source, reports.append).run()
    report = reports[-1]
    assert report.last and report.to_line()
    for start, end, _, message in report.problems:
        assert message and 0 <= start <= end <= len(text) + 1
        document.range(start, end)

    for index in [len(text), *rng.choices(range(len(text) + 1), k=8)]:
        start, word = document.word_at(index)
        completions(document, index)
        imported_file(document, start)
        if word and document.is_code(index):
            hover_text(document, start, word, report.types)
            symbol = resolve(document, start, word)
            assert symbol is None or symbol.document.text.startswith(word, symbol.start)
    assert min(semantic_tokens(document), default=0) >= 0
    with suppress(gamelang.GamelangError):
        format_source(source)
    return len(report.problems)


if __name__ == "__main__":
    with_problems = 0
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        faulthandler.dump_traceback_later(120, exit=True)  # a hang is a fault too
        try:
            with_problems += bool(count_problems(number))
        except Exception:
            print(f"seed {number}: {traceback.format_exc(-3)}", flush=True)
    print(f"{with_problems} had problems")
