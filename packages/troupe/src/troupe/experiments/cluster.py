"""Running a sweep's cells, in this process or on a Dask cluster."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from shared.errors import UserError, require
from troupe.experiments.cells import EchoCell, Outcome, Splits, TroupeCell
from troupe.readouts.training import Report
from troupe.settings import Sweep

Cell = TroupeCell | EchoCell
RunCells = Callable[[Sequence[Cell], Report], Iterator[Outcome]]
"""Runs cells and yields their outcomes in order."""
SECONDS_TO_CONNECT = 10


@contextmanager
def workers(settings: Sweep, text: Splits) -> Iterator[RunCells]:
    """Yield the function that runs cells where the settings say."""
    if not settings.scheduler:
        yield lambda cells, show: (cell.run(settings, text, show) for cell in cells)
        return
    require(importlib.util.find_spec("distributed"), "--scheduler needs Dask: install the dask extra")
    from distributed import Client, KilledWorker

    try:
        client = Client(settings.scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {settings.scheduler}") from None

    def remotely(cells: Sequence[Cell], _: Report) -> Iterator[Outcome]:
        # The text is the result of a task, which the scheduler runs again if the workers that hold it die.
        # Scattered data would be lost with them.
        remote_text = client.submit(lambda: text, pure=False)
        futures = [client.submit(cell.run, settings, remote_text, pure=False) for cell in cells]
        for cell in cells:
            try:
                yield futures.pop(0).result()
            except KilledWorker:
                raise OSError(f"every worker that took the cell {cell} died, perhaps for lack of memory") from None

    with client:
        yield remotely
