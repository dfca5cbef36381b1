"""The measurements: the sweep of the dial, the crystal, the rivals, and their figures."""
