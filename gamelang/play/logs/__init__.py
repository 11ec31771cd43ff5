"""Recorded play: reads a log, and runs it through the engine."""
