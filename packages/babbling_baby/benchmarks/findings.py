"""Every finding about words and sentences: its treatment beside its control, over several seeds.

    uv run packages/babbling_baby/benchmarks/findings.py --corpus child-directed.txt --pairs zorro/

The arms of a finding get the same time, and findings share the arms that they have in common. A run that is already
in --out is used as it is, and a stopped one is resumed, so the command can be given again. All of it takes about two
hours.
"""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import compress
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

from babbling_baby import PRESETS, Result, Settings, load, train
from babbling_baby.pupil import backend, drafting, sampling
from babbling_baby.worlds.sentences.world import Sentences
from babbling_baby.worlds.words.rival import ngram_words
from babbling_baby.worlds.words.world import Words
from shared import cli
from shared.errors import require
from shared.reports.display import Table
from shared.runs import memory

Figures = dict[str, float]
Measure = Callable[[Result, Settings], Figures]

SHORT = {"seconds": 45, "log_interval": 45, "final_emissions": 2000}
"""What the arms of a comparison get."""
STRICT = {"dim": 96, "feed_forward": 192, "learning_rate": (0.02,), "reward_weight": 12}
"""A pupil that is to parse more often than its teachers needs more reward, and a corpus repays a larger one."""
HELD_OUT_EMISSIONS = 30_000
LONE_EMISSIONS = 100
SCORES = """percent_listed distinct_words mean_word_length words_so_far percent_grammatical distinct_sentences
percent_novel mean_words percent_link_grammar percent_long_grammatical percent_long_linked percent_long_novel
percent_pairs""".split()


class Finding(NamedTuple):
    question: str
    arms: list[str]
    measure: Measure


def all_arms(corpus: str | None, pairs: str | None) -> dict[str, dict[str, Any]]:
    """For each kind of run, the settings that differ from the defaults."""
    grammar = {"world": "sentences", **SHORT}
    spoken = grammar | {"data": corpus}
    words = SHORT | {"final_emissions": 10_000}
    inventive = {name: value for name, value in asdict(PRESETS["inventive"]).items() if value is not None}
    return {
        "words": {"seconds": 360},
        "words-minute": {"seconds": 60},
        "sentences": {"world": "sentences", "seconds": 300},
        "corpus": {"world": "sentences", "seconds": 600, "data": corpus, "pairs": pairs} | STRICT,
        "held-out": words | {"hold_out": 0.1},
        "inventive": inventive | {"seconds": 120, "hold_out": 0.1},
        "no-reward": words | {"hold_out": 0.1, "reward_weight": 0},
        "no-table": words | {"hold_out": 0.1, "prefixes": 0},
        "neither": words | {"hold_out": 0.1, "prefixes": 0, "reward_weight": 0, "speaking": 0.1},
        "rivals": words | {"population": 2, "challenge": 1.0},
        "alone": words | {"population": 2},
        "grammar": grammar,
        "drafting": {"world": "sentences", "seconds": 300, "draft": 4},
        "speech": spoken,
        "speech-imitation": spoken | {"reward_weight": 0, "speaking": 0.03},
        "anticipation": spoken | {"anticipate": 1},
        "both": spoken | {"teachers": ("grammar", "corpus")},
    }


def all_findings(corpus: str | None) -> dict[str, Finding]:
    return {
        "words": Finding("How many words does it learn?", ["words", "words-minute"], scores),
        "sentences": Finding("Does the game reach from words to sentences?", ["sentences"], scores),
        "corpus": Finding("Does it learn a corpus's grammar?", ["corpus"], scores),
        "reward": Finding("Does reward add to imitation?", ["speech", "speech-imitation"], scores),
        "teachers": Finding("Does it blend its teachers?", ["both", "grammar", "speech"], partial(blends, corpus)),
        "anticipation": Finding("Does anticipation teach more?", ["anticipation", "speech"], scores),
        "peers": Finding("Do rivals end ahead of pupils alone?", ["rivals", "alone"], scores),
        "drafting": Finding("Does TiDAR change what is learned?", ["drafting", "sentences"], drafts),
        "held-out": Finding("Does it find unheard words?", ["held-out"], held_out_words),
        "inventive": Finding("Does a pupil that cannot memorise find more of them?", ["inventive"], held_out_words),
        "held-out-others": Finding("Do other pupils?", ["no-reward", "no-table", "neither"], held_out_words),
    }


