"""Seating, playing and scoring: what every study of play shares."""
