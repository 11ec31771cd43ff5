"""Policies for one episode of an episodic game: reading them from players, evaluating them, and finding the best.

Start with `model` (the game as arrays) and `plans` (a policy as arrays). `revealing` turns a player into a plan,
`evaluation` computes what two plans earn against each other, and `classes`, `histories` and `beliefs` find the best
policy against the plans that an opponent has used. docs/concepts/episodic.md describes the subject for users.
"""
