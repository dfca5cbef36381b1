"""The tables and plots of a training run and of an evaluation."""

from pathlib import Path
from typing import Any

from gridlm.model import load
from gridlm.settings import PRESETS, SHAPE, Show
from gridlm.show import show
from shared.reports import plots, report
from shared.reports.display import Table
from shared.runs.folder import read_log

WRITE_UP = {"v3-zh": 3.73, "v3-en": 4.07, "v3-fineweb": 5.78}


def loss_table(title: str, loss: float, result: dict[str, Any], *others: tuple[str, float]) -> Table:
    rows = [("model", loss), ("unigram, same cells", result["unigram_loss"]), *others]
    rows += [(f"centre of a patch {fill} full", value) for fill, value in result["centre_loss_by_fill"].items()]
    return Table(title, ["", "nats per cell"], rows)


def publish_training(result: dict[str, Any], device: str, sampler: Show) -> None:
    """Plot the loss, grow a grid from blank, and write the report."""
    folder = Path(result["run"])
    rows = read_log(folder / "log.jsonl")
    with plots.figure(folder / "loss.png") as axes:
        for key, label, style in (("loss", "training", {"alpha": 0.4}), ("val_loss", "validation", {"marker": "o"})):
            axes.plot(
                *zip(*[(row["elapsed_s"], row[key]) for row in rows if key in row], strict=True), label=label, **style
            )
        axes.axhline(result["unigram_loss"], color="grey", linestyle="--", label="unigram")
        axes.set(xlabel="seconds", ylabel="nats per masked cell")
        axes.legend()
    model = load(folder, device)
    grown = show(model, sampler, folder)["grown"]
    same_shape = [
        (f"the write-up's {name}, on {PRESETS[name].data}", loss)
        for name, loss in WRITE_UP.items()
        if all(getattr(model.settings, key) == getattr(PRESETS[name], key) for key in SHAPE)
    ]
    title = f"Validation loss after {result['steps']:,} steps, at {result['patches_per_second']:,.0f} examples a second"
    pictures = {"grown.png": "The same grid, a box for each cell.", "loss.png": "Loss over the run."}
    report.publish(
        folder,
        [loss_table(title, result["val_loss"], result, *same_shape)],
        pictures,
        {"A grid grown from blank": grown},
    )


def evaluation_tables(result: dict[str, Any]) -> list[Table]:
    course, real = result["stability"]["course"], result["stability"]["real"]
    healing = [
        (
            h["radius"],
            *h["judge_loss"].values(),
            f"{h['gap_closed']:.0%}",
            f"{h['variety']:.0%}",
            f"{h['variety_pooled']:.0%}",
        )
        for h in result["healing"]
    ]
    growing = [
        (f"{c['events_per_site']:.4g}", c["judge_loss"], round(c["distinct_tokens"])) for c in course[:1] + course[4::5]
    ]
    return [
        loss_table(f"Loss on the {result['settings'].split} split of {result['corpus']}", result["loss"], result),
        Table(
            f"Healing, in nats per cell by {result['settings'].judge}; variety is against the original",
            ["radius", "original", "healed", "unigram fill", "gap closed", "variety", "pooled"],
            healing,
        ),
        Table(
            "Growing from blank",
            ["events per site", "judge's loss", "distinct tokens"],
            [*growing, ("real text", real["judge_loss"], round(real["distinct_tokens"]))],
        ),
    ]


def plot_evaluation(result: dict[str, Any], path: Path) -> None:
    healing, stability = result["healing"], result["stability"]
    with plots.figure(path, 1, 3, (12, 3.8)) as (left, *others):
        for name in ("healed", "original", "unigram"):
            left.plot([h["radius"] for h in healing], [h["judge_loss"][name] for h in healing], marker="o", label=name)
        left.set(title="Healing", xlabel="bomb radius", ylabel="judge's loss, nats per cell")
        left.legend()
        for axes, key in zip(others, ("judge_loss", "distinct_tokens"), strict=True):
            axes.plot(
                [c["events_per_site"] for c in stability["course"]], [c[key] for c in stability["course"]], label="grid"
            )
            axes.axhline(stability["real"][key], color=plots.COLOURS[1], label="real text")
            axes.set(title="From blank", xlabel="events per site", ylabel=key.replace("_", " "), ylim=(0, None))
            axes.legend()
