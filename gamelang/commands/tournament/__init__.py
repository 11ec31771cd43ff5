"""The `tournament` command."""
