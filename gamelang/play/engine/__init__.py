"""The native play loop and its random streams.

Start with `stage.py`, which defines what a player is, and `block.py`, which plays a group of runs. `match.py` spreads
the runs of a match over blocks and threads.
"""
