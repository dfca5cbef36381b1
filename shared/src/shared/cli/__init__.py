"""What every command shares: one-line errors, and --preset, --config, --out and --resume."""

import argparse
import dataclasses
import functools
import inspect
import io
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import tyro
from tyro import _errors as tyro_errors

from shared.cli.topics import by_topic, flattened
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.config import stored_settings, version
from shared.runs.loop import Interrupted

S = TypeVar("S")


def command(main: Callable[[], None]) -> Callable[[], None]:
    """Make a function an entry point, which ends with one line on anything a user can put right."""

    @functools.wraps(main)
    def run() -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A file or pipe gets UTF-8, as oddlm reads it, whatever the locale.
                stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")
        if sys.argv[1:] == ["--version"]:
            display.say(f"oddlm {version()}")
            return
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
    """Build `kind` from the command line. A mistake in it is a `UserError`."""
    with tyro_errors.on_parse_error(_complain):
        return tyro.cli(kind, config=(tyro.conf.OmitArgPrefixes,), **options)


def _complain(event: tyro_errors.ParseErrorEvent) -> None:
    """Raise one line where tyro would draw a box. The hook is not public, so tyro's version is pinned."""
    match event:
        case tyro_errors.UnrecognizedArgs():
            problem = f"unrecognized arguments: {' '.join(event.tokens)}"
        case tyro_errors.MissingArgs():
            problem = f"missing {', '.join(_name(missing.arg) for missing in event.missing_arguments)}"
        case tyro_errors.InvalidChoice():
            problem = f"{_name(event.argument)} must be one of {', '.join(event.choices)}, not {event.value}"
        case tyro_errors.BadValue(argument=argument) | tyro_errors.InstantiationFailure(argument=argument) if argument:
            if argument.is_positional():
                problem = f"{_name(argument)} cannot be read: {getattr(event, 'message', 'it is missing')}"
            else:
                problem = f"{_name(argument)} takes {str(argument.lowered.metavar).removeprefix('{None}|')}"
        case tyro_errors.InstantiationFailure():
            problem = event.message
        case _:
            problem = "these arguments do not go together"
    raise UserError(f"{' '.join(problem.split())} (see --help)")


def _name(argument: Any) -> str:
    return str(argument.lowered.metavar).strip("[]") if argument.is_positional() else argument.display_name()


def call(main: Callable[..., None]) -> None:
    """Call a function with its arguments taken from the command line. A dataclass among them gives a flag a field."""
    signature = inspect.signature(main)
    kinds = {name: p.annotation for name, p in signature.parameters.items() if isinstance(p.annotation, type)}
    kinds = {name: kind for name, kind in kinds.items() if hasattr(kind, "TOPICS")}

    @functools.wraps(main)
    def collect(*args: Any, **kwargs: Any) -> dict[str, Any]:
        return dict(signature.bind(*args, **kwargs).arguments)

    nested = {name: by_topic(kind()) for name, kind in kinds.items()}
    shown = [p.replace(annotation=nested.get(name, p.annotation)) for name, p in signature.parameters.items()]
    vars(collect).update(__signature__=signature.replace(parameters=shown))
    del collect.__wrapped__
    collect.__annotations__ = main.__annotations__ | nested
    given = parse(collect)
    main(**given | {name: flattened(given[name], kind) for name, kind in kinds.items()})


@dataclasses.dataclass(frozen=True)
class Launch(Generic[S]):
    """What a command that makes a run was asked for."""

    settings: S
    out: Path | None
    resume: bool


def launch(name: str, presets: Mapping[str, S], description: str | None) -> Launch[S]:
    """Parse a command that makes a run. Flags override the preset, the config or the resumed run."""
    base = _starting_settings(name, presets)

    def option(kind: type, metavar: str, text: str) -> Any:
        return Annotated[kind | None, tyro.conf.arg(metavar=metavar, help=text, help_behavior_hint="")]

    options = [
        ("preset", option(str, "NAME", f"Start from named settings: {', '.join(presets)}.")),
        ("config", option(Path, "FILE", "Start from the settings in a run's config.json.")),
        ("out", option(Path, "DIR", f"Write the run to this new folder; by default runs/{name}-<timestamp>.")),
        ("resume", option(Path, "DIR", "Go on with this run. A larger budget extends it.")),
    ]

    def parsed_over(defaults: Any) -> Any:
        fields: list[Any] = [("settings", by_topic(defaults)), *((flag, kind, None) for flag, kind in options)]
        given = parse(dataclasses.make_dataclass("Command", fields), description=description)
        given.settings = flattened(given.settings, type(base))
        return given

    given = parsed_over(base)
    require(not (given.out and given.resume), "--resume goes on in the run's own folder: leave out --out")
    settings = given.settings
    if getattr(base, "steps", None):
        # Seconds that are named take the place of inherited steps, even where they equal the default.
        # A setting was named if it comes out the same over other defaults.
        again = parsed_over(dataclasses.replace(base, seconds=base.seconds + 1, steps=base.steps + 1)).settings
        if again.seconds == settings.seconds and again.steps != settings.steps:
            settings = dataclasses.replace(settings, steps=None)
    return Launch(settings, given.resume or given.out, bool(given.resume))


def _starting_settings(name: str, presets: Mapping[str, Any]) -> Any:
    """Return the settings that --preset, --config or --resume names, which become the other flags' defaults."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--preset", "--config", "--resume"):
        first.add_argument(flag, nargs="?")
    start, _ = first.parse_known_args()
    require(sum(map(bool, vars(start).values())) <= 1, "give only one of --preset, --config and --resume")
    if start.config or start.resume:
        path = Path(start.config or Path(start.resume, "config.json")).expanduser()
        return stored_settings(path, name, type(presets["default"]))
    require((start.preset or "default") in presets, f"--preset {start.preset} is not one of {', '.join(presets)}")
    return presets[start.preset or "default"]