def scores(result: Result, _: Settings) -> Figures:
    """A population's are the means over its members, since its best alone would flatter it."""
    members: list[Any] = result["members"]
    figures = {key: fmean(member[key] for member in members) for key in SCORES if key in result}
    for name, loss in [*result.get("teacher_loss", {}).items(), *result.get("anticipation_loss", {}).items()]:
        figures[f"loss: {name}"] = loss
    for name, rival in result["baselines"].items():
        figures |= {f"{name}: {key}": rival[key] for key in SCORES if key in rival}
    return figures | {"turns": result["turns"], "time verifying": result["seconds_verifying"] / result["seconds"]}


@cache
def _world_of_both(corpus: str) -> Sentences:
    return Sentences(Settings(world="sentences", teachers=("grammar", "corpus"), data=corpus))


def blends(corpus: str, result: Result, settings: Settings) -> Figures:
    """Every arm is judged by the world that has both teachers, so a pupil of one teacher may blend by chance."""
    both, pupil = _world_of_both(corpus), load(result["run"])
    found = both.examine(pupil, settings.final_emissions, 0).scores
    losses = {f"loss: {name}": loss for name, loss in both.final_scores(pupil, set())["teacher_loss"].items()}
    return {key: found[key] for key in ("percent_blended", "percent_grammatical")} | losses


def held_out_words(result: Result, settings: Settings) -> Figures:
    """The pupil and n-grams of the words that it heard get the same number of fresh emissions."""
    world, pupil = Words(settings), load(result["run"])
    words = world.lexicon.words
    taught = list(compress(words, pupil.heard.holds(word.encode() for word in words)))
    said = {"the pupil": pupil.say(HELD_OUT_EMISSIONS)}
    said |= {f"{order}-gram": ngram_words(taught, order, HELD_OUT_EMISSIONS) for order in range(3, 7)}
    found = {f"found by {name}": len(world.held_out.intersection(sample)) for name, sample in said.items()}
    return found | {"percent_listed": result["percent_listed"]}


def drafts(result: Result, settings: Settings) -> Figures:
    """One emission at a time, with drafts and then a byte at a time. The same draws give both the same bytes."""
    figures = scores(result, settings)
    if not settings.draft:
        return figures
    pupil = load(result["run"])
    network, manner = pupil.network, pupil.manner
    no_masks = replace(network, weights=network.weights | {"bytes": network.weights["bytes"][:, : -settings.draft]})
    size = passes = same = 0
    drafted_seconds = plain_seconds = 0.0
    for seed in range(LONE_EMISSIONS):
        started = time.perf_counter()
        drafted = drafting.speak(network, manner.start, manner.end, np.random.default_rng(seed).random(manner.longest))
        between = time.perf_counter()
        (plain,) = sampling.emit(no_masks, [[manner.start]], manner.end, manner.longest, [np.random.default_rng(seed)])
        plain_seconds += time.perf_counter() - between
        drafted_seconds += between - started
        size += len(drafted.emission)
        passes += drafted.passes
        same += plain.emissions == [drafted.emission]
    figures |= {"bytes a pass": size / passes, "times as fast": plain_seconds / drafted_seconds}
    return figures | {"the same emission": same / LONE_EMISSIONS}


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
        only: Run only the findings of these names, such as words, sentences, teachers or peers.
        corpus: This is a corpus of English utterances in the order said. Findings that need it are skipped without.
        pairs: Test the corpus's pupils on these minimal pairs.
        seeds: Run each arm once with each of these.
        steps: Give each run this many steps, in place of its arm's seconds. That is repeatable, but not equal time.
        flags: Change these settings in every run. They are a JSON object, such as {"seconds": 180}.
        out: Keep the runs in this folder. Use a new one for other settings.
    """
    memory.keep_freed_memory()
    backend.let_threads_finish()
    arms, findings = all_arms(corpus, pairs), all_findings(corpus)
    require(set(only) <= set(findings), f"--only takes {', '.join(findings)}")
    for name in only or findings:
        finding = findings[name]
        if not corpus and any("data" in arms[arm] for arm in finding.arms):
            print(f"\nSkipped {name}, which needs --corpus.")
            continue
        figures: dict[str, list[Figures]] = {arm: [] for arm in finding.arms}
        for seed in seeds:
            for arm in finding.arms:
                # A population's members take the seeds that follow its own.
                given = {"seed": seed * arms[arm].get("population", 1), "steps": steps}
                settings = Settings(**arms[arm] | given | json.loads(flags))
                figures[arm].append(finding.measure(result_of(settings, out / f"{arm}-{seed}"), settings))
        table(finding, figures).show()


if __name__ == "__main__":
    cli.command(lambda: cli.call(main))()
