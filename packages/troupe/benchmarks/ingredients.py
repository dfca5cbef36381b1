"""Score the champion with one ingredient changed at a time, on validation text.

uv run packages/troupe/benchmarks/ingredients.py [--data CORPUS] [--seeds 0 1 2]
"""

from dataclasses import replace

import numpy as np
import tyro

from shared import corpus
from troupe import PRESETS, Troupe

CHANGES = {
    "nothing": {},
    "256 moods": {"moods": 256},
    "65,536 moods": {"moods": 65_536},
    "3 layers": {"layers": 3},
    "no single cues": {"cued": 0.0, "layers": 24, "actors": 48},
    "no deaf actors": {"deaf": 0.0},
    "no heredity": {"heredity": 0.0},
    "β 0.1": {"beta": 0.1},
    "one company": {"companies": 1},
    "32 actors": {"actors": 32},
    "a quarter of the rows": {"rows": 2.5},
}


def main(data: str = "sample", seeds: tuple[int, ...] = (0,)) -> None:
    source = corpus.load(replace(PRESETS["champion"], data=data))
    train, val = source.train.read(), source.val.read()
    for name, change in CHANGES.items():
        bits = [Troupe.preset("champion", seed=seed, **change).fit(train).bits_per_character(val) for seed in seeds]
        print(f"{name}: {np.mean(bits):.3f} ({', '.join(f'{each:.4f}' for each in bits)})", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
