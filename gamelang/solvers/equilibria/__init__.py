"""Nash and correlated equilibria of a bimatrix game: two reward matrices, each [P1's action, P2's action].

Start with `nash.py`, which chooses the method. `enumeration.py` finds all extreme equilibria, in the exact arithmetic
of `tableau.py`, and `screening.py` spares it most of that work. `lemke_howson.py` finds one equilibrium of a larger
game. `correlated.py` finds the best and the worst correlated equilibrium. `bimatrix.py` holds what they all share.
"""
