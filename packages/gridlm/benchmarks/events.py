"""Events a second of the default and the shipped model, in turns with the default model of an older checkout.

uv run packages/gridlm/benchmarks/events.py OLD_CHECKOUT

Each model lives in a process of its own, and they take turns so that a drift in the machine's speed falls on all.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 9
WORKER = """
import sys, time, gridlm
getattr(gridlm, "tune_process", lambda: None)()
run = sys.argv[1]
if run != "shipped":
    gridlm.train(gridlm.Settings(steps=2, val_examples=8), run)
model = gridlm.load(run, "cpu")
worlds = {side: gridlm.Automaton(model, gridlm.Grid.empty(side, side, model.vocabulary.blank)) for side in (32, 64)}
for line in sys.stdin:
    start = time.perf_counter()
    worlds[int(line)].fire(4096)
    print(4096 / (time.perf_counter() - start), flush=True)
"""


def start(run: str, checkout: Path | None = None) -> subprocess.Popen:
    sources = [str(checkout / part / "src") for part in ("shared", "packages/gridlm")] if checkout else None
    environment = os.environ | ({"PYTHONPATH": os.pathsep.join(sources)} if sources else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", WORKER, run], env=environment, **pipes)


def rate(worker: subprocess.Popen, side: int) -> float:
    print(side, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main(old_checkout: str) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        start(f"{folder}/old", Path(old_checkout)) as old,
        start(f"{folder}/new") as default,
        start("shipped") as shipped,
    ):
        for name, new, side in (("default", default, 64), ("shipped", shipped, 32)):
            rounds = [(rate(new, side), rate(old, side)) for _ in range(2 + ROUNDS)][2:]  # after two to warm up
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            ratio = statistics.median(ours / theirs for ours, theirs in rounds)
            print(f"{name}, {side}×{side}: {ours:,.0f} events/s; the old default {theirs:,.0f}; ratio {ratio:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
