"""The `lsp` command, a language server for editors. Start with `server.py`."""
