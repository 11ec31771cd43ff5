"""What `fit` prints."""

import math

from gamelang.commands.fit.result import REJECTION_LEVEL, Fit, Goodness, Opponent, Param
from gamelang.commands.shared import terminal
from gamelang.commands.shared.terminal import count_of, number
from gamelang.support.errors import printable

_MOST_MISFITS = 5
_MOST_ACTIONS = 12
_NEGLIGIBLE_WIDTH = 1e-6


def text(result: Fit) -> str:
    """Returns the estimates, the opponent's strategy, the test of the fit and the notes."""
    heading = f"{result.log}: {count_of(result.stages, 'stage')}"
    if result.runs > 1:
        heading += f" in {result.runs:,} runs"
    parts = [printable(heading)]
    if result.params:
        rows = [[name, number(param.given), *_estimate(param)] for name, param in result.params.items()]
        parts.append(terminal.table(["param", "given", "estimate", "95% interval"], rows))
    if result.opponent:
        parts.append(_opponent(result.opponent))
    parts += _goodness(result.goodness)
    if result.out:
        strategy = f", with the strategy `{result.strategy}`" if result.strategy else ""
        parts.append(printable(f"wrote {result.out}{strategy}"))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def _estimate(param: Param) -> list[str]:
    """Formats an estimate and its interval, whose ends are rounded outwards to about three digits of its width."""
    if param.estimate is None or param.ci95 is None:
        return ["not identified", ""]
    low, high = param.ci95
    width = high - low
    if math.isinf(width):
        return [number(param.estimate, 4), f"[{number(low, 4)}, {number(high, 4)}]"]
    if width <= _NEGLIGIBLE_WIDTH * min(1, abs(param.estimate)):
        digits = 5 + len(f"{abs(param.estimate):.0f}")
        estimate, lower, upper = (number(value, digits) for value in (param.estimate, low, high))
        return [estimate, f"[{lower}, {upper}]"]

    decimals = 2 - math.floor(math.log10(width))
    unit = 10.0**-decimals
    values = (param.estimate, math.floor(low / unit + 1e-6) * unit, math.ceil(high / unit - 1e-6) * unit)
    if 0 <= decimals <= 9:
        estimate, lower, upper = (f"{value + 0.0:.{decimals}f}" for value in values)
    else:
        estimate, lower, upper = (number(round(value, decimals), 12) for value in values)
    return [estimate, f"[{lower}, {upper}]"]


def _opponent(opponent: Opponent) -> str:
    """Lays out the opponent's commonest actions, with the range of their estimates over the states."""
    frequencies = opponent.frequencies
    commonest = set(sorted(frequencies, key=lambda action: -frequencies[action])[:_MOST_ACTIONS])
    header = [opponent.player, "frequency"]
    if len(opponent.states) > 1:
        header.append("estimate, by state")
    rows = []
    for action, frequency in frequencies.items():
        if action in commonest:
            shares = [each.probabilities[action] for each in opponent.states if action in each.probabilities]
            ends = dict.fromkeys(f"{extreme(shares):.3f}" for extreme in (min, max) if shares)
            rows.append([action, f"{frequency:.3f}", " to ".join(ends)][: len(header)])
    table = terminal.table(header, rows)
    if len(rows) < len(frequencies):
        table += f"\nThese are the commonest; --json has all {len(frequencies):,} actions."
    return table


def _goodness(goodness: Goodness) -> list[str]:
    """States the result of the test. If the spec fails it, a table shows where."""
    if goodness.p_value is None:
        return ["The fit cannot be tested: the log has too few different outcomes."]
    p_value = "p < 0.0001" if goodness.p_value < 1e-4 else f"p = {goodness.p_value:.2g}"
    figures = (
        f"deviance {goodness.deviance:,.1f}, where chance would give {goodness.expected_deviance:,.1f} ({p_value})"
    )
    if goodness.p_value >= REJECTION_LEVEL:
        return [f"No sign of a bad fit: {figures}."]

    rows = []
    for misfit in goodness.worst[:_MOST_MISFITS]:
        outcome = misfit.outcomes[0]
        counts = [f"{outcome.observed:,}", f"{outcome.expected:,.1f}", f"{misfit.stages:,}"]
        rows.append([misfit.when, outcome.outcome, *counts, f"{misfit.deviance:,.1f}"])
    header = ["fits worst when", "outcome", "observed", "expected", "out of", "deviance"]
    verdict = f"The spec does not fit the log: {figures}.\nThe estimates and their intervals assume that it does."
    return [verdict, terminal.table(header, rows, text_columns=2)]
