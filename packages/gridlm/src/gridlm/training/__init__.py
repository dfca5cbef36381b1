"""Training a network into a run folder: its vocabulary, examples, loss, optimiser and report."""
