"""Check this machine's fastest path for each system against its plain CPU path, and print both speeds.

uv run benchmarks/devices.py

Each system makes the same short run of fixed steps on the CPU, and twice on the device that it picks by itself:
Metal on a Mac, CUDA where there is one. troupe has no GPU path, so its kernels for this processor are checked
against those for a generic one. It takes a few minutes, and the exit status is 1 if any pair disagrees.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from shared.reports import display

TOLERANCE = 0.02
"""The share by which two paths' losses may differ. Their rounding differs, and training compounds that."""


class Check(NamedTuple):
    library: str
    command: str
    loss: Callable[[dict[str, Any]], float]
    speed: str | None
    """The key of result.json that holds a rate. Without one, the whole command is timed."""
    plain_flags: str = ""
    plain_environment: tuple[tuple[str, str], ...] = ()


CHECKS = [
    Check(
        "torch",
        "gridlm-train --steps 100 --train-chars 500000",
        lambda result: result["val_loss"],
        "patches_per_second",
        plain_flags="--device cpu --precision float32",
    ),
    Check(
        "numba",
        "troupe-sweep --betas 0.9 --readouts logistic --train-chars 200000 --eval-chars 20000",
        lambda result: result["best"]["val_bpc"],
        None,
        plain_environment=(("NUMBA_CPU_NAME", "generic"),),
    ),
    Check(
        "mlx",
        "babble --steps 20 --no-curriculum --reward-weight 0",
        lambda result: result["loss"],
        "turns_per_second",
        plain_flags="--device cpu",
    ),
]


def run(check: Check, plain: bool) -> tuple[str, float, str]:
    """Return where a run ran, its loss and its speed."""
    name, *flags = f"{check.command} {check.plain_flags if plain else ''}".split()
    environment = os.environ | dict(check.plain_environment if plain else ())
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name(name), *flags, "--out", folder]
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
        took = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{check.command} failed:\n{done.stderr}")
        result, config = (json.loads(Path(folder, file).read_bytes()) for file in ("result.json", "config.json"))
    if check.speed:
        speed = f"{result[check.speed]:,.0f} {check.speed.replace('_', ' ')}"
    else:
        speed = f"{took:.1f} seconds in all"
    return config["device"], check.loss(result), speed


def main() -> None:
    rows, verdicts = [], []
    for check in CHECKS:
        name = check.command.split()[0]
        if not importlib.util.find_spec(check.library):
            display.note(f"{name} is left out: {check.library} is not installed.")
            continue
        display.note(f"Checking {name}.")
        if not check.speed:
            run(check, plain=True)  # compiles, which is not to be timed
        plain, fast, again = run(check, plain=True), run(check, plain=False), run(check, plain=False)
        agrees = abs(fast[1] - plain[1]) <= TOLERANCE * plain[1]
        verdicts.append(agrees)
        rows.append([f"{name}, plain", *plain, None, None])
        rows.append([f"{name}, fastest", *again, "yes" if agrees else "NO", "yes" if fast[1] == again[1] else "no"])
    display.Table("Devices", ["run", "device", "loss", "speed", "agrees", "repeats exactly"], rows).show()
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
