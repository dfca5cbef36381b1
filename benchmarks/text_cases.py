"""Reading, tokenising and n-gram baselines; checkpoints, plots and reports."""

import base64
import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import os
import re
import shutil
import tarfile
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import tokenizers
from measure import Job, case, documents, new_place, peer, place, text, text_file

from gridlm import tokens
from gridlm.settings import Settings
from gridlm.training.vocabularies import FITTED_ON, choose
from shared import corpus
from shared.data.ngrams import NGrams
from shared.reports import plots, report
from shared.reports.display import Table
from shared.runs.snapshot import Snapshot
from troupe.alphabet import fit_alphabet

SIZES = 10**6, 10**8, "chars"


def saved(suffix: str, chars: int) -> Path:
    path, rows = new_place().with_suffix(suffix), documents(chars)
    if suffix == ".parquet":
        pq.write_table(pa.table({"text": list(rows)}), path)
    elif suffix == ".gz":
        path.write_bytes(gzip.compress(text_file(chars).read_bytes(), 1))
    elif suffix == ".bz2":
        path.write_bytes(bz2.compress(text_file(chars).read_bytes()))
    elif suffix == ".xz":
        path.write_bytes(lzma.compress(text_file(chars).read_bytes(), preset=1))
    elif suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(text_file(chars), "a.txt")
    elif suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(rows)])
    elif suffix == ".jsonl":
        path.write_text("".join(json.dumps({"text": row}) + "\n" for row in rows))
    elif suffix == ".json":
        chats = [{"messages": [{"role": "user", "content": row}]} for row in rows]
        path.write_text(json.dumps({"data": chats}))
    elif suffix == ".arrow":
        feather.write_feather(pa.table({"text": list(rows)}), path, "uncompressed")
    elif suffix == ".zst":
        with pa.output_stream(path) as file:
            file.write(text_file(chars).read_bytes())
    elif suffix == ".tar.gz":
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            archive.add(text_file(chars), "a.txt")
    elif suffix == ".d":
        path.mkdir()
        for number, row in enumerate(rows):
            (path / f"{number}.md").write_text(row, "utf-8")
    return text_file(chars) if suffix == ".txt" else path


LIBRARIES = {
    ".txt": ("read_text", lambda path: path.read_text("utf-8")),
    ".gz": ("gzip", lambda path: gzip.decompress(path.read_bytes()).decode()),
    ".bz2": ("bz2", lambda path: bz2.decompress(path.read_bytes()).decode()),
    ".xz": ("lzma", lambda path: lzma.decompress(path.read_bytes()).decode()),
    ".zip": ("zipfile", lambda path: zipfile.ZipFile(path).read("a.txt").decode()),
    ".jsonl": ("json", lambda path: [json.loads(line)["text"] for line in path.open()]),
    ".csv": ("csv", lambda path: [row[1] for row in csv.reader(path.open(encoding="utf-8"))]),
    ".parquet": ("pyarrow", lambda path: pq.read_table(path)["text"].to_pylist()),
    ".json": ("json", lambda path: json.loads(path.read_bytes())),
    ".arrow": ("pyarrow", lambda path: feather.read_table(path)["text"].to_pylist()),
    ".zst": ("pyarrow", lambda path: pa.input_stream(path).read().decode()),
    ".tar.gz": ("tarfile", lambda path: tarfile.open(path).extractfile("a.txt").read().decode()),  # noqa: SIM115
    ".d": ("read_text", lambda path: [file.read_text("utf-8") for file in sorted(path.iterdir())]),
}
NAMES = {".json": ".json of chats", ".d": "a folder of short files"}


def reading(suffix: str, chars: int) -> Job:
    """Read, clean, split and hash."""
    path, (name, alone) = saved(suffix, chars), LIBRARIES[suffix]
    settings = corpus.CorpusSettings(data=str(path), train_chars=chars)
    return Job(lambda: corpus.load(settings).digest, f"{name} alone", peer(lambda: alone(path)))


for suffix in LIBRARIES:
    case(f"read {NAMES.get(suffix, suffix)}", *SIZES)(partial(reading, suffix))


