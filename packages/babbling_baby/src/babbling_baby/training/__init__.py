"""Runs on disk: playing the game into a folder, reporting on it, and opening its pupil again."""
