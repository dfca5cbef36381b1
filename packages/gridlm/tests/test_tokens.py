"""Vocabularies, and grids as text and pictures."""

import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import gridlm
from gridlm.training import vocabularies
from gridlm.viewer.text import cell_labels
from shared import corpus
from shared.data.text import Text
from shared.errors import UserError

FITTED = gridlm.Settings(vocabulary=300)
BPE = vocabularies.choose(FITTED, corpus.read("sample").head(20_000))
BYTES = gridlm.Bytes()
SPACED = "a  b   c \n\nd\n e\n\n\n f \t g's 12 ,  猫\n猫 \x85h"
SPACED_BPE = vocabularies.choose(FITTED, Text.of([SPACED] * 3))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_survives_bytes_and_bpe(text):
    assert all(vocabulary.decode(vocabulary.encode(text)) == text for vocabulary in (BPE, BYTES))


@given(st.lists(st.sampled_from([*SPACED, "  ", "the"])).map("".join))
def test_encoding_by_words_equals_encoding_the_whole(text):
    assert SPACED_BPE.encode(text).tolist() == SPACED_BPE.tokenizer.encode(text).ids


def test_forgetting_words_changes_nothing(monkeypatch):
    wanted = BPE.encode(SPACED).tolist()
    monkeypatch.setattr("gridlm.tokens.MOST_REMEMBERED", 0)
    assert BPE.encode(SPACED).tolist() == wanted and BPE.decode(BPE.encode("a")) == "a" and list(BPE._words) == ["a"]


def test_characters_outside_the_vocabulary():
    vocabulary = gridlm.Characters("猫狗")
    assert vocabulary.encode("狗鱼").tolist() == [1, vocabulary.unknown]
    with pytest.raises(UserError, match="'鱼' is not in"):
        vocabulary.encode_prompt("狗鱼")


def from_folder(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return vocabularies.choose(replace(FITTED, tokenizer="gpt2", tokenizer_folder=str(folder)), None)


def test_a_tokenizer_from_a_folder_ends_documents_with_its_own_token(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_str(BPE.source)
    tokenizer.add_special_tokens(["<|endoftext|>"])
    vocabulary = from_folder(tokenizer, tmp_path)
    assert vocabulary.encode("a\0b")[1] == 300 and vocabulary.decode(vocabulary.encode("a\0b")) == "a<|endoftext|>b"


def test_a_roberta_tokenizer_adds_nothing_to_the_text(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_str(BPE.source)
    tokenizer.add_special_tokens(["<s>", "</s>", "<pad>"])
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 301), ("<s>", 300))
    tokenizer.pre_tokenizer.add_prefix_space = True
    tokenizer.enable_padding(pad_id=302)
    tokenizer.enable_truncation(3)
    text = "Once upon a time\nthere was an extraordinary dog."
    assert from_folder(tokenizer, tmp_path).encode(text).tolist() == BPE.encode(text).tolist()


def test_fitting_never_meets_a_long_word():
    """A merge is quadratic in the word's length. On one repeated letter, the longest token is the longest word."""
    vocabulary = vocabularies.choose(FITTED, Text.of(["e" * 100_000]))
    assert max(map(len, vocabulary.pieces)) == vocabularies.LONGEST_WORD
    assert vocabulary.decode(vocabulary.encode("e" * 1000)) == "e" * 1000


FIT_ON_DNA = """
import os, signal, threading
import numpy as np
import gridlm
from gridlm.training import vocabularies
from shared.data.text import Text

def join(thread, real=threading.Thread.join):
    try:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        real(thread)
    finally:
        threading.Thread.join = real

dna = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), 20_000_000).tobytes().decode()
text = Text.of([dna])
threading.Thread.join = join
vocabularies.choose(gridlm.Settings(vocabulary=60_000), text)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send a process its own Ctrl-C")
def test_ctrl_c_stops_a_fit():
    done = subprocess.run([sys.executable, "-c", FIT_ON_DNA], capture_output=True, text=True)
    assert done.returncode == -signal.SIGINT and "fitting.join()" in done.stderr


def test_control_characters_are_shown_and_not_sent():
    vocabulary = gridlm.Characters("猫狗\n\x1b")
    assert gridlm.as_text(np.array([[0, 2], [3, 1]]), vocabulary) == "猫¶\n␛狗"


@pytest.mark.parametrize("text", ["a\tb\tc", "می\u200cخواهم", "नमस्ते क्\u200dष", "小猫，你好。", "a\u00a0b\u3000c"])
def test_valid_text_comes_out_as_itself_wherever_rows_break(text):
    for vocabulary in (BYTES, BPE, gridlm.Characters("".join(set(text)))):
        tokens = vocabulary.encode(text)
        assert gridlm.as_text(tokens[None], vocabulary) == text
        assert gridlm.as_text(tokens[:, None], vocabulary).replace("\n", "") == text
        assert "".join(cell_labels(tokens, vocabulary)) == text


@given(st.lists(st.integers(0, 256), min_size=12, max_size=12))
def test_a_byte_model_writes_only_whole_characters(tokens):
    cells = np.array(tokens).reshape(3, 4)
    assert "\ufffd" not in gridlm.as_text(cells, BYTES) + "".join(cell_labels(cells, BYTES))


@pytest.mark.parametrize("pair", ["猫狗", "कख", "شی"])
def test_pictures_tell_characters_apart(pair):
    for vocabulary in (BYTES, gridlm.Characters(pair)):
        one, other = (np.asarray(gridlm.Painter(vocabulary).picture(vocabulary.encode(char)[None])) for char in pair)
        assert (one != other).sum() > 10  # two empty boxes would be the same
