"""No held-out text is trained on: not through copies, an earlier run, or a second way of splitting."""

import io
import json
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared import corpus
from shared.corpus import CorpusSettings
from shared.data import overlap, splits
from shared.data.text import Text
from shared.errors import UserError
from shared.runs.folder import Run

STORIES = list(corpus.read("sample").head(200_000).documents())[:-1]
BOOK = "\n".join(STORIES)


def saved(path, stories):
    path.write_text("".join(json.dumps({"text": story}) + "\n" for story in stories))
    return str(path)


def leaked(held_out, trained):
    """The share of a text's stretches of 200 characters that stand in another, found the slow way."""
    stretches = [text[at : at + 200] for text in held_out.documents() for at in range(0, len(text) - 200, 100)]
    return sum(stretch in trained for stretch in stretches) / len(stretches)


def run_on(folder, settings, parent=None):
    text = corpus.load(settings, parent=parent)
    with Run.start("count", settings, text.facts, folder) as run:
        text.keep_in(run.folder)
    return text


def test_a_file_and_its_copy_are_the_file(tmp_path):
    alone = corpus.load(CorpusSettings(data=saved(tmp_path / "a.jsonl", STORIES)))
    saved(tmp_path / "b.jsonl", STORIES[::-1])
    both = corpus.load(CorpusSettings(data=str(tmp_path)))
    assert both.digest == alone.digest and f"Dropped {len(STORIES)} repeated documents." in both.notes


@pytest.mark.parametrize("text", [BOOK * 2, BOOK * 12, BOOK + BOOK.replace(" garden", " yard")], ids=range(3))
def test_copies_inside_a_document_do_not_cross_splits(text, tmp_path):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    found = corpus.load(CorpusSettings(data=str(tmp_path / "a.txt")))
    assert max(leaked(part, found.train.read()) for part in (found.val, found.test)) < 0.05
    assert found.train.chars > 0.85 * len(BOOK)


def test_given_held_out_text_stays_whole_and_leaves_training(tmp_path):
    (tmp_path / "book.txt").write_text(BOOK, "utf-8")
    val = saved(tmp_path / "val.jsonl", STORIES[50:90])
    for data in (str(tmp_path / "book.txt"), saved(tmp_path / "all.jsonl", STORIES)):
        found = corpus.load(CorpusSettings(data=data, val_data=val))
        assert list(found.val.documents()) == STORIES[50:90] and leaked(found.val, found.train.read()) < 0.02


def test_short_documents_may_recur(tmp_path):
    notes = ["C4", "G5", "C4", "E4"] * 200
    found = corpus.load(CorpusSettings(data=saved(tmp_path / "a.jsonl", notes)))
    assert list(found.train.documents()) == notes[:720]


def test_what_any_ancestor_trained_on_is_not_held_out(tmp_path):
    first = run_on(tmp_path / "first", CorpusSettings(data=saved(tmp_path / "a.jsonl", STORIES[::2])))
    (tmp_path / "a.jsonl").unlink()
    run_on(tmp_path / "second", CorpusSettings(data=saved(tmp_path / "b.jsonl", STORIES[1:40:2])), tmp_path / "first")
    settings = CorpusSettings(data=saved(tmp_path / "c.jsonl", STORIES[::-1][:-60]))
    assert leaked(corpus.load(settings).test, first.train.read()) > 0.3
    third = run_on(tmp_path / "third", settings, tmp_path / "second")
    assert leaked(third.val, first.train.read()) == leaked(third.test, first.train.read()) == 0
    shutil.rmtree(tmp_path / "second")
    assert corpus.load(settings, tmp_path / "third", tmp_path / "second").digest == third.digest


def test_a_runs_own_corpus_is_tested_on_its_own_split_wherever_it_lies(tmp_path):
    val, test = saved(tmp_path / "v.jsonl", STORIES[:20]), saved(tmp_path / "t.jsonl", STORIES[20:40])
    own = run_on(
        tmp_path / "run", CorpusSettings(data=saved(tmp_path / "a.jsonl", STORIES[40:]), val_data=val, test_data=test)
    )
    assert corpus.to_test([tmp_path / "run"]).digest == own.digest
    moved = (tmp_path / "a.jsonl").rename(tmp_path / "moved.jsonl")
    assert corpus.to_test([tmp_path / "run"], CorpusSettings(data=str(moved))).digest == own.digest
    (tmp_path / "part.txt").write_text("\n".join(STORIES[40:200]), "utf-8")
    with pytest.raises(UserError, match=r"was trained on the held-out text of part\.txt"):
        corpus.to_test([tmp_path / "run"], CorpusSettings(data=str(tmp_path / "part.txt")))


def test_piped_text_is_kept_with_its_run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(BOOK.encode()))))
    settings = corpus.located(CorpusSettings(data="-"))
    piped = run_on(tmp_path / "run", settings)
    assert piped.train.read() == BOOK[: piped.train.chars]
    assert corpus.load(settings, tmp_path / "run").digest == corpus.to_test([tmp_path / "run"]).digest == piped.digest
    assert corpus.load(settings, tmp_path / "run").facts == piped.facts


def test_a_run_of_format_1_reads_as_it_did(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.md").write_text("It was not read.")
    for name in ("in/test.txt", "in/train.txt"):
        (tmp_path / name).write_text("a verse\n\nand another\n" * 100)
    settings = CorpusSettings(data=str(tmp_path / "in"))
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1, "command": "count"}))
    old = corpus.load(replace(settings, train_chars=3000), tmp_path)
    assert old.train.read() == ("a verse\nand another\n" * 200)[:3000]


@given(st.integers(0, 5000), st.integers(2000, 9000), st.text("aé中\0", max_size=9))
def test_a_copy_is_found_however_it_is_cut(start, length, before):
    source = BOOK[:20_000].replace("o", "ö")
    copy = Text.of([before + source[start : start + length]])
    assert splits.unseen(copy, overlap.fingerprints(Text.of([source]))).chars < 600
    assert splits.unseen(copy, overlap.fingerprints(Text.of([source.upper()]))) == copy
