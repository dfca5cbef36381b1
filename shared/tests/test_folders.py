"""Which files of a folder are read, and as which split."""

import json
import zipfile

import datasets
import pytest

from shared import corpus
from shared.corpus import CorpusSettings
from shared.data.account import Account
from shared.errors import UserError
from shared.runs.folder import fresh_folder


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(path):
    account = Account()
    return list(corpus.read(str(path), account=account).documents()), account.skipped


def prose(word):
    return " ".join(f"{word} line {number}." for number in range(100))


def load(path, **settings):
    found = corpus.load(CorpusSettings(data=str(path), **settings))
    return found.train.read(), found.val.read(), found.test.read()


def test_prose_and_code_are_read_in_order_and_the_rest_is_counted(tmp_path):
    text = {"LICENSE.txt": "a licence, of some length", "b.md": "# b", "src/Makefile": "c:", "src/d.py": "d = 1"}
    write(tmp_path, text | {".e.txt": "e", ".git/f.txt": "f", "g.png": b"\x89PNG\0", "h.json": '{"a": "b", "c": "d"}'})
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "src/up").symlink_to("..")
    documents, skipped = read(tmp_path)
    assert documents == list(text.values()) and set(skipped) == {"g.png", "h.json", "loop"}


def test_a_link_to_itself_is_named(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UserError, match="loop is a link that leads nowhere"):
        corpus.load(corpus.located(CorpusSettings(data=str(tmp_path / "loop"))))


def test_a_link_gives_the_format_of_a_file_that_has_no_suffix(tmp_path):
    write(tmp_path, {"blob": "n,text\n1,a\n"})
    (tmp_path / "a.csv").symlink_to("blob")
    assert read(corpus.located(CorpusSettings(data=str(tmp_path / "a.csv"))).data)[0] == ["a"]


@pytest.mark.parametrize(
    ("files", "message"), [({"b.txt": b"caf\xe9"}, "b.txt is not utf-8"), ({"b.csv": "x,y\nab,cd\n"}, "--column")]
)
def test_what_is_surely_meant_to_be_read_is_never_skipped(files, message, tmp_path):
    write(tmp_path, {"a.txt": "a", **files})
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_oddlms_own_output_is_left_out(tmp_path):
    config = json.dumps({"format_version": 1, "command": "babble", "settings": {}})
    write(tmp_path, {"a.txt": "a", "old/config.json": config, "runs/gridlm-run-20260101-120000/grown.txt": "b"})
    with fresh_folder("gridlm-run", tmp_path / "shown") as folder:
        write(folder, {"grown.txt": "c"})
    assert read(tmp_path)[0] == ["a"]


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "valid.txt", "test.txt"),
        ("wiki.train.tokens", "wiki.valid.tokens", "wiki.test.tokens"),
        ("train/part-0.txt", "dev/part-0.txt", "Test/part-0.txt"),
        ("my-test-set/tales_train.txt", "my-test-set/tales_val.txt", "my-test-set/tales_test.txt"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_files_named_for_splits_are_the_splits(names, zipped, tmp_path):
    texts = tuple(map(prose, ("first", "second", "third")))
    files = dict(zip(names, texts, strict=True)) | {"README.md": "About it."}
    if zipped:
        with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    else:
        write(tmp_path, files)
    assert load(tmp_path) == texts


def test_a_word_in_a_name_does_not_make_a_split(tmp_path):
    names = ["a.txt", "b.txt", "by-train.txt", "c.txt", "driving-test.txt", "test.py", "train.py", "z.txt"]
    write(tmp_path, {name: prose(f"a {name}") for name in names})
    train = load(tmp_path)[0]
    assert all(name in train for name in names[:-1])


def test_held_out_files_inside_the_folder_are_not_trained_on(tmp_path):
    write(tmp_path, {"a.txt": prose("first"), "check.txt": prose("second"), "test.txt": prose("third")})
    assert load(tmp_path, val_data=str(tmp_path / "check.txt")) == tuple(map(prose, ("first", "second", "third")))


def test_a_saved_data_set_keeps_its_splits(tmp_path):
    rows = {"train": [prose("first")], "validation": [prose("second")], "test": [prose("third")]}
    parts = {split: datasets.Dataset.from_dict({"tale": texts, "n": [1]}) for split, texts in rows.items()}
    datasets.DatasetDict(parts).save_to_disk(tmp_path)
    datasets.load_from_disk(tmp_path).map(lambda row: {"tale": "a cached change"})
    assert load(tmp_path) == tuple(map(prose, ("first", "second", "third")))
