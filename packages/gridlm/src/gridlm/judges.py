"""Language models that know nothing of grids, to score what a grid has written."""

import importlib.util
from collections.abc import Callable

import numpy as np
import torch

from gridlm.render import BLANK
from gridlm.tokens import GPT2, Vocabulary
from shared.data.ngrams import NGrams
from shared.errors import UserError, require

Judge = Callable[[list[tuple[np.ndarray, np.ndarray]]], float]
"""From (context, span) pairs of tokens, the total loss of the spans in nats."""
ORDER, MOST_TOKENS = 4, 20_000_000


def kneser_ney(stream: np.ndarray, vocabulary: Vocabulary) -> Judge:
    counts = NGrams(stream[:MOST_TOKENS], len(vocabulary), ORDER)

    def judge(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
        scored = np.concatenate([np.arange(len(before) + len(span)) >= len(before) for before, span in pairs])
        return float(-counts.kneser_ney(np.concatenate([part for pair in pairs for part in pair]))[scored].sum())

    return judge


def pretrained(name: str, vocabulary: Vocabulary, device: torch.device) -> Judge:
    """A model with its own tokenizer. It is charged for each token that reaches into the span, blank cells too."""
    require(importlib.util.find_spec("transformers"), f"--judge {name} needs transformers: install the judge extra")
    from transformers import AutoModelForCausalLM, AutoTokenizer

    source, local = (GPT2, False) if name == "gpt2" else (name, True)
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, local_files_only=local)
        model = AutoModelForCausalLM.from_pretrained(source, local_files_only=local).to(device)
    except (OSError, ValueError):
        raise UserError(f"could not load the judge {name}: pass kneser-ney, gpt2 or a model's folder") from None

    @torch.no_grad()
    def judge(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
        total = 0.0
        for before, span in pairs:
            encoded = tokenizer(vocabulary.decode(np.concatenate([before, span]), BLANK), return_offsets_mapping=True)
            start = len(vocabulary.decode(before, BLANK))
            scored = sum(end > start for _, end in encoded.offset_mapping[1:])
            ids = torch.tensor(encoded.input_ids, device=device)
            logits = model(ids[None], logits_to_keep=scored + 1).logits[0, :-1].float()
            total += float(torch.nn.functional.cross_entropy(logits, ids[len(ids) - scored :], reduction="sum"))
        return total

    return judge
