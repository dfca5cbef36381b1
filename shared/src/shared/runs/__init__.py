"""Runs on disk: their folders, settings and checkpoints, and the loop that fills them."""
