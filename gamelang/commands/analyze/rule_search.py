"""Searches for a short decision list that gives the right choice in each of some cases.

A decision list is a sequence of rules, of which the first that applies counts. The search is greedy: it takes the rule
that settles the most cases for its length, and starts again with the rest. It grows a rule one test at a time, by the
information gain of Quinlan's FOIL, and keeps it only once it has no exception.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.commands.analyze.features import Feature, HasLabel

MOST_RULES = 8
_MOST_TESTS_IN_ALL = 12
_BRANCHES = (4, 2, 1, 0)  # how many impure tests are followed up at each depth; four tests make a box in two variables
_FINISHING_BONUS = 1.5  # for a rule that settles all the remaining cases of its choice
_COST_OF_NEGATION = 1e-6  # so that `at = depot` wins a tie with `at ≠ centre`

# With more cases than this, the search runs on a sample, to which the cases that it gets wrong are added.
_SAMPLE = 2000
_SAMPLING_ROUNDS = 6


class Bound(NamedTuple):
    """The test that a feature is at most `limit`, or else at least `limit`."""

    feature: Feature
    is_upper: bool
    limit: int

    def holds(self, cases: np.ndarray) -> np.ndarray:
        """Returns bool [case]."""
        values = self.feature.values(cases)
        return values <= self.limit if self.is_upper else values >= self.limit


class Rule(NamedTuple):
    """Make `choice` where all the `tests` hold. The last rule of a list has none."""

    choice: int
    tests: tuple[Bound, ...] = ()


def first_applicable(rules: Sequence[Rule], cases: np.ndarray) -> np.ndarray:
    """Returns int [case], the index of the first rule that applies in each of some cases."""
    index = np.zeros(len(cases), np.int64)
    for number, rule in reversed(list(enumerate(rules))):
        applies = np.ones(len(cases), bool)
        for test in rule.tests:
            applies &= test.holds(cases)
        index[applies] = number
    return index


def agreement(rules: Sequence[Rule], is_right: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Returns bool [case], whether the rules make a right choice in each of some cases."""
    choices = np.array([rule.choice for rule in rules])
    return is_right[choices[first_applicable(rules, cases)], cases]


