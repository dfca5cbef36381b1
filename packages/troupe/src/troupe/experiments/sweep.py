"""The sweep: a troupe for each setting of the dial and each seed, fitted and scored into a run folder.

One troupe or echo state network is a *cell*, and one step of the run loop is one cell.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shared import corpus
from shared.reports import display
from shared.runs.folder import Run
from shared.runs.loop import Loop
from shared.runs.snapshot import Snapshot
from troupe.dynamics import require_dial
from troupe.experiments import baselines, sweep_report
from troupe.experiments.cells import EchoCell, Splits, TroupeCell
from troupe.experiments.cluster import Cell, RunCells, workers
from troupe.experiments.results import SweepResult, means
from troupe.fitted import BEST
from troupe.readouts.training import require_room, require_room_for
from troupe.settings import COMMAND, MAY_CHANGE, Sweep


def sweep(settings: Sweep, out: Path | str | None = None, resume: bool = False, *, quiet: bool = True) -> SweepResult:
    """Run a sweep into the folder `out`, or with `resume` the cells that the one there lacks.

    It writes the figures and the report, prints the tables unless `quiet`, and returns what result.json holds.
    """
    settings = corpus.located(settings)
    require_dial(settings.dial)
    source = corpus.load(settings, resumed=out if resume else None)
    baselines.require_room(settings, source.train.stop - source.train.start)
    text = Splits.of(source, settings, check_held_out=not resume)
    require_room(settings, len(text.alphabet), settings.readouts, len(text.train))
    if settings.echo_units:
        require_room_for(max(settings.echo_units), settings, len(text.alphabet), settings.readouts)
    facts = source.facts | {"device": "cpu"}

    with (
        workers(settings, text) as run_cells,
        Run.start(COMMAND, settings, facts, out, resume=resume, may_change=MAY_CHANGE) as run,
    ):
        source.announce()
        source.keep_in(run.folder)
        display.note(f"Sweeping on {len(text.train):,} symbols of {text.alphabet.unknown:,} kinds, in {run.folder}")
        state = _run_missing(_cells(settings), run_cells, run)
        display.note("Fitting the baselines.")
        troupes = [row for row in state["rows"].values() if "beta" in row]
        echoes = [row for row in state["rows"].values() if "units" in row]
        result: SweepResult = {
            "run": str(run.folder),
            "corpus": source.name,
            "alphabet_size": text.alphabet.unknown,
            "scored": {"val": len(text.val), "test": len(text.test)},
            "cells": troupes,
            "echoes": echoes,
            "baselines": baselines.baselines(text, settings),
            "best": state["best"],
            "means": means(troupes, ["beta"]) + means(echoes, ["units", "radius"]),
        }
        run.finish(result)
        sweep_report.publish(result, settings, quiet)
    return result


def _cells(settings: Sweep) -> list[Cell]:
    cells: list[Cell] = [TroupeCell(float(beta), seed) for seed in settings.all_seeds for beta in settings.betas]
    for seed in settings.all_seeds:
        cells += [
            EchoCell(units, float(radius), seed) for units in settings.echo_units for radius in settings.echo_radii
        ]
    return list(dict.fromkeys(cells))


def _run_missing(cells: Sequence[Cell], run_cells: RunCells, run: Run) -> dict[str, Any]:
    """Run the cells that the checkpoint lacks, keeping the best troupe. Return every cell's row, and the best."""
    state: dict[str, Any] = run.checkpoint.state["sweep"] if run.checkpoint else {"rows": {}, "best": None}
    waiting = [cell for cell in cells if str(cell) not in state["rows"]]
    steps = len(state["rows"]) + len(waiting)
    with Loop(run, lambda: Snapshot(state={"sweep": state}), run.checkpoint, steps=steps, long_steps=True) as loop:
        outcomes = run_cells(list(waiting), loop.show)
        for _ in loop:
            cell = waiting.pop(0)
            loop.status = str(cell)
            row, val_bpc, troupe = next(outcomes)
            is_best = state["best"] is None or val_bpc < state["best"]["val_bpc"]
            if troupe and isinstance(cell, TroupeCell) and is_best:
                troupe.save(run.folder / BEST)
                state["best"] = {"beta": cell.beta, "seed": cell.seed, "val_bpc": val_bpc}
            state["rows"][str(cell)] = row
            run.log(row)
    return state
