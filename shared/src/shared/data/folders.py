"""Which files of a folder or archive are the corpus, and which split each belongs to."""

import json
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

from shared.data.account import Account
from shared.data.formats import RECORDS, blamed_on, decompressed, format_of
from shared.errors import UserError, require
from shared.runs.files import OUTPUT_MARK

Split = Literal["train", "val", "test"]
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}
ARCHIVES = (".zip", ".tar", ".tgz")
DEEPEST_ARCHIVE = 4
TOOL_FOLDERS = ("__MACOSX", "__pycache__", "node_modules")
DATASETS_FILES = re.compile(r"dataset_(info|infos|dict)\.json|state\.json|cache-\w+\.arrow")
"""What `datasets` saves beside the data."""
DEFAULT_OUTPUT = re.compile(r"(gridlm|troupe|babble)[a-z-]*-\d{8}-\d{6}(-\d+)?")
CODE_FORMATS = {".py", ".js", ".ts", ".c", ".h", ".cpp", ".rs", ".go", ".java", ".rb", ".sh"}
"""train.py and test.py are not splits."""


class File(NamedTuple):
    name: str
    """Its place in the folder or archive, as shown to the user."""
    path: Path
    """Where its bytes are."""


def files_in(path: Path, scratch: Path, account: Account, without: Sequence[Path] = ()) -> list[File]:
    """List a file, or a folder's files in sorted order, with the members of archives unpacked into `scratch`."""
    found = list(_walk(path, account, without)) if path.is_dir() else [File(path.name, path)]
    for _ in range(DEEPEST_ARCHIVE):
        found = [member for file in found for member in _unpacked(file, scratch)]
    found.sort(key=lambda file: PurePosixPath(file.name))
    return _without_paperwork(found, account)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in TOOL_FOLDERS


def _is_output(folder: Path) -> bool:
    """Whether one of oddlm's commands wrote this folder."""
    if (folder / OUTPUT_MARK).exists() or DEFAULT_OUTPUT.fullmatch(folder.name):
        return True
    with suppress(OSError, ValueError, TypeError):
        return {"format_version", "command", "settings"} <= set(json.loads((folder / "config.json").read_bytes()))
    return False


def _walk(root: Path, account: Account, without: Sequence[Path]) -> Iterator[File]:
    require(not _is_output(root), f"{root} holds oddlm's own output, not a corpus: name a file in it")
    held_out = {os.path.realpath(path) for path in without}
    visited = {os.path.realpath(root)}
    waiting = [root]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            name, real = path.relative_to(root).as_posix(), os.path.realpath(path)
            if _hidden(path.name) or real in held_out or real in visited:
                continue
            visited.add(real)
            if path.is_file():
                yield File(name, path)
            elif not path.is_dir():
                account.skipped[name] = "a broken link, or not a file"
            elif _is_output(path):
                account.skipped[name] = "oddlm's own output"
            elif (path / "pyvenv.cfg").exists():
                account.skipped[name] = "a virtual environment"
            elif path.is_symlink() and root.resolve().is_relative_to(real):
                account.skipped[name] = "a link back to an outer folder"
            else:
                waiting.append(path)


def _unpacked(file: File, scratch: Path) -> Iterator[File]:
    """Yield a file, or the members of an archive. They get made-up paths, so none can land outside `scratch`."""
    if format_of(file.name) not in ARCHIVES:
        yield file
        return
    with blamed_on(file.name), file.path.open("rb") as stream:
        for name, member in members(stream, file.name):
            handle, path = tempfile.mkstemp(dir=scratch)
            with os.fdopen(handle, "wb") as copy:
                shutil.copyfileobj(member, copy)
            yield File(f"{file.name}/{name}", Path(path))


def members(stream: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Open the visible files of a zip or tar archive in turn."""
    try:
        for member, opened in _zipped(stream, name) if format_of(name) == ".zip" else _tarred(stream, name):
            path = PurePosixPath(member)
            if not any(map(_hidden, path.parts)):
                yield path.as_posix(), opened
    except (zipfile.BadZipFile, tarfile.TarError, NotImplementedError) as error:
        raise UserError(f"{name} cannot be read: {error}") from None


def _zipped(stream: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            require(not member.flag_bits & 1, f"{name} is encrypted: unpack it first")
            if not member.is_dir():
                yield member.filename, archive.open(member)


def _tarred(stream: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=decompressed(stream, name), mode="r|*") as archive:
        for member in archive:
            if member.isfile() and (opened := archive.extractfile(member)):
                yield member.name, opened


def size(files: Sequence[File]) -> int:
    return sum(file.path.stat().st_size for file in files)


def _without_paperwork(files: list[File], account: Account) -> list[File]:
    """Leave out what comes with a data set and is not its data: its card, licence, scripts and metadata."""
    if any(format_of(file.name) == ".arrow" for file in files):
        files = [file for file in files if not DATASETS_FILES.fullmatch(PurePosixPath(file.name).name)]
    others = [file for file in files if format_of(file.name) not in RECORDS]
    if not others or len(others) == len(files):
        return files
    paperwork = {
        file for file in others if re.match("readme|licen[cs]e|copying", PurePosixPath(file.name.lower()).name)
    }
    if len(paperwork) < len(others):
        return files
    account.skipped |= {file.name: "describes the data" for file in others}
    return [file for file in files if file not in paperwork]


def split_of(name: str) -> Split | None:
    """Return the split that a name such as ptb.valid.txt or test/part-0.parquet gives. Its last part counts first."""
    if format_of(name) in CODE_FORMATS:
        return None
    for part in reversed(PurePosixPath(name.lower()).parts):
        named = {SPLIT_WORDS[word] for word in re.findall("[a-z]+", part) if word in SPLIT_WORDS}
        if len(named) == 1 and format_of(part) not in ARCHIVES:
            return named.pop()
    return None


def by_split(files: list[File], account: Account) -> dict[Split, list[File]]:
    """Sort files into the splits that their names give. With no such names, all are training text.

    A folder is laid out in splits if most of it is named for training and held-out splits. Elsewhere only a file
    called just `test` or `valid` is held out, so that a diary's driving-test.txt is not.
    """
    named: dict[Split | None, list[File]] = {"train": [], "val": [], "test": [], None: []}
    for file in files:
        named[split_of(file.name)].append(file)
    others = named[None]
    mostly_named = 2 * len(others) <= len(files) or 2 * size(others) <= size(files)
    if named["train"] and (named["val"] or named["test"]) and mostly_named:
        account.skipped |= {file.name: "not named for a split" for file in others}
        return {"train": named["train"], "val": named["val"], "test": named["test"]}

    splits: dict[Split, list[File]] = {"train": [], "val": [], "test": []}
    for file in files:
        stem = PurePosixPath(file.name.lower()).name.partition(".")[0]
        splits[(stem in SPLIT_WORDS and split_of(file.name)) or "train"].append(file)
    return splits if splits["train"] else {"train": files}
