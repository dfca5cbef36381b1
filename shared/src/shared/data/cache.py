"""Fetched text, kept in the user's cache as far as runs have needed it."""

from collections.abc import Callable, Iterator

import msgspec
from filelock import FileLock

from shared.data.account import Account
from shared.data.text import Text, write_documents
from shared.reports import display
from shared.runs.files import atomic, cache_folder, remove_partial, write_json

ALL = 10**15
"""More characters than any corpus has."""


def cached(name: str, chars: int, documents: Callable[[Account], Iterator[str]], account: Account) -> Text:
    """Return the first `chars` characters of a source, fetching its `documents` only if the cache has fewer.

    A cached file's suffix is the number of characters that were asked for.
    """
    folder = cache_folder("corpora")
    account_path = folder / f"{name}.json"
    with FileLock(folder / f"{name}.lock"):
        have = {int(path.suffix[1:]): path for path in folder.glob(f"{name}.[0-9]*")}
        if chars > max(have, default=0):
            remove_partial(folder, name)
            fetched = Account()
            with atomic(folder / f"{name}.{chars}") as file, display.Progress(f"fetching {name}") as bar:

                def shown() -> Iterator[str]:
                    for document in documents(fetched):
                        yield document
                        bar.update(file.tell() / chars, f"{file.tell() / 1e6:.0f} MB")

                write_documents(shown(), file, chars)
                write_json(account_path, fetched)
            for shorter in have.values():
                shorter.unlink()
            have = {chars: folder / f"{name}.{chars}"}
        if account_path.exists():
            account.add(msgspec.json.decode(account_path.read_bytes(), type=Account))
        with have[max(have)].open("rb") as stored:
            return Text.open(stored).head(chars)
