"""The envelopes themselves, and the registry that names them."""
