"""The public corpora that --data knows by name: where each lives, and what it needs mended."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch

from shared.data import hub
from shared.data.account import Account
from shared.data.cache import ALL, cached
from shared.data.folders import Split
from shared.data.formats import Options
from shared.data.text import Text
from shared.runs.files import cache_folder

TEXT8_URL = "https://mattmahoney.net/dc/text8.zip"
TEXT8_SHA256 = "a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232"
TINYSTORIES = ("roneneldan/TinyStories", "f54c09fd23315a6f9c86f9dc80f725de7d8f9c64")
TINYSTORIES_ZH = ("adam89/TinyStoriesChinese", "main")
FINEWEB_EDU = ("HuggingFaceFW/fineweb-edu", "87f09149ef4734204d70ed1d046ddc9ca3f2b8f9")
MOJIBAKE = re.compile("â€.?|[ÂÃ][\xa0-\xbf]")


@dataclass(frozen=True)
class Request:
    """What is wanted of a named corpus."""

    chars: int
    """Characters of training text."""
    account: Account
    edition: str = "-2"
    """Ends the names of cached files, so that text cleaned in different ways is kept apart."""
    tidy: Callable[[str], str] = str
    """A last step of cleaning for each document."""

    def cached(self, name: str, chars: int, documents: Callable[[Account], Iterator[str]]) -> Text:
        return cached(name + self.edition, chars, documents, self.account)

    def documents(self, source: tuple[str, str], pattern: str, column: str, account: Account) -> Iterator[str]:
        """Yield the documents in those files of a hub data set whose names fit a pattern."""
        from huggingface_hub import HfApi

        repository, revision = source
        api, folder = HfApi(), pattern.rpartition("/")[0] or None
        commit = api.dataset_info(repository, revision=revision, timeout=hub.TIMEOUT).sha
        listed = api.list_repo_tree(repository, folder, revision=commit, repo_type="dataset")
        names = sorted(file.path for file in listed if fnmatch(file.path, pattern))
        if not names:
            raise OSError(f"{repository} has no file {pattern}")
        urls = [f"datasets/{repository}@{commit}/{name}" for name in names]
        return map(self.tidy, hub.documents(urls, Options(column, account=account)))


def text8(request: Request) -> dict[Split, Text]:
    """Its standard split is 90/5/5 by characters, as any one text's is."""

    def whole(account: Account) -> Iterator[str]:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        download = pooch.HTTPDownloader(timeout=hub.TIMEOUT, progressbar=True)
        folder = cache_folder("corpora")
        path = pooch.retrieve(TEXT8_URL, f"sha256:{TEXT8_SHA256}", "archive.zip", folder, downloader=download)
        account.used.append("text8.zip")
        with zipfile.ZipFile(path) as archive:
            yield archive.read("text8").decode()
        (folder / "archive.zip").unlink()

    return {"train": cached("text8", ALL, whole, request.account)}


def tinystories(request: Request) -> dict[Split, Text]:
    """Its validation stories are halved into validation and test text. Many are in its training files too."""

    def stories(split: str, account: Account) -> Iterator[str]:
        found = request.documents(TINYSTORIES, f"data/{split}-*.parquet", "text", account)
        return (MOJIBAKE.sub(_repair, story) for story in found)

    held_out = request.cached("tinystories-validation", ALL, lambda account: stories("validation", account))
    seen = set(held_out.documents())

    def unseen(account: Account) -> Iterator[str]:
        return (story for story in stories("train", account) if story not in seen)

    val, test = held_out.cut(0.5)
    return {"train": request.cached("tinystories-train", request.chars, unseen), "val": val, "test": test}


def _repair(found: re.Match[str]) -> str:
    """Undo the reading of UTF-8 as cp1252."""
    with suppress(UnicodeError):
        return found[0].encode("cp1252").decode()
    return re.sub("â€\x9d?", "”", found[0])  # its last byte has no place in cp1252, and is often lost


def tinystories_zh(request: Request) -> dict[Split, Text]:
    def stories(account: Account) -> Iterator[str]:
        return request.documents(TINYSTORIES_ZH, "TinyStories_all_data_zh.tar.gz", "story_zh", account)

    return {"train": request.cached("tinystories-zh", round(request.chars / 0.9), stories)}


def fineweb_edu(request: Request) -> dict[Split, Text]:
    def pages(account: Account) -> Iterator[str]:
        return request.documents(FINEWEB_EDU, "sample/10BT/*.parquet", "text", account)

    return {"train": request.cached("fineweb-edu", round(request.chars / 0.9), pages)}


CORPORA = {"text8": text8, "tinystories": tinystories, "tinystories-zh": tinystories_zh, "fineweb-edu": fineweb_edu}
BENCHMARKS = {"text8"}
"""These are split as everyone else splits them, repeats and all, so that scores can be compared."""
