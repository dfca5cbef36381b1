"""Looking at grids: as text, pictures and films, in the terminal and in a browser."""
