"""Worlds: what is taught, and what counts as right. `base.World` is all that the game knows of one."""
