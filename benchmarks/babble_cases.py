"""babbling_baby's Python API, with a briefly trained pupil, since emissions of random bytes are longer than words."""

import itertools
import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import soundfile
from measure import Job, case, new_place, peer, place, products
from PIL import Image

import babbling_baby
from babbling_baby.game import Game
from babbling_baby.pupil.backend import bounded_cache, mx
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.worlds import built_in
from babbling_baby.worlds.machine import database, tasks
from babbling_baby.worlds.senses import albums, pictures, sounds
from babbling_baby.worlds.words.world import Words

DEFAULT = babbling_baby.Settings(curriculum=False)


@cache
def speaker() -> babbling_baby.Speaker:
    if not place("pupil").exists():
        babbling_baby.train(replace(DEFAULT, steps=12), place("pupil"))
    return babbling_baby.load(place("pupil"))


def at_matrix_rate(work: object, passes: float, network: Network | None = None) -> Job:
    """The limit is the blocks' products for this many forward passes of one byte, on all of MLX's streams."""
    network = network or speaker().network
    backend = network.backend
    weights = sum(weight.size for name, weight in network.weights.items() if "." in name)
    matrix = mx.ones((1024, 1024))

    def on_every_stream(_: object) -> None:
        backend.evaluate(backend.map(lambda _: matrix @ matrix, backend.streams))

    return Job(work, "the matrix rate", products(2 * weights * passes / len(backend.streams), matrix, on_every_stream))


def said_bytes() -> float:
    return float(np.mean([len(emission) for emission in speaker().emissions(500)]))


def playing(settings: babbling_baby.Settings) -> Job:
    """A turn needs three passes over the teacher's word and one over the pupil's. Hits and Muon are on top."""
    weights = {name: array.repeat(settings.population, 0) for name, array in speaker().network.arrays().items()}
    world = Words(settings)
    game = Game(settings, world, Network.of(weights, settings))
    steps = itertools.count()

    def step() -> None:
        with bounded_cache():
            game.step(next(steps), 0.1)

    step()
    each = 3 * (world.lexicon.lengths[0] + 1) + said_bytes()
    return at_matrix_rate(step, settings.batch * settings.population * each)


@case("babble: a step", 768, 7680, "turns")
def turns(batch: int) -> Job:
    return playing(replace(DEFAULT, batch=batch))


@case("babble: a population's step", 2, 10, "pupils")
def population(members: int) -> Job:
    return playing(replace(DEFAULT, population=members))


@case("babble: say", 40, 100_000, "words")
def saying(count: int) -> Job:
    return at_matrix_rate(lambda: speaker().say(count), count * said_bytes())


@case("babble: read a list, hold some out", 10_000, 1_000_000, "words")
def word_list(count: int) -> Job:
    english, path = Words(DEFAULT).lexicon.words, new_place()
    path.write_text("\n".join(itertools.islice((a + word for a in "abcdefghijk" for word in english), count)))

    def ours() -> None:
        Words(replace(DEFAULT, words=str(path), hold_out=0.1))

    return Job(ours, "a set of its words", peer(lambda: set(path.read_text().split())))


@case("babble: in_wordnet", 1000, 96_715, "words")
def verifying(count: int) -> Job:
    lexicon = Words(DEFAULT).lexicon
    words = lexicon.words[:count]
    theirs = peer(lambda: [word.lower() in lexicon.listed for word in words])
    return Job(lambda: [babbling_baby.in_wordnet(word) for word in words], "one set lookup each", theirs)


def playing_in(world_name: str, batch: int) -> Job:
    """A turn needs three passes over the teacher's bytes and, where the pupil speaks, one over as many."""
    settings = babbling_baby.Settings(world=world_name, batch=batch, curriculum=False)
    world = built_in.make(settings, None, None, None, {})
    game = Game(settings, world, Network.of(initial_arrays(settings), settings))
    steps = itertools.count()

    def step() -> None:
        with bounded_cache():
            game.step(next(steps), 1.0)

    while next(steps) * batch < 5000:  # until its emissions end
        step()
    turns = world.lesson(np.full(batch, world.levels - 1), np.random.default_rng(0), b"")
    taught = sum(len(turn.prompt + turn.utterance) + 1 for turn in turns)
    return at_matrix_rate(step, taught * (3 + settings.speaking), game.network)


@case("babble: a step of senses", 512, 5120, "turns")
def senses(batch: int) -> Job:
    return playing_in("senses", batch)


@case("babble: a step of the machine", 128, 1280, "turns")
def machine(batch: int) -> Job:
    return playing_in("machine", batch)


@case("babble: run statements, each on its own copy", 128, 10_000, "statements")
def statements(count: int) -> Job:
    chosen = [task.statement for level in range(len(tasks.KINDS)) for task in tasks.shuffled("practice", level, count)]
    chosen = chosen[:: len(chosen) // count][:count]
    ours, unguarded = database.Database(), sqlite3.connect(":memory:")
    database.fill(unguarded, 0)
    unguarded.commit()

    def theirs() -> None:
        for statement in chosen:
            unguarded.execute(statement.decode()).fetchall()
            unguarded.rollback()

    return Job(lambda: list(map(ours.run, chosen)), "sqlite3, with no guard or comparison", peer(theirs))


@case("babble: read pictures", 100, 2000, "JPEGs of 640 × 480")
def reading_pictures(count: int) -> Job:
    folder, rng = new_place(), np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        blotches = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8))
        blotches.resize((640, 480)).save(folder / f"{number % 10}_{number}.jpg")

    def ours() -> None:
        albums.read(str(folder), "picture", pictures.SUFFIXES, lambda path, name: pictures.read(path, name, 8))

    return Job(ours, "Pillow, decoding them", peer(lambda: [Image.open(path).load() for path in folder.iterdir()]))


@case("babble: read sounds", 100, 2000, "WAVs of a second")
def reading_sounds(count: int) -> Job:
    folder, rng = new_place(), np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        soundfile.write(folder / f"{number % 10}_{number}.wav", rng.uniform(-1, 1, 44_100), 44_100)

    def theirs() -> None:
        for path in folder.iterdir():
            soundfile.read(path)

    return Job(lambda: albums.read(str(folder), "sound", sounds.SUFFIXES, sounds.read), "soundfile", peer(theirs))
