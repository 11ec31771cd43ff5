"""What the commands share: common flags, JSON, terminal text and figures."""
