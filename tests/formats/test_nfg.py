"""Reading and writing Gambit's .nfg files."""

import pytest

from gamelang.formats import nfg
from gamelang.formats.normal_form import payoffs
from gamelang.model.game import Game
from gamelang.support.errors import GamelangError, Source, SpecError
from gamelang.support.limits import LimitError
from tests.formats.fuzz import fuzz_nfg
from tests.formats.games import assert_same, random_matrix_game, round_trip

HEAD = 'NFG 1 R "Title" { "A" "B" } '
NAMES = '{ { "1" "2" "3" } { "1" "2" } } '


def parse(text):
    return nfg.parse(Source("g.nfg", text))[0]


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "{ 3 2 } 1 2 0 0 1000 1/3 -0.5 4 1 2 5 6",
        HEAD.replace(" R ", " D ") + '{3 2}"a comment"\n1,2, 0,0, 1e3,1/3, -.5,4, 1.,+2, 5,6\n',
        HEAD + NAMES + "1 2 0 0 1E+3 2/6 -1/2 4 1 2 5 6",
        HEAD + NAMES + '"" { {"" 5 6} { "win" 1, 2 } { "}" 1e3, 1/3 } { "" -0.5 4 } } 2 0 3 4 2 1',
    ],
)
def test_both_forms_list_the_first_player_fastest(text):
    game = parse(text)
    assert payoffs(game, 0).tolist() == [[1, -0.5], [0, 1], [1000, 5]]
    assert payoffs(game, 1).tolist() == [[2, 4], [0, 2], [1 / 3, 6]]
    assert (game.title, game.players, game.actions[0].labels) == ("Title", ("A", "B"), (1, 2, 3))


def test_opposite_payoffs_make_a_zero_sum_game():
    assert parse(HEAD + "{ 1 2 } 1 -1 -1/3 1/3").opponent_reward is None


def test_empty_and_repeated_names_are_replaced_with_a_notice(notices):
    game = parse(r'NFG 1 R "" { "" "" } { { "a" "a" "" "a_2" } { "say \"x\"" } } 1 2 3 4 5 6 7 8')
    assert game.players == ("p1", "p2")
    assert [each.labels for each in game.actions] == [("a", "a_2_", 3, "a_2"), ('say "x"',)]
    assert "'a' to 'a_2_'" in notices[0]


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        (HEAD + "{ 2 1 } 1 2 3", "a 2×1 game needs 4 payoffs, but the file has 3", ""),
        (HEAD + "{ 1 1 } 1,5 7", "needs 2 payoffs, but the file has 3(?s:.*)write 1.5", "7"),
        (HEAD + '{ 2 1 } { { "" 1 2 } } 1', "needs 2 outcome numbers, but the file has 1", ""),
        (HEAD + '{ 2 1 } { { "" 1 2 } } 1 2', "from 1 to 1", "2"),
        (HEAD + '{ 1 1 } { { "" 1 2 3 } } 1', "needs 2 payoffs", '{ "" 1 2 3 }'),
        (HEAD + "{ 1 1 } 1 1/0", "expected a payoff", "1/0"),
        (HEAD + "{ 1 1 } nan 1", "expected a payoff", "nan"),
        (HEAD + "{ 0 1 }", "a positive number of strategies", "0"),
        ('NFG 1 R "" { "a" "b" "c" } { 1 1 1 } 0 0 0', "two players, and this one has 3", '{ "a" "b" "c" }'),
        ('NFG 1 R "open', "never closed", '"'),
        ('EFG 2 R ""', "extensive", "EFG"),
        ("", "the file ends", ""),
    ],
)
def test_errors_mark_their_cause(text, message, marked):
    with pytest.raises(SpecError, match=message) as caught:
        parse(text)
    assert caught.value.diagnostics[0].span.text == marked


@pytest.mark.parametrize("sizes", ["100000 100000", "1 99999999999999999999"])
def test_a_huge_game_is_refused(sizes):
    with pytest.raises(LimitError):
        parse(HEAD + f"{{ {sizes} }}")


def test_round_trips_are_exact(tmp_path):
    for seed in range(60):
        game = random_matrix_game(seed, general_sum=seed % 2)
        back, notes = round_trip(game, tmp_path / "g.nfg")
        assert_same(game, back)
        assert all(note.startswith("Gambit 16.7") for note in notes)
        back, notes = round_trip(game, tmp_path / "g.nfg", payoff_form=True)
        assert all((payoffs(game, seat) == payoffs(back, seat)).all() for seat in (0, 1))
        assert bool(notes) == any(a.labels != b.labels for a, b in zip(game.actions, back.actions, strict=True))


def test_names_that_only_a_later_gambit_takes_are_noted(tmp_path):
    game = Game.from_arrays([[1], [2]], actions=[["café", "tea"], ["x"]])
    back, notes = round_trip(game, tmp_path / "g.nfg")
    assert back.actions[0].labels == ("café", "tea")
    assert notes == ["Gambit 16.7 takes only ASCII names; use Gambit 17, or rename 'café'"]


def test_names_that_cannot_be_kept_are_noted(tmp_path):
    game = Game.from_arrays([[1], [2], [3]], actions=[[5, "5", " a\nb"], ["x"]], discount=0.5)
    back, notes = round_trip(game, tmp_path / "g.nfg")
    assert back.actions[0].labels == (5, "5_2", "a b")
    assert notes == ["left out the discount", r"renamed '5' to '5_2', ' a\nb' to 'a b'"]


@pytest.mark.parametrize(("extra", "cause"), [({"horizon": 1}, "a horizon"), ({"duration": [[2]]}, "durations")])
def test_a_game_that_does_not_fit_is_refused(tmp_path, extra, cause):
    with pytest.raises(GamelangError, match=cause):
        round_trip(Game.from_arrays([[1]], **extra), tmp_path / "g.nfg")
    assert not list(tmp_path.iterdir())


def test_mutated_files_are_read_or_refused(tmp_path):
    tally = fuzz_nfg(1500, tmp_path)
    assert min(tally["read"], tally["refused"]) > 100
