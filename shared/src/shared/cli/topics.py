"""Showing flat settings by topic in --help.

tyro gives a box to each nested dataclass. Settings are flat, because that is easier to write in Python, so the
command line is parsed into a nested copy of them, which is then flattened again.

A class of settings lists its topics as `TOPICS = {"title": "the names of its fields"}`. Those of its base classes
count too.
"""

import dataclasses
from typing import Annotated, Any, get_type_hints

import tyro
from tyro._docstrings import get_field_docstring


def by_topic(settings: Any) -> Any:
    """Return a dataclass that has a nested dataclass for each topic. Its defaults are the values of `settings`."""
    kind = type(settings)
    hints = get_type_hints(kind, include_extras=True)
    topic_of = {
        name: title
        for base in reversed(kind.__mro__)
        for title, names in vars(base).get("TOPICS", {}).items()
        for name in names.split()
    }
    topics: dict[str, list[Any]] = {}
    for field in dataclasses.fields(kind):
        described = Annotated[hints[field.name], tyro.conf.arg(help=_help(kind, field.name))]  # type: ignore[name-defined, valid-type]
        default = dataclasses.field(default=getattr(settings, field.name))
        topics.setdefault(topic_of.get(field.name, "other"), []).append((field.name, described, default))
    boxes = []
    for number, (title, fields) in enumerate(topics.items()):
        box = dataclasses.make_dataclass("Topic", fields, frozen=True, namespace={"__doc__": " "})
        boxes.append((f"topic_{number}", Annotated[box, tyro.conf.arg(name=title)], dataclasses.field(default=box())))
    nested = dataclasses.make_dataclass("Topics", boxes, frozen=True, namespace={"__doc__": " "})
    return Annotated[nested, tyro.conf.arg(name="")]


def _help(kind: type, name: str) -> str | None:
    text = get_field_docstring(kind, name, ())
    return " ".join(text.split()) if text else None


def flattened(nested: Any, kind: type) -> Any:
    """Build settings of this kind from an instance of what `by_topic` returns."""
    return kind(**{name: value for box in vars(nested).values() for name, value in vars(box).items()})
