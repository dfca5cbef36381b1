"""The result of a training run, and its figures and report."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from gridlm.rules import hardware
from gridlm.settings import PRESETS, Film, Settings
from gridlm.viewer import film
from gridlm.weights import load
from shared.reports import display, plots, report
from shared.reports.display import Table
from shared.runs.folder import read_log

WRITE_UP_LOSSES = {"v3-zh": 3.73, "v3-en": 4.07, "v3-fineweb": 5.78}
SAME_MODEL = "model tokenizer patch helical layers dim heads geometric".split()
"""A run is set beside one of the write-up's if it has these in common with it."""
CLOSING_GRID = Film(grow=10, bomb="none", gif=False)
SLOW_ON_A_CPU = 20_000_000
"""Parameters. A larger model closes with a grid of few rows."""
LEAST_GAIN = 0.02
"""Nats. A smaller gain on the unigram model is not called a win."""
LOSS_TERMS = {
    "nats per cell": "The mean of -ln p that a model gives to the true token of a blanked cell. Lower is better.",
    "unigram": "A model that knows only how common each token is.",
    "patch": "The cells that are read to predict the one at their centre.",
}


class TrainingResult(TypedDict):
    """What result.json holds. Losses are nats per masked cell, of the weights that were best on validation."""

    run: str
    val_loss: float
    unigram_loss: float
    centre_loss_by_fill: dict[str, float]
    parameters: int
    patches_per_second: float
    steps: int
    best_step: int
    overfitted: bool
    seconds: float


def publish(result: TrainingResult, device: str, quiet: bool) -> None:
    """Plot the loss, grow a grid from blank, and write the report."""
    folder = Path(result["run"])
    model = load(folder, device)
    _plot_losses(folder, result["unigram_loss"])
    closing = CLOSING_GRID
    if result["parameters"] > SLOW_ON_A_CPU and hardware.choose_device(device).type == "cpu":
        closing = replace(closing, size=(model.smallest_side, model.settings.width))
    grown = dict(film.record(model, closing, folder))["grown"]
    report.publish(
        folder,
        [_loss_table(result, model.settings)],
        {"grown.png": "The same grid, a box for each cell.", "loss.png": "Loss over the run."},
        {"A grid grown from blank": grown},
        verdict=_verdict(result, model.settings),
        terms=LOSS_TERMS | {"·, ¶ and §": "A blank cell, a newline, and the end of a document."},
        quiet=quiet,
    )


def _verdict(result: TrainingResult, settings: Settings) -> list[str]:
    loss, unigram = result["val_loss"], result["unigram_loss"]
    sentences = [f"A {settings.model} model trained on {Path(settings.data).name} for {result['steps']:,} steps."]
    if loss < unigram - LEAST_GAIN:
        sentences.append(f"Its validation loss of {loss:.2f} nats beats the unigram model's {unigram:.2f}.")
    else:
        sentences.append(f"It did NOT clearly beat the unigram model: {loss:.2f} nats against {unigram:.2f}.")
    if result["overfitted"]:
        sentences.append("It was stopped early, as it was overfitting: give it more text. The best weights are kept.")
    elif loss >= unigram - LEAST_GAIN:
        sentences.append("Give it more text, or a larger budget with --resume.")
    return [*sentences, f"Next, bomb it: {display.command('gridlm-run', result['run'])}"]


def _loss_table(result: TrainingResult, settings: Settings) -> Table:
    rows = [("model", result["val_loss"]), ("unigram, same cells", result["unigram_loss"])]
    for name, loss in WRITE_UP_LOSSES.items():
        if all(getattr(settings, key) == getattr(PRESETS[name], key) for key in SAME_MODEL):
            rows.append((f"the write-up's {name}, on {PRESETS[name].data}", loss))
    rows += [(f"centre of a patch {fill} full", loss) for fill, loss in result["centre_loss_by_fill"].items()]

    when = f"after {result['best_step']:,} steps"
    if result["best_step"] != result["steps"]:
        when += f", the best of a run of {result['steps']:,}"
    title = f"Validation loss {when}, at {result['patches_per_second']:,.0f} examples a second"
    return Table(title, ["", "nats per cell"], rows)


def _plot_losses(folder: Path, unigram_loss: float) -> None:
    log = read_log(folder / "log.jsonl")

    def curve(key: str) -> tuple[list[float], list[float]]:
        rows = [row for row in log if key in row]
        return [row["elapsed_s"] for row in rows], [row[key] for row in rows]

    with plots.figure(folder / "loss.png") as axes:
        axes.plot(*curve("loss"), label="training", alpha=0.4)
        axes.plot(*curve("val_loss"), label="validation", marker="o")
        axes.axhline(unigram_loss, color="grey", linestyle="--", label="unigram")
        axes.set(xlabel="seconds", ylabel="nats per masked cell")
        axes.legend()
