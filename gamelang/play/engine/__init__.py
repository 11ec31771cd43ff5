"""The play loop and its random streams."""
