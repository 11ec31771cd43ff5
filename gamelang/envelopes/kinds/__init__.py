"""One module for each envelope. Start with `registry`, which lists them, and `ebe_feasible`, which is the shortest.

Four modules are not envelopes of their own: `passive` and `floor` serve `cbe`, and `state_hull` and `piecewise_bound`
serve `cbe_state`.
"""
