"""The machine: the pupil writes statements for an SQLite database, and is judged by what they do."""
