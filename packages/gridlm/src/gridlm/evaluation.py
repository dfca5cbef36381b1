"""Test loss, healing and stability of a trained run."""

from pathlib import Path
from typing import Any

from gridlm import healing, judges, losses
from gridlm.model import load
from gridlm.settings import COMMAND, Evaluation
from gridlm.tokens import frequencies
from shared import corpus
from shared.errors import require
from shared.reports import display
from shared.runs.config import read_config


def evaluate(run: Path | str, settings: Evaluation | None = None, device: str = "auto") -> dict[str, Any]:
    """The judge and the unigram model are fitted on the training split of the corpus under test."""
    s, model = settings or Evaluation(), load(run, device)
    own, network, vocabulary = model.settings, model.network, model.vocabulary
    other = corpus.CorpusSettings(data=s.data or "", column=s.column, encoding=s.encoding, train_chars=50_000_000)
    text = corpus.load(other if s.data else own)
    same = text.digest == read_config(Path(run, "config.json").expanduser(), COMMAND)["corpus_hash"]
    require(s.data or same, f"{text.name} has changed since training: name it with --data to test on it anyway")
    train, held_out = vocabulary.stream(text.train), vocabulary.stream(getattr(text, s.split))
    cells = own.width**2
    require(len(held_out) >= cells, f"the {s.split} split has {len(held_out):,} tokens, and a grid takes {cells:,}")

    unigram, batch = frequencies(train, vocabulary.blank), losses.held_out(network, held_out)
    if s.judge == "kneser-ney":
        judge = judges.kneser_ney(train, vocabulary)
    else:
        judge = judges.pretrained(s.judge, vocabulary, network.head.device)
    with display.Progress("gridlm-eval") as bar:
        return {
            "settings": s,
            "corpus": text.name,
            "loss": losses.mean_loss(network, batch),
            "unigram_loss": losses.unigram_loss(unigram, batch),
            "centre_loss_by_fill": losses.centre_loss_by_fill(network, batch),
            "healing": [healing.heal(model, held_out, unigram, judge, radius, s, bar.update) for radius in s.radii],
            "stability": healing.stability(model, held_out, judge, s, bar.update),
        }
