"""The `analyze` command: the value, best responses and envelopes, all within one time limit.

Start with `api.py`, which decides the order of the work. `analyzer.py` turns that work into questions for the solvers,
and `questions.py` shares the time among them. `opponents.py`, `points.py` and `slices.py` read what was asked for.

`found.py` lists the strategies of a result. `rules.py` summarises one in words, with `features.py` and
`rule_search.py`; `strategy_text.py` prints them, `policy_table.py` tabulates them and `policy_plot.py` draws them.
"""
