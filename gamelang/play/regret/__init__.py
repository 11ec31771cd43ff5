"""Regret, from tallies of play."""
