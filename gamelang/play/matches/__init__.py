"""Seating players, playing them, and scoring the result: what `simulate`, `tournament`, `attack` and `audit` share.

In the order of use: `options` checks what the user asked for, `lineup` and `field` make the players, `choice` picks the
baselines, `runner` plays a pairing, and `summary` turns its runs into means with intervals, helped by `estimate`,
`risks` and `chain`. `results` holds all the pairings of a simulation, and `first_runs` plays those of a
tournament together.
"""
