"""Rules: what an event reads and writes. `rule` is the seam, and the rest are the networks behind the built-in ones."""
