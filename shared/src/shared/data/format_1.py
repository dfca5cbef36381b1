"""Text as the runs of format 1 read it, so that they resume and are tested on just what they were trained beside.

Nothing here may change, and no new run uses it. It knows fewer formats than today's reader, deletes blank lines,
and lets repeated text cross splits. It checks little: a stored run's text was read once already, and the run's
hash of it is the check.
"""

import codecs
import csv
import io
import itertools
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, Any

from shared.data import cleaning, formats, named
from shared.data.account import Account
from shared.data.text import Text
from shared.errors import UserError, require

COMPRESSIONS = (".gz", ".bz2", ".xz")
SUFFIXES = {".txt", ".jsonl", ".ndjson", ".csv", ".tsv", ".zip", ".parquet", *COMPRESSIONS}
TEXT_COLUMNS = ("text", "story", "story_zh", "content", "body", "document", "sentence", "word", "words")


def _without_blank_lines(text: str) -> str:
    return type(text)(re.sub(r"\n\s*\n", "\n", text))  # an unfinished part stays one


def request(chars: int) -> named.Request:
    return named.Request(chars, Account(), edition="", tidy=_without_blank_lines)


def read(path: Path, column: str | None, encoding: str) -> Text:
    """Read all of a file or folder."""
    require(path.exists(), f"{path}: no such file or folder")
    files = [path]
    if path.is_dir():
        files = [path / name for name in _chosen(f.relative_to(path) for f in path.rglob("*") if f.is_file())]

    def documents() -> Iterator[str]:
        for file in files:
            with formats.blamed_on(str(file), encoding), file.open("rb") as stream:
                yield from map(_without_blank_lines, _documents(stream, file.name, column, encoding))

    try:
        return Text.of(documents())
    except (ValueError, LookupError, AttributeError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} has changed since the run was started: {error}") from None


def _chosen(names: Iterable[PurePath]) -> list[PurePath]:
    visible = sorted(n for n in names if not any(part.startswith((".", "__MACOSX")) for part in n.parts))
    return visible if len(visible) == 1 else [name for name in visible if name.suffix.lower() in SUFFIXES]


def _documents(stream: IO[bytes], name: str, column: str | None, encoding: str) -> Iterator[str]:
    suffix = PurePath(name).suffix.lower()
    if suffix in COMPRESSIONS:
        yield from _documents(formats.decompressed(stream, name), name[: -len(suffix)], column, encoding)
        return
    if suffix == ".zip":
        with zipfile.ZipFile(stream) as archive:
            members = {PurePath(m.filename): m for m in archive.infolist() if not m.is_dir()}
            for member in _chosen(members):
                yield from _documents(archive.open(members[member]), member.name, column, encoding)
        return
    file = io.TextIOWrapper(stream, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    if suffix == ".parquet":
        rows = _parquet(stream, column)
    elif suffix in (".jsonl", ".ndjson"):
        rows = _json_lines(file, column)
    elif suffix in (".csv", ".tsv"):
        rows = _table(file, column)
    else:
        yield from cleaning.clean_file(file)
        return
    for row in rows:
        yield from filter(None, map(cleaning.clean, row.split(cleaning.MARK)))


def _find_column(names: Sequence[str], column: str | None) -> str | None:
    folded = {cleaning.clean(name).casefold(): name for name in names}
    wanted = [cleaning.clean(column).casefold()] if column else TEXT_COLUMNS
    found = [folded[name] for name in wanted if name in folded]
    return found[0] if found and (len(found) == 1 or wanted[0] in folded) else None


def _json_lines(file: IO[str], column: str | None) -> Iterator[str]:
    key = None
    for line in filter(str.strip, file):
        row: Any = json.loads(line, strict=False)
        if isinstance(row, dict):
            if not key:
                texts = [field for field, value in row.items() if isinstance(value, str | None)]
                key = _find_column(list(row), column) or _find_column(texts, column) or texts[0]
            row = row[key if key in row else _find_column(list(row), key)]
        yield (row or "").encode(errors="replace").decode()


def _table(file: IO[str], column: str | None) -> Iterator[str]:
    csv.field_size_limit(1 << 30)
    head = list(itertools.islice(file, 200))

    def layout(delimiter: str) -> tuple[bool, int, int, list[str], str]:
        rows = list(csv.reader(head, delimiter=delimiter))
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:20]]
        named = [i for i, row in enumerate(rows[:20]) if _find_column(row, column)]
        at = named[0] if named else filled.index(max(filled))
        return bool(named), len(rows[at]), -at, rows[at], delimiter

    if not "".join(head).strip():
        return
    _, width, at, header, delimiter = max(map(layout, ",;\t|"), key=lambda found: found[:3])
    index = header.index(_find_column(header, column) or header[0])
    for row in itertools.islice(csv.reader(itertools.chain(head, file), delimiter=delimiter), 1 - at, None):
        if width == 1:
            yield delimiter.join(row)
        elif index < len(row) and row != header:
            yield row[index]


def _parquet(stream: IO[bytes], column: str | None) -> Iterator[str]:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(stream)
    texts = [field.name for field in table.schema_arrow if "string" in str(field.type)]
    key = _find_column(table.schema_arrow.names, column) or _find_column(texts, column) or texts[0]
    for batch in table.iter_batches(1000, columns=[key], use_threads=False):
        yield from (text or "" for text in batch[0].to_pylist())
