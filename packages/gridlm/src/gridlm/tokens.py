"""What a cell can hold, and a corpus as a memory-mapped stream of tokens."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from array import array
from functools import cached_property
from typing import Self

import numpy as np
import tokenizers
from tokenizers import decoders, pre_tokenizers

from shared.data.cleaning import normalise
from shared.data.symbols import CODE_POINTS, code_points
from shared.data.text import END, Text
from shared.errors import UserError
from shared.runs.files import atomic, cache_folder

UNKNOWN = "\ufffd"
END_OF_TEXT = "<|endoftext|>"
MOST_REMEMBERED = 80_000_000
"""Bytes, roughly, of the words that a BPE keeps with their tokens."""
TOKENS_COUNTED_AT_ONCE = 1 << 22


class Vocabulary(ABC):
    """The tokens 0 to `blank` - 1. One more, `blank`, is an empty cell, and the mask in training.

    `pieces` holds each token's UTF-8 bytes, which may be only part of a character. A weights file stores
    `kind` and `source`, from which `stored` makes the vocabulary again.
    """

    kind: str
    unknown: int | None = None
    """The token that stands for text that cannot be spelt, if there is such text."""
    separator = "\n"
    """What is written between two documents."""
    holds_words = False
    """Whether a cell holds a word or part of one, and not a single byte or character."""

    def __init__(self, source: str, pieces: list[bytes]) -> None:
        self.source = source
        self.pieces = pieces
        self.blank = len(pieces)
        self.dtype = np.dtype("<u2" if self.blank < 1 << 16 else "<u4")
        self.unwritten = [] if self.unknown is None else [self.unknown]
        """Tokens that no event writes."""

    def __len__(self) -> int:
        return self.blank + 1

    @abstractmethod
    def encode(self, text: str) -> np.ndarray:
        """The tokens of a text."""

    def encode_prompt(self, text: str) -> np.ndarray:
        """The tokens of a user's text, which is refused unless all of it can be spelt."""
        text = normalise(text).rstrip().encode(errors="replace").decode()
        tokens = self.encode(text)
        if self.unknown is not None and self.unknown in tokens:
            culprit = next((char for char in text if self.unknown in self.encode(char)), text)
            raise UserError(f"{culprit!r} is not in this model's vocabulary")
        return tokens

    def decode(self, tokens: np.ndarray, blank: str = "") -> str:
        """The text of some tokens, with `blank` for each empty cell. Broken characters are left out."""
        pieces = (blank.encode() if token == self.blank else self.pieces[token] for token in tokens.tolist())
        return b"".join(pieces).decode(errors="ignore")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.kind, self.source]).encode()).hexdigest()

    def stream(self, text: Text) -> np.ndarray:
        """The tokens of a corpus's split, made once and then mapped from the user's cache."""
        path = cache_folder("tokens") / f"{text.digest[:20]}-{self.digest[:20]}.u{8 * self.dtype.itemsize}"
        if not path.exists():
            with atomic(path) as file:
                for piece in text.pieces():
                    file.write(self.encode(piece).astype(self.dtype).tobytes())
        if not path.stat().st_size:
            return np.zeros(0, self.dtype)
        return np.asarray(np.memmap(path, self.dtype, "r"))


class Bytes(Vocabulary):
    """A cell holds one byte of UTF-8."""

    kind = "bytes"

    def __init__(self, source: str = "") -> None:
        super().__init__(source, [bytes([byte]) for byte in range(256)])

    def encode(self, text: str) -> np.ndarray:
        return np.frombuffer(text.replace(END, self.separator).encode(), np.uint8).astype(self.dtype)


class Characters(Vocabulary):
    """A cell holds one of the characters in `source`, or the unknown token."""

    kind = "chars"

    def __init__(self, source: str) -> None:
        self.unknown = len(source)
        super().__init__(source, [char.encode() for char in source + UNKNOWN])
        self._by_code_point = np.full(CODE_POINTS, self.unknown, self.dtype)
        self._by_code_point[[ord(char) for char in source]] = range(len(source))

    def encode(self, text: str) -> np.ndarray:
        return self._by_code_point.take(code_points(text.replace(END, self.separator)))


