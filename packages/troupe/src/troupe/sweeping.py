"""A sweep of cells into a run folder, here or on a Dask cluster. One step of the run loop is one cell."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shared import corpus
from shared.errors import UserError, require, require_memory
from shared.reports import display
from shared.runs.folder import Run
from shared.runs.loop import Loop
from shared.runs.snapshot import Snapshot
from troupe.cells import EchoCell, Outcome, Show, Splits, TroupeCell, baselines
from troupe.dynamics import dial_number
from troupe.ensemble import check_memory
from troupe.model import BEST
from troupe.settings import COMMAND, MAY_CHANGE, Sweep
from troupe.summary import means

Cell = TroupeCell | EchoCell


@contextmanager
def _workers(s: Sweep, text: Splits) -> Iterator[Callable[[Sequence[Cell], Show], Iterator[Outcome]]]:
    """Yield a function that runs cells and gives their outcomes in order."""
    if not s.scheduler:
        yield lambda cells, show: (cell.run(s, text, show) for cell in cells)
        return
    require(importlib.util.find_spec("distributed"), "--scheduler needs Dask: install the dask extra")
    from distributed import Client

    try:
        client = Client(s.scheduler, timeout=10)
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {s.scheduler}") from None

    def remotely(cells: Sequence[Cell], _: Show) -> Iterator[Outcome]:
        shared_text = client.scatter([text])[0]
        futures = [client.submit(cell.run, s, shared_text) for cell in cells]
        while futures:
            yield futures.pop(0).result()

    with client:
        yield remotely


def sweep(settings: Sweep, out: Path | str | None = None, resume: bool = False) -> dict[str, Any]:
    """Run a sweep, or with `resume` the cells that the one in `out` lacks. Returns what result.json holds."""
    s = corpus.located(settings)
    dial_number(s)
    source = corpus.load(s)
    require_memory(130 * source.train.stop, "the baselines need a lower --train-chars")
    text = Splits.of(source, s)
    check_memory(s.actors // s.companies * (s.moods - 1), s.companies, len(text.alphabet), s.readouts)
    check_memory(max(s.echo_units, default=0), 1, len(text.alphabet), s.readouts)
    troupes = [TroupeCell(float(beta), seed) for seed in s.all_seeds for beta in s.betas]
    echoes = [EchoCell(units, float(r), seed) for seed in s.all_seeds for units in s.echo_units for r in s.echo_radii]
    facts = {"corpus": source.name, "corpus_hash": source.digest, "device": "cpu"}

    with _workers(s, text) as run_cells, Run.start(COMMAND, s, facts, out, resume=resume, may_change=MAY_CHANGE) as run:
        display.note(f"Sweeping on {text.train.characters:,} characters of {source.name} in {run.folder}")
        state: dict[str, Any] = run.checkpoint.state["sweep"] if run.checkpoint else {"rows": {}, "best": None}
        rows = state["rows"]
        wanted: list[Cell] = [*troupes, *echoes]
        waiting = [cell for cell in dict.fromkeys(wanted) if str(cell) not in rows]
        steps = len(rows) + len(waiting)
        with Loop(run, lambda: Snapshot(state={"sweep": state}), run.checkpoint, steps=steps, long_steps=True) as loop:
            outcomes = run_cells(list(waiting), loop.show)
            for _ in loop:
                loop.status = name = str(waiting.pop(0))
                row, troupe = next(outcomes)
                score = min(row[readout]["val_bpc"] for readout in s.readouts)
                if troupe and (state["best"] is None or score < state["best"]["val_bpc"]):
                    troupe.save(run.folder / BEST)
                    state["best"] = {"beta": row["beta"], "seed": row["seed"], "val_bpc": score}
                rows[name] = row
                run.log(row)
        result = {
            "run": str(run.folder),
            "corpus": source.name,
            "cells": [row for row in rows.values() if "beta" in row],
            "echoes": [row for row in rows.values() if "units" in row],
            "baselines": baselines(text),
            "best": state["best"],
        }
        result["means"] = means(result["cells"], ["beta"]) + means(result["echoes"], ["units", "radius"])
        run.finish(result)
    return result
