"""Playing the game into a run folder, with the write-up's trace, levels and weights files."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from babbling_baby import backend, pupil, speaker
from babbling_baby.backend import mx
from babbling_baby.game import Game
from babbling_baby.ranking import standing
from babbling_baby.sampling import one_line, word
from babbling_baby.settings import COMMAND, MAY_CHANGE, SHAPE, Settings
from babbling_baby.teacher import Teacher
from babbling_baby.verifier import Verifier
from babbling_baby.words import Lexicon
from shared import corpus
from shared.errors import require_memory
from shared.reports import display
from shared.runs.config import shaped_as
from shared.runs.files import atomic
from shared.runs.folder import Run
from shared.runs.loop import Loop, warm_then_cool
from shared.runs.snapshot import Snapshot, damaged

TRACE, LEVELS_LOG = "trace.jsonl", "levels.jsonl"
TRACE_EMISSIONS, FINAL_EMISSIONS = 256, 10_000
WARM_STEPS = 2


def train(
    settings: Settings, out: Path | str | None = None, resume: bool = False,
    teacher: Teacher | None = None, verifier: Verifier | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Train, or with `resume` go on with the run in `out`. Returns what result.json holds.

    A `teacher` takes the dictionary's place in choosing words, and a `verifier` decides what is paid
    for and what %dict counts. Neither is stored: pass them again to resume.
    """
    s = corpus.located(settings, "words", "init_from")
    parent = speaker.load(s.init_from) if s.init_from and not resume else None
    if parent:
        s = shaped_as(Path(s.init_from or ""), COMMAND, s, SHAPE)
    size = s.layers * s.dim * (4 * s.dim + 2 * (s.feed_forward or s.dim))
    activations = s.layers * s.dim * (2000 * min(s.batch, s.minibatch) + 200 * s.batch)
    require_memory(s.population * (40 * size + activations), "lower --population, --batch or --dim")
    lexicon = Lexicon.of(s)
    weights = (
        {name: mx.repeat(array, s.population, 0) for name, array in parent.weights.items()}
        if parent
        else pupil.initial(s)
    )
    game = Game(s, lexicon, weights, teacher, verifier)
    name = Path(s.words or s.data or f"the {s.dictionary} dictionary").name
    facts = {"corpus": name, "corpus_hash": hashlib.sha256(lexicon.as_bytes).hexdigest(), "device": backend.DEVICE}

    with Run.start(COMMAND, s, facts, out, resume=resume, may_change=MAY_CHANGE, logs=[TRACE, LEVELS_LOG]) as run:
        parameters = sum(array.size for array in weights.values()) // s.population
        display.note(f"Teaching {parameters:,} parameters {len(lexicon.words):,} words of {name} in {run.folder}")
        members, loop = _play(game, run)
        best = max(members, key=standing)
        with atomic(run.folder / "pupil.npz") as file:
            arrays: dict[str, Any] = {name: np.asarray(array[best["member"]]) for name, array in weights.items()}
            np.savez(file, **arrays)
        turns = loop.step * s.batch
        result = {"run": str(run.folder), **best, "turns": turns, "turns_per_second": turns / loop.elapsed}
        result |= {"seconds": loop.elapsed, "parameters": parameters, "members": members}
        run.finish(result)
    return result


def _play(game: Game, run: Run) -> tuple[list[dict[str, Any]], Loop]:
    s, best = game.s, 0

    def snapshot() -> Snapshot:
        saved = game.snapshot()
        loop.require_finite(sum(float(array.sum()) for array in saved.under("weights/").values()))
        saved.state["best"] = best
        return saved

    def measure(number: int, count: int, seed: list[int]) -> tuple[dict[str, Any], list[bytes]]:
        member, said = game.members[number], game.speaker.emissions(count, [s.seed + number, *seed], number)
        level = member.curriculum.focus
        row = {"member": number, "level": level, "loss": member.loss, "words_so_far": len(member.found)}
        row["success"] = member.curriculum.success(s, len(game.rewards.levels[level]))
        return row | game.speaker.score(said) | {"sample": [one_line(emission) for emission in said[:24]]}, said

    def trace() -> None:
        nonlocal best
        rows = [measure(number, TRACE_EMISSIONS, [loop.step, 2])[0] for number in range(s.population)]
        for row in rows:
            run.log({"elapsed_s": loop.elapsed, "turns": loop.step * s.batch, **row})
        row = max(rows, key=lambda row: (row["level"], standing(row)))
        best = row["member"]
        loop.status = f"level {row['level']}  listed {row['percent_listed']:.0%}  {' '.join(row['sample'])[:44]}"

    def log_level(number: int) -> None:
        level = game.members[number].curriculum.focus
        run.log({"elapsed_s": loop.elapsed, "level": level, "turns": loop.step * s.batch, "member": number}, LEVELS_LOG)

    with Loop(run, snapshot, run.checkpoint, seconds=s.seconds, steps=s.steps) as loop:
        if run.checkpoint:
            with damaged(run.folder):
                game.restore(run.checkpoint)
        else:
            trace()
            for number in range(s.population):
                log_level(number)
            loop.save()
        for step in loop:
            if loop.ticked(s.log_interval):
                trace()
            for number in game.step(step, warm_then_cool(step, loop.progress, WARM_STEPS, s.cool_share)):
                log_level(number)
            loop.require_finite(sum(member.loss or 0 for member in game.members))
        if run.rows()[-1]["turns"] != loop.step * s.batch:
            trace()
        members = []
        for number, rate in enumerate(np.resize(s.learning_rate, s.population)):
            row, said = measure(number, FINAL_EMISSIONS, [0, 3])
            found = game.held_out & {*map(word, said), *game.members[number].found}
            members.append(row | {"learning_rate": rate, "held_out": len(game.held_out), "held_out_found": len(found)})
        best = max(members, key=standing)["member"]
    return members, loop
