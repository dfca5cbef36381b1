# /// script
# requires-python = ">=3.11"
# dependencies = ["torch==2.13.0", "transformers==5.27.1"]
# ///
"""Have SmolLM2-360M-Instruct write the bundled `sample` corpus.

    uv run shared/scripts/write_sample.py shared/src/shared/data/sample.jsonl.xz

Each story gets its own hero, place and plot, and its opening words, which keep a small model
telling a story and not talking about one. Repeats and stories that loop are dropped.
"""

import json
import lzma
import random
import re
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CHARACTERS = 2_600_000
BATCH, MOST_TOKENS, TOP_K, TEMPERATURE = 256, 170, 20, 0.8

HEROES = """girl boy cat dog rabbit bird bear fox mouse frog duck fish pig horse owl bee robot dragon
princess king farmer baker sailor turtle lion monkey sheep puppy kitten squirrel""".split()
TRAITS = "little shy brave happy sleepy kind silly clever small big young old hungry curious".split()
PLACES = "park forest garden farm beach school kitchen river town hill pond shop castle zoo".split()
PLOTS = [
    f"{verb} a {thing}"
    for verb in "finds loses shares wants makes breaks hides gets".split()
    for thing in "ball cake hat box kite book boat toy key drum cup gift bell map pie shoe".split()
]
OPENINGS = ["Once upon a time, there was a", "One day, a", "There was once a", "One morning, a"]


def prompt(rng: random.Random) -> tuple[str, str]:
    """Return a chat prompt, and the story's opening words, with which it ends."""
    hero = f"{rng.choice(TRAITS)} {rng.choice(HEROES)}"
    opening = f"{rng.choice(OPENINGS)}{'n' if hero[0] in 'aeiou' else ''} {hero}"
    task = f"Tell a toddler a short story in easy words: at the {rng.choice(PLACES)}, someone {rng.choice(PLOTS)}."
    return f"<|im_start|>user\n{task}<|im_end|>\n<|im_start|>assistant\n{opening}", opening


def grouped_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **__: Any
) -> tuple[torch.Tensor, None]:
    """Attention that reads each cached head once for all the query heads that share it."""
    attend = torch.nn.functional.scaled_dot_product_attention
    if query.shape[2] > 1:
        return attend(query, key, value, is_causal=True, enable_gqa=True).transpose(1, 2), None
    mixed = attend(query.reshape(*key.shape[:2], -1, key.shape[3]), key, value)
    return mixed.reshape(query.shape).transpose(1, 2), None


class Cache:
    """Keys and values in place, where the library's cache copies them all at every token."""

    def __init__(self, length: int) -> None:
        self.length, self.filled = length, 0
        self.layers: dict[int, torch.Tensor] = {}

    def get_seq_length(self, *_: Any) -> int:
        return self.filled

    def update(self, key: torch.Tensor, value: torch.Tensor, layer: int, **_: Any) -> Any:
        if layer not in self.layers:
            self.layers[layer] = key.new_empty(2, *key.shape[:2], self.length, key.shape[3])
        both, end = self.layers[layer], self.filled + key.shape[2]
        both[0, :, :, self.filled : end], both[1, :, :, self.filled : end] = key, value
        return both[0, :, :, :end], both[1, :, :, :end]


@torch.inference_mode()
def continue_prompts(model: Any, ids: torch.Tensor) -> torch.Tensor:
    """Sample MOST_TOKENS more tokens after equally long prompts [batch, length]."""
    cache, written = Cache(ids.shape[1] + MOST_TOKENS), []
    for _ in range(MOST_TOKENS):
        logits = model(ids, cache=cache, logits_to_keep=1).logits[:, -1]
        cache.filled += ids.shape[1]
        best, tokens = logits.topk(TOP_K)
        ids = tokens.gather(1, torch.multinomial((best.float() / TEMPERATURE).softmax(1), 1))
        written.append(ids)
    return torch.cat(written, 1)


def tidy(text: str) -> str | None:
    """Cut a story at its last full sentence; None if it is short, not plain text, or loops."""
    text = text.split("<|im_end|>")[0].translate(str.maketrans("‘’“”", "''\"\""))
    whole = re.match(r'.*[.!?]"?', re.sub(r"\s*\n\s*", "\n", text), re.DOTALL)
    if not whole or len(whole[0]) < 200 or not whole[0].isascii() or re.search(r"[*#<\[]", whole[0]):
        return None
    words = whole[0].lower().split()
    runs = list(zip(words, words[1:], words[2:], words[3:], strict=False))
    return whole[0] if len(set(runs)) > 0.9 * len(runs) else None


def main(out: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    AttentionInterface.register("grouped", grouped_attention)
    model.config._attn_implementation = "grouped"
    torch.manual_seed(0)
    rng = random.Random(0)
    waiting: dict[int, list[tuple[list[int], str]]] = {}
    stories: dict[str, str] = {}
    while sum(map(len, stories.values())) < CHARACTERS:
        chat, opening = prompt(rng)
        ids = tokenizer.encode(chat)
        waiting.setdefault(len(ids), []).append((ids, opening))
        if len(waiting[len(ids)]) < BATCH:
            continue
        prompts, openings = zip(*waiting.pop(len(ids)), strict=True)
        texts = tokenizer.batch_decode(continue_prompts(model, torch.tensor(prompts)))
        for opening, text in zip(openings, texts, strict=True):
            if story := tidy(opening + text):
                stories.setdefault(story[:150], story)
        shuffled = random.Random(0).sample(list(stories.values()), len(stories))
        with lzma.open(out, "wt", encoding="utf-8") as file:
            file.writelines(json.dumps({"text": story}) + "\n" for story in shuffled)
        print(f"{len(stories)} stories, {sum(map(len, shuffled)):,} characters", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
