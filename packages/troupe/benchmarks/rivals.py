"""Race TroupeVectorizer and the echo state network against their usual rivals, on the same data.

uv run packages/troupe/benchmarks/rivals.py vectorizer --sources FILE FILE...
uv run --with reservoirpy packages/troupe/benchmarks/rivals.py echo [--data CORPUS]
"""

import re
import time

import numpy as np
import tyro
from scipy import optimize
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from shared import corpus
from troupe import Sweep, TroupeVectorizer
from troupe.experiments.cells import EchoCell, Splits
from troupe.experiments.echo import LINKS
from troupe.readouts.linear import log_softmax

ROUNDS = 3
"""The vectorizers take this many turns each, and the median counts."""


def vectorizer(sources: tuple[str, ...], count: int = 1000, length: int = 60, seed: int = 5) -> None:
    """Tell which source each of `count` snippets a source came from, by five-fold cross-validation.

    All but letters is removed first, since punctuation and capitals would give the source away.
    """
    rng, texts = np.random.default_rng(seed), []
    for source in sources:
        text = re.sub("[^a-z]+", " ", corpus.read(source).head(1_000_000).read().lower())
        places = np.sort(rng.choice(len(text) // length, count, replace=False))
        texts += [text[at : at + length] for at in places * length]
    snippets, labels = np.array(texts, object), np.repeat(np.arange(len(sources)), count)
    rivals = {f"TroupeVectorizer, seed {draw}": TroupeVectorizer(seed=draw) for draw in range(3)}
    for longest in (3, 4, 5):
        rival = TfidfVectorizer(analyzer="char", ngram_range=(1, longest), sublinear_tf=True, min_df=2)
        rivals[f"TF-IDF of 1 to {longest} characters"] = rival
    TroupeVectorizer().fit(texts[:10])  # compiles

    rounds = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, features in rivals.items():
            rounds[name].append(_classify(features, snippets, labels))
    for name, measured in rounds.items():
        accuracy, alone, whole = np.median(measured, axis=0)
        print(f"{name}: accuracy {accuracy:.1%}; features {alone:.3f} s; all five folds {whole:.2f} s")


def _classify(features: BaseEstimator, snippets: np.ndarray, labels: np.ndarray) -> tuple[float, float, float]:
    """Return the accuracy, and the seconds of CPU for the features alone and for the whole cross-validation."""
    start = time.process_time()
    clone(features).fit_transform(snippets)
    made = time.process_time()
    # The folds are not shuffled, so each is from other passages than the rest.
    accuracy = cross_val_score(make_pipeline(features, LinearSVC()), snippets, labels, cv=5).mean()
    return accuracy, made - start, time.process_time() - made


def echo(data: str = "sample", units: int = 1000, chars: int = 200_000) -> None:
    """Fit and score a network of the same size, links, radius and input scale, with the same ridge penalty."""
    from reservoirpy import mat_gen
    from reservoirpy.nodes import Reservoir, Ridge

    settings = Sweep(data=data, train_chars=chars, eval_chars=50_000, readouts=("ridge",))
    text = Splits.of(corpus.load(settings), settings)
    cell = EchoCell(units, settings.echo_radii[0], 0)
    EchoCell(16, cell.radius, 0).run(settings, text)  # compiles
    start = time.perf_counter()
    row = cell.run(settings, text).row
    print(f"troupe: {time.perf_counter() - start:.1f} s, {row['ridge']['val_bpc']:.4f} bits per character")

    start = time.perf_counter()
    one_hot, scale = np.eye(len(text.alphabet), dtype=np.float32), settings.echo_input
    reservoir = Reservoir(
        units,
        sr=cell.radius,
        rc_connectivity=LINKS / units,
        Win=mat_gen.uniform(low=-scale, high=scale),
        input_connectivity=1.0,
        dtype=np.float32,
        seed=0,
    )

    def states(ids: np.ndarray) -> np.ndarray:
        return reservoir.run(one_hot[np.append(0, ids[:-1])])

    readout = Ridge(settings.ridge_penalty).fit(states(text.train.ids), one_hot[text.train.ids])
    outputs, _ = (readout.run(states(split.ids)) for split in (text.val, text.test))
    took = time.perf_counter() - start  # which leaves out fitting the temperature, unlike ours

    def bits(sharpness: float) -> float:
        return -log_softmax(outputs * sharpness)[np.arange(len(outputs)), text.val.ids].mean() / np.log(2)

    print(f"ReservoirPy: {took:.1f} s, {optimize.minimize_scalar(bits, bounds=(1, 50)).fun:.4f} bits per character")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"vectorizer": vectorizer, "echo": echo})
