"""Time every command and public function on a small and a large input, each beside a peer or a limit.

uv run benchmarks/wide.py [PATTERN...] [--data CORPUS]

A large input is at least ten times the usual size. Each case has a process of its own. Linux only.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from measure import CASES, CHILD_PEAKS, seconds

GROUPS = ("text", "gridlm", "troupe", "babble", "commands")


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def run_case(name: str) -> None:
    """Memory is the peak above what the inputs took; for a command, the whole process's peak."""
    make, sizes, unit = CASES[name]
    for size in sizes:
        job = make(size)
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
        CHILD_PEAKS.clear()
        before = kilobytes("VmRSS")
        ours = seconds(job.ours)
        peak = max(CHILD_PEAKS, default=max(0, kilobytes("VmHWM") - before))
        ratio = float(f"{ours / job.theirs():.2g}")
        row = [name, f"{size:,} {unit}", f"{ours:.3g}", f"{peak / 1000:,.0f}", job.against, f"{ratio:g}"]
        print("|", " | ".join(row), "|", flush=True)


def in_own_process(*arguments: str) -> str:
    done = subprocess.run([sys.executable, __file__, "--inside", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="only the cases named like this, such as 'read*'")
    parser.add_argument("--data", default="sample")
    parser.add_argument("--inside", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        group, *name = options.inside
        importlib.import_module(f"{group}_cases")
        return run_case(*name) if name else print(*CASES, sep="\n")
    print("| what | input | seconds | MB | against | our time ÷ its |\n" + "| --- " * 6 + "|", flush=True)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile its libraries at every start
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"BENCH_FOLDER": folder, "BENCH_DATA": options.data, "ODDLM_CACHE": f"{folder}/cache"}
        for group in GROUPS:
            for name in in_own_process(group).splitlines():
                if any(fnmatch(name, pattern) for pattern in options.patterns):
                    print(in_own_process(group, name), end="", flush=True)


if __name__ == "__main__":
    main()
