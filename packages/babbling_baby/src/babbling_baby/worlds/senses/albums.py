"""Named pictures or sounds: finding them in a folder or archive, reading their names, and holding some out."""

import hashlib
import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from babbling_baby.worlds.senses.pictures import DIGITS
from shared.data import folders
from shared.data.account import Account, counted
from shared.data.folders import SPLIT_WORDS, File, Split
from shared.errors import require

MOST_FILES = 200_000
MOST_NAMES = 1000
LONGEST_NAME = 40
"""In bytes."""
HELD_OUT: dict[Split, float] = {"test": 0.2, "val": 0.1}
"""The share of each name's items in a split that no folder is named for."""
FEWEST_TO_SPLIT = 3
MOST_LISTED = 10
HOW_TO_NAME = "put each in a folder of its name, or start its file name with that, as in cat_01"


class Items(NamedTuple):
    grids: np.ndarray
    """[count, rows, columns, channels], from 0 to 255."""
    names: list[str]


Album = dict[Split, Items]


class Found(NamedTuple):
    album: Album
    notes: list[str]
    """Sentences for the user on how it was read."""
    digest: str = ""
    """A hash of the files themselves, since another machine may round a pixel otherwise."""


def plain_name(text: str) -> str:
    """A name in lower case, as one line. A numeral under 10 is spelled out, so that it meets the default digits."""
    visible = "".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
    name = " ".join(unicodedata.normalize("NFC", visible.lower()).split())
    return DIGITS[int(name)] if re.fullmatch("0*[0-9]", name) else name


def read(source: str, noun: str, suffixes: Sequence[str], reader: Callable[[Path, str], np.ndarray]) -> Found:
    """Read a folder or archive. `reader` makes a grid from a file's path, and is given its name for errors."""
    path, account = Path(source), Account()
    require(path.exists(), f"{path}: no such file or folder")
    with tempfile.TemporaryDirectory() as scratch:
        files = []
        for file in folders.files_in(path, Path(scratch), account):
            if file.name.lower().endswith(tuple(suffixes)):
                files.append(file)
            else:
                account.skipped[file.name] = f"not a {noun} of a known format"
        require(files, f"{path} holds no {noun}s: their names end in {', '.join(suffixes)}")
        require(len(files) <= MOST_FILES, f"{path} has {len(files):,} {noun}s, and at most {MOST_FILES:,} are read")
        named, by = _named(files, account)
        names = list(named.values())
        _check(names, f"the {noun}s of {path}, named by {by},")
        grids = np.stack([reader(file.path, file.name) for file in named])
        digest = hashlib.sha256()
        for file, name in named.items():
            digest.update(f"{name} {_split_of(file)}".encode() + file.path.read_bytes())

    album = split(grids, names, [_split_of(file) for file in named])
    held_out = all(items.names for items in album.values())
    require(held_out, f"{path} has too few different {noun}s of any one name to hold some out: {HOW_TO_NAME}")
    require(len(names_of(album)) > 1, f"the {noun}s of {path} that are for training all have one name")
    copies = len(names) - sum(len(items.names) for items in album.values())
    notes = [f"Read {counted(len(names), noun)}, named by {by}. {described(album)}", *account.sentences()]
    if copies:
        notes.append(f"Left out {counted(copies, noun)} that repeated another.")
    return Found(album, notes, digest.hexdigest())


def names_of(album: Album) -> list[str]:
    """The names that are taught, in order, with those of digits first."""
    taught = set(album["train"].names)
    return [name for name in DIGITS if name in taught] + sorted(taught - set(DIGITS))


def listed(names: list[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def described(album: Album) -> str:
    taught, validation, test = (len(album[part].names) for part in ("train", "val", "test"))
    sizes = f"{taught:,} are taught, {validation:,} are for validation and {test:,} are for the test."
    return f"{sizes} The names are {listed(names_of(album))}."


def _named(files: list[File], account: Account) -> tuple[dict[File, str], str]:
    """Each file's name, which is its outermost folder that tells files apart, or else the start of its own name."""
    places = [[part for part in _folders(file) if part.lower() not in SPLIT_WORDS] for file in files]
    while all(place and place[0] == places[0][0] for place in places):
        places = [place[1:] for place in places]
    if 2 * sum(map(bool, places)) <= len(files):
        return {file: plain_name(_start(file)) for file in files}, "the starts of their file names"
    named = {}
    for file, place in zip(files, places, strict=True):
        if place:
            named[file] = plain_name(place[0])
        else:
            account.skipped[file.name] = "not in the folder of a name"
    return named, "their folders"


def _folders(file: File) -> tuple[str, ...]:
    """The folders that a file lies in, of which an archive is one."""
    return tuple(re.sub(r"(?i)\.(zip|tgz|tar(\.\w+)?)$", "", part) for part in PurePosixPath(file.name).parts[:-1])


def _start(file: File) -> str:
    """`cat` of cat_1.png, cat.1.png, Cat (1).png or cat1.png, and `7` of 7_theo_1.wav."""
    first = re.split(r"[\s_.(-]", PurePosixPath(file.name).stem.lstrip("_- ("))[0]
    return re.sub(r"(?<=\D)\d+$", "", first)


def _split_of(file: File) -> Split | None:
    return next((SPLIT_WORDS[part.lower()] for part in _folders(file) if part.lower() in SPLIT_WORDS), None)


def _check(names: list[str], whose: str) -> None:
    counts = Counter(names)
    require(len(counts) > 1, f"{whose} are all called {names[0]!r}, and two names are needed: {HOW_TO_NAME}")
    require(len(counts) <= MOST_NAMES, f"{whose} have {len(counts):,} names, and the most is {MOST_NAMES:,}")
    require(max(counts.values()) >= FEWEST_TO_SPLIT, f"{whose} have under {FEWEST_TO_SPLIT} to a name: {HOW_TO_NAME}")
    for name in counts:
        fits = 0 < len(name.encode()) <= LONGEST_NAME
        require(fits, f"{whose} include {name!r}, and a name has 1 to {LONGEST_NAME} bytes")


def split(grids: np.ndarray, names: list[str], given: Sequence[Split | None]) -> Album:
    """Keep the splits that are given, and make the others from each name's taught items. No seed changes them.

    An item that repeats another is left out, so that nothing held out is also taught.
    """
    if "train" not in given and None not in given:
        given = [None] * len(names)
    places: dict[Split, list[int]] = {"train": [], "val": [], "test": []}
    taught: dict[str, list[int]] = defaultdict(list)
    seen = set()
    for place in sorted(range(len(names)), key=lambda place: given[place] in HELD_OUT):
        if (item := (names[place], grids[place].tobytes())) not in seen:
            seen.add(item)
            part = given[place] or "train"
            (taught[names[place]] if part == "train" else places[part]).append(place)

    missing = [part for part in HELD_OUT if not places[part]]
    rng = np.random.default_rng(0)
    for name in sorted(taught):
        own = rng.permutation(taught[name]).tolist()
        for part in missing if len(own) >= FEWEST_TO_SPLIT else []:
            places[part] += [own.pop() for _ in range(max(1, round(HELD_OUT[part] * len(taught[name]))))]
        places["train"] += own
    mixed = {part: rng.permutation(np.array(chosen, int)) for part, chosen in places.items()}
    return {part: Items(grids[chosen], [names[place] for place in chosen]) for part, chosen in mixed.items()}
