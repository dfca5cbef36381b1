"""Write docs/api.md from the signatures and docstrings of the three packages' public names.

uv run scripts/write_api.py

The source is read and not imported, so this also works where torch or MLX is missing.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
GUIDES = {"gridlm": "gridlm.md", "troupe": "troupe.md", "babbling_baby": "babbling-baby.md"}
INTERNAL = {
    "Automaton": "batches choose",
    "Grid": "free_sites write",
    "LayeredActors": "features",
    "Model": "of",
    "Perceiver": "translate emissions line",
    "Speaker": "line score",
    "Vocabulary": "stream kind",
    "World": "write_up attainable standing digest keep_in stored restored score",
}
"""The packages use these members of a public class, but users may not rely on them."""
OPENING = """# API reference

These are the public names, as in `gridlm.load`. Each system's guide shows them at work, and the
[glossary](glossary.md) has the terms. Bad input raises `shared.errors.UserError`, a `ValueError`.

A field of a settings class is also a flag of its command: `micro_batch` is `--micro-batch`, and `--help` gives its
default. Settings that have a corpus also take `data`, `val_data`, `test_data`, `column`, `encoding` and `train_chars`,
as in [data.md](data.md).

`scripts/write_api.py` writes this page from the source."""


def public_definitions(package: str) -> Iterator[tuple[str, ast.stmt, ast.stmt | None]]:
    """Each name that a package exports, the statement that defines it, and the statement after that."""
    folder = ROOT / "packages" / package / "src" / package
    for export in ast.parse((folder / "__init__.pyi").read_text("utf-8")).body:
        (name,) = (alias.name for alias in export.names)
        path = folder.joinpath(*export.module.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        body = ast.parse(path.read_text("utf-8")).body
        for statement, following in zip(body, [*body[1:], None], strict=True):
            if name_of(statement) == name:
                yield name, statement, following


def name_of(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return name
    return getattr(statement, "name", None)


def text_of(statement: ast.stmt | None) -> str:
    """A docstring that stands under a field or a constant, on one line."""
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return " ".join(text.split())
    return ""


def signature(name: str, function: ast.FunctionDef) -> str:
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", arguments)
    returns = "" if function.name == "__init__" else f" -> {ast.unparse(function.returns)}"
    is_property = any("property" in ast.unparse(decorator) for decorator in function.decorator_list)
    return f"{name}{returns}" if is_property else f"{name}({arguments}){returns}"


def members(definition: ast.ClassDef) -> Iterator[str]:
    """A list item for each field of a class and, unless it holds settings, for each method that has a docstring."""
    holds_settings = "TOPICS" in map(name_of, definition.body)
    for statement, following in zip(definition.body, [*definition.body[1:], None], strict=True):
        name = name_of(statement)
        if not name or name.isupper() or (name.startswith("_") and name != "__init__"):
            continue
        if name in INTERNAL.get(definition.name, "").split():
            continue
        if name == "__init__":
            code, about = signature(definition.name, statement), text_of(statement.body[0])
        elif isinstance(statement, ast.FunctionDef):
            code, about = signature(name, statement), text_of(statement.body[0])
            if holds_settings or not about:
                continue
        else:
            code, about = ast.unparse(statement), text_of(following)
            if holds_settings:  # a preset or a world may replace the default
                code = code.partition(" = ")[0]
        yield f"- `{code}`" + (f": {about}" if about else "")


def entry(package: str, name: str, definition: ast.stmt, following: ast.stmt | None) -> str:
    if isinstance(definition, ast.FunctionDef):
        paragraphs = [f"`{signature(name, definition)}`", ast.get_docstring(definition)]
    elif isinstance(definition, ast.ClassDef):
        paragraphs = [ast.get_docstring(definition), "\n".join(members(definition))]
    else:
        paragraphs = [text_of(following)]
    return "\n\n".join(filter(None, [f"### `{package}.{name}`", *paragraphs]))


def page() -> str:
    parts = [OPENING]
    for package, guide in GUIDES.items():
        parts.append(f"## {package}\n\nIts guide is [{guide}]({guide}).")
        definitions = sorted(public_definitions(package), key=lambda found: found[0].lower())
        parts += [entry(package, *found) for found in definitions]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
