"""The end of a run: its tables and samples on the terminal, and all of it in one report.html."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from shared.reports import display
from shared.runs.files import atomic


def publish(
    folder: Path, tables: Sequence[display.Table], figures: Mapping[str, str], samples: Mapping[str, str] | None = None
) -> None:
    """`figures` maps the names of pictures in the folder to captions, and `samples` titles to text."""
    import jinja2

    samples = {title: display.printable(text) for title, text in (samples or {}).items()}
    pictures = [(base64.b64encode((folder / name).read_bytes()).decode(), text) for name, text in figures.items()]
    template = jinja2.Template((Path(__file__).parent / "report.html").read_text("utf-8"), autoescape=True)
    config = json.loads((folder / "config.json").read_text("utf-8"))
    with atomic(folder / "report.html") as file:
        page = template.render(config=config, tables=tables, pictures=pictures, samples=samples)
        file.write(page.encode(errors="replace"))
    for title, text in samples.items():
        display.say(f"\n{title}\n\n{text}")
    for table in tables:
        table.show()
    display.say(f"\nSaved in {folder}; report.html there has the figures.")
