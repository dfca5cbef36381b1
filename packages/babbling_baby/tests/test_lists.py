"""Word lists as people keep them."""

import gzip
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babbling_baby import Settings
from babbling_baby.worlds.words.lists import read_list, words_used
from babbling_baby.worlds.words.world import Words
from shared.errors import UserError

TREES = "alder birch cedar elm fir hazel larch maple oak rowan".split()
PLACES = [f"{side} {tree}" for side, tree in zip(["north", "old", "st. mary's"] * 4, TREES, strict=False)]


def lines(pattern, entries=TREES):
    return "".join(pattern.format(entry, count=90 - at, rank=at + 1) + "\n" for at, entry in enumerate(entries))


@pytest.fixture
def read(tmp_path):
    def entries(name, text, notes=None, **settings):
        data = text.encode(settings.get("encoding", "utf-8"))
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_list(Settings(words=str(tmp_path / name), **settings), [] if notes is None else notes)

    return entries


LAYOUTS = {
    "plain.txt": "\ufeff# trees\r\n" + lines("{}\r").title() + "\r\nOAK",
    "one-line.txt": " ".join(TREES),
    "commas.txt": ", ".join(TREES[:5]) + ";\n" + ",".join(TREES[5:]),
    "one-row.csv": ",".join(TREES),
    "hunspell.dic": "10\n\tA comment\n"
    + lines("{}/MS", TREES[:4])
    + "fir po:noun\n"
    + lines("{}/12,7\tst:x", TREES[5:]),
    "few-flags.dic": "10\nalder/nS\n" + lines("{}", TREES[1:]),
    "cmudict.txt": ";;; a comment\n" + lines("{}  AO1 L D ER0").upper() + "OAK(1)  OW1 K # a remark\n",
    "sphinx.dic": lines("{} B ER CH") + "elm(2) EH L M\n",
    "counts.txt": "word count\n" + lines("{} {count}") + "TOTAL 855\n",
    "thousands.txt": lines("{} {count},000"),
    "uniq.txt": lines("   {count} {}") + "  855 total\n",
    "numbered.txt": "My trees\n" + lines("{rank}. {}"),
    "bullets.md": "# Trees\n" + lines("- {}"),
    "ranked.csv": "rank,word,part,count\n" + lines("{rank},{},noun,{count}") + ",Total,,855\n",
    "titled.csv": "Trees of the park;\n;\nspecies;share\n" + lines("{};0,{count}") + "Grand total;8,55\nFrom a survey;",
    "years.csv": "Name,2020,2021\n" + lines('"{}",{count},"1,2{count}"'),
    "gaps.csv": 'word,count,note\nalder,NA,"two\nlines"\n' + lines("{},{count},", TREES[1:]),
    "no-header.csv": lines("{},F,{count}"),
    "one-column.csv": "Word\n" + lines("{}"),
    "glosses.tsv": lines('{0}\ta "kind of {0}'),
    "tags.txt": lines("{}\tNOUN"),
    "packed.csv.gz": "word,count\n" + lines("{},{count}"),
    "rows.jsonl": lines('{{"word": "{}", "count": {count}}}'),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_its_words(name, read):
    assert read(name, LAYOUTS[name]) == TREES


def test_total_and_name_are_words_where_they_stand_as_words(read):
    words = ["name", "total", *TREES, "sum"]
    for name, pattern in (("a.txt", "{}"), ("a.txt", "{} {count}"), ("a.csv", "{},{count}"), ("a.csv", "{rank},{}")):
        assert read(name, lines(pattern, words)) == words


@pytest.mark.parametrize(("name", "pattern"), [("a.txt", "{}"), ("a.txt", "{} {count}"), ("a.csv", "{},{count}")])
def test_an_entry_may_have_several_words(name, pattern, read):
    assert read(name, lines(pattern, PLACES)) == PLACES
    assert set(read(name, lines(pattern, PLACES), entries="words")) == {*TREES, "north", "old", "st.", "mary's"}


def test_such_entries_end_at_a_line_end_and_are_verified_whole():
    world = Words(Settings(words="a list"), PLACES)
    scores = world.score([b"north alder\n", b"north birch\n"], None)
    assert world.end == b"\n" and scores["percent_listed"] == scores["percent_dict"] == 0.5


def test_what_is_ambiguous_is_asked(read):
    with pytest.raises(UserError, match=r"--entries lines if 'a b c alder' is one entry"):
        read("a.txt", lines("a b c {}"))
    assert read("a.txt", lines("a b c {}"), entries="lines")[0] == "a b c alder"
    pairs = "english,latin\n" + lines("{0},{0}us")
    with pytest.raises(UserError, match="name one with --column"):
        read("a.csv", pairs)
    with pytest.raises(UserError, match="no column 'greek'"):
        read("a.csv", pairs, column="greek")
    assert read("a.csv", pairs, column="Latin") == [tree + "us" for tree in TREES]


def test_long_entries_are_left_out_and_counted(read):
    notes = []
    assert read("a.txt", lines("{}", [*TREES, "я" * 31, "x" * 61]), notes) == TREES
    assert notes == ["Read a.txt as words: 10 entries, from 'alder' to 'rowan'; 2 over 60 bytes left out."]


def test_an_encoding_is_named(read, tmp_path):
    assert read("a.txt", lines("{}"), encoding="utf-16") == TREES
    with pytest.raises(UserError, match="--encoding"):
        read_list(Settings(words=str(tmp_path / "a.txt")), [])


@given(st.lists(st.text("abéя猫'-", min_size=1).filter(lambda word: word.strip("'-") and len(word) < 20), unique=True))
def test_any_words_come_back_from_a_frequency_list(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(f"{word} 7\n" for word in words), "utf-8")
    assert read_list(Settings(words=str(path)), []) == words


@given(st.text("aAbéя猫 ,1'\n", max_size=200), st.integers(1, 50))
def test_a_corpus_gives_the_same_words_wherever_it_is_cut(text, size):
    runs = Counter(re.findall(r"[^\W\d]+", text.lower()))
    expected = [word for word, _ in runs.most_common() if len(word.encode()) <= 60]
    assert words_used(text[start : start + size] for start in range(0, len(text), size)) == expected


def test_a_joiner_stays_inside_its_word():
    assert words_used(["من می\u200cروم."]) == ["من", "می\u200cروم"]
    scores = Words(Settings(words="a list"), ["می\u200cروم"]).score(["می\u200cروم ".encode()], None)
    assert scores["percent_dict"] == scores["percent_printable"] == 1