class BytePairs(Vocabulary):
    """A cell holds a token of a byte-level BPE, such as GPT-2's. `source` is the tokenizer's JSON."""

    kind = "bpe"
    holds_words = True

    def __init__(self, source: str) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_str(source)
        super().__init__(source, byte_level_pieces(self.tokenizer))
        if self.tokenizer.token_to_id(END_OF_TEXT) is not None:
            self.separator = END_OF_TEXT
        self._words: dict[str, bytes] = {}
        self._remembered = 0

    def encode(self, text: str) -> np.ndarray:
        """No token spans the start of a word's leading space, so each distinct word is encoded only once."""
        text = text.replace(END, END + self.separator)
        for space in " \n":
            text = re.sub(rf"{space}(?=\w)", END + space, text)
        words = text.split(END)
        if self._remembered > MOST_REMEMBERED:
            self._words.clear()
            self._remembered = 0
        new = list(set(words).difference(self._words))
        for word, encoded in zip(new, self.tokenizer.encode_batch_fast(new), strict=True):
            self._words[word] = array("H", encoded.ids).tobytes()
            self._remembered += 150 + 4 * len(word)  # a dictionary's entry, and the word
        return np.frombuffer(bytearray().join(map(self._words.__getitem__, words)), np.uint16)


class Subwords(Vocabulary):
    """A cell holds a token of a pretrained model's tokenizer, of any kind. Its special tokens are never written."""

    kind = "pretrained"
    holds_words = True

    def __init__(self, source: str) -> None:
        described, self.unknown, special = json.loads(source)
        self.tokenizer = tokenizers.Tokenizer.from_str(described)
        self.tokenizer.encode_special_tokens = True  # "<mask>" in a user's text is only text
        byte_level = isinstance(self.tokenizer.decoder, decoders.ByteLevel)
        super().__init__(source, byte_level_pieces(self.tokenizer) if byte_level else self._pieces_after_a_word())
        self.unwritten = special

    @classmethod
    def of(cls, tokenizer: tokenizers.Tokenizer, unknown: int | None, special: list[int]) -> Self:
        return cls(json.dumps([for_plain_text(tokenizer), unknown, sorted(special)]))

    def encode(self, text: str) -> np.ndarray:
        encoded = self.tokenizer.encode_batch_fast(passages(text.replace(END, self.separator)))
        return np.array([token for passage in encoded for token in passage.ids], self.dtype)

    def _pieces_after_a_word(self) -> list[bytes]:
        """What each token adds to a text. For WordPiece, "dog" adds " dog" and "##s" adds "s"."""
        word = self.tokenizer.encode("a").ids[-1]
        alone = self.tokenizer.decode([word], skip_special_tokens=False)
        pairs = [[word, token] for token in range(self.tokenizer.get_vocab_size())]
        texts = self.tokenizer.decode_batch(pairs, skip_special_tokens=False)
        return [text.removeprefix(alone).encode() for text in texts]


def passages(text: str) -> list[str]:
    """A text cut before spaces. Short passages stay in the processor's cache, and are shared among threads."""
    return re.findall(r"(?s).{1,2000}\S{0,2000}", text)


def for_plain_text(tokenizer: tokenizers.Tokenizer) -> str:
    """A tokenizer's JSON, changed to add nothing: no start and end tokens, no padding, no space and no limit."""
    tokenizer.post_processor = None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = False
    return str(tokenizer.to_str())


def stored(kind: str, source: str) -> Vocabulary:
    """The vocabulary that a weights file describes."""
    kinds = {known.kind: known for known in (Bytes, Characters, BytePairs, Subwords)}
    return kinds[kind](source)


def byte_level_pieces(tokenizer: tokenizers.Tokenizer) -> list[bytes]:
    """Each token's bytes. Byte-level BPE spells the visible Latin-1 bytes as themselves, and others from U+0100 on."""
    spellings = sorted(map(ord, pre_tokenizers.ByteLevel.alphabet()))
    invisible = iter(byte for byte in range(256) if byte not in spellings)
    to_byte = {code: code if code < 256 else next(invisible) for code in spellings}
    added = tokenizer.get_added_tokens_decoder()  # these are spelt as plain text

    pieces = []
    for token in range(tokenizer.get_vocab_size()):
        spelling = tokenizer.id_to_token(token) or ""
        pieces.append(spelling.encode() if token in added else spelling.translate(to_byte).encode("latin-1"))
    return pieces


def counts(stream: np.ndarray, size: int) -> np.ndarray:
    """How often each token below `size` occurs."""
    total = np.zeros(size, np.int64)
    for start in range(0, len(stream), TOKENS_COUNTED_AT_ONCE):
        total += np.bincount(stream[start : start + TOKENS_COUNTED_AT_ONCE], minlength=size)
    return total


def frequencies(stream: np.ndarray, size: int) -> np.ndarray:
    """The unigram model: each token's probability, with one added to every count."""
    smoothed = counts(stream, size) + 1.0
    return smoothed / smoothed.sum()
