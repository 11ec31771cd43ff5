"""The `examples` command."""
