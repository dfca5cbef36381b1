import csv
import gzip
import io
import json
import tarfile
import tracemalloc
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from shared import corpus
from shared.data import cleaning, formats
from shared.data.account import Account
from shared.data.text import Text
from shared.errors import UserError

STORIES = ['Zoë said, "hi; there".\nThen she left.', "小猫在家, 睡觉。", "The end, at last"]
documents = st.lists(st.text('ab é中,;"|\t\n', min_size=1).map(cleaning.clean).filter(bool), min_size=1, max_size=5)


def read(path, *options, **more):
    return list(corpus.read(str(path), *options, **more).documents())


def streamed(name, text, columns=None):
    data = text if isinstance(text, bytes) else text.encode()
    found = formats.documents(io.BufferedReader(io.BytesIO(data)), name, formats.Options(columns))
    return list(Text.of(found).documents())


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def tarred(name, data):
    out, member = io.BytesIO(), tarfile.TarInfo(f"./{name}")
    member.size = len(data)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def table(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("__MACOSX/._in", b"\0")
        archive.writestr(data[0], data[1])
    return out.getvalue()


FORMATS = {
    "a.txt": lambda docs: "".join(f"{d}\n<|endoftext|>\n" for d in docs),
    "a.jsonl": lambda docs: "".join(json.dumps({"id": 1, "Text": d}, ensure_ascii=False) + "\n" for d in docs),
    "a.csv": lambda docs: table([("id", "TEXT"), *enumerate(docs)]),
    "titled.csv": lambda docs: table([("My stories, 2020", ""), (), ("id", "text"), *enumerate(docs)], ";"),
    "a.tsv": lambda docs: table([("text", "id"), *((d, 1) for d in docs)], "\t"),
    "list.json": lambda docs: json.dumps([{"story": d} for d in docs], indent=1, ensure_ascii=False),
    "wrapped.json": lambda docs: json.dumps({"version": 1, "data": docs}, ensure_ascii=False),
    "lines.json": lambda docs: "".join(json.dumps({"text": d}, ensure_ascii=False) + "\n" for d in docs),
    "one.csv": lambda docs: table([("text",), *((d,) for d in docs)]),
}
SAVINGS = {
    "clean": lambda name, text: (name, text.encode()),
    "bom": lambda name, text: (name, text.encode("utf-8-sig")),
    "crlf": lambda name, text: (name, text.replace("\r\n", "\n").replace("\n", "\r\n").encode()),
    "decomposed": lambda name, text: (name, unicodedata.normalize("NFD", text).encode()),
    "no-break spaces": lambda name, text: (name, text.replace("at last", "at\xa0last").encode()),
    "blank lines at the ends": lambda name, text: (name, f"\n{text}\n\n".encode()),
    "zstd": lambda name, text: (name + ".zst", pa.compress(text.encode(), "zstd", asbytes=True)),
    "tar": lambda name, text: ("a.tar.gz", tarred(name, text.encode())),
    "no final newline": lambda name, text: (name, text.rstrip("\r\n").encode()),
    "upper case": lambda name, text: ("我 的 " + name.upper(), text.encode()),
    "gzip": lambda name, text: (name + ".gz", gzip.compress(text.encode())),
    "zip": lambda name, text: ("a.zip", zipped((name, text))),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_same_documents_however_saved(name, saving, tmp_path):
    file, data = SAVINGS[saving](name, FORMATS[name](STORIES))
    (tmp_path / file).write_bytes(data)
    assert read(tmp_path / file) == STORIES


@given(documents, st.sampled_from(list(FORMATS)))
def test_any_documents_come_back(docs, name):
    assume(name != "a.tsv" or not any("\t" in d and "\n" in d for d in docs))  # it can pass for two unquoted rows
    assert streamed(name, FORMATS[name](docs)) == docs


@given(
    st.lists(st.sampled_from(["ab", "e\u0301", "\u1112\u1161", " ", "\r\n", "中", "<|endoftext|>"])), st.integers(2, 9)
)
def test_small_blocks_change_nothing(parts, block):
    whole = streamed("a.txt", "".join(parts) * 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cleaning, "BLOCK", block)
        assert streamed("a.txt", "".join(parts) * 4) == whole


@pytest.mark.parametrize("filler", ["e", " ", "\u0301"])
def test_an_unbroken_file_is_not_held_whole(filler, tmp_path, monkeypatch):
    monkeypatch.setattr(cleaning, "BLOCK", 50_000)
    (tmp_path / "a.txt").write_text(f"1{filler * 3_000_000}2", "utf-8")
    tracemalloc.start()
    text = corpus.read(str(tmp_path / "a.txt"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.chars == 3_000_002 and peak < 1_500_000


def test_blank_lines_and_tabs_are_text():
    assert streamed("a.go", "\nfunc a() {\r\n\treturn\r\n}\r\n\r\n\r\nend\n") == ["func a() {\n\treturn\n}\n\n\nend"]


TURNS = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": [{"type": "text", "text": "Me."}]}]


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"id": "chat_1", "messages": TURNS}, None),
        ({"id": "chat_1", "conversations": [{"from": "a", "value": "Who?"}, {"from": "b", "value": "Me."}]}, None),
        ({"chat_id": "chat_1", "dialogue": ["Who?", "Me."]}, None),
        (TURNS, None),
        ({"output": "Me.", "input": "", "instruction": "Who?"}, None),
        ({"b": "Me.", "a": "Who?", "c": "No."}, ("a", "b")),
        ({"b": "Me.", "a": "Who?", "c": "No."}, "A,B"),
        ({"pair": {"en": "Who?\nMe.", "de": "Wer?"}}, "pair.en"),
    ],
)
def test_chats_and_instructions_give_their_turns(row, columns, tmp_path):
    assert streamed("a.jsonl", lines(row, row), columns) == ["Who?\nMe."] * 2


