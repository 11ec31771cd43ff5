"""Summarises a strategy in rules, such as "admit when queue ≤ 4, else reject", and says how far they are true."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamelang.commands.analyze.features import Column, Feature, Sum, features_of, plus, state_columns
from gamelang.commands.analyze.rule_search import MOST_RULES, Rule, agreement, find_rules, first_applicable
from gamelang.commands.shared import terminal
from gamelang.model.dynamics import cell_actions, group_of_items
from gamelang.model.game import PASS, Actions, Game, Label, format_label
from gamelang.solvers.product import Policy

# If no rules fit every state, they are fitted to the most visited states that make up these shares of play, in turn.
_SHARES_OF_PLAY = (1 - 1e-9, 0.999, 0.99, 0.95, 0.9)
_MOST_PARTIAL_RULES = 6  # in a list that has exceptions or leaves out probabilities

_MOST_LABELS_IN_MIXES = 62  # a set of actions is kept as the bits of an integer
_LEAST_ACTIONS_IN_FORMULA = 4  # fewer can fit one by chance
_SAME_PROBABILITY = 1e-9
_ROUNDING_NOISE = 1e-14  # the simplex method can leave such a probability where the exact one is 0


@dataclass(frozen=True)
class Summary:
    """A strategy in words.

    Attributes:
        rules: Such as "admit when queue ≤ 4". The first that applies counts, and the last has no condition.
        states: The number of states in which the player acts.
        exceptions: The number of those in which the rules are wrong.
        share_of_play: The share of the stages in which they are right.
        has_all_probabilities: False if some rule names the actions of a mix, whose probabilities vary.
    """

    rules: list[str]
    states: int
    exceptions: int = 0
    share_of_play: float = 1.0
    has_all_probabilities: bool = True


class _Choices(NamedTuple):
    """What a rule can say to do.

    Attributes:
        is_right: bool [choice, case], whether the strategy does that.
        texts: [choice], the words for it.
        mixes: The choices that are mixes of several actions.
    """

    is_right: np.ndarray
    texts: list[str]
    mixes: set[int]


def action_text(label: Label) -> str:
    """Writes an action. A number gets a verb, so that it is not read as a state or a reward."""
    return label if isinstance(label, str) else f"play {format_label(label)}"


def mixed_action_text(game: Game, seat: int, strategy: np.ndarray, state: int, digits: int = 6) -> str:
    """Says what a stationary strategy does in one state, with probabilities to some significant digits."""
    start = game.state_action_start(seat)
    probabilities = strategy[start[state] : start[state + 1]]
    labels = game.actions[seat].available(state)
    support = [(label, p) for label, p in zip(labels, probabilities, strict=True) if p > 0]
    if len(support) == 1:
        return action_text(support[0][0])
    return ", ".join(f"{format_label(label)}: {terminal.number(p, digits)}" for label, p in support)


def summarise(game: Game, seat: int, strategy: np.ndarray, visits: Callable[[], np.ndarray | None]) -> Summary | None:
    """Finds rules for a stationary strategy: for every state if it can, or else for those that play visits most.

    Args:
        game: The game.
        seat: The player.
        strategy: Probabilities over that player's state-action pairs.
        visits: Returns [state], the shares of the stages, or None. It is called only if no rules fit every state.

    Returns:
        The rules, or None if no short list fits most of play.
    """
    actions = game.actions[seat]
    strategy = np.where(strategy > _ROUNDING_NOISE, strategy, 0.0)
    support = _supports(game, seat, strategy)
    if support is None:
        return None
    states = np.flatnonzero(~_goes_without_saying(actions))
    features = features_of(state_columns(game))

    def fit(cases: np.ndarray, most_rules: int) -> tuple[list[Rule], _Choices] | None:
        choices = _choices(actions, support, features, cases)
        rules = find_rules(features, choices.is_right, cases, most_rules)
        return None if rules is None else (rules, choices)

    found = fit(states, MOST_RULES)
    shares = None if found else visits()
    if shares is not None:
        attempts = (fit(cases, _MOST_PARTIAL_RULES) for cases in _most_visited(states, shares))
        found = next(filter(None, attempts), None)
    if found is None:
        return None

    rules, choices = found
    is_right = agreement(rules, choices.is_right, states)
    rule_of = first_applicable(rules, states)
    texts = []
    has_all_probabilities = True
    for index, rule in enumerate(rules):
        text = choices.texts[rule.choice]
        if rule.choice in choices.mixes:
            covered = states[is_right & (rule_of == index)]
            if _has_same_probabilities(game, seat, strategy, covered):
                text = "{" + mixed_action_text(game, seat, strategy, covered[0]) + "}"
            else:
                has_all_probabilities = False
        texts.append(_rule_text(text, rule))

    if not has_all_probabilities and len(rules) > _MOST_PARTIAL_RULES:
        return None
    share = 1.0 if shares is None else 1 - shares[states[~is_right]].sum() / shares[states].sum()
    return Summary(texts, len(states), int((~is_right).sum()), float(share), has_all_probabilities)


def summarise_with_memory(game: Game, policy: Policy) -> Summary | None:
    """Finds rules for a reply to an automaton, if the state and the last actions decide what it plays.

    The rules are true wherever that opponent can bring play. If they use the last actions, that is from the second
    stage on.
    """
    actions = game.actions[0]
    played = actions.index(policy.state, policy.action)
    state, *last_positions = cell_actions(game.dynamics)
    last_cell = group_of_items(game.dynamics.outcome_start)[policy.edge_outcome]
    last = [
        _action_column(each, each.index(state[last_cell], positions[last_cell]))
        for each, positions in zip(game.actions, last_positions, strict=True)
    ]

    # A case is a position at first, and then an edge, which also tells how play came to the position.
    attempts = [(np.arange(len(played)), []), (policy.edge_target, last[1:]), (policy.edge_target, last)]
    for position, extra_columns in attempts:
        cases = np.flatnonzero(~_goes_without_saying(actions)[policy.state[position]])
        if len(cases) == 0:
            return None
        columns = [column._replace(values=column.values[policy.state[position]]) for column in state_columns(game)]
        features = features_of(columns + extra_columns)
        choices = _choices(actions, played[position], features, cases)
        rules = find_rules(features, choices.is_right, cases)
        if rules is not None:
            return Summary([_rule_text(choices.texts[rule.choice], rule) for rule in rules], len(cases))
    return None


def _action_column(actions: Actions, index: np.ndarray) -> Column:
    return Column(f"last({actions.player})", index, actions.labels)


def only_passes(actions: Actions) -> np.ndarray:
    """Returns bool [state], whether the player has no action there but `pass`."""
    if PASS not in actions.labels:
        return np.zeros(len(actions.menu_of), bool)
    has_one_action = (actions.menus >= 0).sum(axis=1) == 1
    return (has_one_action & (actions.menus[:, 0] == actions.labels.index(PASS)))[actions.menu_of]


def _goes_without_saying(actions: Actions) -> np.ndarray:
    """Returns bool [state], whether the player's only action there is `pass`, or one that is never among a choice."""
    has_choice = (actions.menus >= 0).sum(axis=1) > 1
    if not has_choice.any():
        return only_passes(actions)
    is_never_chosen = ~np.isin(actions.menus[:, 0], actions.menus[has_choice])
    return only_passes(actions) | is_never_chosen[actions.menu_of]


