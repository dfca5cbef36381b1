"""Users' words: the entries of a word list, however it is laid out, and the words that a corpus uses."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

from babbling_baby.settings import Settings
from babbling_baby.worlds.words import tables
from babbling_baby.worlds.words.tables import has_letter, most
from shared import corpus
from shared.data import formats
from shared.data.account import Account
from shared.data.cleaning import normalise
from shared.data.symbols import code_points, commonest, is_letter
from shared.errors import UserError

LONGEST_WORD = 60
"""In bytes. A word and the one before it then fit the pupil's 128 positions."""
JOINERS = "\u200c\u200d"
"""They are not letters, but stand inside words in Persian and in Indic scripts."""
MOST_WORDS_IN_A_NAME = 3
FEWEST_WORDS_IN_A_RUN = 6
"""Typical lines of at most the first are names, and of at least the second are runs of words. Between, we ask."""

OTHER_FORMATS = {*formats.RECORDS, *formats.OFFICE_FORMATS, ".zip", ".tar", ".tgz"} - {".csv", ".tsv"}
"""These are left to the reader of corpora."""
COMMENT = re.compile(r"#(\s|#|!|$)|;;;|//|sep=.$")
HUNSPELL_ENTRY = re.compile(r"(?P<word>(\\/|[^/\t])+?)(/\S*)?(\t.*| +\w\w:.*)?")
HUNSPELL_FLAGS = re.compile(r"[^/\s]+/[A-Z\d][A-Za-z\d,]*")
ARPABET = "(A[AEHOWXY]|E[HRY]|I[HXY]|O[WY]|U[HW])[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ]"
PRONUNCIATION = re.compile(rf"(?P<word>\S+?)(\(\d+\))?(\s+[\d.]+)*(\s+({ARPABET}))+(\s+#.*)?")


def read_list(settings: Settings, notes: list[str]) -> list[str]:
    """The distinct entries of --words, in lower case and in order. `notes` gains how the file was understood."""
    path = Path(settings.words or "")
    lines = _lines(path, settings, notes)
    found, layout = _entries(lines, path, settings)
    entries = [entry for entry in dict.fromkeys(map(str.lower, found)) if has_letter(entry)]
    kept = [entry for entry in entries if len(entry.encode()) <= LONGEST_WORD]
    remark = f"; {len(entries) - len(kept):,} over {LONGEST_WORD} bytes left out" if kept != entries else ""
    if kept:
        notes.append(f"Read {path.name} as {layout}: {len(kept):,} entries, from {kept[0]!r} to {kept[-1]!r}{remark}.")
    return kept


def _lines(path: Path, settings: Settings, notes: list[str]) -> list[str]:
    """The lines that hold something. A list's layout shows only in its raw text, so a table is not parsed yet."""
    if not path.is_file() or formats.format_of(path.name) in OTHER_FORMATS:
        account = Account()
        text = corpus.read(str(path), settings.column, settings.encoding, account).read()
        notes += account.sentences()
    else:
        options = formats.Options(encoding=settings.encoding)
        with path.open("rb") as file, formats.blamed_on(path.name, options.encoding):
            text = normalise(formats.decompressed(file, path.name).read().decode(options.encoding))
            if "\0" in text:
                raise UnicodeError
    return [line for line in text.split("\n") if line.strip() and not COMMENT.match(line)]


def _entries(lines: list[str], path: Path, settings: Settings) -> tuple[list[str], str]:
    """The entries, and the name of the layout that they were found in."""
    stripped = [line.strip() for line in lines]
    if most(stripped, PRONUNCIATION.fullmatch):
        return _headwords(stripped, PRONUNCIATION.fullmatch), "a pronouncing dictionary"
    counted = bool(lines) and stripped[0].isdigit()
    if most(stripped, HUNSPELL_FLAGS.fullmatch) or (counted and (".dic" in path.suffixes or "/" in "".join(lines))):
        entries = [line.rstrip() for line in lines if not line.startswith("\t")]  # a tab opens a comment
        words = _headwords(entries, HUNSPELL_ENTRY.fullmatch)
        return [word.replace("\\/", "/") for word in words], "a Hunspell dictionary"

    if table := tables.word_column(lines, path, settings):
        cells, layout = table
        return (_split(cells) if settings.entries == "words" else [" ".join(cell.split()) for cell in cells]), layout
    if settings.entries == "lines":
        return [" ".join(line.split()) for line in lines], "an entry to a line"
    pieces = "\n".join(stripped).replace(",", "\n").replace(";", "\n").replace("\t", "\n").split("\n")
    if settings.entries == "auto" and " " in "".join(pieces) and _are_names(pieces, path):
        return [" ".join(piece.split()) for piece in pieces], "entries with spaces (--entries words splits them)"
    return _split(pieces), "words"


def _headwords(lines: list[str], match: Callable[[str], re.Match[str] | None]) -> list[str]:
    return [found["word"].strip() if (found := match(line)) else line.split()[0] for line in lines]


def _split(pieces: list[str]) -> list[str]:
    return " ".join(pieces).split()


def _are_names(pieces: list[str], path: Path) -> bool:
    """Whether the spaces in a list stand inside its entries, as in `New York`, and not between them."""
    sizes = [len(piece.split()) for piece in pieces if piece.strip()]
    if max(sizes) == 1:
        return False
    typical = median(sizes)
    if typical <= MOST_WORDS_IN_A_NAME or typical >= FEWEST_WORDS_IN_A_RUN:
        return typical <= MOST_WORDS_IN_A_NAME
    example = next(piece for piece in pieces if len(piece.split()) >= typical)
    raise UserError(f"{path.name}: pass --entries lines if {example[:60]!r} is one entry, or else --entries words")


def words_used(pieces: Iterable[str]) -> list[str]:
    """The runs of letters in a text that comes in pieces, in lower case, the commonest first."""
    counts: Counter[str] = Counter()
    open_run = ""
    for piece in map(str.lower, pieces):
        present = map(chr, commonest([code_points(piece)]))
        spaces = {ord(char): " " for char in present if not is_letter(char) and char not in JOINERS}
        whole, _, open_run = (open_run + piece.translate(spaces)).rpartition(" ")
        counts.update(whole.split())
        open_run = open_run[: LONGEST_WORD + 1]  # too long already, and an unbroken text must not pile up here
    counts.update(open_run.split())
    return [word for word, _ in counts.most_common() if len(word.encode()) <= LONGEST_WORD and has_letter(word)]