def test_chats_in_parquet(tmp_path):
    rows = [{"id": "chat_1", "messages": [TURNS[0]] * 2, "picture": b"\0"}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == ["Who?\nWho?"]


def test_rows_with_no_text_are_counted(tmp_path):
    (tmp_path / "a.jsonl").write_text(lines({"source": "web"}, {"source": "web", "text": "a"}, {"content": "b"}))
    account = Account()
    assert read(tmp_path / "a.jsonl", account=account) == ["a", "b"]
    assert account.sentences() == ["Read 1 file (a.jsonl), field 'text'.", "Skipped 1 row with no text."]


@pytest.mark.parametrize(
    "cells", [['"Stay.', "No.", 'Please."'], ['"Go," he said.', "No."], ['"Go."', "No."], ["No."] * 300 + ['"A', 'B"']]
)
def test_a_quote_in_an_unquoted_tsv_is_text(cells):
    assert streamed("a.tsv", "id\tsentence\tvotes\n" + "".join(f"7\t{cell}\t2\n" for cell in cells)) == cells


@pytest.mark.parametrize(
    ("text", "columns", "documents"),
    [
        ('posts\n"One, two\nthree."\nFour, five, six.\n', None, ["One, two\nthree.", "Four, five, six."]),
        ("posts\nOne, two.\nThree, four.\n", None, ["One, two.", "Three, four."]),
        ("It has no header.\nNone, at all.\n", None, ["It has no header.", "None, at all."]),
        ("name,count\nash,9\nelm,8\nstory,7\n", None, ["ash", "elm", "story"]),
        ("name\nash\nelm\nstory\noak\n", None, ["ash", "elm", "story", "oak"]),
        ('n, post, score\n1, "One, two.", 1e-3\n2, Three., n/a\n3, Four., 2\n', None, ["One, two.", "Three.", "Four."]),
        ("ash,9\nelm,8\n", None, ["ash", "elm"]),
        (",post\n0,One.\n1,Two.\n", None, ["One.", "Two."]),
        ("1\teng\tOne.\n2\teng\tTwo.\n", "3", ["One.", "Two."]),
        ("day,level\n1,0.5\n2,0.25\n", "level", ["0.5", "0.25"]),
    ],
)
def test_tables_whose_column_has_no_usual_name(text, columns, documents):
    assert streamed("a.csv", text, columns) == documents


def test_input_with_no_name_may_be_json():
    assert streamed("standard input", lines({"text": "a"}, {"text": "b"})) == ["a", "b"]
    assert streamed("standard input", "{a} b") == ["{a} b"]


def test_unquoted_prose_keeps_its_commas(tmp_path):
    (tmp_path / "a.csv").write_text('text\nOne, two; three\nShe said, "Hi".\n')
    assert read(tmp_path / "a.csv") == ["One, two; three", 'She said, "Hi".']


def test_column_and_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("title,plot\nx,café\n".encode("cp1252"))
    assert read(tmp_path / "a.csv", "Plot", "cp1252") == ["café"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "café".encode("cp1252"), "a.txt is not utf-8 text.*--encoding"),
        ("a.txt", b"ab\0cd", "binary"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b'{"source": "a"}\n' * 300 + b'{"text": "b"}\n', "'text' only in its later rows"),
        ("a.jsonl", b'{"id": "a", "n": 1}\n', "no obvious text column"),
        ("a.json", b'[{"text": "a"}, {', "not valid JSON"),
        ("a.csv", "text\na".encode("utf-16"), "--encoding .such as utf-16"),
        ("a.pdf", b"%PDF-1.4", "save it as .txt"),
        ("a.zst", b"nonsense", "cannot be read"),
        ("a.tar", b"nonsense", "cannot be read"),
        ("a.csv", b"title,plot\na,b\n", "--column with one or more of 'title', 'plot'"),
        ("a.csv", b"id,text\n1,a, b\n", "line 2 .*more fields"),
        ("a.csv", b'text\n"Hi," she said.\n', "line 2 is not valid CSV"),
        ("a.txt.gz", b"nonsense", "cannot be read"),
        ("a.parquet", b"nonsense", "cannot be read"),
    ],
)
def test_bad_files_are_named(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)
