"""Games to and from files.

`load` is the way in: it compiles a spec, or asks `registry` for the reader of another format. The formats are `nfg`
(Gambit), `payoff_table` (CSV), `npz` (NumPy) and `game_source`, which writes any compiled game as .game source.
"""
