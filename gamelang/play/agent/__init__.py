"""Agents: a strategy or a learner that plays in a real system, one call at a time, and can be saved.

Start with `api.py`. `recipe.py` builds the player, `stepper.py` runs its native calls, and `saving.py` has the file.
"""
