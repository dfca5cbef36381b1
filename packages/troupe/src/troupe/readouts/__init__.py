"""The only part that is trained: linear maps from the actors' moods to the next symbol."""
