"""What a prompt and a notebook show of games and results."""

from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import gamelang
from gamelang.commands.shared.display import Result, text
from gamelang.model.bracket import Bracket
from gamelang.support.reprs import Record

MARKUP = "<script>&amp;$x$"


@pytest.fixture(scope="module")
def game():
    actions = [[MARKUP, "b"], ["c", "d"]]
    return gamelang.Game.from_arrays([[1, 0], [0, 2]], actions=actions, players=("<i>", "<b>"), title=MARKUP)


def test_everything_is_short_and_keeps_the_users_text_as_text(game):
    simulation = gamelang.simulate(game, "hedge", "uniform", steps=10, runs=2, jobs=1)
    for shown in [game, gamelang.analyze(game), gamelang.check(game), simulation, gamelang.agent(game, "hedge")]:
        assert len(repr(shown)) < 250
        page = ElementTree.fromstring(shown._repr_html_())
        assert {element.tag for element in page.iter()} <= {
            "div",
            "p",
            "strong",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
        }
        assert MARKUP in "".join(page.itertext())
    assert repr(simulation.results[0]).startswith("Pairing(learner='hedge', opponent='uniform', reward=Estimate(")


def test_a_notebook_shows_what_the_terminal_does_with_real_tables(game):
    result = gamelang.analyze(game)
    page = ElementTree.fromstring(result._repr_html_())
    assert " ".join(page.itertext()).split() == text(result).replace("─", "").split()
    assert "best reply" in [cell.text for cell in page.findall("table/thead/tr/th")]


def test_a_small_game_shows_its_matrix_and_a_large_one_does_not(game):
    rows = ElementTree.fromstring(game._repr_html_()).findall("table/tbody/tr")
    assert [[cell.text for cell in row] for row in rows] == [[MARKUP, "1", "0"], ["b", "0", "2"]]
    assert len(gamelang.Game.from_arrays(np.eye(300))._repr_html_()) < 1000


def test_a_bracket_says_if_it_has_not_converged():
    assert "[0.25, inf], not converged" in Bracket(0.25, np.inf, False)._repr_html_()


def test_every_result_of_every_command_is_covered():
    for path in Path(gamelang.__file__).parent.glob("commands/*/result.py"):
        module = import_module(f"gamelang.commands.{path.parent.name}.result")
        classes = [each for each in vars(module).values() if is_dataclass(each) and each.__module__ == module.__name__]
        assert any(issubclass(each, Result) for each in classes), path
        assert all(each.__repr__ is Record.__repr__ for each in classes), path
