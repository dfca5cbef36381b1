"""Drawing examples from a stream of tokens: masked patches for v3, and walks for v1 and v2."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridlm.grid import around
from gridlm.rules.rule import ARRIVED, STEPS
from gridlm.settings import Settings

HELD_OUT_SEED = 2**32
"""No run's seed: every model with one vocabulary and one shape of patch meets the same held-out examples."""
WALKER_TARGETS = np.vstack([(0, 0), STEPS])
WALKER_TARGET_WEIGHTS = np.array([1.0, 1.0, 0.75, 0.25, 0.25])
"""Of the cell underfoot, and then v2.1's for west, east, north and south."""


class Batch(NamedTuple):
    """Examples, and which of the network's outputs on them are scored."""

    inputs: np.ndarray  # [examples, length, ...]
    rows: np.ndarray  # [scored]: each is example × outputs + output, in rising order
    targets: np.ndarray  # [scored]
    weights: np.ndarray  # [scored]
    outputs: int  # of the network, for each example

    def only(self, keep: np.ndarray) -> "Batch":
        """Score just the rows of a mask, and drop the examples that are left with none."""
        example, output = np.divmod(self.rows[keep], self.outputs)
        kept, renumbered = np.unique(example, return_inverse=True)
        rows = renumbered * self.outputs + output
        return Batch(self.inputs[kept], rows, self.targets[keep], self.weights[keep], self.outputs)

    def parts(self, size: int) -> Iterator["Batch"]:
        """The same examples, in batches of at most `size`."""
        for start in range(0, len(self.inputs), size):
            first_row = start * self.outputs
            scored = slice(*np.searchsorted(self.rows, [first_row, first_row + size * self.outputs]))
            rows = self.rows[scored] - first_row
            yield Batch(
                self.inputs[start : start + size], rows, self.targets[scored], self.weights[scored], self.outputs
            )

    def padded(self, count: int, scored: int) -> "Batch":
        """The same loss from `count` examples and `scored` rows. The rows that are added have no weight."""
        inputs = np.resize(self.inputs, (count, *self.inputs.shape[1:]))
        rows, targets, weights = (np.pad(x, (0, scored - len(x))) for x in (self.rows, self.targets, self.weights))
        return Batch(inputs, rows, targets, weights, self.outputs)


def for_step(settings: Settings, blank: int, stream: np.ndarray, step: int) -> Batch:
    """A training step's examples, which depend only on the seed and the step."""
    rng = np.random.default_rng([settings.seed, step])
    if settings.model == "walker":
        return walks(settings, blank, stream, settings.batch_size, rng)
    return masked_patches(settings, blank, stream, settings.batch_size, rng, settings.seam)


def held_out(settings: Settings, blank: int, stream: np.ndarray) -> Batch:
    """Fixed examples for validation or testing. A walker is scored on the cell underfoot alone."""
    rng = np.random.default_rng(HELD_OUT_SEED)
    if settings.model == "walker":
        batch = walks(settings, blank, stream, settings.val_size, rng)
        return batch.only(batch.rows % settings.predictions == 0)
    return masked_patches(settings, blank, stream, settings.val_size, rng)


def masked_patches(
    settings: Settings, blank: int, stream: np.ndarray, count: int, rng: np.random.Generator, seam: bool = True
) -> Batch:
    """Masked diffusion: draw t ~ U[0, 1], blank each cell of a patch with probability t, and always the centre.

    The loss is the mean of -log p(token | the cells left) over all the blanked cells. So the network meets every
    stage of a grid's growth, from empty to full.
    """
    offsets, width = np.array(settings.patch), settings.width

    # Pack the text row by row into a square torus from a random start, and cut a patch round a random site.
    # On a helical torus that is the same as reading straight from the text.
    wraps = seam and not settings.helical
    starts = rng.integers(len(stream), size=(count, 1))
    sites = rng.integers(width * width, size=count)
    places = around(sites, offsets, (width, width), helical=False) if wraps else offsets @ (width, 1)
    text = stream[(starts + places) % len(stream)].astype(np.int64)

    masked = _masks(count, len(offsets), settings.centre, rng)
    rows = np.flatnonzero(masked)
    return Batch(np.where(masked, blank, text), rows, text[masked], np.ones(len(rows)), len(offsets))


def _masks(count: int, slots: int, centre: int, rng: np.random.Generator) -> np.ndarray:
    """Which cells to blank, [count, slots].

    Blanking each cell with probability t ~ U[0, 1] is the same as blanking k of them, with k uniform. Patches come
    in pairs whose k add up to a whole patch, so that an even batch always scores the same number of cells.
    """
    others = slots - 1
    first_of_pair = rng.integers(others + 1, size=(count + 1) // 2)
    how_many = np.stack([first_of_pair, others - first_of_pair], axis=1).reshape(-1, 1)[:count]
    turns = rng.permuted(np.broadcast_to(np.arange(others), (count, others)), axis=1)
    return np.insert(turns < how_many, centre, True, axis=1)


def most_masked(count: int, slots: int) -> int:
    """The most cells that `count` consecutive patches can have blank: whole pairs, and half a pair at each end."""
    return (count // 2 + 1) * (slots + 1)


def walks(settings: Settings, blank: int, stream: np.ndarray, count: int, rng: np.random.Generator) -> Batch:
    """Random walks over tori of text, on which the walker writes the true token at each step.

    A walker has just seen the cell that it steps onto, so on a full grid it could copy. Each torus therefore
    starts filled to a random level, and a cell is scored only if the walk has never shown it.
    """
    width, length, predictions = settings.width, settings.history, settings.predictions
    area = width * width

    # The walks, each on a torus of its own, and the text of the cells underfoot and beside: [count, length, 5].
    moves = rng.integers(len(STEPS), size=(count, length))
    path = rng.integers(width, size=(count, 1, 2)) + STEPS[moves].cumsum(1)
    moves[:, 0] = ARRIVED
    first_sites = np.arange(count)[:, None] * area
    underfoot = first_sites + (path if settings.helical else path % width) @ (width, 1) % area
    sites = around(underfoot, WALKER_TARGETS, (width, width), settings.helical)
    starts = rng.integers(len(stream), size=(count, 1)) - first_sites
    text = stream[(starts[..., None] + sites) % len(stream)].astype(np.int64)

    # A cell is filled from the start, or from the first step that stands on it.
    now = np.broadcast_to(np.arange(length)[:, None], sites.shape)
    filled_from_start = rng.random((count, area)) < rng.random((count, 1))
    written_at = np.where(filled_from_start.ravel(), -1, length)
    np.minimum.at(written_at, underfoot, now[..., 0])
    filled = written_at[sites] < now

    # It is shown at the first step that finds it filled and beside the walker.
    shown_at = np.full(written_at.shape, length)
    np.minimum.at(shown_at, sites[..., 1:], np.where(filled, now, length)[..., 1:])
    scored = (shown_at[sites] > now)[..., :predictions]

    inputs = np.dstack([np.where(filled, text, blank)[..., 1:], moves])
    rows = np.flatnonzero(scored)
    targets = text[..., :predictions][scored]
    return Batch(inputs, rows, targets, WALKER_TARGET_WEIGHTS[rows % predictions], length * predictions)
