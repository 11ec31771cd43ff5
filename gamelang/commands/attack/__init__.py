"""The `attack` command, which searches for the opponent that gives a learner the most regret.

Start with `api.py`. `search.py` goes through the classes of opponents, of which `sequences.py` and `switching.py` are
the two larger ones. `trials.py` measures the regret that one opponent causes.
"""
