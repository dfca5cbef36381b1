"""The one stream of bytes in which names, pictures and sounds all stand.

A turn is a thing, and then the same in another kind, each after the tag of its kind. The pupil reads as far as the
second tag, and says the rest:

    PICTURE 16 codes       NAME "seven" END
    NAME "seven" spaces    PICTURE 16 codes END
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from babbling_baby.pupil.speaker import Manner
from babbling_baby.worlds.senses import sounds
from babbling_baby.worlds.senses.codec import SENSES, SOUND, Codec

NAME = "name"
TAGS = {NAME: b"\x01", "picture": b"\x02", "sound": b"\x03"}
KINDS = {tag: kind for kind, tag in TAGS.items()}
END = b"\n"
WIDTH = sounds.FRAMES // SOUND.patch[0]
"""A name is padded to a sound's length, so that a picture is drawn at the same positions after either."""
BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Stream:
    codecs: Mapping[str, Codec]
    """For each sense that the pupil has."""
    names: Mapping[str, list[str]]
    """The names that were taught in each."""
    digits: bool
    """Whether its pictures are the default digits."""

    def prompt(self, source: str, thing: bytes, target: str) -> bytes:
        return TAGS[source] + thing.ljust(WIDTH) + TAGS[target]

    def stored(self) -> bytes:
        books = {name: (codec.shape, codec.book.tolist()) for name, codec in self.codecs.items()}
        return msgspec.json.encode({"books": books, "names": self.names, "digits": self.digits})

    @classmethod
    def from_stored(cls, stored: bytes) -> Self:
        kept = msgspec.json.decode(stored)
        codecs = {}
        for name, (shape, book) in kept["books"].items():
            codecs[name] = Codec(SENSES[name], tuple(shape), np.array(book, np.uint8))
        return cls(codecs, kept["names"], kept["digits"])

    def line(self, emission: bytes) -> str:
        """A prompt and its answer for a terminal, such as `seven -> picture ▃█▁…`, with a bar for each byte of a grid.

        Bytes that are not a well-formed turn are given as they are, with escapes.
        """
        source = KINDS.get(emission[:1])
        if source is None:
            return _text(emission)
        thing, *rest = re.split(b"([%s])" % b"".join(KINDS), emission[1:].removesuffix(END), maxsplit=1)
        if not rest:
            return _text(emission)
        return f"{self._shown(source, thing)} -> {self._shown(KINDS[rest[0]], rest[1])}"

    def _shown(self, kind: str, thing: bytes) -> str:
        codec = self.codecs.get(kind)
        if not codec or not codec.holds(thing[: codec.length]) or thing[codec.length :].strip(b" "):
            return _text(thing.rstrip(b" "))
        patches = codec.book[np.frombuffer(thing[: codec.length], np.uint8) - codec.sense.codes.start]
        heights = patches.mean(1) if codec.sense is SOUND else 255 - patches.mean(1)
        return f"{kind} {''.join(BARS[int(height) * len(BARS) // 256] for height in heights)}"


def _text(raw: bytes) -> str:
    return Manner(END, END, len(raw)).line(raw)