def _supports(game: Game, seat: int, strategy: np.ndarray) -> np.ndarray | None:
    """Returns int [state]: the index of the one label that is played or, for a mix, minus the bits of its labels."""
    actions = game.actions[seat]
    start = game.state_action_start(seat)
    played = np.flatnonzero(strategy > 0)
    state = group_of_items(start)[played]
    label = actions.index(state, played - start[state])
    first = np.searchsorted(state, np.arange(game.states))
    if len(played) == game.states:
        return label
    if len(actions.labels) > _MOST_LABELS_IN_MIXES:
        return None
    return np.where(np.bincount(state) == 1, label[first], -np.add.reduceat(1 << label, first))


def _choices(actions: Actions, support: np.ndarray, features: Sequence[Feature], cases: np.ndarray) -> _Choices:
    """Lists the commonest actions and mixes among some cases, and formulas for actions that are numbers."""
    distinct, counts = np.unique(support[cases], return_counts=True)
    commonest = distinct[np.argsort(-counts, kind="stable")[:MOST_RULES]].tolist()
    masks = [support == each for each in commonest]
    texts = [action_text(actions.labels[each]) if each >= 0 else _mix_text(actions, -each) for each in commonest]
    for text, mask in _formulas(actions, support, features, cases):
        texts.append(text)
        masks.append(mask)
    return _Choices(np.array(masks), texts, {index for index, each in enumerate(commonest) if each < 0})


