"""Measuring a model: its loss, and how an outside judge rates the text that it grows and heals."""
