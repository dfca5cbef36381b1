"""Measure the memory of the champion's command for the whole of text8, on a stand-in of the same size.

uv run packages/troupe/benchmarks/whole_text8.py [--data CORPUS]

The stand-in is a shorter text over and over, with its letters exchanged anew in each repeat. So no repeat is a copy,
and each brings as many new n-grams and moods as the first did, which real text would not. Its scores mean nothing,
and are not printed. Linux only.
"""

import resource
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tyro

from shared import corpus
from troupe.alphabet import only_letters

CHARACTERS = 100_000_000
FLAGS = "--preset champion --train-chars 90000000 --eval-chars 5000000"


def write_stand_in(data: str, path: Path) -> None:
    text = only_letters(corpus.read(data).read())
    letters, rng = list(string.ascii_lowercase), np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, CHARACTERS, len(text)):
            exchange = str.maketrans(dict(zip(letters, rng.permutation(letters), strict=True)))
            file.write(text[: CHARACTERS - start].translate(exchange))


def main(data: str = "sample") -> None:
    with tempfile.TemporaryDirectory() as folder:
        text, run = Path(folder, "stand-in.txt"), Path(folder, "run")
        write_stand_in(data, text)
        command = [Path(sys.executable).with_name("troupe-sweep"), *FLAGS.split(), "--data", text, "--out", run]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        saved = (run / "troupe.safetensors").stat().st_size
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"peak memory {used.ru_maxrss * 1024 / 1e9:.2f} GB, saved troupe {saved / 1e6:.0f} MB")
    print(f"{(used.ru_utime + used.ru_stime) / 60:.1f} minutes of one core")


if __name__ == "__main__":
    tyro.cli(main)
