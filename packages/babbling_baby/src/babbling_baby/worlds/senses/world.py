"""Senses as a world: the teacher shows a picture or a sound with its name, and never a picture with a sound."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from babbling_baby.pupil.speaker import Manner, Seed, Speaker
from babbling_baby.settings import Settings
from babbling_baby.worlds.base import STORED_PROMPTS, Exam, Turn, World
from babbling_baby.worlds.senses import albums, pictures, scoring, sounds, telling
from babbling_baby.worlds.senses.albums import Found, names_of
from babbling_baby.worlds.senses.codec import SENSES, Codec, nearest, varied
from babbling_baby.worlds.senses.perceiver import Perceiver
from babbling_baby.worlds.senses.scoring import Judge
from babbling_baby.worlds.senses.stream import END, NAME, WIDTH, Stream
from shared.errors import require

NAMING_SHARE = 0.65
"""A name has few bytes to learn from, and a drawing many, so more of the turns are of naming."""
VARIATION_IN_NAMING, VARIATION_IN_DRAWING = 1.0, 0.4
"""How much the teacher varies an item: enough to name any like it, and less when the pupil is to imitate it."""
MOST_VALIDATED = 1000


class Senses(World):
    name = "senses"
    end = END
    terms = telling.TERMS

    def __init__(self, settings: Settings, kept: bytes = b"") -> None:
        """`kept` is the stream of the run that is resumed or started from, whose bytes must keep their meaning."""
        self.settings = settings
        self._found = _read(settings)
        self.albums = {sense: found.album for sense, found in self._found.items()}
        earlier = Stream.from_stored(kept).codecs if kept else {}
        codecs = {}
        for sense, album in self.albums.items():
            grids = album["train"].grids
            codecs[sense] = earlier.get(sense) or Codec.fitted(SENSES[sense], grids)
            side = codecs[sense].shape[0]
            require(
                codecs[sense].shape == grids.shape[1:], f"the pupil that this run starts from has --picture-side {side}"
            )
        names = {sense: names_of(album) for sense, album in self.albums.items()}
        self.notes = [note for found in self._found.values() for note in found.notes]
        if len(names) > 1 and not set(names["picture"]) & set(names["sound"]):
            self.notes.append("No sound has the name of a picture, so the two cannot be paired.")
        self.stream = Stream(codecs, names, digits=not settings.pictures)
        self.judges = {sense: Judge(codecs[sense], album) for sense, album in self.albums.items()}

        sizes = [codec.length for codec in codecs.values()]
        sizes += [len(name.encode()) for album in self.albums.values() for name in album["train"].names]
        self.longest = settings.longest or max(sizes) + len(END)
        needed = len(self.stream.prompt(NAME, b"", NAME)) - WIDTH + max(WIDTH, *sizes) + max(sizes) + len(END)
        require(
            needed <= settings.positions, f"a turn of these senses may take {needed} bytes: give --positions {needed}"
        )

    # Playing.

    def manner(self) -> Manner:
        """Left to itself, a pupil is asked to name validation items and to draw their names."""
        prompts = []
        for sense, judge in self.judges.items():
            things, names = judge.held_out("val", STORED_PROMPTS // 4)
            for place, (thing, name) in enumerate(zip(things, names, strict=True)):
                prompts.append((place, self.stream.prompt(sense, thing, NAME)))
                prompts.append((place, self.stream.prompt(NAME, name.encode(), sense)))
        return Manner(END, END, self.longest, tuple(prompt for _, prompt in sorted(prompts)))

    def teach(self, level: int, rng: np.random.Generator) -> Turn:
        return self.lesson(np.array([level]), rng, b"")[0]

    def lesson(self, levels: np.ndarray, rng: np.random.Generator, previous: bytes) -> list[Turn]:
        """Each sense has an equal share of the turns. Its items are varied and encoded a batch at a time."""
        turns = []
        counts = rng.multinomial(len(levels), [1 / len(self.albums)] * len(self.albums))
        for sense, count in zip(self.albums, counts, strict=True):
            to_name = rng.binomial(count, NAMING_SHARE)
            for thing, name in self._shown(sense, to_name, VARIATION_IN_NAMING, rng):
                turns.append(Turn(name.encode(), self.stream.prompt(sense, thing, NAME), task=(NAME, name)))
            for thing, name in self._shown(sense, count - to_name, VARIATION_IN_DRAWING, rng):
                turns.append(Turn(thing, self.stream.prompt(NAME, name.encode(), sense), task=(sense, name)))
        return [turns[place] for place in rng.permutation(len(turns))]

    def _shown(self, sense: str, count: int, variation: float, rng: np.random.Generator) -> list[tuple[bytes, str]]:
        grids, names = self.albums[sense]["train"]
        chosen = rng.integers(len(names), size=count)
        things = self.stream.codecs[sense].encode(varied(SENSES[sense], grids[chosen], variation, rng))
        return [(thing, names[place]) for thing, place in zip(things, chosen, strict=True)]

    def accepts(self, turn: Turn, emission: bytes) -> bool:
        """A name must be the teacher's. A drawing is right if the nearest taught item has the name."""
        target, name = turn.task
        if target == NAME:
            return emission == name.encode()
        codec = self.stream.codecs[target]
        if not codec.holds(emission):
            return False
        grids, names = self.albums[target]["train"]
        (place,), _ = nearest(codec.decode([emission]), grids[: scoring.MOST_FITTED])
        return bool(names[place] == name)

    def words(self, emission: bytes) -> list[str]:
        return []

    # Scoring.

    def examine(self, pupil: Speaker, count: int, seed: Seed) -> Exam:
        """Name validation items, and draw their names."""
        perceiver, rng = self._perceiver(pupil), np.random.default_rng(seed)
        right, emissions = [], []
        for sense, judge in self.judges.items():
            things, names = judge.held_out("val", min(MOST_VALIDATED, -(-count // (2 * len(self.judges)))))
            asked = [name.encode() for name in names]
            named = perceiver.translate(sense, things, NAME, rng)
            drawn = perceiver.translate(NAME, asked, sense, rng)
            right += [said == name for said, name in zip(named, asked, strict=True)]
            right += [seen == name for seen, name in zip(judge.sees(drawn), names, strict=True)]
            for place, name in enumerate(asked):
                emissions.append((place, self.stream.prompt(sense, things[place], NAME) + named[place] + END))
                emissions.append((place, self.stream.prompt(NAME, name, sense) + drawn[place] + END))
        scores = {"percent_validation": sum(right) / len(right), "validation_right": sum(right)}
        return Exam(scores, [emission for _, emission in sorted(emissions)], set())

    def standing(self, scores: Mapping[str, Any]) -> tuple[int, float]:
        return scores["validation_right"], -(scores["loss"] or 0)

    def final_scores(self, pupil: Speaker, said: set[str]) -> dict[str, Any]:
        rng = np.random.default_rng([self.settings.seed, 0, 7])
        return scoring.test(self._perceiver(pupil), self.judges, self.settings.final_emissions, rng)

    def baselines(self, pupil: Speaker, count: int) -> dict[str, dict[str, Any]]:
        return scoring.rivals(self.judges, count)

    def line(self, pupil: Speaker, emission: bytes) -> str:
        return self.stream.line(emission)

    def illustrate(self, pupil: Speaker, run: Path) -> dict[str, str]:
        return telling.illustrate(self._perceiver(pupil), self.judges, run)

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        return telling.summary(result, list(self.judges))

    def _perceiver(self, pupil: Speaker) -> Perceiver:
        return Perceiver(**vars(pupil), stream=self.stream)

    # Storing.

    @property
    def subject(self) -> str:
        sources = {"picture": self.settings.pictures, "sound": self.settings.sounds}
        told = [
            f"the {sense}s of {sources[sense]}" if sources[sense] else "scikit-learn's digits" for sense in self.albums
        ]
        return " and ".join(told)

    @property
    def digest(self) -> str:
        return "".join(found.digest for found in self._found.values())

    def stored(self) -> dict[str, bytes]:
        return {"stream": self.stream.stored()}


def _read(settings: Settings) -> dict[str, Found]:
    """The album of each sense. The default digits stay only beside sounds of digits."""
    found = {}
    if settings.pictures:
        reader = partial(pictures.read, side=settings.picture_side)
        found["picture"] = albums.read(settings.pictures, "picture", pictures.SUFFIXES, reader)
    if settings.sounds:
        found["sound"] = albums.read(settings.sounds, "sound", sounds.SUFFIXES, sounds.read)
    if settings.pictures or (settings.sounds and set(names_of(found["sound"].album)) - set(pictures.DIGITS)):
        return found
    grids, names = pictures.digits(settings.picture_side)
    digits = albums.split(grids, names, [None] * len(names))
    note = f"scikit-learn has {len(names):,} pictures of digits. {albums.described(digits)}"
    return {"picture": Found(digits, [note])} | found
