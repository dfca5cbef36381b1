"""Sentences: teachers that say them, parsers that verify them, and tests of what the pupil knows of grammar."""
