"""Envelopes: reward levels that depend on how often the opponent played each action, computed as proved brackets.

`kinds` has one module for each envelope, `core` has what they share, and `pricing` has the searches that prove lower
ends. Start with `core/envelope.py` for the interface and `kinds/registry.py` for the list. docs/concepts/envelopes.md
explains the ideas, and docs/internals/certification.md gives the proofs.
"""
