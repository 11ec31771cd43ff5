"""The `attack` command."""
