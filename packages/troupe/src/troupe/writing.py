"""Writing with a fitted troupe, one symbol at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shared.errors import require
from troupe.alphabet import Characters, Text
from troupe.fitted import Fitted

SECOND_BYTES = {0xE0: (0xA0, 0xBF), 0xED: (0x80, 0x9F), 0xF0: (0x90, 0xBF), 0xF4: (0x80, 0x8F)}
"""After these first bytes, UTF-8 allows only part of the usual range (RFC 3629, section 4)."""
LATER_BYTES = (0x80, 0xBF)


def write(fitted: Fitted, prompt: Text, length: int, temperature: float, seed: int) -> Iterator[Any]:
    """Yield the prompt as the troupe hears it, then `length` more characters, each as soon as it is whole."""
    require(0 <= temperature < np.inf, f"--temperature must be at least 0, not {temperature}")
    require(min(length, seed) >= 0, "--length and --seed must be at least 0")
    alphabet, model = fitted.alphabet, fitted.model
    prompt_ids = alphabet.encode_prompt(prompt).tolist()
    yield alphabet.decode(prompt_ids)

    rng = np.random.default_rng(seed)
    byte_values = np.array(alphabet.codes) if isinstance(alphabet, Characters) and alphabet.as_bytes else None
    state = model.start()
    # As in training, the commonest symbol comes before the text, and at most a washout and a stretch are heard.
    unheard = ([0] * model.washout + prompt_ids)[-model.washout - model.stretch :] or [0]
    for _ in range(length):
        character: list[int] = []
        while not character or (byte_values is not None and not _is_whole(byte_values[character])):
            logits = model.step(state, unheard)[: alphabet.unknown]
            if byte_values is not None:
                logits = np.where(_may_follow(byte_values[character], byte_values), logits, -np.inf)
            symbol = int(np.argmax(logits + temperature * rng.gumbel(size=len(logits))))  # a draw from the softmax
            character.append(symbol)
            unheard = [symbol]
        yield alphabet.decode(character)


def _is_whole(begun: np.ndarray) -> bool:
    """Say whether some bytes make a character. The first gives its length."""
    first = int(begun[0])
    return len(begun) == 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


def _may_follow(begun: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Say which bytes can come next in UTF-8, after the bytes of a character that is not yet whole."""
    low, high = SECOND_BYTES.get(int(begun[0]), LATER_BYTES) if len(begun) == 1 else LATER_BYTES
    continues = (low <= candidates) & (candidates <= high)
    return continues if len(begun) else ~continues
