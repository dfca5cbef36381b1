"""The named corpora and any hub data set, fetched by the real clients from a local server that has their layouts."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import HfFileSystem, constants

from shared import corpus
from shared.corpus import CorpusSettings
from shared.data import named
from shared.errors import UserError


class Host(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path, files = unquote(self.path).partition("?")[0], self.server.files
        self.server.asked.append(path)
        name = re.sub(r".*/resolve/\w+/|^/", "", path)
        entries = [{"type": "file", "path": n, "size": len(d), "oid": "0" * 40} for n, d in files.items()]
        status, body = 200, files.get(name)
        if "/paths-info/" in path:
            wanted = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            body = json.dumps([entry for entry in entries if entry["path"] in wanted]).encode()
        elif "/tree/" in path:
            folder = re.sub(r".*/tree/\w+/?", "", path)
            inside = [e for e in entries if e["path"].startswith(folder)]
            folders = {e["path"].rpartition("/")[0] for e in inside} - {folder, ""}
            inside += [{"type": "directory", "path": n, "oid": "0" * 40} for n in folders]
            status, body = 200 if inside else 404, json.dumps(inside).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": "a/b", "sha": "1" * 40, "siblings": [{"rfilename": n} for n in files]}).encode()
        elif body is None:
            status, body = 404, b""
        elif span := re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            status, body = 206, body[int(span[1]) : int(span[2]) + 1]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_POST = do_HEAD = do_GET


@pytest.fixture
def host(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.files, server.asked = {}, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(named, "TEXT8_URL", f"{constants.ENDPOINT}/text8.zip")
    monkeypatch.setenv("ODDLM_CACHE", str(tmp_path))
    HfFileSystem.clear_instance_cache()
    yield server
    server.shutdown()
    server.server_close()


def parquet(texts):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": list(map(str, range(len(texts)))), "text": texts}), out, row_group_size=50)
    return out.getvalue()


def stories(kind, count=400):
    return [f"This is {kind} story number {i}." for i in range(count)]


def load(name, chars=10**6):
    return corpus.load(CorpusSettings(data=name, train_chars=chars))


def test_text8_is_checked_split_and_fetched_once(host, monkeypatch):
    text, out = " abc" * 1000, io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("text8", text)
    host.files["text8.zip"] = out.getvalue()
    with pytest.raises(UserError, match="SHA256"):
        load("text8")
    monkeypatch.setattr(named, "TEXT8_SHA256", hashlib.sha256(out.getvalue()).hexdigest())
    first = load("text8")
    assert (first.train.read(), first.test.read()) == (text[:3600], text[3800:])
    host.files.clear()
    assert load("text8").digest == first.digest


def test_tinystories_is_mended_and_keeps_validation_out_of_training(host):
    held_out = stories("a validation")
    host.files["data/validation-00000-of-00001-ab.parquet"] = parquet(held_out)
    host.files["data/train-00000-of-00004-cd.parquet"] = parquet(["", held_out[3], "â€œItâ€™s a cafÃ©!â€ he said."])
    host.files["data/train-00001-of-00004-ef.parquet"] = parquet(stories("a training"))
    found = load("tinystories")
    assert list(found.train.documents()) == ["“It’s a café!” he said.", *stories("a training")]
    assert [*found.val.documents(), *found.test.documents()] == held_out
    assert any(named.TINYSTORIES[1] in path for path in host.asked)


def test_chinese_stories_come_from_the_archive(host):
    out = io.BytesIO()
    shard = "".join(json.dumps({"story": "no", "story_zh": f"从前有{i}只猫。"}) + "\n" for i in range(400)).encode()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, data in (("all/._data00_zh.jsonl", b"\0\1"), ("all/data00_zh.jsonl", shard)):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    host.files["TinyStories_all_data_zh.tar.gz"] = out.getvalue()
    assert load("tinystories-zh").train.read().startswith("从前有0只猫。\n从前有1只猫。")


def test_fineweb_is_fetched_only_as_far_as_needed(host):
    host.files |= {f"sample/10BT/00{i}_00000.parquet": parquet(stories(i)) for i in range(2)}
    small = load("fineweb-edu", 3000)
    assert not any("001_" in path for path in host.asked)
    assert "This is 1 story" in load("fineweb-edu", 15_000).train.read()
    host.files.clear()
    assert load("fineweb-edu", 3000).digest == small.digest


@pytest.mark.parametrize("name", named.CORPORA)
def test_no_network_says_how_to_pass_a_copy(name, host, tmp_path):
    host.shutdown()
    host.server_close()
    with pytest.raises(UserError, match="--data PATH"):
        load(name)
    assert all(path.suffix == ".lock" for path in (tmp_path / "corpora").iterdir())


CARD = b"""---
configs:
- config_name: tales
  data_files:
  - {split: train, path: tales/first*}
  - {split: validation, path: tales/second*}
- config_name: other
  data_files: other/*
---
"""
SCRIPT = """
from shared import corpus
for name in ("some/set:tales", "some/set:other", "some/set"):
    try:
        found = corpus.load(corpus.located(corpus.CorpusSettings(data=name, train_chars=3000)))
        print(*(next(part.documents()) for part in (found.train, found.val)), found.notes[0], sep="|")
    except ValueError as error:
        print(error)
"""


def test_any_data_set_comes_with_its_own_splits(host, tmp_path):
    """In a process of its own, because `datasets` reads its settings as it is imported."""
    host.files |= {
        "README.md": CARD,
        "tales/first-0.parquet": parquet(stories("a training")),
        "tales/first-1.parquet": b"never read",
        "tales/second.parquet": parquet(stories("a validation")),
        "other/all.parquet": parquet(stories("another")),
    }
    env = os.environ | {"HF_ENDPOINT": constants.ENDPOINT, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    said = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True, text=True)
    tales, other, neither = said.stdout.splitlines()
    assert tales.split("|") == [
        "This is a training story number 0.",
        "This is a validation story number 0.",
        "Read 2 files (tales/first-0.parquet, tales/second.parquet), field 'text'.",
    ]
    assert other.startswith("This is another story number 0.|This is another story number 9")
    assert "tales" in neither and "some/set:CONFIG" in neither


def test_a_mistyped_path_is_not_a_data_set(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts").mkdir()
    for name in ("texts/missing", "missing/a.txt"):
        with pytest.raises(UserError, match="no such file"):
            load(name)
    assert not host.asked
