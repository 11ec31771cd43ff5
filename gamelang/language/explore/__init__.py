"""Runs generated code to find a game's reachable states and a program's reachable memories."""
