"""The built-in families: their sizes, their members' names and how each member plays."""

from itertools import product

import numpy as np
import pytest

import gamelang
from gamelang.play.export.member_source import member_source
from gamelang.play.players import build
from gamelang.play.players.automata import candidates, minimal_machines
from gamelang.play.players.resolve import parse_request, select_members
from gamelang.support.errors import UsageError
from gamelang.support.limits import LimitError
from tests.games import CALLING, GUARDED
from tests.playing import block, dictated, parse, recorded, result

NUMBERED = 'actions a: 5, 3, 4 actions b: "go-left", n0 reward a = if b == n0 then a else 0'


def names(text, game=CALLING):
    return [each.name for each in build.player_factories(parse(game), text, 0)]


def behaviour(outputs, moves, inputs, depth):
    nodes = [0]
    seen = []
    for _ in range(depth):
        seen += [outputs[node] for node in nodes]
        nodes = [moves[node * inputs + each] for node in nodes for each in range(inputs)]
    return tuple(seen)


@pytest.mark.parametrize(("nodes", "inputs", "outputs"), [(3, 2, 2), (2, 3, 3), (5, 1, 2)])
def test_each_behaviour_comes_once(nodes, inputs, outputs):
    """Machines of n nodes that agree on all words shorter than 2n − 1 agree on all."""
    every = product(product(range(outputs), repeat=nodes), product(range(nodes), repeat=nodes * inputs))
    ours = [each for size in range(1, nodes + 1) for each in minimal_machines(size, inputs, outputs)]
    assert sorted(behaviour(*each, inputs, 2 * nodes) for each in ours) == sorted(
        {behaviour(*each, inputs, 2 * nodes) for each in every}
    )


def test_sizes():
    assert len(select_members(parse(CALLING), 0, parse_request("automata(4)")).members) == 57_068
    assert [candidates(nodes, 2, 1) for nodes in range(1, 6)] == [1, 12, 216, 5248, 160_675]
    sizes = {"automata(2)": 26, "automata[:40]": 40, "lookup(0)": 2, "lookup(2)": 16, "machines(1)": 288, "markov": 2}
    assert {text: len(names(text)) for text in sizes} == sizes
    assert len(names("markov", GUARDED)) == 6
    assert names("automata[:9]", "actions a: x actions b: u, v reward a = 0") == ["automata[0]"]


def test_a_name_in_a_table_names_that_member_again():
    for text in ("pure", "markov", "lookup(1)", "automata(2)", "machines(budget=5)[:3]", "every[:3]"):
        *_, name = names(text)
        whole, one = (select_members(parse(CALLING), 0, parse_request(each)) for each in (text, name))
        assert one.members == whole.members[-1:]
    assert names("every[2]") == ["every(3)"]
    assert names("pure") == ["pure(heads)", "pure(tails)"]


def test_members_as_players_share_a_compilation_and_keep_their_own_behaviour():
    game = parse(CALLING)
    other = np.array(list(product((0, 1), repeat=4)))
    members = build.player_factories(game, "automata(2)", 0)
    assert len({dictated(game, each, other).tobytes() for each in members}) == 26
    assert len({id(each.compiled) for each in members}) == 1
    assert [each.controller().nodes for each in members[:3]] == [1, 1, 2]


def test_lookup_tables_read_the_last_actions():
    game = parse(CALLING)
    other = np.random.default_rng(0).integers(2, size=30)
    padded = np.r_[0, 0, other]
    for table, member in zip(product((0, 1), repeat=4), build.player_factories(game, "lookup(2)", 0), strict=True):
        assert (
            dictated(game, member, other)[0, :, 1].tolist() == np.take(table, 2 * padded[:-2] + padded[1:-1]).tolist()
        )


def test_machines_agree_with_a_plain_interpreter():
    game = parse(CALLING)
    text = "machines(budget=7, cells=5)[:5000]"
    other = np.random.default_rng(0).integers(2, size=25)
    members = select_members(game, 0, parse_request(text)).members
    for member, factory in list(zip(members, build.player_factories(game, text, 0), strict=True))[::97]:
        _, opening, writes, shifts, modes, budget, cells = member
        tape = [opening] + [0] * (cells - 1)
        head = 0
        expected = []
        for action in other:
            expected.append(tape[head])
            tape[head] = action
            mode = 1
            for _ in range(budget):
                if mode:
                    rule = 2 * (mode - 1) + tape[head]
                    tape[head] = writes[rule]
                    head = (head + shifts[rule]) % cells
                    mode = modes[rule]
        assert dictated(game, factory, other)[0, :, 1].tolist() == expected


def test_markov_holds_every_pure_policy():
    policies = {tuple(each.stationary()) for each in build.player_factories(parse(GUARDED), "markov", 1)}
    assert len(policies) == 6
    assert all(set(each) == {0, 1} and sum(each) == 3 for each in policies)


def test_automata_as_experts_learn_a_cycle_that_they_can_hold():
    def reward(experts):
        return result(parse(CALLING), "hedge", "every(3)", experts=experts, steps=1500, runs=2).reward.mean

    assert reward("automata(3)") > 0.98
    assert reward("automata(2)") < 0.7


@pytest.mark.parametrize(
    ("game", "member", "seat"),
    [
        (GUARDED, "automata[100]", 0),
        (GUARDED, "lookup(1)[11]", 1),
        (GUARDED, "markov[4]", 0),
        (GUARDED, "pure(z)", 0),
        (NUMBERED, "automata[41]", 0),
        (NUMBERED, "automata[60]", 1),
        (NUMBERED, "machines[200]", 0),
    ],
    ids=lambda value: str(value)[:14].strip(),
)
def test_a_members_source_plays_as_it_does(game, member, seat):
    def actions(game, text):
        players = ("uniform", text) if seat else (text, "uniform")
        played = block(game, *players)
        return recorded(played, 60, lambda: played.stage.actions[seat])[0]

    original = actions(parse(game), member)
    source = member_source(parse(game), member, seat, "copy")
    assert (actions(gamelang.parse(f"{game}\n{source}"), "copy") == original).all()
    assert original.any()


def test_an_automaton_reads_as_one():
    assert member_source(parse(CALLING), "lookup(1)[1]", 1, "copycat") == (
        "automaton copycat for coin {\n"
        "  node n0 plays heads { other == tails -> n1 }\n"
        "  node n1 plays tails { other == heads -> n0 }\n"
        "}"
    )


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("automata(5)", LimitError, "at least 5,227,346 machines"),
        ("automata(1000000000)", LimitError, "--limit members"),
        ("machines(3)", LimitError, "--limit members"),
        ("lookup(5)", LimitError, "has 4,294,967,296 members"),
        ("lookup(1000000000)", LimitError, "--limit memory"),
        ("automata[:2000000]", LimitError, "2,000,000 members"),
        ("automata", UsageError, r"infinitely many members; take the first few, as in 'automata\[:8\]'"),
        ("automata(2)[26]", UsageError, "no member at position 26"),
        ("automata(0)", UsageError, "`n` must be a whole number, at least 1"),
        ("lookup", UsageError, "it takes k"),
        ("pure(3)", UsageError, "`3` is not an action of `caller`"),
        ("automatta", UsageError, "did you mean `automata`"),
    ],
)
def test_refusals(text, error, message):
    with pytest.raises(error, match=message):
        names(text)
