"""A corpus by name or path, split into training, validation and test text."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from shared.data import readers, sources
from shared.data.text import Text
from shared.errors import require, require_range

SAMPLE = Path(__file__).parent / "data" / "sample.jsonl.xz"
NAMES = ("sample", *sources.SOURCES)
FEWEST_HELD_OUT = 50
S = TypeVar("S")


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    data: str = "sample"
    """sample, text8, tinystories, tinystories-zh, fineweb-edu, or a file or folder of your own."""
    val_data: str | None = None
    """Your own validation file or folder, in place of 5% of the corpus."""
    test_data: str | None = None
    """Your own test file or folder, in place of 5% of the corpus."""
    column: str | None = None
    """The field of a .jsonl, .csv or .parquet file that holds the text."""
    encoding: str = "utf-8"
    """The encoding of your files."""
    train_chars: int = 2_000_000
    """Train on at most this many characters."""

    def __post_init__(self) -> None:
        require_range(self, "train_chars", 1, sources.ALL // 2)


def located(settings: S, *names: str) -> S:
    """Settings with their corpus and the other named paths absolute, so that a stored run works from anywhere."""
    paths = {name: getattr(settings, name, None) for name in ("data", "val_data", "test_data", *names)}
    local = {name: path for name, path in paths.items() if path and not (name.endswith("data") and path in NAMES)}
    return replace(
        cast(Any, settings), **{name: str(Path(path).expanduser().resolve()) for name, path in local.items()}
    )


@dataclass(frozen=True)
class Corpus:
    name: str
    train: Text
    val: Text
    test: Text

    @property
    def digest(self) -> str:
        return hashlib.sha256((self.train.digest + self.val.digest + self.test.digest).encode()).hexdigest()


def read(data: str, column: str | None = None, encoding: str = "utf-8") -> Text:
    """All of a local file or folder, or of the sample."""
    path = Path(data).expanduser()
    found = readers.documents(SAMPLE) if data == "sample" else readers.documents(path, column, encoding)
    text = Text.of(found)
    require(text.stop, f"{data} holds no text")
    return text


def load(settings: CorpusSettings) -> Corpus:
    s = settings
    require(s.data, "--data is empty")
    named = s.data in sources.SOURCES
    parts = sources.fetch(s.data, s.train_chars) if named else [read(s.data, s.column, s.encoding)]
    val, test = (read(path, s.column, s.encoding) if path else None for path in (s.val_data, s.test_data))
    train = parts[0]
    if len(parts) == 3:
        val, test = val or parts[1], test or parts[2]
    elif val is None and test is None:
        train, held_out = train.cut(0.9)
        val, test = held_out.cut(0.5)
    elif val is None or test is None:
        train, held_out = train.cut(0.95)
        val, test = val or held_out, test or held_out
    require(
        min(val.chars, test.chars) >= FEWEST_HELD_OUT,
        f"{s.data} is too short: a corpus needs {20 * FEWEST_HELD_OUT:,} characters, "
        f"and your own validation or test text {FEWEST_HELD_OUT}",
    )
    return Corpus(Path(s.data).name, train.head(s.train_chars), val, test)
