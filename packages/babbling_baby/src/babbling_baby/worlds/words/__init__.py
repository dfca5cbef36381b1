"""The write-up's world: a dictionary teacher, and a verifier that knows what is a word."""
