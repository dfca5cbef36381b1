"""Any data set on the Hugging Face hub, named as OWNER/NAME or OWNER/NAME:CONFIG.

`datasets` reads the data set's card, and says which files make each split. The files are then streamed through
the same readers as local ones, because leaving one of its own streams early can hang the process at exit.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from shared.data import folders, formats
from shared.data.account import Account
from shared.data.cache import cached
from shared.data.folders import Split
from shared.data.formats import Options
from shared.data.text import Text
from shared.errors import UserError, require
from shared.runs.files import cache_folder, write_json

TIMEOUT = 10
HELD_OUT_FETCHED = 1_000_000
"""Of a held-out split, this many characters are fetched, or an eighteenth of the training text if that is more."""


def is_name(data: str) -> bool:
    """Whether --data means a hub data set. A path that exists, or looks like a mistyped one, never does."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", data):
        return False
    a_file = formats.format_of(data) in (".txt", ".md", *formats.RECORDS, *folders.ARCHIVES)
    return not a_file and not Path(data).parent.exists()


def fetch(name: str, chars: int, options: Options) -> dict[Split, Text]:
    """Fetch enough of a data set for `chars` characters of training, in the splits that it has."""
    digest = hashlib.sha256(json.dumps([name, options.columns, options.encoding]).encode()).hexdigest()[:12]
    key = re.sub(r"\W", "-", f"{name}-{digest}")
    listing = cache_folder("corpora") / f"{key}.json"  # it pins the revision, so a stored run meets the same text
    if not listing.exists():
        write_json(listing, _files_by_split(name))

    def read(urls: list[str], account: Account) -> Iterator[str]:
        return documents(urls, replace(options, account=account))

    splits = {}
    for split, urls in json.loads(listing.read_bytes()).items():
        wanted = round(chars / 0.9) if split == "train" else max(chars // 18, HELD_OUT_FETCHED)
        splits[split] = cached(f"{key}-{split}", wanted, partial(read, urls), options.account)
    return splits


def _files_by_split(name: str) -> dict[Split, list[str]]:
    from huggingface_hub import HfApi

    repository, _, config = name.partition(":")
    try:  # asked first, because with no network `datasets` goes on trying for minutes
        revision = HfApi().dataset_info(repository, timeout=TIMEOUT).sha
    except Exception as error:  # the HTTP client's errors share no narrower base
        raise UserError(f"{name}: no such file or folder, and the hub did not give it ({cause(error)})") from error
    import datasets

    datasets.disable_progress_bars()
    try:
        builder = datasets.load_dataset_builder(repository, config or None, revision=revision)
    except ValueError as error:
        problem = " ".join(str(error).partition("Example of usage")[0].split())
        raise UserError(f"{name}: {problem[:300]} (name a config as {repository}:CONFIG)") from error
    splits: dict[Split, list[str]] = {}
    for label, urls in (builder.config.data_files or {}).items():
        splits.setdefault(folders.split_of(str(label)) or "train", []).extend(urls)
    require(splits, f"{name} has no data files")
    return splits if "train" in splits else {"train": [url for urls in splits.values() for url in urls]}


def documents(urls: Iterable[str], options: Options) -> Iterator[str]:
    """Yield the documents of files on the hub. Only the byte ranges that are read get fetched."""
    from huggingface_hub import HfFileSystem

    for url in urls:
        name = url.split("@", 1)[-1].partition("/")[2]
        options.account.used.append(name)
        with HfFileSystem().open(url, "rb") as stream:
            if formats.format_of(name) not in folders.ARCHIVES:
                yield from formats.documents(stream, name, options)
                continue
            for member, opened in folders.members(stream, name):
                if formats.format_of(member) in (".txt", *formats.RECORDS):
                    with tempfile.TemporaryFile() as copy:  # a member of a streamed archive cannot seek
                        shutil.copyfileobj(opened, copy)
                        copy.seek(0)
                        yield from formats.documents(copy, member, options)


def cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:160] or type(error).__name__


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with a download into one line."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the HTTP clients' errors share no narrower base
        raise UserError(f"could not fetch {name} ({cause(error)}); pass a local copy with --data PATH") from error
