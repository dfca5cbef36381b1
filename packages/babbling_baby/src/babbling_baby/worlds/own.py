"""A user's own teacher and verifier: plain functions of text, for a world that ships with the package."""

from collections.abc import Callable

import numpy as np

from shared.errors import UserError

Teacher = Callable[[int, np.random.Generator], str]
"""Says one thing at a level from 0 to 5, drawing all its randomness from the generator."""
Verifier = Callable[[str], bool]
"""Says whether an emission is right. It may be given any text."""


def checked(teacher: Teacher, most_bytes: int) -> Teacher:
    """The same teacher, held to one line of plain `str` that the pupil has room for."""

    def teach(level: int, rng: np.random.Generator) -> str:
        said = teacher(level, rng)
        if not isinstance(said, str) or not said.strip() or "\n" in said or len(said.encode()) > most_bytes:
            raise UserError(f"a teacher must return one line of 1 to {most_bytes} bytes, not {said!r:.80}")
        return str(said).strip()

    return teach
