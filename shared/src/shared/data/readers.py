"""Turn a user's file, archive or folder into documents.

Every format ends in `clean`, so the same text gives the same documents however it was saved.
"""

import codecs
import csv
import io
import itertools
import json
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, Any

from shared.data.text import Unfinished
from shared.errors import UserError, require

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
TEXT_COLUMNS = ("text", "story", "story_zh", "content", "body", "document", "sentence", "word", "words")
BLANK_LINES = re.compile(r"\n\s*\n")
SAFE_CUT = re.compile(r"(?<=\w)[^\Wendoftx\u1100-\u11ff]")
"""Inside a word, but not inside <|endoftext|> or a decomposed Hangul syllable: both sides clean as the whole would."""
BLOCK = 1 << 22


def clean(text: str) -> str:
    """Composed accents, Unix line ends, plain spaces, no blank lines, and no space at either end."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = BLANK_LINES.sub("\n", text.replace("\ufeff", "").replace("\xa0", " "))
    return unicodedata.normalize("NFC", text).strip()


def documents(path: Path, column: str | None = None, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the documents of a file, or of a folder's files in sorted order; a long one in `Unfinished` parts."""
    try:
        "".encode(encoding)
    except LookupError:
        raise UserError(f"--encoding {encoding} is not a known encoding") from None
    require(path.exists(), f"{path}: no such file or folder")
    files = [path]
    if path.is_dir():
        found = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        files = [path / name for name in _readable(found, str(path))]
    for file in files:
        with file.open("rb") as stream:
            yield from read_stream(stream, str(file), column, encoding)


def read_stream(stream: IO[bytes], name: str, column: str | None, encoding: str) -> Iterator[str]:
    """Yield the documents of an open file, in the format that its name gives."""
    try:
        for raw in _unpack(stream, name, column, encoding):
            require("\0" not in raw, f"{name} is binary, or needs --encoding (such as utf-16)")
            *whole, last = map(clean, raw.split("<|endoftext|>"))
            yield from filter(None, [*whole, Unfinished(last) if isinstance(raw, Unfinished) else last])
    except UnicodeError:
        raise UserError(f"{name} is not {encoding} text: name its encoding with --encoding") from None
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, csv.Error) as error:
        raise UserError(f"{name} cannot be read: {error}") from None


def _readable(names: Iterable[PurePath], where: str) -> list[PurePath]:
    """Of the files in a folder or archive, those that are not hidden and may hold text."""
    known = {*FORMATS, *COMPRESSIONS, ".zip", ".parquet"}
    visible = sorted(n for n in names if not any(part.startswith((".", "__MACOSX")) for part in n.parts))
    chosen = visible if len(visible) == 1 else [name for name in visible if name.suffix.lower() in known]
    require(chosen, f"{where} holds no .txt, .jsonl, .csv or .parquet file")
    return chosen


def _unpack(stream: IO[bytes], name: str, column: str | None, encoding: str) -> Iterator[str]:
    suffix = PurePath(name).suffix.lower()
    if suffix in COMPRESSIONS:
        from fsspec.compression import compr

        yield from _unpack(compr[COMPRESSIONS[suffix]](stream, mode="rb"), name[: -len(suffix)], column, encoding)
    elif suffix == ".zip":
        with zipfile.ZipFile(stream) as archive:
            members = {PurePath(m.filename): m for m in archive.infolist() if not m.is_dir()}
            for member in _readable(members, name):
                require(not members[member].flag_bits & 1, f"{name} is encrypted: unpack it first")
                yield from _unpack(archive.open(members[member]), f"{name}/{member}", column, encoding)
    elif suffix == ".parquet":
        yield from _parquet(stream, name, column)
    else:
        require(suffix not in (".json", ".pdf", ".docx", ".xlsx"), f"{name}: save it as .txt, .jsonl or .csv")
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        yield from FORMATS.get(suffix, _plain)(io.TextIOWrapper(stream, codec), name, column)


def _find_column(names: Sequence[str], column: str | None) -> str | None:
    folded = {clean(name).casefold(): name for name in names}
    wanted = [clean(column).casefold()] if column else TEXT_COLUMNS
    found = [folded[name] for name in wanted if name in folded]
    return found[0] if found and (len(found) == 1 or wanted[0] in folded) else None


