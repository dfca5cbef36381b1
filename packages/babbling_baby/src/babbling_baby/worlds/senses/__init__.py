"""Senses: names, pictures and sounds as bytes in one stream."""
