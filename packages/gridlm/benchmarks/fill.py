"""How often gridlm-fill restores a hidden word exactly, beside a word n-gram model, and how long the command takes.

uv run packages/gridlm/benchmarks/fill.py CORPUS [--run RUN] [--split val] [--stories 200]
"""

import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import tyro

import gridlm

gridlm.tune_process()

# ruff: noqa: E402
from gridlm import weights
from shared import corpus

WORD = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)?")
TOKEN = re.compile(rf"___|{WORD.pattern}|\S")
HIDDEN = 1 / 20
CONTEXTS = [(2, 2), (2, 1), (1, 2), (1, 1), (2, 0), (0, 2), (1, 0), (0, 1), (0, 0)]
"""Tokens on the left and on the right that the rival matches, the longest first."""


def with_gaps(story: str, rng: random.Random) -> tuple[str, list[str]]:
    """A story with each word hidden by chance, and the hidden words."""
    hidden = []

    def maybe_hide(word: re.Match) -> str:
        if rng.random() >= HIDDEN:
            return word[0]
        hidden.append(word[0])
        return "___"

    return WORD.sub(maybe_hide, story), hidden


def contexts(tokens: list[str], at: int) -> list[tuple]:
    return [(left, *tokens[at - left : at], *tokens[at + 1 : at + 1 + right]) for left, right in CONTEXTS]


def rival(training: str, texts: list[str]) -> list[str]:
    """For each gap, the commonest word in the longest context that the training text has."""
    gaps = []
    for text in texts:
        tokens = [".", ".", *TOKEN.findall(text)]
        gaps += [contexts(tokens, at) for at, token in enumerate(tokens) if token == "___"]
    wanted, counts = {key for gap in gaps for key in gap}, defaultdict(Counter)
    tokens = TOKEN.findall(training)
    for at, token in enumerate(tokens):
        for key in wanted.intersection(contexts(tokens, at)) if token[0].isalpha() else ():
            counts[key][token] += 1
    return [next(counts[key] for key in gap if key in counts).most_common(1)[0][0] for gap in gaps]


def main(data: str, /, run: str = "shipped", split: str = "test", stories: int = 200) -> None:
    text, rng = corpus.to_test([weights.find(run)], gridlm.Settings(data=data)), random.Random(0)
    gapped = [with_gaps(story, rng) for story in islice(getattr(text, split).documents(), stories)]
    texts, truth = [story for story, _ in gapped], [word for _, hidden in gapped for word in hidden]

    model = gridlm.load(run)
    found = [words for story in texts for words in gridlm.candidates(model, story)]
    shares = {
        "restored": [words[0].word == word for words, word in zip(found, truth, strict=True)],
        "among five": [word in dict(words) for words, word in zip(found, truth, strict=True)],
        "mean probability of the first": [words[0].probability for words in found],
        "n-gram rival": [guess == word for guess, word in zip(rival(text.train.read(), texts), truth, strict=True)],
    }
    print(f"{len(truth):,} gaps:", ", ".join(f"{name} {sum(each) / len(each):.1%}" for name, each in shares.items()))

    hundred = "___".join("\n".join(texts).split("___")[:101])
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("gridlm-fill"), run, "--file", "-"]
    subprocess.run(command, input=hundred.encode(), capture_output=True, check=True)
    print(f"The whole command on {hundred.count('___')} gaps: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    tyro.cli(main)