def find_rules(
    features: Sequence[Feature], is_right: np.ndarray, cases: np.ndarray, most_rules: int = MOST_RULES
) -> list[Rule] | None:
    """Finds a short decision list with no exception among some cases.

    Args:
        features: What a rule can test.
        is_right: bool [choice, case], whether a choice says what the strategy does. Several may.
        cases: int, the cases that the rules must get right.
        most_rules: The length of the longest list that is of use.

    Returns:
        The rules, or None if no short list was found.
    """
    sample = _thinned(cases, _SAMPLE)
    if _needs_more_choices_than(most_rules, is_right[:, sample]):
        return None
    for _ in range(_SAMPLING_ROUNDS):
        rules = _shortest_rules(features, is_right, sample)
        if rules is None:
            return None

        wrong = cases[~agreement(rules, is_right, cases)]
        if len(wrong) == 0:
            return rules if len(rules) <= most_rules else None
        sample = np.union1d(sample, _thinned(wrong, _SAMPLE // 2))
    return None


def _needs_more_choices_than(most: int, is_right: np.ndarray) -> bool:
    """Returns whether it can find more than `most` cases of which no two share a right choice. Each needs a rule."""
    for _ in range(most):
        if is_right.shape[1] == 0:
            break
        pickiest = is_right.sum(axis=0).argmin()
        is_right = is_right[:, ~is_right[is_right[:, pickiest]].any(axis=0)]
    return is_right.shape[1] > 0


def _shortest_rules(features: Sequence[Feature], is_right: np.ndarray, cases: np.ndarray) -> list[Rule] | None:
    """Searches with the plainest features and then with ever more, since more can mislead a greedy search."""
    commonest = int(is_right[:, cases].sum(axis=1).argmax())
    candidates = []
    if len(features) == 1:  # thresholds read best in ascending order
        candidates.append(_ascending_rules(features[0], is_right, cases))
    for cost in sorted({1.0, *(feature.cost for feature in features)}):
        allowed = [feature for feature in features if feature.cost <= cost]
        candidates += [_greedy_rules(allowed, is_right, cases, default) for default in (None, commonest)]
    return min(filter(None, candidates), key=_length, default=None)


def _length(rules: list[Rule]) -> float:
    return len(rules) + sum(test.feature.cost for rule in rules for test in rule.tests)


def _thinned(cases: np.ndarray, most: int) -> np.ndarray:
    if len(cases) <= most:
        return cases
    # The first states are those nearest the start, where a policy usually changes most.
    spread = np.random.default_rng(0).choice(cases, most // 2, replace=False)
    return np.union1d(cases[: most // 2], spread)


def _ascending_rules(feature: Feature, is_right: np.ndarray, cases: np.ndarray) -> list[Rule] | None:
    """Cuts the range of one feature into the fewest intervals that have one choice each."""
    remaining = cases[np.argsort(feature.values(cases), kind="stable")]
    rules: list[Rule] = []
    while len(rules) < MOST_RULES:
        run_lengths = np.logical_and.accumulate(is_right[:, remaining], axis=1).sum(axis=1)
        choice = int(run_lengths.argmax())
        length = run_lengths[choice]
        if length == len(remaining):
            return [*rules, Rule(choice)]
        values = feature.values(remaining)
        if length == 0 or values[length - 1] == values[length]:
            return None
        rules.append(Rule(choice, (Bound(feature, True, int(values[length - 1])),)))
        remaining = remaining[length:]
    return None


def _greedy_rules(
    features: Sequence[Feature], is_right: np.ndarray, cases: np.ndarray, default: int | None
) -> list[Rule] | None:
    """Adds the best next rule until one choice fits the rest. The choice `default`, if any, is kept for the end."""
    search = _RuleSearch(features, cases) if features else None
    right = is_right[:, cases]
    remaining = np.arange(len(cases))
    rules: list[Rule] = []
    while True:
        right_everywhere = right[:, remaining].all(axis=1)
        if right_everywhere.any():
            rules = _pruned([*rules, Rule(int(right_everywhere.argmax()))], is_right, cases)
            is_short = len(rules) <= MOST_RULES and sum(len(rule.tests) for rule in rules) <= _MOST_TESTS_IN_ALL
            return rules if is_short else None

        rules_left = MOST_RULES - len(rules)
        found = search.best_rule(right, remaining, default) if search and rules_left else None
        if found is None:
            return None
        rule, settled = found
        rules.append(rule)
        remaining = np.setdiff1d(remaining, settled, assume_unique=True)

        # Later rules seldom settle many more cases than this one, so give up if they could not finish.
        for_last_rule = right[:, remaining].sum(axis=1).max()
        if len(remaining) - for_last_rule > 2 * len(settled) * rules_left:
            return None


def _pruned(rules: list[Rule], is_right: np.ndarray, cases: np.ndarray) -> list[Rule]:
    """Drops each rule, and then each test, without which the list is still right."""
    for index in reversed(range(len(rules) - 1)):
        shorter = rules[:index] + rules[index + 1 :]
        if agreement(shorter, is_right, cases).all():
            rules = shorter

    for index in range(len(rules) - 1):
        for test in rules[index].tests:
            others = tuple(each for each in rules[index].tests if each is not test)
            shorter = [*rules[:index], rules[index]._replace(tests=others), *rules[index + 1 :]]
            if others and agreement(shorter, is_right, cases).all():
                rules = shorter
    return rules


class _RuleSearch:
    """Finds the best next rule. It numbers the cases from 0, and counts them under all possible tests at once.

    Each distinct value of each feature has a *slot*, in ascending order. Test t is "at most slot t", and test
    `slots + t` is "at least slot t".
    """

    def __init__(self, features: Sequence[Feature], cases: np.ndarray) -> None:
        self._features = features
        distinct = [np.unique(feature.values(cases), return_inverse=True) for feature in features]
        sizes = [len(values) for values, _ in distinct]
        first_slot = np.cumsum([0, *sizes[:-1]])
        self._limit = np.concatenate([values for values, _ in distinct])  # [slot]
        self._feature_of = np.repeat(np.arange(len(features)), sizes)  # [slot]
        self._slot = np.column_stack([rank for _, rank in distinct]) + first_slot  # [case, feature]
        cost = np.array([feature.cost for feature in features])[self._feature_of]
        can_be_negated = np.array([isinstance(each, HasLabel) and each.can_be_negated for each in features])
        self._cost = np.concatenate([cost + _COST_OF_NEGATION * can_be_negated[self._feature_of], cost])  # [test]

    def best_rule(self, right: np.ndarray, cases: np.ndarray, barred: int | None) -> tuple[Rule, np.ndarray] | None:
        """Returns the rule with no exception that settles the most of `cases` for its length, and those cases.

        Args:
            right: bool [choice, case], whether that choice is right.
            cases: Those that no rule has settled yet.
            barred: A choice that the rule must not make, or None.
        """
        best = None
        best_score = 0.0
        for choice in np.flatnonzero(right[:, cases].any(axis=1)).tolist():
            if choice == barred:
                continue
            positives = cases[right[choice, cases]]
            negatives = cases[~right[choice, cases]]
            frontier: list[tuple[list[int], np.ndarray, np.ndarray]] = [([], positives, negatives)]
            while frontier:
                tests, covered, exceptions = frontier.pop(0)
                cost = 1 + self._cost[tests].sum()
                if _FINISHING_BONUS * len(covered) / (cost + 1) <= best_score:
                    continue

                kept = self._counts(covered)
                kept_exceptions = self._counts(exceptions)
                bonus = np.where(kept == len(positives), _FINISHING_BONUS, 1)
                scores = np.where(kept_exceptions == 0, bonus * kept / (cost + self._cost), 0)
                last = int(scores.argmax())
                if scores[last] > best_score:
                    best_score = scores[last]
                    best = Rule(choice, tuple(map(self._bound, [*tests, last]))), self._passing(last, covered)

                gains = _information_gains(kept, kept_exceptions, len(covered), len(exceptions)) / np.sqrt(self._cost)
                for test in self._best_of_distinct_features(gains, _BRANCHES[len(tests)]):
                    frontier.append(([*tests, test], self._passing(test, covered), self._passing(test, exceptions)))
        return best

    def _counts(self, cases: np.ndarray) -> np.ndarray:
        """Returns int [test], how many of some cases pass it."""
        in_slot = np.bincount(self._slot[cases].ravel(), minlength=len(self._limit))
        at_most = np.cumsum(in_slot) - self._feature_of * len(cases)
        return np.concatenate([at_most, len(cases) - at_most + in_slot])

    def _best_of_distinct_features(self, gains: np.ndarray, count: int) -> list[int]:
        """Returns up to `count` tests that gain something, each on another feature or in another direction."""
        kind = np.concatenate([self._feature_of, self._feature_of + len(self._features)])
        tests: list[int] = []
        while len(tests) < count and gains.max() > 0:
            tests.append(int(gains.argmax()))
            gains = np.where(kind == kind[tests[-1]], 0, gains)
        return tests

    def _passing(self, test: int, cases: np.ndarray) -> np.ndarray:
        is_lower, slot = divmod(test, len(self._limit))
        slots = self._slot[cases, self._feature_of[slot]]
        return cases[slots >= slot if is_lower else slots <= slot]

    def _bound(self, test: int) -> Bound:
        is_lower, slot = divmod(test, len(self._limit))
        return Bound(self._features[self._feature_of[slot]], not is_lower, int(self._limit[slot]))


def _information_gains(kept: np.ndarray, kept_exceptions: np.ndarray, covered: int, exceptions: int) -> np.ndarray:
    """Returns [test], how much purer it makes a rule, times the right cases that it keeps. It is 0 for a pure test."""
    purity = np.maximum(kept, 1) / np.maximum(kept + kept_exceptions, 1)
    gains = kept * np.log(purity / (covered / (covered + exceptions)))
    return np.where(kept_exceptions > 0, gains, 0)
