"""Every finding about babbling_baby: its treatment beside its control, over several seeds.

    uv run packages/babbling_baby/benchmarks/findings.py --corpus child-directed.txt --pairs zorro/

Each arm of a finding gets the same time. A run that is already in --out is used as it is, and a stopped one is
resumed, so the command can be given again. All of it takes about six hours on two cores.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from statistics import fmean, median
from typing import Any

from babbling_baby import PRESETS, Result, Settings, load, train
from babbling_baby.settings import SHAPE
from babbling_baby.worlds.sentences.world import Sentences
from babbling_baby.worlds.words.rival import ngram_words
from babbling_baby.worlds.words.world import Words
from shared import cli
from shared.errors import require
from shared.reports.display import Table
from shared.runs import memory

Figures = dict[str, float]


@dataclass(frozen=True)
class Finding:
    question: str
    seconds: float
    arms: dict[str, dict[str, Any]]
    """For each arm, the settings that differ from the defaults of sentences."""
    measure: Callable[[Result, Settings], Figures]
    needs_corpus: bool = False
    shared: dict[str, Any] = field(default_factory=dict)


def of_members(*keys: str) -> Callable[[Result, Settings], Figures]:
    """Scores as their mean over a population, since its best member alone would flatter it."""

    def measure(result: Result, _: Settings) -> Figures:
        figures = {key: fmean(member[key] for member in result["members"]) for key in keys if key in result}
        for name in result.get("teacher_loss", {}):
            figures[f"loss on {name}"] = fmean(member["teacher_loss"][name] for member in result["members"])
        return figures | {"turns": result["turns"], "time verifying": result["seconds_verifying"] / result["seconds"]}

    return measure


of_sentences = of_members(
    "percent_grammatical", "distinct_sentences", "percent_novel", "mean_words", "percent_link_grammar"
)


def of_a_corpus(result: Result, settings: Settings) -> Figures:
    figures = of_members("percent_long_grammatical", "percent_long_novel", "percent_pairs")(result, settings)
    figures["the teacher's percent_long_grammatical"] = result["baselines"]["its teachers"]["percent_long_grammatical"]
    if "kneser-ney" in result["baselines"]:
        figures["Kneser-Ney's percent_pairs"] = result["baselines"]["kneser-ney"]["percent_pairs"]
    return figures


def of_anticipation(result: Result, settings: Settings) -> Figures:
    losses = {f"loss {name}": loss for name, loss in result["anticipation_loss"].items()}
    return of_a_corpus(result, settings) | losses


def of_blends(corpus: str | None) -> Callable[[Result, Settings], Figures]:
    """Every arm is judged by the world that has both teachers, so a pupil of one teacher may blend by chance."""

    def measure(result: Result, settings: Settings) -> Figures:
        both = Sentences(replace(settings, teachers=("grammar", "corpus"), data=corpus))
        pupil = load(result["run"])
        scores = both.examine(pupil, settings.final_emissions, 0).scores
        losses = {f"loss on {name}": loss for name, loss in both.final_scores(pupil, set())["teacher_loss"].items()}
        return {key: scores[key] for key in ("percent_blended", "percent_grammatical")} | losses

    return measure


def of_held_out_words(result: Result, settings: Settings) -> Figures:
    """The pupil and n-grams of the words that it heard get the same number of fresh emissions."""
    world, pupil = Words(settings), load(result["run"])
    words = world.lexicon.words
    taught = list(compress(words, pupil.heard.holds(word.encode() for word in words)))
    said = {"the pupil": pupil.say(settings.final_emissions)}
    said |= {f"{order}-gram": ngram_words(taught, order, settings.final_emissions) for order in range(3, 8)}
    return {f"found by {name}": len(world.held_out.intersection(sample)) for name, sample in said.items()}


def findings(corpus: str | None, pairs: str | None) -> dict[str, Finding]:
    reward = {"default": {}, "imitation": {"reward_weight": 0}}
    tested = {"data": corpus, "pairs": pairs}
    teachers = {"both": {"teachers": ("grammar", "corpus"), "data": corpus}, "grammar": {}, "corpus": {"data": corpus}}
    anticipation = {"anticipation": {"anticipate": 1}, "imitation": {}}
    peers = {"challenge": {"challenge": 1.0}, "alone": {}}
    plain = {name: getattr(PRESETS["plain"], name) for name in [*SHAPE, "learning_rate"]}
    networks = {"default": {"world": "words"}, "plain": {"world": "words", **plain}}
    words = of_members("percent_listed", "distinct_words")
    either = of_members("percent_grammatical", "distinct_sentences", "percent_listed", "distinct_words")
    return {
        "sentences": Finding("Does the game reach from words to sentences?", 300, reward, of_sentences),
        "corpus": Finding("Does it learn a corpus's grammar?", 600, reward, of_a_corpus, True, tested),
        "teachers": Finding("Does it say what no one teacher could teach?", 180, teachers, of_blends(corpus), True),
        "anticipation": Finding("Does anticipation teach more?", 180, anticipation, of_anticipation, True, tested),
        "peers": Finding("Do rivals end ahead of pupils alone?", 180, peers, either, shared={"population": 2}),
        "words": Finding("How many words does it learn?", 600, networks, words),
        "held-out": Finding("Does it find unheard words?", 600, networks, of_held_out_words, shared={"hold_out": 0.1}),
    }


def result_of(settings: Settings, folder: Path) -> Result:
    if (folder / "result.json").exists():
        return json.loads((folder / "result.json").read_text("utf-8")) | {"run": str(folder)}
    return train(settings, folder, resume=(folder / "config.json").exists())


def table(finding: Finding, figures: dict[str, list[Figures]]) -> Table:
    rows = []
    for key in dict.fromkeys(key for runs in figures.values() for key in runs[0]):
        for arm, runs in figures.items():
            if values := [run[key] for run in runs if key in run]:
                rows.append([key, arm, median(values), min(values), max(values)])
    return Table(finding.question, ["", "arm", "median", "lowest", "highest"], rows)


def main(
    only: tuple[str, ...] = (),
    corpus: str | None = None,
    pairs: str | None = None,
    seeds: tuple[int, ...] = (0, 1, 2),
    steps: int | None = None,
    flags: str = "{}",
    out: Path = Path("runs/findings"),
) -> None:
    """Run each finding's arms, and tabulate them.

    Args:
        only: Run these of sentences, corpus, teachers, anticipation, peers, words and held-out, and not all.
        corpus: This is a corpus of English utterances in the order said. Findings that need it are skipped without.
        pairs: Test the corpus's pupils on these minimal pairs.
        seeds: Run each arm once with each of these.
        steps: Give each run this many steps, in place of its finding's seconds. That is repeatable, but not equal time.
        flags: Change these settings in every run. They are a JSON object, such as {"dim": 64}.
        out: Keep the runs in this folder. Use a new one for other settings.
    """
    memory.keep_freed_memory()
    known = findings(corpus, pairs)
    require(set(only) <= set(known), f"--only takes {', '.join(known)}")
    for name in only or known:
        finding = known[name]
        if finding.needs_corpus and not corpus:
            print(f"\nSkipped {name}, which needs --corpus.")
            continue
        figures: dict[str, list[Figures]] = {arm: [] for arm in finding.arms}
        for seed in seeds:
            for arm, changes in finding.arms.items():
                # A population's members take the seeds that follow its own.
                given = {"world": "sentences", "seed": seed * finding.shared.get("population", 1)}
                given |= {"seconds": finding.seconds, "steps": steps} | finding.shared | changes | json.loads(flags)
                settings = Settings(**given)
                figures[arm].append(finding.measure(result_of(settings, out / f"{name}-{arm}-{seed}"), settings))
        table(finding, figures).show()


if __name__ == "__main__":
    cli.command(lambda: cli.call(main))()
