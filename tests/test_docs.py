"""Runs the examples in the README and the docs, each page from top to bottom in an empty folder.

A `game` block is compiled, and saved if its first line is `# NAME.game`; one that says `game part` is only parsed. A
`csv NAME` or `prism NAME` block is saved. A `python` block is run. In a `console` block each `$ gamelang …` line is
run, and what is shown under it must be in its output, with `…` for anything. Other blocks, such as `sh`, are left
alone.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import gamelang
from gamelang.cli.main import group
from gamelang.language.syntax.parser import parse_spec
from gamelang.support.errors import Source

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, source = {"__name__": "docs"}, page.read_text(encoding="utf-8")
    blocks = re.findall(r"(?ms)^```(\w+) ?([^\n]*)\n(.*?)^```$", source)
    assert 2 * len(blocks) == source.count("```"), "a block is indented or has no kind, so it would not be run"
    for kind, option, text in blocks:
        if kind == "game":
            compile_block(text, option)
        elif kind in ("csv", "prism") and option:
            Path(option).write_text(text, encoding="utf-8")
        elif kind == "python":
            exec(text, names)
        elif kind == "console":
            assert text.startswith("$ ")
            for command, shown in re.findall(r"(?ms)^\$ (.*?(?<!\\))\n(.*?)(?=^\$ |\Z)", text):
                run(command.replace("\\\n", " "), shown)


def compile_block(text, option):
    if named := re.match(r"# ([\w-]+\.game)\b", text):
        with open(named[1], "a" if option == "more" else "w", encoding="utf-8") as file:
            file.write(text)
    if option == "part":
        parse_spec(Source("part", text))
    else:
        gamelang.load(named[1]) if named else gamelang.parse(text)


def run(command, shown):
    program, *arguments = shlex.split(command, comments=True)
    assert program == "gamelang"
    arguments, saved = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, None)
    result = CliRunner().invoke(group, arguments, catch_exceptions=False)
    assert (result.exit_code != 0) == shown.startswith("error"), f"{command}\n{result.output}"
    if saved:
        Path(saved).write_text(result.stdout, encoding="utf-8")
    output = " ".join(result.output.split())
    for line in shown.splitlines():
        pattern = ".*?".join(re.escape(part.strip()) for part in " ".join(line.split()).split("…"))
        found = re.search(re.sub("─+", "─+", pattern), output)
        assert found, f"{command}\ndid not print: {line}\n{result.output}"
        output = output[found.end() :]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
