"""Race TroupeVectorizer and the echo state network against their usual rivals, on the same data.

uv run packages/troupe/benchmarks/rivals.py vectorizer --sources FILE FILE...
uv run --with reservoirpy packages/troupe/benchmarks/rivals.py echo [--data CORPUS]
"""

import re
import time

import numpy as np
import tyro
from scipy import optimize
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from shared import corpus
from troupe import Sweep, TroupeVectorizer
from troupe.experiments.cells import EchoCell, Splits
from troupe.experiments.echo import LINKS
from troupe.readouts.linear import log_softmax


def vectorizer(sources: tuple[str, ...], count: int = 1000, length: int = 60, seed: int = 0) -> None:
    """Tell which source each of `count` snippets a source came from, by five-fold cross-validation.

    All but letters is removed first, since punctuation and capitals would give the source away.
    """
    rng, texts = np.random.default_rng(seed), []
    for source in sources:
        text = re.sub("[^a-z]+", " ", corpus.read(source).head(1_000_000).read().lower())
        places = np.sort(rng.choice(len(text) // length, count, replace=False))
        texts += [text[at : at + length] for at in places * length]
    snippets, labels = np.array(texts, object), np.repeat(np.arange(len(sources)), count)
    rivals = {"TroupeVectorizer": TroupeVectorizer()}
    for analyzer, longest in (("char", 3), ("char", 4), ("char", 5), ("char_wb", 5)):
        rival = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, longest), sublinear_tf=True, min_df=2)
        rivals[f"TF-IDF, {analyzer} 1 to {longest}"] = rival
    TroupeVectorizer().fit(texts[:10])  # compiles
    for name, features in rivals.items():
        start = time.perf_counter()
        clone(features).fit_transform(snippets)
        alone, accuracies, start = time.perf_counter() - start, [], time.perf_counter()
        for train, test in StratifiedKFold(5).split(snippets, labels):  # unshuffled: folds are different passages
            pipeline = make_pipeline(clone(features), LinearSVC()).fit(snippets[train], labels[train])
            accuracies.append(pipeline.score(snippets[test], labels[test]))
        whole = time.perf_counter() - start
        print(f"{name}: accuracy {np.mean(accuracies):.4f}; features {alone:.3f} s; all five folds {whole:.2f} s")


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
