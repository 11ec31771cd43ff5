"""Writes strategies as .game source."""
