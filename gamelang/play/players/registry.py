"""The built-in players that are written in Python, by name.

Each entry is "module:name", of a function or class in this package that is imported only when it is used. It is called
as `make(name, game, seat, options, **arguments)` and returns a `PlayerFactory`. Its parameters after `options` are the
arguments that users may give, as in `op-exp3(bonus=0.1)`.
"""

BUILT_IN = {
    "uniform": "stationary:uniform",
    "minimax": "stationary:minimax",
    "op_exp3": "op_exp3:OpExp3",
    "adaptive_op_exp3": "adaptive_op_exp3:AdaptiveOpExp3",
    "approach": "approach:approach",
    "blackwell": "blackwell:blackwell",
    "calibrated": "calibrated:Calibrated",
    "dominate": "dominance:dominate",
}
