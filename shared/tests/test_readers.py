import csv
import gzip
import io
import json
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.data import readers
from shared.data.text import Text
from shared.errors import UserError

STORIES = ['Zoë said, "hi; there".\nThen she left.', "小猫在家, 睡觉。", "The end, at last"]
documents = st.lists(st.text('ab é中,;"|\t\n', min_size=1).map(readers.clean).filter(bool), min_size=1, max_size=5)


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
    "one.csv": lambda docs: table([("text",), *((d,) for d in docs)]),
}
SAVINGS = {
    "clean": lambda name, text: (name, text.encode()),
    "bom": lambda name, text: (name, text.encode("utf-8-sig")),
    "crlf": lambda name, text: (name, text.replace("\r\n", "\n").replace("\n", "\r\n").encode()),
    "decomposed": lambda name, text: (name, unicodedata.normalize("NFD", text).encode()),
    "no-break spaces": lambda name, text: (name, text.replace("at last", "at\xa0last").encode()),
    "blank lines": lambda name, text: (name, ("\n" + text.replace("\n", "\n\n")).encode()),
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
    assert list(readers.documents(tmp_path / file)) == STORIES


@given(documents, st.sampled_from(list(FORMATS)))
def test_any_documents_come_back(docs, name):
    assert list(readers.read_stream(io.BytesIO(FORMATS[name](docs).encode()), name, None, "utf-8")) == docs


@given(
    st.lists(st.sampled_from(["ab", "e\u0301", "\u1112\u1161", " ", "\r\n", "中", "<|endoftext|>"])), st.integers(2, 9)
)
def test_small_blocks_change_nothing(parts, block):
    def read():
        return list(
            Text.of(readers.read_stream(io.BytesIO("".join(parts).encode()), "a.txt", None, "utf-8")).documents()
        )

    whole = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readers, "BLOCK", block)
        assert read() == whole


def test_unquoted_prose_keeps_its_commas(tmp_path):
    (tmp_path / "a.csv").write_text('text\nOne, two; three\nShe said, "Hi".\n')
    assert list(readers.documents(tmp_path / "a.csv")) == ["One, two; three", 'She said, "Hi".']


def test_folder_is_sorted_without_hidden_files(tmp_path):
    (tmp_path / ".git").mkdir()
    for name in ("b.txt", "a.txt", ".c.txt", ".git/d.txt", "e.png"):
        (tmp_path / name).write_text(name)
    pq.write_table(pa.table({"n": [1, 2], "prose": ["x", None]}), tmp_path / "c.parquet")
    assert list(readers.documents(tmp_path)) == ["a.txt", "b.txt", "x"]


def test_column_and_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("title,plot\nx,café\n".encode("cp1252"))
    assert list(readers.documents(tmp_path / "a.csv", "Plot", "cp1252")) == ["café"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "café".encode("cp1252"), "a.txt is not utf-8 text.*--encoding"),
        ("a.txt", b"ab\0cd", "binary"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b'{"text": "a"}\n{"other": "b"}\n', "line 2 has no field 'text'"),
        ("a.csv", b"title,plot\na,b\n", "--column with one of 'title', 'plot'"),
        ("a.csv", b"id,text\n1,a, b\n", "line 2 .*more fields"),
        ("a.csv", b'text\n"Hi," she said.\n', "line 2 is not valid CSV"),
        ("a.txt.gz", b"nonsense", "cannot be read"),
        ("a.parquet", b"nonsense", "cannot be read"),
    ],
)
def test_bad_files_are_named(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        list(readers.documents(tmp_path / name))
