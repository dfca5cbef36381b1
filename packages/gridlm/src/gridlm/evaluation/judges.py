"""Language models that know nothing of grids, to rate the text that a grid has written.

A judge reads text and not tokens, so one judge serves models with different vocabularies.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from gridlm.rules import hardware
from gridlm.rules.hub import from_pretrained
from gridlm.tokens import Vocabulary
from gridlm.training.vocabularies import GPT2
from gridlm.viewer.text import BLANK
from shared.data.ngrams import NGrams

Judge = Callable[[list[tuple[str, str]]], float]
"""From pairs of a context and the span that follows it, the total loss of the spans in nats."""
KNESER_NEY = "kneser-ney"
ORDER, MOST_TOKENS = 4, 20_000_000
SPANS_AT_ONCE = 16


class Rating(NamedTuple):
    """A judge's loss on some spans."""

    nats_per_cell: float
    bits_per_character: float


def rate(judge: Judge, vocabulary: Vocabulary, spans: Iterable[tuple[np.ndarray, np.ndarray]]) -> Rating:
    """Judge pairs of a context and a span, given as cells. A blank cell is charged for as a stray character."""
    spans = list(spans)
    texts = [(vocabulary.decode(before, BLANK) or "\n", vocabulary.decode(span, BLANK)) for before, span in spans]
    nats = judge(texts)
    cells = sum(len(span) for _, span in spans)
    characters = sum(len(span) for _, span in texts)
    return Rating(nats / cells, nats / math.log(2) / max(characters, 1))


def kneser_ney(stream: np.ndarray, vocabulary: Vocabulary) -> Judge:
    """An n-gram model of a stream of tokens. It needs no download, but it cannot tell sense from phrases."""
    counts = NGrams(stream[:MOST_TOKENS], vocabulary.blank, ORDER)

    def judge(pairs: list[tuple[str, str]]) -> float:
        parts = [vocabulary.encode(text) for pair in pairs for text in pair]
        in_a_span = np.repeat(np.arange(len(parts)) % 2 == 1, [len(part) for part in parts])
        return float(-counts.kneser_ney(np.concatenate(parts).astype(np.int64))[in_a_span].sum())

    return judge


def causal_model(name: str, device: torch.device) -> Judge:
    """A model from a folder or the hub, with its own tokenizer. It is charged for each token that reaches a span."""
    source, role = GPT2 if name == "gpt2" else name, f"--judge {name}"
    tokenizer = from_pretrained("AutoTokenizer", source, role)
    model = from_pretrained("AutoModelForCausalLM", source, role, dtype=hardware.choose_dtype("auto", device))
    model.to(device)

    def encode(before: str, span: str) -> tuple[list[int], int]:
        """A pair's tokens, and how many at their end are scored. The first never is: nothing comes before it."""
        encoded = tokenizer(before + span, add_special_tokens=False, return_offsets_mapping=True)
        return encoded.input_ids, sum(end > len(before) for _, end in encoded.offset_mapping[1:])

    @torch.no_grad()
    def loss(batch: list[tuple[list[int], int]]) -> float:
        # Padding goes on the right, where a causal model does not see it.
        tokens = torch.zeros(len(batch), max(len(ids) for ids, _ in batch), dtype=torch.int64)
        scored = torch.zeros_like(tokens, dtype=torch.bool)
        for row, (ids, count) in enumerate(batch):
            tokens[row, : len(ids)] = torch.tensor(ids)
            scored[row, len(ids) - count : len(ids)] = True
        tokens, scored = tokens.to(device), scored.to(device)
        logits = model(tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits
        return float(F.cross_entropy(logits[:, :-1][scored[:, 1:]].float(), tokens[scored], reduction="sum"))

    def judge(pairs: list[tuple[str, str]]) -> float:
        by_length = sorted((encode(*pair) for pair in pairs), key=lambda encoded: len(encoded[0]))
        return sum(loss(by_length[start : start + SPANS_AT_ONCE]) for start in range(0, len(pairs), SPANS_AT_ONCE))

    return judge