@case("fit a BPE", *SIZES)
def fitting(chars: int) -> Job:
    source, fitted = text(chars), list(documents(min(chars, FITTED_ON)))
    alone = tokenizers.ByteLevelBPETokenizer().train_from_iterator
    theirs = peer(lambda: alone(fitted, Settings.vocabulary, show_progress=False))
    return Job(lambda: choose(Settings(), source), "tokenizers alone, on the same 20M at most", theirs)


def tokenising(kind: str, chars: int) -> Job:
    source, part = text(chars), list(documents(min(chars, 10**7)))
    bpe = choose(Settings(), text(10**6)).source

    def ours() -> None:
        shutil.rmtree(place("cache"), ignore_errors=True)
        (tokens.stored(kind, bpe) if kind == "bpe" else choose(Settings(tokenizer=kind), source)).stream(source)

    against, theirs = {
        "bpe": ("tokenizers alone", lambda: tokenizers.Tokenizer.from_str(bpe).encode_batch_fast(part)),
        "chars": ("Counter alone", lambda: Counter("".join(part))),
        "bytes": (
            "NumPy, to a file",
            lambda: np.frombuffer("".join(part).encode(), "u1").astype("u2").tofile(new_place()),
        ),
    }[kind]
    return Job(ours, against, peer(theirs, max(1, chars / 10**7)))


for kind in ("bpe", "chars", "bytes"):
    case(f"tokenise: {kind}", *SIZES)(partial(tokenising, kind))


@case("tokenise: letters", 200_000, 20_000_000, "chars")
def letters(chars: int) -> Job:
    source = text(chars).read()
    theirs = peer(lambda: re.sub(r"[\W\d_]+", " ", source.lower()))
    return Job(lambda: fit_alphabet(source, "letters").encode(source), "one regular expression", theirs)


@case("Kneser-Ney, order 7", 200_000, 20_000_000, "chars")
def baselines(chars: int) -> Job:
    source = text(chars).read()
    alphabet, keys = fit_alphabet(source, "letters"), np.random.default_rng(0).integers(2**40, size=chars)
    ids = alphabet.encode(source).ids
    theirs = peer(lambda: np.sort(keys), 7)
    return Job(lambda: NGrams(ids, len(alphabet), 7).kneser_ney(ids[: chars // 20]), "a sort for each order", theirs)


@case("save and open a checkpoint", 20, 200, "MB")
def checkpoint(megabytes: int) -> Job:
    snapshot, path = Snapshot({str(i): np.ones(megabytes * 5000, np.float32) for i in range(50)}), new_place()

    def alone() -> None:
        with path.open("wb") as file:
            file.writelines(snapshot.arrays.values())
            os.fsync(file.fileno())
        path.read_bytes()

    return Job(lambda: (snapshot.save(path), Snapshot.load(path)), "write, fsync and read", peer(alone))


@case("plot", 500, 50_000, "points")
def plot(points: int) -> Job:
    from matplotlib.figure import Figure

    line, path = np.random.default_rng(0).normal(size=points).cumsum(), new_place()

    def ours() -> None:
        with plots.figure(path) as axes:
            axes.plot(line)

    def alone() -> None:
        Figure((7.5, 4.6)).subplots().plot(line)[0].figure.savefig(path, format="png", dpi=120)

    return Job(ours, "matplotlib alone", peer(alone))


@case("report", 20, 200, "rows and 100 kB pictures")
def reporting(rows: int) -> Job:
    (folder := new_place()).mkdir()
    config = {"command": "babble", "settings": {"seed": 0}, "versions": {}, "corpus": "", "device": ""}
    (folder / "config.json").write_text(json.dumps(config))
    pictures = {f"{number}.png": "" for number in range(rows)}
    for name in pictures:
        (folder / name).write_bytes(os.urandom(100_000))
    table = Table("", list("abcdef"), [[0.5] * 6] * rows)

    def alone() -> None:
        (folder / "alone").write_bytes(b"".join(base64.b64encode((folder / name).read_bytes()) for name in pictures))

    def ours() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            report.publish(folder, [table], pictures)

    return Job(ours, "base64 to a file", peer(alone))
