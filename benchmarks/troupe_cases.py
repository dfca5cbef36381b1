"""troupe's Python API, with the default actors. The usual limit is the actors' own dynamics, with no readout."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from measure import Job, case, new_place, peer, text, text_file
from scipy import linalg, sparse

import troupe
from troupe.dynamics import Actors
from troupe.experiments.echo import LINKS, Echo
from troupe.kernels.streams import LANES, Stream, Symbols


@cache
def fitted() -> troupe.Troupe:
    return troupe.Troupe(epochs=1).fit(text(100_000).read())


def dynamics(chars: int) -> Callable[[], float]:
    actors, symbols = Actors(), np.ones((1000, LANES), np.uint8)
    return peer(lambda: actors.advance(actors.start(), symbols), chars / symbols.size)


def fitting(readout: str, chars: int) -> Job:
    source, model = text(chars).read(), troupe.Troupe(readout=readout, epochs=1)
    troupe.Troupe(readout=readout, actors=20, epochs=1).fit(source[:2000])  # compiles
    if readout == "logistic":
        return Job(lambda: model.fit(source), "the dynamics", dynamics(chars))
    solving = peer(lambda: linalg.cho_factor(np.eye(3500), check_finite=False), 8)  # 7,000 features
    return Job(lambda: model.fit(source), "the dynamics and a Cholesky factor", lambda: dynamics(chars)() + solving())


def using(method: str, chars: int) -> Job:
    return Job(partial(getattr(fitted(), method), text(chars).read()), "the dynamics", dynamics(chars))


for readout in ("logistic", "ridge"):
    case(f"troupe: fit, {readout}, one pass", 200_000, 20_000_000, "chars")(partial(fitting, readout))
for method in ("score", "predict_proba", "transform"):
    case(f"troupe: {method}", 1000, 1_000_000, "chars")(partial(using, method))


@case("troupe: write", 400, 4000, "chars")
def writing(chars: int) -> Job:
    model = fitted()
    return Job(lambda: model.write("once", chars), "the dynamics, a step at a time", dynamics(chars * LANES))


@case("troupe: save and load", 1000, 10_000, "actors")
def saving(actors: int) -> Job:
    model, path = troupe.Troupe(actors=actors, epochs=1).fit(text(2000).read()), new_place()
    stored = model.fitted_.snapshot()
    theirs = peer(lambda: (stored.save(path), stored.load(path)))
    return Job(lambda: (model.save(path), troupe.Troupe.load(path)), "its arrays alone", theirs)


@case("troupe: crystal, one β", 11_520, 1_152_000, "samples")
def crystal(samples: int) -> Job:
    settings = troupe.Crystal(data=str(text_file(2 * samples)), betas=(0.9,), samples=samples)
    return Job(lambda: troupe.crystal(settings), "the dynamics", dynamics(samples))


@case("troupe: echo states of 32,768 chars", 500, 50_000, "units")
def echo(units: int) -> Job:
    rng = np.random.default_rng(0)
    stage, ids = Echo(units, 27, 0.95, 1, 2, rng), rng.integers(27, size=512 * LANES, dtype=np.uint8)
    links = sparse.csr_array((stage.links.ravel(), stage.sources.ravel(), np.arange(units + 1) * LINKS), (units, units))
    stage.hear(stage.start(), ids[None, :LANES], np.ones((1, LANES), bool))  # compiles
    state = rng.random((units, LANES), np.float32)
    theirs = peer(lambda: np.tanh(links @ state + stage.inputs[:, ids[:LANES]]).T.copy(), 512 + 48)
    stream = Stream(stage, Symbols.of(ids), 512, 48)
    return Job(lambda: sum(1 for _ in stream.chunks()), "SciPy, 64 streams at once", theirs)
