"""A sweep's tables, verdict and report."""

from pathlib import Path

from shared.reports import display, report
from shared.reports.display import Table
from troupe import writing
from troupe.experiments import sweep_figures
from troupe.experiments.results import SweepResult
from troupe.experiments.sweep_figures import Means
from troupe.fitted import Fitted
from troupe.settings import Sweep

HEADINGS = {
    "beta": "β",
    "units": "units",
    "radius": "radius",
    "derrida": "spread",
    "annealed": "annealed",
    "ridge_val": "ridge",
    "ridge_test": "(test)",
    "logistic_val": "logistic",
    "logistic_test": "(test)",
    "gap": "gap",
    "adaptive_val": "adaptive",
    "adaptive_test": "(test)",
}
WITH_INTERVALS = ("derrida", "ridge_val", "logistic_val", "gap", "adaptive_val")
TERMS = {
    "bits per character": "The mean of -log₂ of the probability given to each held-out symbol. Lower is better.",
    "β": "The dial: the chance that an entry of an actor's table is its favoured mood.",
    "spread": "How many actors differ one step after one is flipped. Below 1 damage heals, and above it grows.",
    "annealed": "The spread that theory gives if every look-up is a fresh draw.",
    "ridge, logistic": "The two ways of fitting the linear readout: least squares, and maximum likelihood.",
    "gap": "Ridge's bits per character minus the logistic readout's.",
    "adaptive": "The better readout, learning from each held-out symbol after scoring it. The baselines do not.",
    "max-ent": "Logistic regression on the last 1 to 24 symbols, with a layered troupe's readout.",
    "±": "Half of a 95% interval over seeds.",
}
PAPER = [("troupe, β 0.9, ridge", 2.759, 2.766), ("troupe, β 0.9, logistic", 2.304, 2.318), ("5-gram", 2.159, 2.186)]
SAMPLE_LENGTH = 300


def publish(result: SweepResult, settings: Sweep, quiet: bool) -> None:
    folder = Path(result["run"])
    troupes = [row for row in result["means"] if "beta" in row]
    echoes = [row for row in result["means"] if "units" in row]
    tables = []
    figures: dict[str, str] = {}
    samples = {}
    if troupes:
        tables.append(_means_table("Troupes: bits per character on validation (and test)", troupes))
        best = Fitted.load(folder)
        sample = "".join(writing.write(best, "", SAMPLE_LENGTH, temperature=0.8, seed=0))
        samples[f"The best troupe (β {best.settings.beta:g}) writes"] = sample
        figures |= sweep_figures.dial(folder, result, troupes, echoes)
        if "gap" in troupes[0]:
            figures |= sweep_figures.gap(folder, troupes)
        figures |= sweep_figures.damage(folder, result, troupes)
        figures |= sweep_figures.moods(folder, best, sample)
    if echoes:
        tables.append(_means_table("Echo state networks", echoes))
    rows = [(name, scores["val_bpc"], scores["test_bpc"]) for name, scores in result["baselines"].items()]
    tables.append(Table("Baselines", ["", "validation", "test"], rows))
    if result["corpus"].startswith("text8"):
        title = "The paper: 1,000 actors, 2M characters, its own splits"
        tables.append(Table(title, ["", "validation", "test"], PAPER))
    report.publish(folder, tables, figures, samples, verdict=_verdict(result, settings), terms=TERMS, quiet=quiet)


def _means_table(title: str, rows: Means) -> Table:
    names = [name for name in HEADINGS if name in rows[0]]
    return Table(title, [HEADINGS[name] for name in names], [[_entry(name, row) for name in names] for row in rows])


def _entry(name: str, row: dict) -> str:
    value = row[name]
    if not isinstance(value, dict):
        return f"{value:g}"
    if value["interval"] and name in WITH_INTERVALS:
        return f"{value['mean']:.3f} ± {value['interval']:.3f}"
    return f"{value['mean']:.3f}"


def _verdict(result: SweepResult, settings: Sweep) -> list[str]:
    scored = result["scored"]
    sentences = [
        f"Every model was scored on the same {scored['val']:,} validation and {scored['test']:,} test symbols of "
        f"{result['corpus']}, whose alphabet has {result['alphabet_size']:,}."
    ]
    if best := result["best"]:
        rival, scores = min(result["baselines"].items(), key=lambda item: item[1]["val_bpc"])
        outcome = "beats" if best["val_bpc"] < scores["val_bpc"] else "loses to"
        if abs(best["val_bpc"] - scores["val_bpc"]) < 0.001:  # less than the figures show
            outcome = "ties with"
        unit = "token" if settings.alphabet == "tokens" else "character"
        sentences.append(
            f"The best troupe, at β {best['beta']:g}, has {best['val_bpc']:.3f} bits per {unit} on validation. "
            f"It {outcome} the best baseline, {rival}, which has {scores['val_bpc']:.3f}."
        )
        if outcome == "loses to" and not settings.layers:
            sentences.append("The paper's troupe is small; --preset champion is the strongest.")
        sentences.append(f"Next: {display.command('troupe-write', result['run'])} --prompt TEXT")
    return sentences
