"""The settings that name a corpus."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

from shared.data import hub, local, named
from shared.data.cache import ALL
from shared.data.fields import Columns
from shared.errors import require_range

NAMES = ("sample", *named.CORPORA)
S = TypeVar("S")


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    """Which text a run reads."""

    TOPICS: ClassVar[dict[str, str]] = {"text": "data val_data test_data column encoding train_chars"}

    data: str = "sample"
    """The corpus is a file or folder, - for standard input, a hub data set as OWNER/NAME[:CONFIG], or one of
    sample, text8, tinystories, tinystories-zh and fineweb-edu."""
    val_data: str | None = None
    """Validate on this file or folder, in place of 5% of the corpus."""
    test_data: str | None = None
    """Test on this file or folder, in place of 5% of the corpus."""
    column: Columns = None
    """Take the text from this field of each record. Several fields are joined in order."""
    encoding: str = "utf-8"
    """Read files in this encoding."""
    train_chars: int = 2_000_000
    """Train on at most this many characters."""

    def __post_init__(self) -> None:
        require_range(self, "train_chars", 1, ALL // 2)


def located(settings: S, *names: str) -> S:
    """Make the corpus's paths and the other named ones absolute, so that a stored run works from anywhere."""
    absolute = {}
    for name in ("data", "val_data", "test_data", *names):
        value = getattr(settings, name, None)
        if not value or local.is_stream(value) or (name.endswith("data") and value in NAMES):
            continue
        if name == "data" and hub.is_name(value):
            continue
        path = Path(value).expanduser()
        # A link to a file keeps its own name, which gives the format.
        absolute[name] = (
            os.path.realpath(path) if path.is_dir() else str(Path(os.path.realpath(path.parent), path.name))
        )
    return replace(cast(Any, settings), **absolute)
