"""One open file as documents, in the format that its name gives."""

import codecs
import csv
import io
import itertools
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import IO, Any

import msgspec

from shared.data import fields, tables
from shared.data.account import Account
from shared.data.cleaning import MARK, clean, clean_file
from shared.data.fields import Columns
from shared.data.text import END
from shared.errors import UserError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"}
OFFICE_FORMATS = {".pdf", ".doc", ".docx", ".xls", ".xlsx", ".odt", ".ods", ".rtf", ".epub"}
WRAPPERS = ("data", "rows", "records", "items", "examples", "documents", "texts", "stories", "results")
"""The names under which a JSON object keeps its list of records."""
ROWS_AT_ONCE = 1000


class NotText(UserError):
    """The file is binary, or is not in the encoding that was named."""


@dataclass(frozen=True)
class Options:
    """How the user asked for files to be read, and the account that is kept of it."""

    columns: Columns = None
    encoding: str = "utf-8"
    account: Account = field(default_factory=Account)

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UserError(f"--encoding {self.encoding} is not a known encoding") from None


def format_of(name: str) -> str:
    """Return the suffix that gives a file's format: .jsonl for a.JSONL.gz."""
    path = PurePath(name.lower())
    return format_of(path.stem) if path.suffix in COMPRESSIONS else path.suffix


def documents(stream: IO[bytes], name: str, options: Options) -> Iterator[str]:
    """Yield the cleaned documents of an open file; a long one in `Unfinished` parts."""
    suffix = format_of(name)
    if suffix in OFFICE_FORMATS:
        raise NotText(f"{name} is not plain text: save it as .txt, .jsonl or .csv")
    with blamed_on(name, options.encoding):
        stream = decompressed(stream, name)
        if not suffix and _starts_with_a_record(stream):
            suffix = ".json"
        if suffix not in RECORDS:
            yield from clean_file(_decoded(stream, options))
            return
        for text in fields.texts(RECORDS[suffix](stream, name, options), name, options.columns, options.account):
            if not text.isascii():
                text = text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair
            yield from filter(None, map(clean, text.replace(END, "").split(MARK)))


@contextmanager
def blamed_on(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turn the errors of decoders and parsers into one line that names the file."""
    try:
        yield
    except UnicodeError:
        advice = "it is binary, or needs --encoding (such as utf-16 or cp1252)"
        raise NotText(f"{name} is not {encoding} text: {advice}") from None
    except (OSError, EOFError, RecursionError, lzma.LZMAError, zlib.error, csv.Error) as error:
        raise UserError(f"{name} cannot be read: {error}") from None


def decompressed(stream: Any, name: str) -> IO[bytes]:
    """Undo the compression that the end of a file's name gives, if any."""
    codec = COMPRESSIONS.get(PurePath(name).suffix.lower())
    if codec in ("zstd", "lz4"):
        import pyarrow as pa

        return io.BufferedReader(pa.CompressedInputStream(stream, codec))
    if codec:
        from fsspec.compression import compr

        return compr[codec](stream, mode="rb")
    return stream


def _decoded(stream: IO[bytes], options: Options) -> IO[str]:
    is_utf8 = codecs.lookup(options.encoding).name == "utf-8"
    return io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else options.encoding)


def _starts_with_a_record(stream: Any) -> bool:
    """Whether input with no name to go by, such as a pipe, is JSON: an object, or a list of them."""
    start = stream.peek(64)[:64] if hasattr(stream, "peek") else b""
    return b"".join(start.removeprefix(codecs.BOM_UTF8).split()).startswith((b'{"', b'[{"'))


def _json_lines(stream: IO[bytes], name: str, options: Options) -> Iterator[Any]:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(_decoded(stream, options), 1):
        try:
            yield decode(line)
        except msgspec.DecodeError:  # it is several times as fast as json, which also takes raw tabs and NaN
            if END in line:
                raise UnicodeError from None
            if line.strip():
                try:
                    yield json.loads(line.lstrip("\ufeff"), strict=False)
                except ValueError:
                    raise UserError(f"{name}: line {number} is not valid JSON") from None


def _json(stream: IO[bytes], name: str, options: Options) -> Iterator[Any]:
    """Yield the items of a list, or objects that follow one another, or the items of the one list in an object."""
    import ijson

    file = _decoded(stream, options)
    start = file.read(io.DEFAULT_BUFFER_SIZE)
    if END in start:
        raise UnicodeError
    if not start.strip():
        return
    blocks = itertools.chain([start], iter(lambda: file.read(1 << 16), ""))
    source = ijson.from_iter(block.encode() for block in blocks)
    try:
        yield from ijson.items(source, _place_of_records(start), multiple_values=True, use_float=True)
    except ijson.JSONError as error:
        problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise UserError(f"{name} is not valid JSON: {problem.splitlines()[0]}") from None


def _place_of_records(start: str) -> str:
    """From the start of a JSON file, find where its records are, as a prefix for ijson."""
    import ijson

    if start.lstrip().startswith("["):
        return "item"
    with suppress(ijson.JSONError):  # the start of a file is not whole JSON
        for prefix, event, value in ijson.parse(start.encode()):
            if event == "map_key" and not prefix and fields.fold(value) in fields.USUAL_NAMES:
                break
            if event == "start_array" and prefix.lower() in WRAPPERS:
                return f"{prefix}.item"
    return ""


def _table(stream: IO[bytes], name: str, options: Options) -> Iterator[Any]:
    def lines() -> Iterator[str]:
        for line in _decoded(stream, options):
            if END in line:
                raise UnicodeError
            yield line

    return tables.rows(lines(), name, options.columns)


def _columnar(stream: IO[bytes], name: str, options: Options) -> Iterator[Any]:
    """Read Parquet, or Arrow as `datasets` saves it. Only the columns that could be the text are decoded."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        if format_of(name) == ".parquet":
            file = pq.ParquetFile(stream)
            wanted = _possible_columns(file.schema_arrow, options.columns)
            for group in range(file.num_row_groups):
                # Arrow's threads can hang the process at exit if a read is left early.
                for batch in file.iter_batches(ROWS_AT_ONCE, [group], wanted, use_threads=False):
                    yield from batch.to_pylist()
        else:
            serial = pa.ipc.IpcReadOptions(use_threads=False)
            has_footer = stream.read(6) == b"ARROW1"
            stream.seek(8 if has_footer else 0)  # after its signature, a file is a stream
            for batch in pa.ipc.open_stream(stream, options=serial):
                yield from batch.select(_possible_columns(batch.schema, options.columns)).to_pylist()
    except pa.ArrowException as error:
        raise UserError(f"{name} cannot be read: {error}") from None


def _possible_columns(schema: Any, columns: Columns) -> list[str]:
    asked = fields.asked_for(columns or "text", schema.names)
    if all(asked):
        return list(dict.fromkeys(filter(None, asked)))
    worded = [column.name for column in schema if "string" in str(column.type) and "binary" not in str(column.type)]
    return list(dict.fromkeys([*worded, *filter(None, asked)])) or schema.names


RECORDS: dict[str, Callable[[IO[bytes], str, Options], Iterator[Any]]] = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".csv": _table,
    ".tsv": _table,
    ".parquet": _columnar,
    ".arrow": _columnar,
    ".feather": _columnar,
}
"""The formats that hold records, each with the function that yields its rows. Any other file is plain text."""
