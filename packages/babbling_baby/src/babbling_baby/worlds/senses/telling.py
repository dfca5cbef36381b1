"""The report of senses: its terms, its verdict, and its pictures of what the pupil draws."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from babbling_baby.worlds.base import Term
from babbling_baby.worlds.senses import scoring
from babbling_baby.worlds.senses.codec import SOUND, Codec, nearest
from babbling_baby.worlds.senses.perceiver import Perceiver
from babbling_baby.worlds.senses.scoring import Judge
from babbling_baby.worlds.senses.sheets import sheet
from babbling_baby.worlds.senses.stream import NAME
from shared.reports import plots
from shared.reports.display import printable

NAMES_DRAWN = 10
DRAWINGS_OF_EACH = 8
GARBLED = 128
"""The shade of an emission that is no whole grid."""
TERMS = {
    "percent_validation": Term(
        "validation", "The share right on other held-out items, naming and drawing alike. It chooses among pupils."
    ),
    "accuracy": Term(
        "right",
        "The share of the test's items that the pupil names rightly, or of its drawings that a support vector machine "
        "(SVM) takes for what was asked. The patchwork is a rival that takes each byte from another taught item of "
        "the name. The real ones are the test's items, judged as drawings are.",
        share=True,
    ),
    "percent_distinct_drawings": Term("different drawings", "The share of its pictures that differ from the others."),
    "percent_copies": Term(
        "near copies", "The share that have seven bytes in eight in common with one taught picture."
    ),
    "drawing_distance": Term(
        "distance from the taught",
        "The median distance from a drawing to the nearest taught picture, where the test's pictures have 1. "
        "Copies have much less, and noise much more.",
    ),
}


def summary(result: Mapping[str, Any], senses: Sequence[str]) -> list[str]:
    accuracy, rivals = result["accuracy"], result["baselines"]
    sentences = []
    for sense in senses:
        naming, drawing = f"{sense}->name", f"name->{sense}"
        sentences.append(
            f"It names {accuracy[naming]:.1%} of the held-out {sense}s, "
            f"{_beside(accuracy[naming], rivals['SVM']['accuracy'][naming])} a support vector machine's"
            f" {rivals['SVM']['accuracy'][naming]:.1%}. That machine recognises {accuracy[drawing]:.1%} of the "
            f"{sense}s that it makes, and {rivals['patchwork']['accuracy'][drawing]:.1%} of a patchwork's."
        )
    if "sound->picture" in accuracy:
        sentences.append(
            "It was never shown a sound with a picture. It draws the right one for "
            f"{accuracy['sound->name->picture']:.1%} of the held-out sounds if it names them first, "
            f"and for {accuracy['sound->picture']:.1%} directly."
        )
    return sentences


def _beside(own: float, rival: float) -> str:
    return "level with" if own == rival else "ahead of" if own > rival else "behind"


def illustrate(pupil: Perceiver, judges: Mapping[str, Judge], run: Path) -> dict[str, str]:
    rng = np.random.default_rng(0)
    captions = {}
    for sense, judge in judges.items():
        names = judge.names[:NAMES_DRAWN]
        asked = [name.encode() for name in names] * DRAWINGS_OF_EACH
        emissions = pupil.translate(NAME, asked, sense, rng)
        drawn = _grids(judge.codec, emissions)
        taught = judge.album["train"].grids
        closest = taught[nearest(drawn[: len(names)], taught)[0]]
        closest[[not judge.codec.holds(emission) for emission in emissions[: len(names)]]] = GARBLED
        panels = {f"The pupil's {sense}s": drawn, "The taught one nearest to each of the top row": closest}
        _plot(run / f"{sense}s.png", names, {title: (judge.codec, grids) for title, grids in panels.items()})
        captions[f"{sense}s.png"] = f"The first {sense}s that the pupil made for each name. A flat grey one is garbled."
    if "sound" in judges:
        captions["sounds.png"] += " A sound is shown with time across, and pitch upwards."

    if len(judges) > 1 and (pairs := scoring.pairable(judges["sound"], judges["picture"], scoring.MOST_COMPARED)):
        first = {name: thing for thing, name in reversed(pairs)}
        names = [name for name in judges["picture"].names if name in first][:NAMES_DRAWN]
        heard = [first[name] for name in names]
        by_name, directly = scoring.across(pupil, "sound", heard * 2, "picture", rng).values()
        sounds, pictures = judges["sound"].codec, judges["picture"].codec
        rows = {
            "It hears a held-out sound": (sounds, sounds.decode(heard)),
            "It names that, and draws the name": (pictures, _grids(pictures, by_name)),
            "It draws directly": (pictures, _grids(pictures, directly)),
        }
        _plot(run / "across.png", names, rows)
        captions["across.png"] = "From sound to picture, which no turn ever showed."
    return captions


def _grids(codec: Codec, emissions: list[bytes]) -> np.ndarray:
    grids = np.full((len(emissions), *codec.shape), GARBLED, np.uint8)
    grids[[codec.holds(emission) for emission in emissions]] = codec.decode(list(filter(codec.holds, emissions)))
    return grids


def _plot(path: Path, names: list[str], panels: Mapping[str, tuple[Codec, np.ndarray]]) -> None:
    """Panels one above another, each with a column for each name."""
    heights = [len(grids) // len(names) for _, grids in panels.values()]
    size = (max(5.5, 0.7 * len(names)), 0.7 * sum(heights) + 0.6 * len(heights))
    with plots.figure(path, len(panels), 1, size) as column:
        column[0].get_gridspec().set_height_ratios(heights)
        for axes, height, (title, (codec, grids)) in zip(column, heights, panels.items(), strict=True):
            if codec.sense is SOUND:
                grids = 255 - grids.swapaxes(1, 2)[:, ::-1].repeat(2, 1).repeat(3, 3)
            axes.imshow(sheet(grids, len(names)), extent=(0, len(names), 0, height))
            axes.set_xticks(np.arange(len(names)) + 0.5, [printable(name)[:9] for name in names], fontsize=9)
            axes.set(title=title, yticks=[], frame_on=False)
            axes.tick_params(length=0)
            axes.grid(False)
