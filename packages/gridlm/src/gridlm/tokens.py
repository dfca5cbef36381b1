"""What a cell can hold, and a corpus as a memory-mapped stream of tokens."""

import hashlib
import json
import re
from array import array
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from gridlm.settings import Settings
from shared.data.cleaning import clean
from shared.data.symbols import CODE_POINTS, code_points, commonest
from shared.data.text import END, Text
from shared.errors import UserError, require
from shared.runs.files import atomic, cache_folder

FITTED_ON = 20_000_000
"""A BPE is fitted on at most this many characters."""
MOST_REMEMBERED = 80_000_000
"""Bytes, roughly, of words kept with their tokens."""
UNKNOWN = "\ufffd"
GPT2 = "openai-community/gpt2"


class Vocabulary:
    """Tokens are 0 to `blank` - 1; `blank` is an empty cell, and the mask in training.

    `kind` is "bytes", "chars" with the characters as `source`, or "bpe" with a tokenizer's JSON.
    """

    def __init__(self, kind: str, source: str = "") -> None:
        self.kind, self.source = kind, source
        self.unknown: int | None = None
        self.separator = "\n"
        if kind == "bytes":
            self.pieces = [bytes([byte]) for byte in range(256)]
        elif kind == "chars":
            self.pieces = [char.encode() for char in source + UNKNOWN]
            self.unknown = len(source)
            self._by_code = np.full(CODE_POINTS, self.unknown, np.uint16)
            self._by_code[[ord(char) for char in source]] = range(len(source))
        else:
            self._bpe = tokenizers.Tokenizer.from_str(source)
            self._words: dict[str, bytes] = {}
            self._remembered = 0
            # Byte-level BPE spells the visible Latin-1 bytes as themselves and the rest from U+0100 on.
            spelling = sorted(map(ord, pre_tokenizers.ByteLevel.alphabet()))
            hidden = iter(byte for byte in range(256) if byte not in spelling)
            to_byte = {code: code if code < 256 else next(hidden) for code in spelling}
            ids = self._bpe.get_vocab()
            self.pieces = [token.translate(to_byte).encode("latin-1") for token in sorted(ids, key=ids.__getitem__)]
            self.separator = "<|endoftext|>" if "<|endoftext|>" in ids else "\n"
        self.blank = len(self.pieces)

    def __len__(self) -> int:
        return self.blank + 1

    @classmethod
    def fit(cls, settings: Settings, text: Text) -> Self:
        if settings.tokenizer == "bytes":
            return cls("bytes")
        if settings.tokenizer == "gpt2":
            return cls("bpe", _gpt2_json(settings.tokenizer_folder))
        if settings.tokenizer == "chars":
            chars = "".join(map(chr, commonest(map(code_points, text.pieces("\n")))))
            return cls("chars", chars.replace(UNKNOWN, "")[: settings.vocabulary])
        bpe = tokenizers.Tokenizer(models.BPE())
        bpe.pre_tokenizer, bpe.decoder = (pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel())
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=settings.vocabulary, initial_alphabet=alphabet, show_progress=False)
        pieces = text.head(FITTED_ON).pieces("\n")  # short passages stay in the cache, and are shared among threads
        bpe.train_from_iterator((re.findall(r"(?s).{1,2000}\S*", piece) for piece in pieces), trainer)
        return cls("bpe", bpe.to_str())

    def encode(self, text: str) -> np.ndarray:
        if self.kind == "bpe":
            return self._encode_by_words(text)
        text = text.replace(END, self.separator)
        if self.kind == "bytes":
            return np.frombuffer(text.encode(), np.uint8).astype(np.uint16)
        return self._by_code.take(code_points(text))

    def _encode_by_words(self, text: str) -> np.ndarray:
        """No token spans the start of a word's leading space, so each distinct word is encoded only once."""
        text = text.replace(END, END + self.separator)
        for space in " \n":
            text = re.sub(rf"{space}(?=\w)", END + space, text)
        words = text.split(END)
        if self._remembered > MOST_REMEMBERED:
            self._words, self._remembered = {}, 0
        new = list(set(words).difference(self._words))
        for word, encoded in zip(new, self._bpe.encode_batch_fast(new), strict=True):
            self._words[word] = array("H", encoded.ids).tobytes()
            self._remembered += 150 + 4 * len(word)
        return np.frombuffer(bytearray().join(map(self._words.__getitem__, words)), np.uint16)

    def encode_prompt(self, text: str) -> np.ndarray:
        text = clean(text).encode(errors="replace").decode()
        ids = self.encode(text)
        if self.unknown is not None and self.unknown in ids:
            raise UserError(f"{text[int(np.argmax(ids == self.unknown))]!r} is not in this model's vocabulary")
        return ids

    def decode(self, ids: np.ndarray, blank: str = "") -> str:
        pieces = (self.pieces[i] if i != self.blank else blank.encode() for i in ids.tolist())
        return b"".join(pieces).decode(errors="replace")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.kind, self.source]).encode()).hexdigest()

    def stream(self, text: Text) -> np.ndarray:
        """The tokens of a text, made once and then mapped from the user's cache."""
        path = cache_folder("tokens") / f"{text.digest[:20]}-{self.digest[:20]}.u16"
        if not path.exists():
            with atomic(path) as file:
                for piece in text.pieces():
                    file.write(self.encode(piece).astype("<u2").tobytes())
        return np.asarray(np.memmap(path, "<u2", "r"))


def frequencies(stream: np.ndarray, size: int) -> np.ndarray:
    """Add-one unigram probabilities of the ids below `size`."""
    counts = np.ones(size)
    for start in range(0, len(stream), 1 << 22):
        counts += np.bincount(stream[start : start + (1 << 22)], minlength=size)
    return counts / counts.sum()


def _gpt2_json(folder: str | None) -> str:
    if folder:
        path = Path(folder, "tokenizer.json")
        require(path.is_file(), f"{folder} has no tokenizer.json")
    else:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(GPT2, "tokenizer.json"))
        except Exception as error:  # the HTTP client's errors share no narrower base
            raise UserError(f"could not fetch {GPT2}'s tokenizer.json: pass --tokenizer-folder") from error
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises plain Exception
        raise UserError(f"{path} is not a tokenizer: {error}") from None
    fits = isinstance(tokenizer.decoder, decoders.ByteLevel) and tokenizer.get_vocab_size() <= 65_000
    require(fits, f"{path} is not a byte-level BPE of at most 65,000 tokens, as GPT-2's is")
    return tokenizer.to_str()
