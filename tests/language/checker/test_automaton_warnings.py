"""An automaton that seems to lack a rule gets a warning, and one that relies on staying does not."""

import pytest

import gamelang

GAME = "actions guard: watch, rest  actions thief: hide, steal  reward guard = [[0, 1], [1, -1]]\n"


def warnings_of(nodes, notices):
    gamelang.parse(f"{GAME} automaton crook for thief {{ {nodes} }}")
    return [each.splitlines()[0].removeprefix("warning: ") for each in notices]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (
            "node low plays hide { other == rest -> bold }  node bold plays steal { guard == rest -> bold }",
            "the node `bold` has no rule for `other == watch`, and cannot be left",
        ),
        (
            "node low plays hide { other == rest -> bold, other != rest -> low }  node bold plays steal { other == watch -> low }",
            "the node `bold` has no rule for `other == rest`",
        ),
        (
            "node low plays hide { other == rest -> bold, other == rest -> bold }  node bold plays steal",
            "the node `low` has no rule for `other == watch`",
        ),
    ],
)
def test_a_missing_rule_is_named(nodes, expected, notices):
    assert warnings_of(nodes, notices) == [expected]


@pytest.mark.parametrize(
    "nodes",
    [
        "node low plays hide { other == rest -> bold }  node bold plays steal { other == watch -> low }",
        "node low plays hide { other == rest -> bold }  node bold plays steal",
        "node low plays hide { other == rest -> bold, true -> low }  node bold plays steal { t % 5 == 0 -> low }",
        "node low plays hide { me == hide and other == watch -> low, me == hide -> bold }  node bold plays steal",
    ],
)
def test_staying_by_default_is_no_slip(nodes, notices):
    assert warnings_of(nodes, notices) == []
