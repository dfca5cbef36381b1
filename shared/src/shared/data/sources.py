"""From settings to split text, whether the corpus is local, known by name, or on the hub."""

from collections.abc import Sequence
from pathlib import Path

from shared.data import format_1, hub, local, named, splits
from shared.data.account import Account
from shared.data.fields import Columns
from shared.data.folders import Split
from shared.data.formats import Options
from shared.data.settings import CorpusSettings
from shared.data.splits import FEWEST_HELD_OUT, Splits
from shared.data.text import Text
from shared.errors import require

SAMPLE = Path(__file__).parent / "sample.jsonl.xz"


def read(data: str, column: Columns = None, encoding: str = "utf-8", account: Account | None = None) -> Text:
    """Read all of a local file or folder, of standard input or of the sample. `account` is told what was read."""
    options = Options(column, encoding, account or Account())
    return _read(data, options, in_splits=False)["train"]


def _read(data: str, options: Options, without: Sequence[str] = (), in_splits: bool = True) -> dict[Split, Text]:
    if data == "sample":
        return local.read(str(SAMPLE), Options(account=options.account))
    return local.read(data, options, without, in_splits)


def read_splits(settings: CorpusSettings, notes: list[str]) -> Splits:
    """Read and split a corpus. `notes` gains sentences on what was read and what was dropped."""
    data, options = settings.data, Options(settings.column, settings.encoding)
    own: dict[Split, str | None] = {"val": settings.val_data, "test": settings.test_data}
    if data in named.CORPORA:
        with hub.fetching(data):
            parts = named.CORPORA[data](named.Request(settings.train_chars, options.account))
    elif hub.is_name(data):
        with hub.fetching(data):
            parts = hub.fetch(data, settings.train_chars, options)
    else:
        parts = _read(data, options, without=[path for path in own.values() if path])
    for split, path in own.items():
        if path:
            found = _read(path, options)
            require(split in found or len(found) == 1, f"{path} has files named for splits, but none for {split}")
            parts[split] = found.get(split) or found["train"]

    notes += options.account.sentences()
    on_dropping: list[str] = []
    if data in named.BENCHMARKS and len(parts) == 1:
        result = splits.cut(parts["train"], None, None, settings.train_chars)
    else:
        result = splits.cut_apart(
            parts["train"], parts.get("val"), parts.get("test"), settings.train_chars, on_dropping
        )
    notes += on_dropping
    dropped = " once copies are dropped" if on_dropping else ""
    require(
        min(part.chars for part in result) >= min(FEWEST_HELD_OUT, settings.train_chars),
        f"{data} is too short{dropped}: a corpus needs {20 * FEWEST_HELD_OUT:,} characters, "
        f"and your own validation or test text {FEWEST_HELD_OUT}",
    )
    splits.require_familiar(result, Path(data).name)
    total = sum(part.chars for part in parts.values())
    notes.append(
        f"Of {total:,} characters, {result.train.chars:,} are for training"
        f"{' (--train-chars)' if result.train.chars == settings.train_chars else ''}, "
        f"{result.val.chars:,} for validation and {result.test.chars:,} for the test."
    )
    return result


def read_splits_as_format_1(settings: CorpusSettings) -> Splits:
    """Read and split a corpus as a run of format 1 did."""

    def read_one(data: str) -> Text:
        if data == "sample":
            return format_1.read(SAMPLE, None, "utf-8")
        column = settings.column[0] if isinstance(settings.column, tuple) else settings.column
        return format_1.read(Path(data).expanduser(), column, settings.encoding)

    if settings.data in named.CORPORA:
        with hub.fetching(settings.data):
            parts = named.CORPORA[settings.data](format_1.request(settings.train_chars))
    else:
        parts = {"train": read_one(settings.data)}
    val = read_one(settings.val_data) if settings.val_data else parts.get("val")
    test = read_one(settings.test_data) if settings.test_data else parts.get("test")
    return splits.cut(parts["train"], val, test, settings.train_chars)
