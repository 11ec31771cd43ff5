"""Prints .game source in the one standard style."""
