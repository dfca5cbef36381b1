"""Time one cell (β 0.9, 1,000 actors) beside NumPy and scikit-learn, and see how it scales.

uv run packages/troupe/benchmarks/cell.py race [--data CORPUS]
uv run packages/troupe/benchmarks/cell.py agreement [--data CORPUS]
uv run packages/troupe/benchmarks/cell.py scaling [--data CORPUS]
"""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import tyro
from scipy import linalg, sparse
from sklearn.linear_model import LogisticRegression

from shared import corpus
from shared.data.ngrams import bits_per_character
from troupe import Sweep, Troupe
from troupe.experiments.cells import Splits, TroupeCell
from troupe.readouts.training import FIRST_PENALTY

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def numpy_moods(ids: np.ndarray, s: Sweep, streams: int = 200) -> Callable[[], np.ndarray]:
    """Draw stored tables, and return the function that runs them over a text, many streams at once."""
    rng, entries = np.random.default_rng(0), s.moods**4 * (int(ids.max()) + 1)
    tables = np.stack(
        [rng.integers(1, s.moods, entries, np.uint8) * (rng.random(entries) > 0.9) for _ in range(s.actors)]
    )
    a, b, c = rng.integers(s.actors, size=(3, s.actors))

    def run() -> np.ndarray:
        now, moods = np.zeros((streams, s.actors), np.int32), []
        for heard in ids.reshape(streams, -1).T.astype(np.int32):
            entry = (((heard[:, None] * 8 + now) * 8 + now[:, a]) * 8 + now[:, b]) * 8 + now[:, c]
            moods.append(tables[np.arange(s.actors), entry])
            now = moods[-1].astype(np.int32)
        return np.stack(moods, 1).reshape(len(ids), -1)

    return run


def race(data: str = "sample", piece: int = 20_000) -> None:
    """The rival is timed on `piece` characters and scaled. Its L-BFGS runs to scikit-learn's default tolerance."""
    s = Sweep(data=data, alphabet="letters")
    text = Splits.of(corpus.load(s), s)
    Troupe(readout="ridge", actors=10).fit("compile it " * 20), Troupe(actors=10).fit("compile it " * 20)
    ours, (row, *_) = timed(lambda: TroupeCell(0.9, 0).run(s, text))
    print(f"troupe: {ours:.1f} s; ridge {row['ridge']['val_bpc']:.3f}, logistic {row['logistic']['val_bpc']:.3f}")

    ids, scale = text.train.ids[: piece + 1], len(text.train.ids) / piece
    dynamics, moods = timed(numpy_moods(ids[:-1], s))
    hot = np.eye(s.moods, dtype=np.float32)[moods].reshape(piece, -1)
    gram, product = timed(lambda: hot.T @ hot)
    solve, _ = timed(lambda: linalg.cho_factor(product + s.ridge_penalty * np.eye(len(product), dtype=np.float32)))
    forms = {"one-hot moods, as the paper has them": hot}
    forms["sparse off-home moods, as troupe has them"] = sparse.csr_array(hot[:, np.arange(hot.shape[1]) % s.moods > 0])
    for name, x in forms.items():
        model = LogisticRegression(C=1 / FIRST_PENALTY, max_iter=1000)
        logistic, _ = timed(lambda x=x, model=model: model.fit(x, ids[1:]))
        pairs = timed(lambda x=x: x.T @ x)[0] if sparse.issparse(x) else gram
        parts = [dynamics * scale, pairs * scale + solve, logistic * scale]
        print(
            f"{name}: dynamics {parts[0]:.0f} s, ridge {parts[1]:.0f} s, logistic {parts[2]:.0f} s "
            f"({model.n_iter_[0]} iterations); ratio {sum(parts) / ours:.0f}"
        )


def agreement(data: str = "sample", chars: int = 100_000) -> None:
    """The logistic readout beside scikit-learn's converged fit on the same features."""
    source = corpus.load(Sweep(data=data, train_chars=chars))
    train, val = source.train.read(), source.val.head(chars).read()
    troupe = Troupe(logistic_penalty=FIRST_PENALTY).fit(train)
    y, wanted = (troupe.alphabet_.encode(text).ids for text in (train, val))
    exact = LogisticRegression(C=1 / troupe.logistic_penalty, max_iter=2000, tol=1e-6)
    theirs = exact.fit(troupe.transform(train).astype(float), y).predict_log_proba(troupe.transform(val))
    known = np.flatnonzero(np.isin(wanted, y))
    for name, log_probs in (("troupe", np.log(troupe.predict_proba(val))), ("scikit-learn", theirs)):
        print(f"{name}: {bits_per_character(log_probs[known, wanted[known]]):.4f} bits per character")


def scaling(data: str = "sample") -> None:
    """Seconds for two passes of the logistic fit, as the characters and then the actors grow."""
    text = corpus.load(Sweep(data=data, train_chars=8_000_000)).train.read()
    Troupe(actors=10).fit("compile it " * 20)
    for actors, chars in ((1000, 500_000), (1000, 2_000_000), (1000, 8_000_000), (4000, 500_000), (16_000, 500_000)):
        part = text[:chars]
        took, _ = timed(lambda actors=actors, part=part: Troupe(actors=actors, epochs=2, logistic_penalty=30).fit(part))
        print(
            f"{actors:,} actors, {len(part):,} characters: {took:.1f} s, {took / actors / len(part) * 1e9:.2f} ns each"
        )


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"race": race, "agreement": agreement, "scaling": scaling})
