"""Pictures and sounds as bytes. Both are grids, cut into patches, and a byte names the nearest of some typical ones."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from babbling_baby.worlds.senses import sounds

MOST_PATCHES_FITTED = 50_000


class Sense(NamedTuple):
    name: str
    patch: tuple[int, int]
    """The rows and columns of the grid that one byte stands for."""
    codes: range
    """The bytes that it uses."""
    shift: tuple[float, float]
    """The teacher moves a grid down and across by about these shares of its size."""
    stretch: tuple[float, float]
    """It stretches it by about these shares."""
    slant: float
    noise: float
    """It adds noise of this deviation, out of 255."""


PICTURE = Sense("picture", (2, 2), range(128, 192), shift=(0.02, 0.03), stretch=(0.04, 0.06), slant=0.06, noise=16)
SOUND = Sense("sound", (2, sounds.BANDS), range(192, 256), shift=(0.05, 0.015), stretch=(0.1, 0.03), slant=0, noise=16)
SENSES = {sense.name: sense for sense in (PICTURE, SOUND)}


def varied(sense: Sense, grids: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Grids [count, rows, columns, channels], each a little moved, stretched and slanted, as if met again."""
    count, rows, columns, channels = grids.shape
    down, across = np.meshgrid(np.arange(rows) - (rows - 1) / 2, np.arange(columns) - (columns - 1) / 2, indexing="ij")

    def wobble(deviation: float) -> np.ndarray:
        return rng.normal(0, amount * deviation, (count, 1, 1))

    row = down * (1 + wobble(sense.stretch[0])) + across * wobble(sense.slant) + rows * wobble(sense.shift[0])
    column = across * (1 + wobble(sense.stretch[1])) + down * wobble(sense.slant) + columns * wobble(sense.shift[1])
    places = np.broadcast_arrays(np.arange(count)[:, None, None], row + (rows - 1) / 2, column + (columns - 1) / 2)
    moved = [
        ndimage.map_coordinates(grids[..., c], places, np.float32, order=1, mode="nearest") for c in range(channels)
    ]
    return np.stack(moved, -1) + amount * sense.noise * rng.standard_normal((count, rows, columns, 1), np.float32)


@dataclass(frozen=True)
class Codec:
    sense: Sense
    shape: tuple[int, ...]
    """A grid's rows, columns and channels."""
    book: np.ndarray
    """The typical patches, as whole numbers [codes, values in a patch]."""

    @classmethod
    def fitted(cls, sense: Sense, grids: np.ndarray) -> Self:
        """Choose the typical patches by k-means. It never sees a name."""
        from sklearn.cluster import KMeans

        patches = _patches(sense, grids)
        chosen = np.random.default_rng(0).choice(len(patches), min(len(patches), MOST_PATCHES_FITTED), replace=False)
        book, counts = np.unique(patches[chosen], axis=0, return_counts=True)
        if len(book) > len(sense.codes):
            means = KMeans(len(sense.codes), max_iter=20, random_state=0).fit(book.astype(float), sample_weight=counts)
            book = np.rint(means.cluster_centers_).astype(np.uint8)
        return cls(sense, grids.shape[1:], book)

    @property
    def length(self) -> int:
        """The number of bytes in a grid."""
        return int(np.prod(self.shape)) // self.book.shape[1]

    def encode(self, grids: np.ndarray) -> list[bytes]:
        codes = nearest(_patches(self.sense, grids), self.book)[0] + self.sense.codes.start
        return [row.tobytes() for row in codes.astype(np.uint8).reshape(len(grids), self.length)]

    def holds(self, emission: bytes | None) -> bool:
        """Whether these bytes are a whole grid."""
        codes = self.sense.codes[: len(self.book)]
        return emission is not None and len(emission) == self.length and all(byte in codes for byte in emission)

    def decode(self, emissions: list[bytes]) -> np.ndarray:
        """The grids of emissions that it `holds`."""
        (rows, columns, channels), (high, wide) = self.shape, self.sense.patch
        patches = self.book[np.frombuffer(b"".join(emissions), np.uint8) - self.sense.codes.start]
        tiles = patches.reshape(len(emissions), rows // high, columns // wide, high, wide, channels)
        return tiles.swapaxes(2, 3).reshape(len(emissions), *self.shape)


def _patches(sense: Sense, grids: np.ndarray) -> np.ndarray:
    """The patches of all the grids in reading order, each as a row."""
    (count, rows, columns, channels), (high, wide) = grids.shape, sense.patch
    tiles = grids.reshape(count, rows // high, high, columns // wide, wide, channels).swapaxes(2, 3)
    return tiles.reshape(-1, high * wide * channels)


def nearest(queries: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `queries`, the place of the nearest of `others`, and the distance to it."""
    known = others.reshape(len(others), -1).astype(float)
    squares = (known**2).sum(1)
    places, distances = np.zeros(len(queries), int), np.zeros(len(queries))
    at_once = max(1, (1 << 20) // len(known))
    for start in range(0, len(queries), at_once):
        part = slice(start, start + at_once)
        asked = queries[part].reshape(-1, known.shape[1]).astype(float)
        places[part] = (squares - 2 * asked @ known.T).argmin(1)
        distances[part] = np.linalg.norm(asked - known[places[part]], axis=1)
    return places, distances
