"""Measures of healing and of stability. They see only grids, so they serve every kind of model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gridlm.automaton import Automaton
from gridlm.grid import Grid
from gridlm.judges import Judge
from gridlm.model import Model
from gridlm.settings import Evaluation

AFTER, CONTEXT = 5, 24
"""The judge scores each healed span and AFTER cells more, having read the CONTEXT cells before it."""
GRIDS_AT_ONCE = 50
Update = Callable[[float, str], None]


def real_grids(stream: np.ndarray, count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    starts = rng.integers(len(stream) - width * width + 1, size=(count, 1))
    return stream[starts + np.arange(width * width)].astype(np.int64).reshape(count, width, width)


def judged(judge: Judge, grids: np.ndarray, scored: np.ndarray) -> float:
    """Nats for each scored cell of grids [count, cells], read in order as rings."""
    pairs = []
    for cells, mask in zip(grids, scored, strict=True):
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        pairs += [(cells.take(range(start - CONTEXT, start), mode="wrap"), cells[start:end]) for start, end in edges]
    return judge(pairs) / int(scored.sum())


def distinct(groups: np.ndarray) -> float:
    """The mean number of different tokens in a row of [groups, cells]."""
    return float((np.diff(np.sort(groups, 1)) != 0).sum(1).mean() + 1)


def heal(
    model: Model, stream: np.ndarray, unigram: np.ndarray, judge: Judge, radius: int, s: Evaluation, update: Update
) -> dict[str, Any]:
    """Bomb real text, heal each crater with the rest held still, and judge it beside two references."""
    width, blank, rng = model.settings.width, model.vocabulary.blank, np.random.default_rng([s.seed, radius])
    original, torus = real_grids(stream, s.bombs, width, rng), Grid.empty(width, width, blank)
    craters = np.stack([torus.disc(y, x, radius) for y, x in rng.integers(width, size=(s.bombs, 2))])
    healed, filled = np.where(craters, blank, original), original.copy()
    filled[craters] = rng.choice(len(unigram), craters.sum(), p=unigram)
    for start in range(0, s.bombs, GRIDS_AT_ONCE):
        update(start / s.bombs, f"healing radius {radius}")
        part = slice(start, start + GRIDS_AT_ONCE)
        world = Automaton(model, Grid(healed[part], ~craters[part], blank), replace(s, seed=int(rng.integers(2**32))))
        world.fire(s.heal * int(craters[0].sum()))

    flat = craters.reshape(s.bombs, -1)
    scored = np.any([np.roll(flat, shift, 1) for shift in range(AFTER + 1)], 0)
    fills = {"original": original, "healed": healed, "unigram": filled}
    loss = {name: judged(judge, grids.reshape(flat.shape), scored) for name, grids in fills.items()}
    variety = {name: distinct(grids[craters].reshape(s.bombs, -1)) for name, grids in fills.items()}
    return {
        "radius": radius,
        "judge_loss": loss,
        "gap_closed": (loss["unigram"] - loss["healed"]) / ((loss["unigram"] - loss["original"]) or np.nan),
        "distinct_tokens": variety,
        "variety": variety["healed"] / variety["original"],
        "variety_pooled": len(np.unique(healed[craters])) / len(np.unique(original[craters])),
        "left_blank": float((healed == blank).sum() / craters.sum()),
    }


def stability(model: Model, stream: np.ndarray, judge: Judge, s: Evaluation, update: Update) -> dict[str, Any]:
    """Follow one grid from blank, beside grids of real text."""
    real = real_grids(stream, 8, model.settings.width, np.random.default_rng(s.seed)).reshape(8, -1)
    world, course = Automaton(model, sampler=s), []

    def measure(grids: np.ndarray) -> dict[str, float]:
        rows = np.broadcast_to(np.arange(grids.shape[1]) % 64 > 0, grids.shape)  # short spans fit any judge
        return {"judge_loss": judged(judge, grids, rows), "distinct_tokens": distinct(grids)}

    for part in range(20):
        update(part / 20, f"growing: {world.time:.0f} events per site")
        world.step(s.grow / 20)
        course.append({"events_per_site": world.time, **measure(world.grid.cells.reshape(1, -1))})
    reference = measure(real)
    return {
        "course": course,
        "real": reference,
        "variety": course[-1]["distinct_tokens"] / reference["distinct_tokens"],
    }
