"""A user's file, folder, archive or pipe as text."""

import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from shared.data import folders, formats
from shared.data.fields import NoTextField
from shared.data.folders import File, Split
from shared.data.formats import NotText, Options
from shared.data.text import Text
from shared.errors import UserError, require

STDIN = "-"
PROSE_FORMATS = (".txt", ".text", ".md", ".markdown", ".rst", ".tex")
"""Files that are surely meant to be read: one that cannot be is an error, where any other is skipped."""


def is_stream(data: str) -> bool:
    """Whether the text can be read only once, as standard input and a shell's <(…) can."""
    return data in (STDIN, "/dev/stdin") or Path(data).is_fifo()


def read(data: str, options: Options, without: Sequence[str] = (), in_splits: bool = True) -> dict[Split, Text]:
    """Read a path, leaving out the paths `without`. All of it is "train", unless its files are named for splits."""
    path = Path(data).expanduser()
    if data == STDIN:
        require(not sys.stdin.isatty(), "nothing is piped to standard input")
        options.account.used.append("standard input")
        splits: dict[Split, Text] = {"train": Text.of(formats.documents(sys.stdin.buffer, "standard input", options))}
    else:
        require(path.exists() or not path.is_symlink(), f"{path} is a link that leads nowhere")
        require(path.exists(), f"{path}: no such file or folder")
        with tempfile.TemporaryDirectory() as scratch:
            files = folders.files_in(path, Path(scratch), options.account, [Path(p).expanduser() for p in without])
            groups = folders.by_split(files, options.account) if in_splits else {"train": files}
            splits = {split: Text.of(_documents(group, options)) for split, group in groups.items() if group}  # type: ignore[misc]
    require(any(text.stop for text in splits.values()), f"{data} holds no text")
    return splits


def _documents(files: list[File], options: Options) -> Iterator[str]:
    """Yield the documents of each file in turn, skipping those of a mixed folder that turn out not to be text."""
    problems: list[UserError] = []
    unclear: list[File] = []
    used: list[File] = []
    for file in files:
        with file.path.open("rb") as stream:
            documents = formats.documents(stream, file.name, options)
            try:
                first = list(itertools.islice(documents, 1))
            except NoTextField as problem:
                options.account.skipped[file.name] = "no obvious text column"
                problems.insert(0, problem)
                unclear.append(file)
            except NotText as problem:
                if formats.format_of(file.name) in (*PROSE_FORMATS, *formats.RECORDS):
                    raise
                options.account.skipped[file.name] = f"not {options.encoding} text"
                problems.append(problem)
            else:
                used.append(file)
                yield from itertools.chain(first, documents)
    options.account.used += [file.name for file in used]
    # A package.json among source files can be skipped. Records that are most of the folder are its point.
    if problems and (not used or folders.size(unclear) > folders.size(used)):
        raise problems[0]
