"""Senses: files as users save them, the codec, what is held out, and a pupil that names and draws."""

import io
import shutil
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from babbling_baby import Settings, cli, load, train
from babbling_baby.worlds.senses import albums, codec, pictures, sounds
from babbling_baby.worlds.senses.codec import PICTURE, Codec
from babbling_baby.worlds.senses.stream import NAME, TAGS
from babbling_baby.worlds.senses.world import Senses
from shared.errors import UserError

COLOURS = {"red": (200, 60, 60), "绿 $x$": (60, 130, 60)}
"""They are equally bright."""
PITCHES = dict(zip(COLOURS, (300, 1500), strict=True))


def tone(hertz, rate=8000, seconds=0.3):
    time = np.arange(round(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * hertz * time * (1 + time)) * np.sin(np.pi * time / seconds)


def corner():
    """A picture that no turn or flip leaves the same."""
    image = Image.new("L", (96, 64), 255)
    ImageDraw.Draw(image).rectangle((0, 0, 59, 15), 0)
    ImageDraw.Draw(image).rectangle((0, 16, 11, 47), 120)
    return image


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # as a phone held upright saves it
    corner().rotate(90, expand=True).save(path, exif=exif, quality=95)


PICTURE_SAVERS = {
    "colour.png": lambda path: corner().convert("RGB").save(path),
    "palette.png": lambda path: corner().convert("P").save(path),
    "16-bit.png": lambda path: Image.fromarray(np.asarray(corner()).astype(np.uint16) * 257).save(path),
    "transparent.png": lambda path: Image.merge("LA", [Image.new("L", (96, 64)), ImageOps.invert(corner())]).save(path),
    "large.JPG": lambda path: corner().resize((1920, 1280), Image.Resampling.NEAREST).save(path),
    "cmyk.jpeg": lambda path: corner().convert("CMYK").save(path, quality=95),
    "phone.jpg": turned,
    "really-a-jpeg.png": lambda path: corner().save(path, "JPEG", quality=95),
    "web.webp": lambda path: corner().save(path, lossless=True),
}


@pytest.mark.parametrize("name", PICTURE_SAVERS)
def test_a_picture_reads_alike_however_it_was_saved(name, tmp_path):
    PICTURE_SAVERS[name](tmp_path / name)
    expected = np.asarray(corner()).reshape(8, 8, 8, 12).mean((1, 3))[..., None]
    assert np.abs(pictures.read(tmp_path / name, name, 8) - expected).max() <= 4


def test_a_drawn_digit_is_framed_whatever_its_ink_and_margins(tmp_path):
    grids = []
    for size, left, ink, paper in [((120, 120), 30, "black", "white"), ((500, 300), 333, "yellow", "navy")]:
        image = Image.new("RGB", size, paper)
        ImageDraw.Draw(image).line([(left, 10), (left + 50, 10), (left + 15, 100)], ink, 5)
        image.save(tmp_path / "7.png")
        grids.append(pictures.read(tmp_path / "7.png", "7.png", 8, as_digit=True))
    digits, names = pictures.digits(8)
    assert [names[place] for place in codec.nearest(np.stack(grids), digits)[0]] == ["seven"] * 2
    assert np.abs(np.subtract(*grids, dtype=int)).mean() < 10


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "change"),
    [
        ("cd.wav", 44100, "PCM_16", lambda wave: np.stack([wave, wave], 1)),
        ("left-only.WAV", 48000, "PCM_24", lambda wave: np.stack([wave, 0 * wave], 1)),
        ("quiet.wav", 16000, "FLOAT", lambda wave: wave / 1000),
        ("offset.wav", 22050, "PCM_32", lambda wave: wave + 0.2),
        ("pauses.wav", 8000, "PCM_16", lambda wave: np.pad(wave, (8000, 3000))),
        (
            "room.wav",
            8000,
            "PCM_16",
            lambda wave: np.pad(wave, 8000) + np.random.default_rng(0).normal(0, 0.005, 18400),
        ),
        ("click.wav", 8000, "PCM_16", lambda wave: np.concatenate([[0.9, -0.9] * 3 + [0.9] * 9, np.zeros(4000), wave])),
        ("8-bit.wav", 11025, "PCM_U8", np.asarray),
        ("telephone.wav", 8000, "ULAW", np.asarray),
        ("lossless.flac", 96000, "PCM_16", np.asarray),
    ],
)
def test_a_sound_reads_alike_however_it_was_saved(name, rate, subtype, change, tmp_path):
    soundfile.write(tmp_path / name, change(tone(700, rate)), rate, subtype)
    found = sounds.read(tmp_path / name, name).astype(int)
    assert (
        np.abs(found - sounds.spectrogram(tone(700))).mean() < 8 < np.abs(found - sounds.spectrogram(tone(850))).mean()
    )


