"""What all envelopes share: frequencies, best responses, convex hulls and their linear programs."""
