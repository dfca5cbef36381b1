"""What the three systems have in common: corpora, baselines, run folders and the run loop."""
