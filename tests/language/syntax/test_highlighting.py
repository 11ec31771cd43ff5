"""The Pygments lexer and the TextMate grammar, and that their keywords are those of the grammar."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from pygments import token
from pygments.lexers import get_lexer_for_filename

from gamelang.language.syntax.highlighting import GameLexer
from gamelang.language.syntax.parser import grammar
from gamelang.language.syntax.words import BUILT_IN_NAMES
from gamelang.support import files

ROOT = Path(__file__).parents[3]
EXTENSION = ROOT / "editors" / "vscode"
GRAMMAR_KEYWORDS = set(re.findall(r'"([a-z]+)"', re.sub(r"(?m)^//.*", "", grammar())))


def kinds(text):
    return [(kind, word) for kind, word in GameLexer().get_tokens(text) if word.strip()]


def test_pygments_finds_the_lexer_by_its_entry_point():
    assert get_lexer_for_filename("queue.game").name == "gamelang"


@pytest.mark.parametrize("keyword", sorted(GRAMMAR_KEYWORDS))
def test_pygments_colours_each_keyword_of_the_grammar_but_not_a_longer_name(keyword):
    (kind, _), *_ = kinds(keyword)
    assert kind in token.Keyword or kind is token.Operator.Word
    assert kinds(f"{keyword}é x_{keyword}") == [(token.Name, f"{keyword}é"), (token.Name, f"x_{keyword}")]


def test_pygments_splits_ranges_text_and_comments():
    words = [word for _, word in kinds('0..5 1.5e3 "a # b" # if')]
    assert words == ["0", "..", "5", "1.5e3", '"a # b"', "# if"]
    assert kinds("actions p: until")[-1] == (token.Name, "until")


def test_pygments_finds_no_error_in_the_bundled_specs():
    for path in files.bundled_specs().values():
        assert all(kind is not token.Error for kind, _ in kinds(files.read_text(path))), path


def test_the_textmate_grammar_has_exactly_the_keywords_and_built_in_names():
    patterns = json.loads((EXTENSION / "gamelang.tmLanguage.json").read_text())["patterns"]
    lists = [found for pattern in patterns for found in re.findall(r"\\b\(([\w|]+)\)\\b", pattern["match"])]
    assert set("|".join(lists).split("|")) == GRAMMAR_KEYWORDS | BUILT_IN_NAMES


def test_the_extension_names_its_files_and_has_the_projects_version():
    manifest = json.loads((EXTENSION / "package.json").read_text())
    contributes = manifest["contributes"]
    for name in (manifest["main"], contributes["grammars"][0]["path"], contributes["languages"][0]["configuration"]):
        assert (EXTENSION / name).is_file()
    assert manifest["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
