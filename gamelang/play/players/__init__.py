"""The strategies and learners that can take a seat.

Start with `build.py`, which turns a name such as `hedge(rate=0.1)` into a `PlayerFactory`. Most players are programs in
.game, which `programs.py` plays. `registry.py` lists the built-in players that are written in Python, and `python.py`
plays a user's own class.
"""
