"""The tables of a run, in the terminal and in its report, and the journey across runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from babbling_baby.settings import COMMAND
from babbling_baby.training import figures
from babbling_baby.training.figures import Rows, rows_of, short_label
from shared.errors import require
from shared.reports import display, report
from shared.reports.display import Table
from shared.runs.config import CONFIG, read_config
from shared.runs.folder import read_log

if TYPE_CHECKING:  # babble-journey has no need of MLX
    from babbling_baby.pupil.speaker import Speaker
    from babbling_baby.worlds.base import World

TRACE, LEVELS_LOG, DIARY = LOGS = ("trace.jsonl", "levels.jsonl", "diary.jsonl")
TERMS = {
    "turn": "The teacher says something and the pupil imitates it; then the pupil speaks, and is paid if it is right.",
    "emission": "One thing that the pupil says, sampled a byte at a time with no filter.",
    "level": "How hard the teacher's utterances are. The pupil starts at 0, and moves up when it succeeds enough.",
}
NOT_SCORES = {"member", "level", "loss", "success", "learning_rate", "sample", "words_so_far", "validation_right"}
LEADERS_PLOTTED = 8
WORDS_TO_A_LINE = 8


def publish(result: Mapping[str, Any], world: "World", pupil: "Speaker", show: bool) -> None:
    """Draw a finished run's figures and write its report.html. With `show`, print its tables too."""
    folder = Path(result["run"])
    promotions = rows_of(folder / LEVELS_LOG, result["member"])
    figures.plot_trace(folder / "trace.png", rows_of(folder / TRACE, result["member"]), promotions, world.levels)
    captions = world.illustrate(pupil, folder) | {"trace.png": "The pupil over its run."}
    if diary := rows_of(folder / DIARY, result["member"]):
        figures.plot_diary(folder / "diary.png", diary)
        captions["diary.png"] = "When each word was first said, with some of the words. diary.jsonl has them all."
    tables = [_levels(promotions[1:], world)] if promotions[1:] else []
    tables.append(_scores(result, world))

    if len(result["members"]) > 1:
        ranked = sorted(result["members"], key=world.standing, reverse=True)
        tables.append(_leaderboard(ranked, world))
        leaders = [member["member"] for member in ranked[:LEADERS_PLOTTED]]
        traces = [(f"member {number}", rows_of(folder / TRACE, number)) for number in leaders]
        figures.plot_together(folder / "population.png", traces)
        captions["population.png"] = "The leading members."
    samples = {"The pupil says": _sample(result["sample"], world)}
    terms = {name: meaning for name, meaning in TERMS.items() if name != "level" or world.levels > 1}
    terms |= {term.label: term.meaning for key, term in world.terms.items() if key in result}
    verdict = [*_verdict(result, world), f"Next, listen to it: {display.command('babble-say', folder)}"]
    report.publish(folder, tables, captions, samples, verdict=verdict, terms=terms, quiet=not show)


def _sample(emissions: list[str], world: "World") -> str:
    if world.end == b"\n":
        return "\n".join(emissions[: len(emissions) // 2])
    starts = range(0, len(emissions), WORDS_TO_A_LINE)
    return "\n".join(" ".join(emissions[start : start + WORDS_TO_A_LINE]) for start in starts)


def _levels(promotions: Rows, world: "World") -> Table:
    header = ["level", "reached at", "turns"]
    rows = [[row["level"], f"{row['elapsed_s']:.1f} s", row["turns"]] for row in promotions]
    if times := world.write_up.times_to_levels:
        return Table("Levels", [*header, "the write-up"], [[*row, times[int(row[0])]] for row in rows])
    return Table("Levels", header, rows)


def _label(key: str, world: "World") -> str:
    if key in world.terms:
        return world.terms[key].label
    return "distinct words in the whole run" if key == "words_so_far" else key.replace("_", " ")


def _figure(key: str, value: object, world: "World | None" = None) -> object:
    share = key.startswith("percent_") or (world and key in world.terms and world.terms[key].share)
    return f"{value:.1%}" if share and value is not None else value


def _scores(result: Mapping[str, Any], world: "World") -> Table:
    """The pupil's scores, beside those of its rivals and of the write-up."""
    keys = [key for key in result["members"][0] if key not in NOT_SCORES]
    if result["words_so_far"]:
        keys.append("words_so_far")
    if result.get("held_out") == 0:
        keys = [key for key in keys if not key.startswith("held_out")]
    columns = {"this pupil": result, **result["baselines"]}
    if world.write_up.scores:
        columns["the write-up, 8 hours"] = world.write_up.scores
    rows = []
    for key in keys:
        values = [column.get(key) for column in columns.values()]
        if isinstance(result[key], dict):
            for part in result[key]:
                cells = [_figure(key, (value or {}).get(part), world) for value in values]
                rows.append([f"{_label(key, world)}: {part}", *cells])
        else:
            rows.append([_label(key, world), *(_figure(key, value, world) for value in values)])
    title = f"{result['emissions']:,} fresh emissions after {result['turns']:,} turns"
    title += f", at {result['turns_per_second']:,.0f} a second"
    return Table(title, ["", *columns], rows)


def _leaderboard(ranked: Rows, world: "World") -> Table:
    keys = ["level", *figures.headline_shares(ranked), *(key for key in ranked[0] if key.startswith("distinct"))]
    rows = []
    for member in ranked:
        rows.append([member["member"], f"{member['learning_rate']:g}", *(_figure(key, member[key]) for key in keys)])
    return Table("Leaderboard", ["member", "learning rate", *(_label(key, world) for key in keys)], rows)


def _verdict(result: Mapping[str, Any], world: "World") -> list[str]:
    last = world.levels - 1
    ended = f", and ended at level {result['level']} of {last}" if last else ""
    sentences = [
        f"A pupil of {result['parameters']:,} parameters learned from {world.subject} for {result['seconds']:,.0f} "
        f"seconds{ended}.",
        *world.summary(result),
    ]
    if result["level"] < last:
        sentences.append("It has not met the hardest level yet: give it longer.")
    return sentences


def journey(runs: Sequence[Path], path: Path) -> Table:
    """Plot runs together, each by the member that has found the most words, and tabulate where they ended."""
    traces = []
    for run in runs:
        read_config(run / CONFIG, COMMAND)
        rows = read_log(run / TRACE)
        require(rows, f"{run} has no trace yet")
        leader = max(rows, key=lambda row: (row["words_so_far"], row["level"], row["success"]))["member"]
        traces.append((run.resolve().name, rows_of(run / TRACE, leader)))
    figures.plot_together(path, traces)
    lasts = [rows[-1] for _, rows in traces]
    keys = ["turns", "level", *figures.headline_shares(lasts), figures.words_or_loss(lasts)[0]]
    ends = [[name, *(_figure(key, rows[-1][key]) for key in keys)] for name, rows in traces]
    return Table("The last row of each trace", ["run", *map(short_label, keys)], ends)
