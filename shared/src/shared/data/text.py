"""A stretch of cleaned documents, kept on disk as UTF-8 so that memory does not grow with it."""

import hashlib
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import BinaryIO, Self

END = "\0"
"""Stands between two documents. No document holds it."""
PIECE = 1 << 20
"""Bytes that are decoded at a time."""


class Unfinished(str):
    """A part of a long document, which the next string continues."""


def write_documents(documents: Iterable[str], file: BinaryIO, chars: float = float("inf")) -> None:
    """Write documents until `chars` characters are reached."""
    gap = ""
    for document in documents:
        file.write((gap + document).encode())
        if (chars := chars - len(gap) - len(document)) <= 0:
            break
        gap = "" if isinstance(document, Unfinished) else END
    file.flush()


@dataclass(frozen=True)
class Text:
    """The bytes from `start` to `stop` of `data`, which is as a rule a mapped file."""

    data: mmap.mmap | bytes
    start: int
    stop: int

    @classmethod
    def open(cls, file: BinaryIO) -> Self:
        size = os.fstat(file.fileno()).st_size
        return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b"", 0, size)

    @classmethod
    def of(cls, documents: Iterable[str]) -> Self:
        with tempfile.TemporaryFile() as file:
            write_documents(documents, file)
            return cls.open(file)

    def inside_a_character(self, at: int) -> bool:
        return at < self.stop and self.data[at] & 0xC0 == 0x80

    def pieces(self, separator: str = END) -> Iterator[str]:
        """Yield the text about a megabyte at a time, cut before a space or a document where there is one."""
        at = self.start
        while at < self.stop:
            cut = min(at + PIECE, self.stop)
            if cut < self.stop:
                space = max(self.data.rfind(mark, at + 1, cut) for mark in (b" ", END.encode()))
                cut = space if space > 0 else cut
                while self.inside_a_character(cut):
                    cut -= 1
            yield self.data[at:cut].decode().replace(END, separator)
            at = cut

    def documents(self) -> Iterator[str]:
        at = self.start
        while at < self.stop:
            end = self.data.find(END.encode(), at, self.stop)
            end = self.stop if end < 0 else end
            yield self.data[at:end].decode()
            at = end + 1

    def read(self) -> str:
        """Return all of it, with a newline between documents."""
        return "".join(self.pieces("\n"))

    @cached_property
    def chars(self) -> int:
        return sum(map(len, self.pieces()))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(memoryview(self.data)[self.start : self.stop]).hexdigest()

    def head(self, chars: int) -> Self:
        """Return the first `chars` characters, or what there is."""
        stop = self.start
        for piece in self.pieces():
            stop += len(piece[:chars].encode())
            if (chars := chars - len(piece)) <= 0:
                break
        return replace(self, stop=stop)

    def cut(self, share: float) -> tuple[Self, Self]:
        """Return two parts, the first with `share` of the characters.

        The cut moves on to the end of its document if that takes under a tenth of the second part.
        """
        at = self.head(round(self.chars * share)).stop
        end = self.data.find(END.encode(), at, at + (self.stop - at) // 10)
        return replace(self, stop=at if end < 0 else end), replace(self, start=at if end < 0 else end + 1)
