"""What makes it fast: vectors in Numba, many stretches heard at once, and exact counts of pairs."""
