"""Link Grammar, a parser of English that knows nothing of our own grammar, called through its C library."""

import ctypes
import ctypes.util
import re
import shutil
import threading
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from shared.errors import UserError, require

INSTALL = "install it with `apt install link-grammar`, `dnf install link-grammar` or `brew install link-grammar`"
PLAIN_WORD = re.compile(r"""["]?(?P<stem>[A-Za-z]+?)(n't|'[a-z]{1,2}|(-[a-z]+)+)?[,;:.?!]?["]?""")
"""Nothing else reaches the parser, which is lenient with stray symbols: reward would find that out."""
PLAINER = str.maketrans("‘’“”_", "''\"\" ")
"""Curly quotes become straight, and the `have_to` of transcripts becomes two words."""
GUESSED = re.compile(rb"\[[?!~&]")
"""The parser's marks on a word that it does not know, or knows only by its shape."""
LINKAGES_TRIED = 100
SIGNATURES: dict[str, tuple[Any, ...]] = {  # what each function returns, and then what it takes
    "lg_error_set_handler": (c_void_p, c_void_p, c_void_p),
    "lg_error_clearall": (c_int,),
    "dictionary_create_lang": (c_void_p, c_char_p),
    "dictionary_lookup_list": (c_void_p, c_void_p, c_char_p),
    "free_lookup_list": (None, c_void_p, c_void_p),
    "parse_options_create": (c_void_p,),
    "parse_options_set_verbosity": (None, c_void_p, c_int),
    "parse_options_set_max_null_count": (None, c_void_p, c_int),
    "parse_options_set_spell_guess": (None, c_void_p, c_int),
    "parse_options_set_linkage_limit": (None, c_void_p, c_int),
    "parse_options_set_repeatable_rand": (None, c_void_p, c_bool),
    "sentence_create": (c_void_p, c_char_p, c_void_p),
    "sentence_parse": (c_int, c_void_p, c_void_p),
    "sentence_delete": (None, c_void_p),
    "linkage_create": (c_void_p, c_size_t, c_void_p, c_void_p),
    "linkage_get_num_words": (c_size_t, c_void_p),
    "linkage_get_word": (c_char_p, c_void_p, c_size_t),
    "linkage_delete": (None, c_void_p),
}


def library_path() -> str | None:
    """Where the library is: beside its command, as Homebrew and conda put it, or else where the system looks."""
    if command := shutil.which("link-parser"):
        for path in sorted(Path(command).resolve().parents[1].glob("lib/liblink-grammar.*[0-9b]")):
            return str(path)
    return ctypes.util.find_library("link-grammar")


@cache
def english() -> "LinkGrammar":
    path = library_path()
    if not path:
        raise UserError(f"these teachers' sentences are verified by Link Grammar, which is missing: {INSTALL}")
    return LinkGrammar(ctypes.CDLL(path))


class LinkGrammar:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._c = library
        for name, (returned, *taken) in SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = returned, taken
        library.lg_error_set_handler(None, None)  # its remarks are queued, and not printed
        self._dictionary = library.dictionary_create_lang(b"en")
        require(self._dictionary, f"Link Grammar has no English dictionary: {INSTALL}")

        self._options = library.parse_options_create()
        library.parse_options_set_verbosity(self._options, 0)
        library.parse_options_set_max_null_count(self._options, 0)
        library.parse_options_set_spell_guess(self._options, 0)
        library.parse_options_set_linkage_limit(self._options, LINKAGES_TRIED)
        library.parse_options_set_repeatable_rand(self._options, True)
        self._lock = threading.Lock()  # a parse writes to its options
        self._knows = lru_cache(maxsize=1 << 16)(self._look_up)
        self._parses = lru_cache(maxsize=1 << 17)(self._parse)

    def accepts(self, text: str) -> bool:
        """Whether the text has a complete linkage, in which no word is left out, unknown or guessed."""
        text = text.translate(PLAINER)
        return self.knows(text) and self._parses(text)

    def links(self, text: str) -> bool:
        """Whether the text has a complete linkage, though the parser may have had to guess at some words."""
        text = text.translate(PLAINER)
        return text.isascii() and text.isprintable() and self._parses(text, may_guess=True)

    def knows(self, word: str) -> bool:
        return all(map(self._knows, word.translate(PLAINER).split(" ")))

    def _look_up(self, word: str) -> bool:
        """Most of a young pupil's emissions fail here, at a hundredth of the cost of a parse."""
        if not (plain := PLAIN_WORD.fullmatch(word)):
            return False
        whole = word.strip('",;:.?!')
        for spelling in {form for text in (plain["stem"], whole, word) for form in (text, text.lower())}:
            if entries := self._c.dictionary_lookup_list(self._dictionary, spelling.encode()):
                self._c.free_lookup_list(self._dictionary, entries)
                return True
        return False

    def _parse(self, text: str, may_guess: bool = False) -> bool:
        c = self._c
        with self._lock:
            c.lg_error_set_handler(None, None)  # it is kept for each thread
            sentence = c.sentence_create(text.encode(), self._dictionary)
            try:
                valid = c.sentence_parse(sentence, self._options)
                return any(may_guess or self._guesses_nothing(sentence, number) for number in range(valid))
            finally:
                c.sentence_delete(sentence)
                c.lg_error_clearall()

    def _guesses_nothing(self, sentence: int, number: int) -> bool:
        c = self._c
        if not (linkage := c.linkage_create(number, sentence, self._options)):
            return False
        words = [c.linkage_get_word(linkage, place) for place in range(c.linkage_get_num_words(linkage))]
        c.linkage_delete(linkage)
        return not any(map(GUESSED.search, words))
