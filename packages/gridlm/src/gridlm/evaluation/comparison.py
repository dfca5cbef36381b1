"""Measuring one model, or several side by side on the same text and with the same judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from gridlm import weights
from gridlm.evaluation import growth, healing, judges, other_rows
from gridlm.evaluation.trial import Trial
from gridlm.model import Model
from gridlm.rules import hardware
from gridlm.rules.rule import WalkingRule
from gridlm.settings import Evaluation, Settings
from gridlm.tokens import frequencies
from gridlm.training import examples, losses
from gridlm.training.vocabularies import require_spelling
from shared import corpus
from shared.corpus import Corpus, CorpusSettings
from shared.data.text import Text
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.config import CONFIG, read_config

Subject = Path | str | Model
"""A run folder, a weights file, or a model that is already open."""


class EvaluationResult(TypedDict):
    """One model's measures. The three losses are nats per masked cell, and only a network has them."""

    run: str
    settings: Evaluation
    corpus: str
    loss: float | None
    unigram_loss: float | None
    centre_loss_by_fill: dict[str, float]
    other_rows: other_rows.OtherRows | None
    growth: growth.Growth
    stability: growth.Stability
    healing: list[healing.Healing]


def evaluate(run: Subject, settings: Evaluation | None = None, device: str = "auto") -> EvaluationResult:
    """Measure a model on held-out text: its loss, the text that it grows, and how it heals."""
    return compare([run], settings, device)[0]


def compare(
    runs: Sequence[Subject], settings: Evaluation | None = None, device: str = "auto"
) -> list[EvaluationResult]:
    """Evaluate several models on the same held-out text, from which all that any run was trained on is left out.

    The Kneser-Ney judge is fitted on that corpus's training split, in the first model's tokens.
    """
    settings = settings or Evaluation()
    require(runs, "name a run to evaluate")
    models = [run if isinstance(run, Model) else weights.load(run, device) for run in runs]
    folders = [_folder(run) for run in runs]
    text = _corpus(models[0], folders, settings)
    text.announce()
    for model in models:
        _require_enough(model, text, settings.split)

    if settings.judge == judges.KNESER_NEY:
        judge = judges.kneser_ney(models[0].vocabulary.stream(text.train), models[0].vocabulary)
    else:
        judge = judges.causal_model(settings.judge, hardware.choose_device(device))

    results = []
    with display.Progress("gridlm-eval") as bar:
        for run, model, folder in zip(runs, models, folders, strict=True):
            held_out = model.vocabulary.stream(getattr(text, settings.split))
            name = type(run.rule).__name__ if isinstance(run, Model) else str(run)
            trial = Trial(model, held_out, judge, settings, bar.update)
            results.append(_measure(name, trial, text, _training_text(model, folder, text)))
    return results


def _measure(name: str, trial: Trial, text: Corpus, training_text: Text | None) -> EvaluationResult:
    model, vocabulary = trial.model, trial.model.vocabulary
    unigram = frequencies(vocabulary.stream(text.train), vocabulary.blank)
    grown, stability = growth.measure(trial, training_text)
    result = EvaluationResult(
        run=name,
        settings=trial.settings,
        corpus=text.name,
        loss=None,
        unigram_loss=None,
        centre_loss_by_fill={},
        other_rows=None if isinstance(model.rule, WalkingRule) else other_rows.measure(trial),
        growth=grown,
        stability=stability,
        healing=[healing.measure(trial, radius, unigram) for radius in trial.settings.radii],
    )
    if model.network:
        batch = examples.held_out(model.settings, vocabulary.blank, trial.held_out)
        result["loss"] = losses.mean_loss(model.network, batch)
        result["unigram_loss"] = losses.unigram_loss(unigram, batch)
        result["centre_loss_by_fill"] = losses.centre_loss_by_fill(model.network, batch)
    return result


def _folder(run: Subject) -> Path | None:
    """The run folder that records what a model was trained on, if it has one."""
    if isinstance(run, Model):
        return None
    folder = weights.weights_file(run).parent
    return folder if (folder / CONFIG).exists() else None


def _corpus(first: Model, folders: list[Path | None], settings: Evaluation) -> Corpus:
    """The corpus to test on: the one that `settings` names, or else the first model's own."""
    other = None
    if settings.data:
        other = CorpusSettings(
            data=settings.data, column=settings.column, encoding=settings.encoding, train_chars=Settings.train_chars
        )
    known = [folder for folder in folders if folder]
    require(
        other or known[:1] != [weights.SHIPPED], "the shipped model's stories do not ship: name a corpus with --data"
    )
    text = corpus.to_test(known, other) if known else corpus.load(other or first.settings)
    if len(known) < len(folders):
        text.notes.append("A model with no run folder may have been trained on this text: that cannot be checked.")
    return text


def _training_text(model: Model, folder: Path | None, text: Corpus) -> Text | None:
    """What a run was trained on, if it can still be read."""
    if not folder:
        return None
    digest = read_config(folder / CONFIG)["corpus_hash"]
    try:
        own = text if text.digest == digest else corpus.load(model.settings, folder)
    except UserError:
        return None
    return own.train if own.digest == digest else None


def _require_enough(model: Model, text: Corpus, split: str) -> None:
    held_out, cells = model.vocabulary.stream(getattr(text, split)), model.settings.width**2
    require(len(held_out) >= cells, f"the {split} split has {len(held_out):,} tokens, and a grid takes {cells:,}")
    require_spelling(model.vocabulary, held_out, text.name, "test it on text like its own")
