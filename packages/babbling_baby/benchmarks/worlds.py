"""The published figures of the senses and of the machine, each over three seeds and beside its controls.

    uv run packages/babbling_baby/benchmarks/worlds.py --sounds free-spoken-digit-dataset/recordings

Every run has a fixed number of steps, so it can be repeated. A run that is already in --out is used as it is, and a
stopped one is resumed. All of it takes about 25 minutes of one core.
"""

import json
import shutil
import tempfile
import time
from pathlib import Path, PurePosixPath
from statistics import median
from typing import Any

from babbling_baby import Settings, train
from shared import cli
from shared.data.account import Account
from shared.data.folders import files_in
from shared.errors import require
from shared.reports.display import Table
from shared.runs import memory

TEST_TAKES = 5
"""The Free Spoken Digit Dataset's own test set is each speaker's first five takes of each digit."""
ONLY_LISTENING = {"reward_weight": 0, "speaking": 0.125}
"""A pupil that is not paid speaks only enough to pass the levels, and spends the time saved on more steps."""
ARMS: dict[str, dict[str, Any]] = {
    "senses": {"world": "senses", "steps": 400},
    "reward": {"world": "machine", "steps": 250},
    "imitation": {"world": "machine", "steps": 500, **ONLY_LISTENING},
    "all-worked": {"world": "machine", "steps": 250, "worked": 100_000, **ONLY_LISTENING},
}
"""The steps of `imitation` take no less time than those of `reward`."""
SCORES = ("percent_", "accuracy", "drawing_", "solved", "turns", "cpu_seconds")


def in_splits(recordings: Path, folder: Path) -> Path:
    """Copy the spoken digits into folders named train and test."""
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            for file in files_in(recordings, Path(scratch), Account()):
                if (name := PurePosixPath(file.name)).suffix == ".wav":
                    part = Path(scratch, "split", "test" if int(name.stem.split("_")[-1]) < TEST_TAKES else "train")
                    part.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file.path, part / name.name)
            shutil.copytree(Path(scratch, "split"), folder)
    return folder


def result_of(settings: Settings, folder: Path) -> dict[str, Any]:
    """A run's result, with the processor time of the call that finished it, scoring and report included."""
    timing = folder.with_name(f"{folder.name}.seconds")
    if not timing.exists():
        started = time.process_time()
        train(settings, folder, resume=(folder / "config.json").exists())
        timing.write_text(f"{time.process_time() - started:.0f}")
    return json.loads((folder / "result.json").read_text("utf-8")) | {"cpu_seconds": int(timing.read_text())}


def flat(scores: dict[str, Any]) -> dict[str, float]:
    figures = {}
    for key, value in scores.items():
        if key.startswith(SCORES) and key != "turns_per_second":
            figures |= {f"{key} {part}": x for part, x in value.items()} if isinstance(value, dict) else {key: value}
    return figures


def table(arm: str, results: list[dict[str, Any]]) -> Table:
    """The rivals draw on no seed, so one run's figures are those of all."""
    runs = [flat(result) for result in results]
    rivals = {name: flat(scores) for name, scores in results[0]["baselines"].items()}
    rows = []
    for key in runs[0]:
        values = [run[key] for run in runs]
        rows.append([key, median(values), min(values), max(values), *(rival.get(key) for rival in rivals.values())])
    return Table(arm, ["", "median", "lowest", "highest", *rivals], rows)


def main(
    only: tuple[str, ...] = (),
    sounds: Path | None = None,
    seeds: tuple[int, ...] = (0, 1, 2),
    out: Path = Path("runs/worlds"),
) -> None:
    """Run each arm once for each seed, and tabulate it.

    Args:
        only: Run these of senses, reward, imitation and all-worked, and not all.
        sounds: This folder or archive has the Free Spoken Digit Dataset. Without it, senses has only pictures.
        seeds: Run each arm once with each of these.
        out: Keep the runs in this folder. Use a new one for other sounds.
    """
    memory.keep_freed_memory()
    require(set(only) <= set(ARMS), f"--only takes {', '.join(ARMS)}")
    for arm in only or ARMS:
        given = ARMS[arm] | {"threads": 1, "log_interval": 60}
        if arm == "senses" and sounds:
            given["sounds"] = str(in_splits(sounds, out / "spoken-digits"))
        table(arm, [result_of(Settings(seed=seed, **given), out / f"{arm}-{seed}") for seed in seeds]).show()


if __name__ == "__main__":
    cli.command(lambda: cli.call(main))()
