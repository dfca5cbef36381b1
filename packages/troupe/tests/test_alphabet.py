import re
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from troupe.alphabet import Alphabet


@given(st.text("aB猫 .1\n"), st.integers(1, 5))
def test_letters_are_the_same_in_pieces_of_any_size(text, piece):
    with patch("troupe.alphabet.PIECE", piece):
        alphabet = Alphabet.fit(text, "letters")
        assert alphabet.decode(alphabet.encode(text).ids.tolist()) == re.sub("[ .1\n]+", " ", text.lower())
