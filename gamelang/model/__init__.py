"""Games as frozen, labelled arrays. The language produces them, and the solvers and the play loop consume them.

Start with `dynamics`, which explains how states, cells and outcomes are numbered, and then read `game`.
"""
