"""Damage spreading: flip one actor's mood, and count the actors that then differ from an undisturbed twin."""

import numpy as np

from troupe.dynamics import Company
from troupe.kernels.streams import LANES

SPREAD_TRIALS = 512


def spread(actors: Company, ids: np.ndarray, washout: int, rng: np.random.Generator) -> float:
    """Return the Derrida spread: the mean damage after one step. Below 1 damage heals, and above it grows."""
    return float(damage(actors, ids, washout, 1, SPREAD_TRIALS, rng)[0])


def damage(
    actors: Company, ids: np.ndarray, washout: int, steps: int, trials: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the mean number of actors that differ [steps] after a flip, over `trials` flips in each lane."""
    places = rng.integers(len(ids), size=LANES) + np.arange(washout + steps * trials)[:, None]
    heard = ids.take(places, mode="wrap")
    state = actors.start()
    actors.advance(state, heard[:washout])
    differing = np.zeros(steps)
    for trial in heard[washout:].reshape(trials, steps, 1, LANES):
        twin = _flipped(state, actors.moods, rng)
        for step, symbols in enumerate(trial):
            actors.advance(state, symbols)
            actors.advance(twin, symbols)
            differing[step] += np.count_nonzero(state[0] != twin[0])
    return differing / (trials * LANES)


def _flipped(state: np.ndarray, moods: int, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of a state in which one actor of each lane is in another mood."""
    twin = state.copy()
    who = (0, rng.integers(state.shape[1], size=LANES), np.arange(LANES))
    twin[who] = (twin[who] + rng.integers(1, moods, size=LANES)) % moods
    return twin
