"""Whole commands with their training cut short, so that what is left is start-up, set-up and reporting."""

import os
import subprocess
import sys
import urllib.request
from functools import partial
from pathlib import Path

from measure import CHILD_PEAKS, Job, case, new_place, peer, place, text_file, with_gaps

BIN = Path(sys.executable).parent
COMMANDS = "gridlm-train gridlm-run gridlm-eval gridlm-fill gridlm-play troupe-sweep troupe-crystal".split()
COMMANDS += "troupe-write babble babble-say babble-journey".split()
LIBRARIES = {"gridlm": "torch, tokenizers", "troupe": "numba, scipy.linalg", "babble": "numpy, mlx.core"}
QUICK = {
    "gridlm-train": ["--steps", 1, "--val-examples", 64],
    "troupe-sweep": ["--betas", 0.9, "--actors", 100, "--epochs", 1],
    "babble": ["--steps", 1, "--layers", 1, "--dim", 16],
}


def wait(process: subprocess.Popen) -> int:
    _, process.returncode, usage = os.wait4(process.pid, 0)
    CHILD_PEAKS.append(usage.ru_maxrss)
    return process.returncode


def call(command: str, *arguments: object, **environment: object) -> None:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    process = subprocess.Popen([BIN / command, *map(str, arguments)], stdout=subprocess.DEVNULL, env=variables)
    if wait(process):
        sys.exit(f"{command} failed")


def beside_imports(command: str, *arguments: object, out: bool = True) -> Job:
    libraries = LIBRARIES[command.split("-")[0]]
    return Job(
        lambda: call(command, *arguments, *(["--out", new_place()] if out else []), ODDLM_CACHE=new_place()),
        f"import {libraries}",
        peer(lambda: call("python", "-c", f"import {libraries}")),
    )


def run_of(command: str) -> Path:
    if not place(command).exists():
        call(command, *(["--steps", 12] if command == "babble" else QUICK[command]), "--out", place(command))
    return place(command)


@case("each command's --help", len(COMMANDS), len(COMMANDS), "commands")
def helping(count: int) -> Job:
    theirs = peer(lambda: call("python", "-c", "import numpy, tyro"), count)
    return Job(lambda: [call(command, "--help") for command in COMMANDS], "import numpy, tyro", theirs)


@case("troupe-sweep's first compilation", 10_000, 10_000, "chars")
def compiling(chars: int) -> Job:
    def sweep(cache: Path) -> None:
        call("troupe-sweep", *QUICK["troupe-sweep"], "--data", data, "--out", new_place(), NUMBA_CACHE_DIR=cache)

    data, cache = text_file(chars), new_place()
    return Job(lambda: sweep(cache), "its second run", peer(lambda: sweep(cache)))


def training(command: str, chars: int) -> Job:
    all_of_it = [] if command == "babble" else ["--train-chars", chars]
    return beside_imports(command, *QUICK[command], "--data", text_file(chars), *all_of_it)


for command, what in {
    "gridlm-train": "one step",
    "troupe-sweep": "100 actors",
    "babble": "one step of a tiny pupil",
}.items():
    case(f"{command}, {what}", 260_000, 26_000_000, "chars")(partial(training, command))


@case("gridlm-run, an event per site", 16, 104, "cells a side")
def showing(side: int) -> Job:
    return beside_imports("gridlm-run", run_of("gridlm-train"), "--size", side, side, "--grow", 1, "--heal", 1)


@case("gridlm-eval, an event per crater cell", 20, 2000, "bombs")
def evaluating(bombs: int) -> Job:
    options = ["--bombs", bombs, "--radii", 2, "--heal", 1, "--grow", 1, "--split", "val"]
    return beside_imports("gridlm-eval", run_of("gridlm-train"), *options)


@case("gridlm-fill", 2, 1000, "gaps")
def filling(gaps: int) -> Job:
    path = new_place()
    path.write_text(with_gaps(gaps), "utf-8")
    return beside_imports("gridlm-fill", "--file", path, out=False)


@case("gridlm-play, until it answers", 1, 1, "page")
def playing(_: int) -> Job:
    command = [BIN / "gridlm-play", run_of("gridlm-train"), "--port", "0"]

    def ours() -> None:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.stdout.readline().split()[1])
            finally:
                server.kill()
                wait(server)

    return beside_imports("gridlm-play")._replace(ours=ours)


@case("troupe-crystal", 11_520, 115_200, "samples")
def crystal(samples: int) -> Job:
    return beside_imports("troupe-crystal", "--samples", samples)


@case("troupe-write", 400, 40_000, "chars")
def writing(length: int) -> Job:
    return beside_imports("troupe-write", run_of("troupe-sweep"), "--length", length, out=False)


@case("babble-say", 40, 10_000, "words")
def saying(count: int) -> Job:
    return beside_imports("babble-say", run_of("babble"), "--count", count, out=False)


@case("babble-journey", 2, 20, "runs")
def journey(count: int) -> Job:
    return beside_imports("babble-journey", *[run_of("babble")] * count)
