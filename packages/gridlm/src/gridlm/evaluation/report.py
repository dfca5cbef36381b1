"""The tables and the figure of an evaluation. Each run has a column, or a line."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from gridlm.evaluation.comparison import EvaluationResult
from gridlm.evaluation.healing import Healing
from gridlm.evaluation.judges import KNESER_NEY
from gridlm.evaluation.wording import COPIED_RUN
from gridlm.training.report import LEAST_GAIN, LOSS_TERMS
from shared.reports import plots, report
from shared.reports.display import Table
from shared.runs.files import write_json

Column = dict[str, object]
"""One run's figures, by the name of their row."""
LEAST_VARIETY = 0.95
"""Bland text pleases a judge, so an excess counts only at this share of real text's variety."""
OUTSIDE_JUDGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE_LENGTH = 600
TERMS = {
    "events per site": "How often each cell that is not pinned has been rewritten, on average.",
    "judge": "A language model that knows nothing of grids, and rates text by how surprising it is.",
    "excess": "The judge's bits per character on a model's text, minus those on real text. 0 is as good as real.",
    "variety": "Distinct words or tokens, as a share of real text's. Bland text pleases a judge, so it must be 95%.",
    "gap closed": "How far healed text gets, by the judge, from a fill of random tokens to the original text.",
    "what the other rows save": "How much the loss rises when a patch's other rows come from unrelated text.",
}


def publish(results: Sequence[EvaluationResult], folder: Path) -> None:
    """Write result.json, the figure and the report, and show the tables."""
    write_json(folder / "result.json", results[0] if len(results) == 1 else {"runs": results})
    _plot(results, folder / "healing.png")
    report.publish(
        folder,
        _tables(results),
        {"healing.png": "Healing by the bomb's radius, and one grid followed from blank."},
        {f"Grown by {result['run']}": result["growth"]["sample"][:SAMPLE_LENGTH] for result in results},
        verdict=_verdict(results),
        terms=LOSS_TERMS | TERMS,
        about={"command": "gridlm-eval", "corpus": results[0]["corpus"], "settings": asdict(results[0]["settings"])},
    )


def _verdict(results: Sequence[EvaluationResult]) -> list[str]:
    sentences = []
    for result in results:
        run, growth, loss, unigram = result["run"], result["growth"], result["loss"], result["unigram_loss"]
        caveat = "" if _varied(result) else ", but its text is too bland for that to count"
        sentences.append(f"{run} grows text with an excess of {growth['excess']:.2f} bits per character{caveat}.")
        if loss is not None and unigram is not None and loss >= unigram - LEAST_GAIN:
            sentences.append(f"It did NOT clearly beat the unigram model: {loss:.2f} nats against {unigram:.2f}.")
        elif loss is not None and unigram is not None:
            sentences.append(f"Its held-out loss of {loss:.2f} nats beats the unigram model's {unigram:.2f}.")
    if results[0]["settings"].judge == KNESER_NEY:
        sentences.append(f"This judge sees only four tokens. For one that can tell sense, add --judge {OUTSIDE_JUDGE}")
    else:
        sentences.append("Real text has an excess of 0. Next, try --temperature and --guidance, with --split val.")
    return sentences


def _varied(result: EvaluationResult) -> bool:
    return min(result["growth"]["word_variety"], result["growth"]["triple_variety"]) >= LEAST_VARIETY


def _tables(results: Sequence[EvaluationResult]) -> list[Table]:
    settings, corpus = results[0]["settings"], results[0]["corpus"]

    def table(title: str, column: Callable[[EvaluationResult], Column]) -> Table:
        columns = [column(result) for result in results]
        names = dict.fromkeys(name for figures in columns for name in figures)
        rows = [[name, *(figures.get(name) for figures in columns)] for name in names]
        return Table(title, ["", *(result["run"] for result in results)], rows)

    caveat = ". Losses compare only within one vocabulary and one patch" if len(results) > 1 else ""
    return [
        table(f"Loss on the {settings.split} split of {corpus}, in nats per cell{caveat}", _losses),
        table(f"Grown for {settings.grow:g} events per site, and judged by {settings.judge}", _growth),
        table(f"Healed for {settings.heal} events per site, and judged by {settings.judge}", _healing),
    ]


def _losses(result: EvaluationResult) -> Column:
    column: Column = {"model": result["loss"], "unigram, same cells": result["unigram_loss"]}
    column |= {f"centre of a patch {fill} full": loss for fill, loss in result["centre_loss_by_fill"].items()}
    if result["other_rows"]:
        column["centre of a full patch"] = result["other_rows"]["loss"]
        column["what the other rows save there"] = result["other_rows"]["gain"]
    return column


def _growth(result: EvaluationResult) -> Column:
    growth = result["growth"]
    return {
        "real text, bits per character": growth["real_bits_per_character"],
        "excess over that": growth["excess"],
        **_spread("excess", growth["excess_by_seed"]),
        "distinct words, against real text": _percent(growth["word_variety"], 1),
        "distinct word triples": _percent(growth["triple_variety"], 1),
        "varied enough for the excess to count": "yes" if _varied(result) else "no",
        f"runs of {COPIED_RUN} words copied from training": _percent(growth["copied"], 1),
        "the same in held-out text": _percent(growth["real_copied"], 1),
    }


def _healing(result: EvaluationResult) -> Column:
    def figures(healing: Healing) -> Column:
        return {
            "excess, bits per character": healing["excess"],
            **_spread("excess", healing["excess_by_seed"]),
            "gap closed": _percent(healing["gap_closed"]),
            "variety in a crater": _percent(healing["variety"]),
            "variety over all craters": _percent(healing["variety_pooled"]),
        }

    column: Column = {}
    for healing in result["healing"]:
        column |= {f"radius {healing['radius']}: {name}": value for name, value in figures(healing).items()}
    return column


def _spread(name: str, by_seed: list[float]) -> Column:
    if len(by_seed) == 1:
        return {}
    return {f"{name}, lowest of {len(by_seed)} seeds": min(by_seed), f"{name}, highest": max(by_seed)}


def _percent(share: float | None, decimals: int = 0) -> str:
    return "unknown" if share is None else f"{share:.{decimals}%}"


def _plot(results: Sequence[EvaluationResult], path: Path) -> None:
    """Healing by radius, and one grid followed from blank. Real text is the grey line."""
    with plots.figure(path, 1, 3, (12, 3.8)) as (by_radius, loss, variety):
        for result in results:
            healings, course, real = result["healing"], result["stability"]["course"], result["stability"]["real"]
            radii = [healing["radius"] for healing in healings]
            by_radius.plot(radii, [healing["excess"] for healing in healings], marker="o")
            times = [reading["events_per_site"] for reading in course]
            loss.plot(times, [reading["judge_loss"] - real["judge_loss"] for reading in course], label=result["run"])
            variety.plot(times, [100 * reading["distinct_tokens"] / real["distinct_tokens"] for reading in course])
        by_radius.set(title="Healing", xlabel="bomb radius", ylabel="excess, bits per character")
        loss.set(title="From blank", xlabel="events per site", ylabel="judge's loss over real text's, nats per cell")
        variety.set(title="From blank", xlabel="events per site", ylabel="distinct tokens, % of real text's")
        for axes, level in ((by_radius, 0), (loss, 0), (variety, 100)):
            axes.axhline(level, color="grey", linestyle="--", label="real text")
        loss.legend()