def _choose_column(names: Sequence[str], name: str, column: str | None) -> str:
    """The column asked for, else the one with a usual name, else the only one."""
    require(names, f"{name} holds no text")
    found = _find_column(names, column) or (names[0] if len(names) == 1 and not column else None)
    if found is None:
        problem = f"has no text column {column!r}" if column else "has no obvious text column"
        raise UserError(f"{name} {problem}: pass --column with one of {', '.join(map(repr, names))[:300]}")
    return found


def _plain(file: IO[str], name: str, column: str | None) -> Iterator[str]:
    held = ""
    while block := file.read(BLOCK):
        held += block
        if "\0" in block:
            break  # refused by the caller, before the rest of a large binary file is read
        if len(block) == BLOCK and (cut := SAFE_CUT.search(held, len(held) - BLOCK // 2)):
            yield Unfinished(held[: cut.start()])
            held = held[cut.start() :]
    yield held


def _json_lines(file: IO[str], name: str, column: str | None) -> Iterator[str]:
    key = None
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            row: Any = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            raise UserError(f"{name}: line {number} is not valid JSON") from None
        if isinstance(row, dict):
            if not key:
                texts = [field for field, value in row.items() if isinstance(value, str | None)]
                key = _find_column(list(row), column) or _choose_column(texts, f"{name}: line {number}", column)
            here = key if key in row else _find_column(list(row), key)
            require(here, f"{name}: line {number} has no field {key!r}")
            row = row[here]
        require(isinstance(row, str | None), f"{name}: line {number} holds no text")
        yield (row or "").encode(errors="replace").decode()  # JSON can spell half a surrogate pair


def _table(file: IO[str], name: str, column: str | None) -> Iterator[str]:
    """A CSV file, whatever its delimiter, and with any title rows above its header."""
    csv.field_size_limit(1 << 30)
    head = list(itertools.islice(file, 200))

    def layout(delimiter: str) -> tuple[bool, int, int, list[str], str]:
        """Whether a row names the text column, then the header's width, place and names."""
        rows = list(csv.reader(head, delimiter=delimiter))
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:20]]
        named = [i for i, row in enumerate(rows[:20]) if _find_column(row, column)]
        at = named[0] if named else filled.index(max(filled))
        return bool(named), len(rows[at]), -at, rows[at], delimiter

    if not "".join(head).strip():
        return
    named, width, at, header, delimiter = max(map(layout, ",;\t|"), key=lambda found: found[:3])
    require(named or width > 1, f"{name} has no header that names a text column: pass --column, or save as .txt")
    index = header.index(_choose_column(header, name, column))
    reader = csv.reader(itertools.chain(head, file), delimiter=delimiter, strict=True)
    try:
        for row in itertools.islice(reader, 1 - at, None):
            if width == 1:  # prose with no quoting: its commas are not delimiters
                yield delimiter.join(row)
            elif any(row[width:]):
                raise csv.Error("more fields than the header")
            elif index < len(row) and row != header:
                yield row[index]
    except csv.Error as error:
        raise UserError(f"{name}: line {reader.line_num} is not valid CSV ({error}); quote its text") from None


def _parquet(stream: IO[bytes], name: str, column: str | None) -> Iterator[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(stream)
        texts = [field.name for field in table.schema_arrow if "string" in str(field.type)]
        key = _find_column(table.schema_arrow.names, column) or _choose_column(texts, name, column)
        for group in range(table.num_row_groups):
            # Arrow's threads can hang the process at exit if a read is left early.
            for batch in table.iter_batches(1000, [group], [key], use_threads=False):
                for text in batch[0].to_pylist():
                    require(isinstance(text, str | None), f"{name}: column {key!r} does not hold plain text")
                    yield text or ""
    except pa.ArrowException as error:
        raise UserError(f"{name} cannot be read: {error}") from None


FORMATS: dict[str, Callable[[IO[str], str, str | None], Iterator[str]]] = {
    ".txt": _plain,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _table,
    ".tsv": _table,
}
