"""What every command shares: one-line errors, and --preset, --config, --out and --resume."""

import argparse
import contextlib
import dataclasses
import functools
import io
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import tyro

from shared.errors import UserError, require
from shared.reports import display
from shared.runs.config import stored_settings
from shared.runs.loop import Interrupted

S = TypeVar("S")


def command(main: Callable[[], None]) -> Callable[[], None]:
    """Make a function an entry point, which ends with one line on anything a user can put right."""

    @functools.wraps(main)
    def run() -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        try:
            main()
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (UserError, OSError, MemoryError) as error:
            display.note(f"error: {' '.join(str(error).splitlines()) or 'out of memory'}")
            sys.exit(2 if isinstance(error, UserError) else 1)
        except KeyboardInterrupt as stop:
            display.note(str(stop) or "Stopped.")
            sys.exit(stop.exit_code if isinstance(stop, Interrupted) else 130)

    return run


def parse(kind: Any, **options: Any) -> Any:
    """Build `kind` from the command line, with tyro's boxed complaints cut to one line."""
    with contextlib.redirect_stderr(io.StringIO()) as complaint:
        try:
            return tyro.cli(kind, config=(tyro.conf.OmitArgPrefixes,), **options)
        except SystemExit as stop:
            if not stop.code:
                raise
    plain = re.sub(r"\x1b\[[0-9;]*m", "", complaint.getvalue()).partition("\n")[2]
    raise UserError(" ".join(re.split("─|For full helptext", plain)[0].replace("│", " ").split()) + " (see --help)")


def call(main: Callable[..., None]) -> None:
    """Call a function with its arguments taken from the command line."""

    @functools.wraps(main)
    def later(*args: Any, **kwargs: Any) -> Callable[[], None]:
        return functools.partial(main, *args, **kwargs)

    parse(later)()


@dataclasses.dataclass(frozen=True)
class Launch(Generic[S]):
    settings: S
    out: Path | None
    resume: bool


def launch(name: str, presets: Mapping[str, S], description: str | None) -> Launch[S]:
    """Parse a command that makes a run. Flags override the preset, the config or the resumed run."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--preset", "--config", "--resume"):
        first.add_argument(flag, nargs="?")
    start, _ = first.parse_known_args()
    require(sum(map(bool, vars(start).values())) <= 1, "give only one of --preset, --config and --resume")
    base: Any = presets.get(start.preset or "default")
    require(base, f"--preset {start.preset} is not one of {', '.join(presets)}")
    if start.config or start.resume:
        path = Path(start.config or Path(start.resume, "config.json")).expanduser()
        base = stored_settings(path, name, type(base))

    def option(kind: type, metavar: str, text: str) -> Any:
        return Annotated[kind | None, tyro.conf.arg(metavar=metavar, help=text, help_behavior_hint="")]

    fields = [
        ("settings", type(base)),
        ("preset", option(str, "NAME", f"Start from named settings: {', '.join(presets)}.")),
        ("config", option(Path, "FILE", "Start from the settings in a run's config.json.")),
        ("out", option(Path, "DIR", f"The new run folder; by default runs/{name}-<timestamp>.")),
        ("resume", option(Path, "DIR", "Go on with this run; a larger budget extends it.")),
    ]
    kind = dataclasses.make_dataclass("Command", fields, frozen=True)
    given = parse(kind, default=kind(base, None, None, None, None), description=description)
    require(not (given.out and given.resume), "--resume goes on in the run's own folder: leave out --out")
    settings = given.settings
    if getattr(base, "steps", None) and settings.steps == base.steps and settings.seconds != base.seconds:
        settings = dataclasses.replace(settings, steps=None)  # the budget named last is the one meant
    return Launch(settings, given.resume or given.out, bool(given.resume))
