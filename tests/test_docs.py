import pkgutil
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from shared import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES}
EXAMPLES = {name: "\n".join(blocks) for name, blocks in BLOCKS.items() if blocks}
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
LINES = [line for page in PAGES for line in re.findall(r"uv run ([^`$\n]+)", page.read_text("utf-8"))]
COMMANDS = [words for line in LINES if (words := shlex.split(line, comments=True))[0] in SCRIPTS]


@pytest.mark.parametrize("page", EXAMPLES)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page], {})
    assert capsys.readouterr().out.strip()


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/write_api.py"))
    assert script["page"]() == script["PAGE"].read_text("utf-8"), "run: uv run scripts/write_api.py"


class Parsed(Exception):
    pass


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_commands_take_their_documented_flags(words, monkeypatch):
    def parse(*arguments, real=cli.parse, **options):
        real(*arguments, **options)
        raise Parsed

    monkeypatch.setattr(cli, "parse", parse)
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(Parsed):
        pkgutil.resolve_name(SCRIPTS[words[0]])()