def test_a_steady_sound_is_not_taken_for_a_background():
    hum = np.sin(2 * np.pi * 500 * np.arange(8000) / 8000)
    assert sounds.spectrogram(hum)[2:-2].max(1).min() > 240


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


PNG = saved(lambda stream: corner().save(stream, "PNG"))
WAV = saved(lambda stream: soundfile.write(stream, tone(500), 8000, format="WAV"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", b"", "not a picture"),
        ("a.png", PNG[: len(PNG) // 2], "cannot be read"),
        ("a.wav", b"words", "cannot be read as a sound"),
        ("a.wav", WAV[:44], "silent"),
        ("a.wav", saved(lambda stream: soundfile.write(stream, np.ones(6100), 100, format="WAV")), "over 60 seconds"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name} .*{message}"):
        sounds.read(tmp_path / name, name) if name == "a.wav" else pictures.read(tmp_path / name, name, 8)


@given(st.integers(0, 60), st.integers(0, 255))
def test_a_damaged_header_is_read_or_refused(tmp_path, place, byte):
    for content, read in ((PNG, lambda *file: pictures.read(*file, 8)), (WAV, sounds.read)):
        (tmp_path / "file").write_bytes(content[:place] + bytes([byte]) + content[place + 1 :])
        try:
            assert read(tmp_path / "file", "file").shape in ((8, 8, 3), (32, 16, 1))
        except UserError as error:
            assert str(error).startswith("file ")


def album_of(folder, files, archive=False):
    """Read a folder of files that are all different, and whose grids say which they are."""
    for number, name in enumerate(files):
        (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "in" / name).write_bytes(bytes([number]))
    source = shutil.make_archive(folder / "all", "gztar", folder, "in") if archive else str(folder / "in")
    return albums.read(source, "picture", pictures.SUFFIXES, lambda path, _: np.frombuffer(path.read_bytes(), np.uint8))


@pytest.mark.parametrize(
    "layout",
    ["{name}/{n}.png", "set/{name}/more/IMG_{n}.PNG", "{name}_x_{n}.png", "{name}.{n}.jpg", "{name} ({n}).png"],
)
@pytest.mark.parametrize("archive", [False, True])
def test_names_come_from_folders_or_the_starts_of_file_names(layout, archive, tmp_path):
    written = [unicodedata.normalize("NFD", "Café"), "7"]
    files = [layout.format(name=name, n=n) for name in written for n in range(10)]
    album, notes, _ = album_of(tmp_path, [*files, "Thumbs.db", ".DS_Store", "__MACOSX/._a.png"], archive)
    assert {part: len(items.names) for part, items in album.items()} == {"train": 14, "val": 2, "test": 4}
    for grids, names in album.values():
        assert names == ["café" if number < 10 else "seven" for (number,) in grids]
    assert "Thumbs.db" in notes[1]


def test_folders_named_for_splits_are_kept(tmp_path):
    files = [f"{part}/{name}{n}.png" for part in ("Test", "train") for name in ("cat", "dog") for n in range(5)]
    album = album_of(tmp_path, files).album
    assert sorted(album["test"].grids.flat) == list(range(10)) and len(album["val"].names) == 2


def test_a_copy_of_a_taught_item_is_never_held_out():
    album = albums.split(np.array([[1], [9], [1], [2], [3], [3]]), ["a"] * 6, ["test", "test", *["train"] * 4])
    assert album["test"].grids.tolist() == [[9]]
    assert sorted([*album["train"].grids.flat, *album["val"].grids.flat]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["notes.txt"], "holds no pictures"),
        (["IMG_1.png", "IMG_2.png", "IMG_3.png"], "all called 'img'"),
        (["test/b1.png", *(f"train/a{n}.png" for n in range(3))], "for training all have one name"),
        (["cat.png", "dog.png"], "under 3 to a name"),
        ([f"{name}/{n}.png" for name in ("a", "b" * 41) for n in range(3)], "1 to 40 bytes"),
    ],
)
def test_a_folder_that_cannot_be_taught_is_refused(files, message, tmp_path):
    with pytest.raises(UserError, match=message):
        album_of(tmp_path, files)


@given(st.integers(0, 1000), st.sampled_from([4, 6]))
def test_the_codec_takes_each_patch_to_its_nearest(seed, side):
    rng = np.random.default_rng(seed)
    coder = Codec(PICTURE, (side, side, 3), rng.integers(256, size=(20, 12), dtype=np.uint8))
    grids = rng.integers(256, size=(2, side, side, 3), dtype=np.uint8)
    slow = grids.copy()
    for number, row, column in np.ndindex(2, side // 2, side // 2):
        patch = slow[number, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        patch.flat = min(coder.book, key=lambda typical: ((typical.astype(int) - patch.ravel()) ** 2).sum())
    emissions = coder.encode(grids)
    assert np.array_equal(coder.decode(emissions), slow) and all(map(coder.holds, emissions))
    assert not coder.holds(emissions[0][1:]) and not coder.holds(b"\xff" + emissions[0][1:])
    assert np.array_equal(codec.varied(PICTURE, grids, 0, rng), grids)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The settings of a small pupil of two colours, each with a pitch."""
    folder, rng = tmp_path_factory.mktemp("senses"), np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (folder / name).mkdir()
        for number in range(10):
            pixels = np.add(colour, rng.integers(-40, 40, (5, 7, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{number}.png")
            soundfile.write(folder / name / f"{number}.wav", tone(PITCHES[name] + 5 * number), 8000)
    given = {"pictures": str(folder), "sounds": str(folder), "picture_side": 4, "final_emissions": 40}
    given |= {"layers": 1, "dim": 32, "batch": 64, "minibatch": 16, "learning_rate": (0.12,), "weight_decay": 0}
    return Settings(world="senses", steps=30, cool_share=0.5, speaking=0.01, threads=1, **given)


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    return train(small, tmp_path_factory.mktemp("run"))


def test_no_turn_shows_a_sound_with_a_picture(small):
    world = Senses(small)
    turns = world.lesson(np.zeros(200, int), np.random.default_rng(0), b"")
    pairs = {(turn.prompt[:1], turn.prompt[-1:]) for turn in turns}
    assert len(pairs) == 4 and all(TAGS[NAME] in pair for pair in pairs)
    assert all(world.accepts(turn, turn.utterance) and not world.accepts(turn, b"") for turn in turns)


def test_a_run_resumes_where_its_files_have_moved_but_not_changed(small, tmp_path):
    moved = replace(small, pictures=shutil.copytree(small.pictures, str(tmp_path / "moved")))
    assert Senses(moved).digest == Senses(small).digest
    corner().save(tmp_path / "moved/red/0.png")
    assert Senses(moved).digest != Senses(small).digest


def test_the_default_digits_stay_out_of_other_sounds(small):
    assert list(Senses(replace(small, pictures=None)).albums) == ["sound"]


def test_copies_are_told_from_new_drawings(small):
    judge = Senses(small).judges["picture"]
    copies = judge.variety(judge.codec.encode(judge.album["train"].grids[:1]) * 4)
    assert copies["percent_copies"] == 1 and copies["percent_distinct_drawings"] == 0.25
    assert copies["drawing_distance"] < 0.1
    assert judge.variety(judge.held_out("test", 10)[0])["drawing_distance"] == 1


def test_it_learns_to_name_to_draw_and_to_pair(trained):
    accuracy = trained["accuracy"]
    assert accuracy["picture->name"] == accuracy["sound->name"] == 1 and "sound->picture" in accuracy
    assert min(accuracy["name->picture"], accuracy["sound->name->picture"]) > 0.7
    assert Path(trained["run"], "report.html").read_text("utf-8").count("data:image/png") == 4


@pytest.fixture
def say(trained, monkeypatch, capsys, tmp_path):
    def run(*words):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["babble-say", f"{trained['run']}/pupil.npz", *map(str, words)])
        cli.say.__wrapped__()
        return capsys.readouterr().out.splitlines()

    return run


def test_babble_say_names_and_draws(say, small, tmp_path):
    red, green = (Path(small.pictures, name) for name in COLOURS)
    assert say("--name", red / "0.png", green / "0.png", green / "1.wav") == ["red", "绿 $x$", "绿 $x$"]
    assert len(say("--count", 7)) == 7 and say("--prompt", "RED")[0].startswith("red -> ")
    assert len(say("--draw", "red", "--count", 3)) == 4
    say("--draw", red / "0.wav", "--out", "drawn/red.png")
    assert np.asarray(Image.open(tmp_path / "drawn/red.png")).mean((0, 1)).argmax() == 0
    for words, message in [
        (["--draw", "red", "--out", "drawn/red.png"], "exists"),
        (["--draw", "blue"], "It knows red, 绿"),
        (["--name", "missing.png"], "no such file"),
        (["--out", "a.png"], "--draw"),
    ]:
        with pytest.raises(UserError, match=message):
            say(*words)


def test_a_pupil_keeps_its_codec_when_it_starts_a_new_run(trained, small, quick, monkeypatch):
    monkeypatch.setattr(Senses, "illustrate", lambda *_: {})
    digits = {"world": "senses", "init_from": trained["run"], "steps": 1, "batch": 8, "final_emissions": 10}
    train(Settings(**digits, picture_side=4), "next")
    assert np.array_equal(*(load(run).stream.codecs["picture"].book for run in (trained["run"], "next")))
    with pytest.raises(UserError, match="has --picture-side 4"):
        train(Settings(**digits))
