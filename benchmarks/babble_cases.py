"""babbling_baby's Python API, with a briefly trained pupil, since emissions of random bytes are longer than words."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
from measure import Job, case, new_place, peer, place, products

import babbling_baby
from babbling_baby.game import Game
from babbling_baby.pupil.backend import bounded_cache, mx
from babbling_baby.pupil.network import Network
from babbling_baby.worlds.words.world import Words

DEFAULT = babbling_baby.Settings(curriculum=False)


@cache
def speaker() -> babbling_baby.Speaker:
    if not place("pupil").exists():
        babbling_baby.train(replace(DEFAULT, steps=12), place("pupil"))
    return babbling_baby.load(place("pupil"))


def at_matrix_rate(work: object, passes: float) -> Job:
    """The limit is the blocks' products for this many forward passes of one byte, on all of MLX's streams."""
    backend = speaker().network.backend
    weights = sum(weight.size for name, weight in speaker().network.weights.items() if "." in name)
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