def _mix_text(actions: Actions, bits: int) -> str:
    *others, last = [format_label(label) for index, label in enumerate(actions.labels) if bits >> index & 1]
    return f"mix {', '.join(others)} and {last}"


def _formulas(
    actions: Actions, support: np.ndarray, features: Sequence[Feature], cases: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields formulas such as `20 - stock`, an order-up-to level, each with bool [case], where it gives the action."""
    is_number = np.array([type(label) is int for label in actions.labels])
    if is_number.sum() < _LEAST_ACTIONS_IN_FORMULA:
        return
    plays_number = (support >= 0) & is_number[np.maximum(support, 0)]
    number = np.array([label if type(label) is int else 0 for label in actions.labels])[np.maximum(support, 0)]
    cases = cases[plays_number[cases]]
    if len(cases) == 0:
        return

    for feature in features:
        if not isinstance(feature, Sum) or any(factor != 1 for factor, _ in feature.terms):
            continue
        values = feature.values(np.arange(len(support)))
        for sign in (-1, 1):
            constants = number - sign * values
            distinct, counts = np.unique(constants[cases], return_counts=True)
            constant = int(distinct[counts.argmax()])
            matches = plays_number & (constants == constant)
            if len(np.unique(number[cases[matches[cases]]])) >= _LEAST_ACTIONS_IN_FORMULA:
                difference = " - ".join([str(constant), *(column.name for _, column in feature.terms)])
                yield f"play {difference if sign < 0 else plus(feature.text(), constant)}", matches


def _most_visited(states: np.ndarray, shares: np.ndarray) -> Iterator[np.ndarray]:
    """Yields ever smaller sets of the most visited of some states."""
    ranked = states[np.argsort(-shares[states], kind="stable")]
    cumulative = np.cumsum(shares[ranked])
    if cumulative[-1] < 1 - _SHARES_OF_PLAY[0]:
        return
    previous_count = len(states)
    for share in _SHARES_OF_PLAY:
        count = int(np.searchsorted(cumulative, share * cumulative[-1])) + 1
        if count < previous_count:
            yield np.sort(ranked[:count])
        previous_count = count


def _has_same_probabilities(game: Game, seat: int, strategy: np.ndarray, states: np.ndarray) -> bool:
    """Returns whether a strategy plays one mix in some states, in all of which it uses the same actions."""
    is_covered = np.zeros(game.states, bool)
    is_covered[states] = True
    in_states = is_covered[group_of_items(game.state_action_start(seat))]
    probabilities = strategy[in_states & (strategy > 0)].reshape(len(states), -1)
    return bool(np.allclose(probabilities, probabilities[0], rtol=_SAME_PROBABILITY, atol=0))


def _rule_text(choice: str, rule: Rule) -> str:
    """Writes a rule, with the tests of each feature joined into one condition."""
    conditions = []
    for feature in dict.fromkeys(test.feature for test in rule.tests):
        tests = [test for test in rule.tests if test.feature is feature]
        least = max((test.limit for test in tests if not test.is_upper), default=None)
        most = min((test.limit for test in tests if test.is_upper), default=None)
        conditions.append(feature.condition(least, most))
    return f"{choice} when {' and '.join(conditions)}" if conditions else choice
