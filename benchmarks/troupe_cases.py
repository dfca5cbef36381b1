"""troupe's Python API, for the paper's troupe and the champion. The usual limit is the actors with no readout."""

import zlib
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from measure import Job, case, documents, new_place, peer, text, text_file
from scipy import linalg, sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import troupe
from shared import corpus
from troupe.alphabet import fit_alphabet
from troupe.dynamics import Actors
from troupe.experiments import baselines
from troupe.experiments.cells import Splits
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


@case("troupe: Actors.step", 1000, 10_000, "actors")
def stepping(size: int) -> Job:
    actors = Actors(size)
    moods, state, heard = actors.home(), actors.start(), np.ones((100, LANES), np.uint8)
    return Job(lambda: actors.step(moods, 1), "a step of 64 streams", peer(lambda: actors.advance(state, heard), 0.01))


@case("troupe: score a list of short texts", 600, 6000, "texts")
def scoring_a_list(count: int) -> Job:
    model, texts = fitted(), snippets(count, 100)
    return Job(lambda: model.score(texts), "the same text joined", peer(partial(model.score, "".join(texts))))


@case("troupe: encode tokens", 500_000, 5_000_000, "tokens")
def tokens(count: int) -> Job:
    source = " ".join(text(count).read().replace(" ", "_"))
    return Job(lambda: fit_alphabet(source, "tokens").encode(source), "str.split", peer(source.split))


@case("troupe: TroupeVectorizer", 5000, 50_000, "texts")
def vectorizing(count: int) -> Job:
    texts = snippets(count, 60)
    troupe.TroupeVectorizer().fit(texts[:10])  # compiles
    rival = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True, min_df=2)
    theirs = peer(lambda: rival.fit_transform(texts))
    return Job(lambda: troupe.TroupeVectorizer().fit_transform(texts), "TF-IDF of 1 to 5 characters", theirs)


def snippets(count: int, length: int) -> list[str]:
    joined = " ".join(documents(count * length))
    return [joined[at : at + length] for at in range(0, count * length, length)]


# The champion's time goes on finding rows in memory, one for each actor and symbol.


@cache
def champion() -> troupe.Troupe:
    return troupe.Troupe.preset("champion").fit(text(200_000).read())


def fetching(chars: int, actors: int = troupe.PRESETS["champion"].actors) -> Callable[[], float]:
    """The time for NumPy to fetch a random row of 64 bytes, from a gigabyte of them, for each actor and symbol."""

    def limit() -> float:
        rows = np.ones((1 << 24, 32), np.int16)
        wanted = np.random.default_rng(0).integers(len(rows), size=(256, 4096))
        return peer(lambda: [rows.take(part, axis=0).size for part in wanted], chars * actors / wanted.size)()

    return limit


@case("troupe: champion, fit", 200_000, 2_000_000, "chars")
def fitting_the_champion(chars: int) -> Job:
    source = text(chars).read()
    champion()  # compiles
    return Job(lambda: troupe.Troupe.preset("champion").fit(source), "fetching its rows", fetching(chars))


def using_the_champion(work: Callable[[troupe.Troupe, str], object], chars: int) -> Job:
    source = text(200_000 + chars).read()[-chars:]
    work(champion(), source[:100])  # compiles
    return Job(lambda: work(champion(), source), "fetching its rows", fetching(chars))


for name, work in {
    "score": troupe.Troupe.score,
    "score while adapting": partial(troupe.Troupe.bits_per_character, adapt=True),
    "partial_fit": troupe.Troupe.partial_fit,
}.items():
    case(f"troupe: champion, {name}", 10_000, 1_000_000, "chars")(partial(using_the_champion, work))


@case("troupe: champion, stream", 400, 4000, "chars")
def streaming(chars: int) -> Job:
    model, paper = champion(), fitted()
    theirs = peer(lambda: list(paper.stream("once", chars)))
    return Job(lambda: list(model.stream("once", chars)), "the paper's troupe", theirs)


@case("troupe: champion, save and load", 200_000, 2_000_000, "chars fitted")
def saving_the_champion(chars: int) -> Job:
    model, path = troupe.Troupe.preset("champion").fit(text(chars).read()), new_place()
    stored = model.fitted_.snapshot()
    packed = [array for array in stored.arrays.values() if array.dtype == np.uint8]
    unpacked = [zlib.decompress(array.data) for array in packed]

    def only_zlib() -> None:
        for data in unpacked:
            compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
            zlib.decompress(compressor.compress(data) + compressor.flush())

    return Job(lambda: (model.save(path), troupe.Troupe.load(path)), "zlib alone", peer(only_zlib))


@case("troupe: max-ent", 200_000, 2_000_000, "chars")
def max_ent(chars: int) -> Job:
    settings = troupe.Sweep(data=str(text_file(2 * chars)), train_chars=chars, eval_chars=10_000)
    splits = Splits.of(corpus.load(settings), settings)
    champion()  # compiles
    return Job(
        lambda: baselines.max_ent(splits, settings), "fetching its rows", fetching(chars, baselines.MAX_ENT_ORDER)
    )
