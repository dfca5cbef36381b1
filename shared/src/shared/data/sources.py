"""The named public corpora: where each lives, and a cache of as much of it as runs have needed."""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import IO

from filelock import FileLock

from shared.data.readers import read_stream
from shared.data.text import Text, write_documents
from shared.errors import UserError
from shared.reports import display
from shared.runs.files import atomic, cache_folder, remove_partial

TEXT8_URL = "https://mattmahoney.net/dc/text8.zip"
TEXT8_SHA256 = "a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232"
TINYSTORIES = ("roneneldan/TinyStories", "f54c09fd23315a6f9c86f9dc80f725de7d8f9c64")
TINYSTORIES_ZH = ("adam89/TinyStoriesChinese", "main")
FINEWEB_EDU = ("HuggingFaceFW/fineweb-edu", "87f09149ef4734204d70ed1d046ddc9ca3f2b8f9")
TIMEOUT = 10
ALL = 10**15
MOJIBAKE = re.compile("â€.?|[ÂÃ][\xa0-\xbf]")


def _cached(name: str, chars: int, documents: Callable[[], Iterator[str]]) -> Text:
    """At least the first `chars` characters of a source. A file's name says how many it was asked for."""
    folder = cache_folder("corpora")
    with FileLock(folder / f"{name}.lock"):
        have = {int(path.suffix[1:]): path for path in folder.glob(f"{name}.[0-9]*")}
        if chars > max(have, default=0):
            remove_partial(folder, name)
            with atomic(folder / f"{name}.{chars}") as file, display.Progress(f"fetching {name}") as bar:

                def shown() -> Iterator[str]:
                    for document in documents():
                        yield document
                        bar.update(file.tell() / chars, f"{file.tell() / 1e6:.0f} MB")

                write_documents(shown(), file, chars)
            for shorter in have.values():
                shorter.unlink()
            have = {chars: folder / f"{name}.{chars}"}
        with have[max(have)].open("rb") as stored:
            return Text.open(stored).head(chars)


def _hub_files(source: tuple[str, str], pattern: str) -> Iterator[tuple[IO[bytes], str]]:
    """Open a data set's files in turn. Only the byte ranges that are read get fetched."""
    from huggingface_hub import HfApi, HfFileSystem

    repository, revision = source
    info = HfApi().dataset_info(repository, revision=revision, timeout=TIMEOUT)
    names = sorted(file.rfilename for file in info.siblings or [] if fnmatch(file.rfilename, pattern))
    if not names:
        raise OSError(f"{repository} has no file {pattern}")
    for name in names:
        with HfFileSystem().open(f"datasets/{repository}@{info.sha}/{name}", "rb") as stream:
            yield stream, name


def _hub_documents(source: tuple[str, str], pattern: str) -> Iterator[str]:
    for stream, name in _hub_files(source, pattern):
        yield from read_stream(stream, name, "text", "utf-8")


def text8(chars: int) -> list[Text]:
    def whole() -> Iterator[str]:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        download = pooch.HTTPDownloader(timeout=TIMEOUT, progressbar=True)
        folder = cache_folder("corpora")
        path = pooch.retrieve(TEXT8_URL, f"sha256:{TEXT8_SHA256}", "archive.zip", folder, downloader=download)
        with zipfile.ZipFile(path) as archive:
            yield archive.read("text8").decode()
        (folder / "archive.zip").unlink()

    return [_cached("text8", ALL, whole)]  # its standard split is 90/5/5 by characters


def tinystories(chars: int) -> list[Text]:
    def repair(found: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return found[0].encode("cp1252").decode()
        return re.sub("â€\x9d?", "”", found[0])  # its last byte has no place in cp1252, and is often lost

    def stories(split: str) -> Iterator[str]:
        return (MOJIBAKE.sub(repair, story) for story in _hub_documents(TINYSTORIES, f"data/{split}-*.parquet"))

    held_out = _cached("tinystories-validation", ALL, lambda: stories("validation"))
    seen = set(held_out.documents())  # many validation stories are in the training files too
    train = _cached("tinystories-train", chars, lambda: (s for s in stories("train") if s not in seen))
    return [train, *held_out.cut(0.5)]


def tinystories_zh(chars: int) -> list[Text]:
    def stories() -> Iterator[str]:
        for stream, _ in _hub_files(TINYSTORIES_ZH, "TinyStories_all_data_zh.tar.gz"):
            with tarfile.open(fileobj=stream, mode="r:gz") as archive:
                for member in archive:
                    shard = member.name.endswith("_zh.jsonl") and "/._" not in f"/{member.name}"
                    if shard and (file := archive.extractfile(member)):
                        yield from read_stream(file, member.name, "story_zh", "utf-8")

    return [_cached("tinystories-zh", round(chars / 0.9), stories)]


def fineweb_edu(chars: int) -> list[Text]:
    return [_cached("fineweb-edu", round(chars / 0.9), lambda: _hub_documents(FINEWEB_EDU, "sample/10BT/*.parquet"))]


SOURCES = {"text8": text8, "tinystories": tinystories, "tinystories-zh": tinystories_zh, "fineweb-edu": fineweb_edu}


def fetch(name: str, chars: int) -> list[Text]:
    """Enough of a named corpus for `chars` of training: its three official splits, or one text."""
    try:
        return SOURCES[name](chars)
    except Exception as error:  # the HTTP clients' errors share no narrower base
        cause = str(error).partition("\n")[0][:160] or type(error).__name__
        raise UserError(f"could not fetch {name} ({cause}); pass a local copy with --data PATH") from error
