import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import UserError
from troupe.alphabet import as_texts, fit_alphabet, restore


def round_trip(text, kind, fitted_to=None):
    alphabet = restore(fit_alphabet(fitted_to or text, kind).stored())
    return alphabet.decode(alphabet.encode(text).ids.tolist())


@given(st.text("aB猫 .1\n"), st.integers(1, 5))
def test_letters_are_the_same_in_pieces_of_any_size(text, piece):
    with patch("troupe.alphabet.PIECE", piece):
        assert round_trip(text, "letters") == re.sub("[ .1\n]+", " ", text.lower())


@given(st.text(), st.sampled_from(["chars", "bytes"]))
def test_every_character_counts(text, kind):
    assert round_trip(text, kind) == text
    assert fit_alphabet(text, kind).encode(text).characters == len(text)


@given(st.lists(st.integers(-(2**40), 2**40), min_size=1) | st.binary(min_size=1))
def test_integers_and_bytes_come_back(text):
    assert round_trip(text, "chars") == text


def test_letters_keep_their_accents():
    assert round_trip("Été 2020: déjà", "letters", "L'Été, déjà!") == "été déjà"


def test_many_characters_become_bytes():
    chinese = "".join(map(chr, range(0x4E00, 0x5000)))
    symbols = fit_alphabet(chinese, "chars").encode(chinese)
    assert (symbols.characters, len(symbols)) == (512, 1536)


@pytest.mark.parametrize("text", [" C4 G5 C4 \n C4 _ \n", "C4 G5\tC4\nC4 _"])
def test_every_line_of_tokens_has_an_end(text):
    alphabet = fit_alphabet(text, "tokens")
    assert alphabet.codes == ("C4", "\n", "G5", "_")
    assert alphabet.encode(text).ids.tolist() == [0, 2, 0, 1, 0, 3, 1]
    assert alphabet.encode_prompt("C4 G5").tolist() == [0, 2]
    with pytest.raises(UserError, match="'C5' is not in"):
        alphabet.encode_prompt("C4 C5")


def test_what_was_never_seen_is_the_unknown():
    assert fit_alphabet("aab", "chars").encode("b!猫").ids.tolist() == [1, 2, 2]
    assert fit_alphabet([7, 7, 3], "chars").encode([3, 1, 5, 9, 7]).ids.tolist() == [1, 2, 2, 2, 0]


def test_one_text_is_told_from_several():
    assert as_texts(["ab", "c"]) == as_texts(np.array(["ab", "c"])) == ["ab", "c"]
    assert as_texts(list("abc")) == ["abc"]
    assert [len(as_texts(given)) for given in ([1, 2], np.arange(4), [[1], [2, 3]], np.ones((3, 5), int))] == [
        1,
        1,
        2,
        3,
    ]
    for wrong in ([0.5, 1.5], ["ab", b"c"], None):
        with pytest.raises(UserError):
            as_texts(wrong)


@pytest.mark.parametrize(
    ("text", "kind", "line_end"),
    [
        ("a a a\n", "chars", 2),
        ("a a a\n", "bytes", 2),
        ("a a a\n", "tokens", 1),
        ("a a a\n", "letters", None),
        (b"aa\n", "chars", 1),
        ([10, 3], "chars", None),
    ],
)
def test_the_line_end(text, kind, line_end):
    assert fit_alphabet(text, kind).line_end == line_end
