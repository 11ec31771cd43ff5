"""Parses PRISM's languages by grammar/prism.lark, and refuses by name the parts that gamelang does not read."""

import re

from gamelang.language.syntax.foreign import Grammar, Node
from gamelang.support.errors import Source, Span, SpecError

_GRAMMAR = Grammar(
    "prism",
    starts=["model", "statement", "expression"],
    punctuation=[*"()[]{},:;?", "..", "->", "<<", ">>"],
    operators=[*"+-*/^=&|?", "!=", "=>", "<=>", "<", "<=", ">", ">="],
    spellings={
        "OPERATOR": ["P", "R", "S"],
        "RELATION": ["<", "<=", ">", ">="],
        "ASSIGNED": ["(x'=…)"],
        "NUMBER": ["1"],
    },
)
_COMMENT_OR_TEXT = re.compile(r'//.*|"[^"\n]*"')
_QUERY = r"\b[PRS](?:min|max)?\s*(?:\{[^}]*\}\s*)?(?:min|max)?\s*(?:=\s*\?|[<>]=?[^\[\]]*)\s*\["
_TEMPORAL = r"\b[FGXUW]\b|(?<=[\w)\"] )R\b"

# The grammar lacks these, so they are looked for once a parse has failed. The first pattern that is found names it.
_OTHER_MODELS = {
    r"\b(?:ctmc|ctmdp|stochastic)\b|\A\s*ma\b": "continuous-time models",
    r"\b(?:pomdp|popta|observables?)\b": "partially observable models",
    r"\b(?:pta|tptg|invariant)\b|:\s*clock\b": "timed automata",
    r"\blts\b": "labelled transition systems",
    r"\b(?:idtmc|imdp)\b|(?:->|\+)\s*\[": "interval probabilities",
    r"\bendsystem\b": "process algebra (`system … endsystem`)",
}
_OTHER_PROPERTIES = {
    r"\bmulti\s*\(|>>\s*[(!]": "multi-objective queries",
    r"<<[^>]*:[^>]*>>": "equilibrium queries",
    r"\[\[": "the dual coalition operator `[[…]]`",
    r"\b[AE]\s*\[": "CTL and LTL queries (`A` and `E`)",
    r"\bR\s*(?:\{[^}]*\}\s*/|\(\s*\w+\s*\))": "reward ratios and path rewards",
    r"\b[PR](?:min|max){2}\b|\}\s*(?:min|max){2}\b": "interval probabilities",
    r"\bF0\b": "the reward operator `F0`",
    r"\b[FUC]\s*\^?\s*\{": "reward-bounded paths",
    rf"{_QUERY}[\s\S]*{_QUERY}": "nested queries",
    rf"(?:{_TEMPORAL})[\s\S]*(?:{_TEMPORAL})": "LTL formulas",
    r"[!(&|]\s*[FGX]\b|\([^\[]*\b[UW]\b.*\)": "LTL formulas",
    r"\bfilter\s*\(": "filters over anything but one query",
    rf"(?:[-+*/&|!(=]|(?<![<>])[<>])\s*(?:<<.*>>\s*)?{_QUERY}|{_QUERY}.*\]\s*[-+*/&|=<>?]": "nested queries",
    r"\A(?!\s*(?:const|formula|label|prob|rate|[PRS](?:min|max)?)\b)[^\[?]*\Z": "properties with no P, R or S query",
}


def unsupported(span: Span, what: str, *notes: str) -> SpecError:
    """Returns the error that refuses a feature by name."""
    return SpecError.at(span, f"gamelang does not support {what}", *notes)


def parse_model(source: Source) -> Node:
    """Parses a model file."""
    return _parse(whole(source), "model", _OTHER_MODELS)


def parse_statement(span: Span) -> Node:
    """Parses a property, or a constant, formula or label that stands among properties."""
    return _parse(span, "statement", _OTHER_PROPERTIES)


def parse_expression(source: Source) -> Node:
    """Parses an expression, such as the value that `--set` gives a constant."""
    return _parse(whole(source), "expression", {})


def whole(source: Source) -> Span:
    """Returns the span of all of a source."""
    return Span(source, 0, len(source.text))


def code_only(text: str) -> str:
    """Blanks the comments in a text, and what is between quotes, so that each other character keeps its place."""

    def blank(found: re.Match[str]) -> str:
        length = len(found[0])
        return " " * length if found[0].startswith("//") else '"' + "_" * (length - 2) + '"'

    return _COMMENT_OR_TEXT.sub(blank, text)


def _parse(span: Span, start: str, others: dict[str, str]) -> Node:
    try:
        return _GRAMMAR.parse(span, start)
    except SpecError:
        code = code_only(span.text)
        for pattern, what in others.items():
            if found := re.search(pattern, code):
                place = Span(span.source, span.start + found.start(), span.start + found.end())
                raise unsupported(place, what) from None
        raise
