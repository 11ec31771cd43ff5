"""Recognises the names that people give to margins, the rows and columns of totals or means, in many languages."""

import re
from collections.abc import Sequence

from gamelang.tables.cells import normalise

_TOTAL_NAMES = re.compile(
    r"\b(?:(?:sub|grand)?tota(?:l|ls|le|les|li|al|ux|is)|tot|sums?|summ[ae]n?|somm[ae]|s[ou]ma|som|overall|margin(?:al)?s?"
    r"|\w*gesamt\w*|\w*summe|zusammen|ergebnis|ensemble|razem|ogółem|celkem|spolu|totalt|i alt|yhteensä|összesen|toplam"
    r"|ukupno|jumlah|tổng|итого?|всего|сумма|разом|σύνολο|σ|المجموع|कुल)\b|∑|合計|合计|総計|总计|總計|小計|小计|합계|총계|รวม|^計$"
)
_MEAN_NAMES = re.compile(
    r"\b(?:means?|averages?|avg|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde?|średnia|среднее|ø)\b"
    r"|平均|평균"
)
_ALL_NAMES = re.compile(r"\W*(?:all|alle|tous|tout|todos|tutti)?\W*")  # also a line with no name
_COMBINATION_NAMES = re.compile(r"\b(?:both|and|combo|bundle|mix|mixed|random)\b|\w\s*[+&]\s*\w")

# The statistics that a line is compared with only if its name has one of these words.
_ORDER_STATISTIC_WORDS = {"minimum": {"minimum", "min"}, "maximum": {"maximum", "max"}, "median": {"median"}}


def names_margin(name: str) -> bool:
    """Returns whether a name is, or contains, one that margins are given. The empty name counts."""
    name = normalise(name)
    if _TOTAL_NAMES.search(name) or _MEAN_NAMES.search(name) or _ALL_NAMES.fullmatch(name):
        return True
    return bool(order_statistic(name))


def names_only_total(name: str) -> bool:
    """Returns whether a name says "total" and nothing else."""
    return bool(_TOTAL_NAMES.fullmatch(normalise(name).removeprefix("grand ")))


def order_statistic(name: str) -> str:
    """Returns "minimum", "maximum" or "median" if a name such as `row min` calls for one, and otherwise ""."""
    words = re.findall(r"\w+", normalise(name))
    for statistic, spellings in _ORDER_STATISTIC_WORDS.items():
        if spellings.intersection(words):
            return statistic
    return ""


def names_action(name: str, others: Sequence[str]) -> bool:
    """Returns whether a name suggests a real action.

    It does if it continues a series among the `others` (`a`, `b`, `c` or `plan 1`, `plan 2`), or names a combination
    (`both`, `a+b`).
    """
    is_in_series = _series_pattern(name) in map(_series_pattern, others)
    return is_in_series or bool(_COMBINATION_NAMES.search(normalise(name)))


def _series_pattern(name: str) -> str:
    """The name with `#` for each number and each lone letter."""
    return re.sub(r"\d+|\b[a-z]\b", "#", normalise(name))
