"""A pupil of senses away from its teacher: it names a picture or a sound, and draws a name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from babbling_baby.pupil.speaker import Seed, Speaker
from babbling_baby.worlds.senses import pictures, sounds
from babbling_baby.worlds.senses.albums import listed, plain_name
from babbling_baby.worlds.senses.stream import NAME, Stream
from shared.errors import require

SUFFIXES = pictures.SUFFIXES + sounds.SUFFIXES


@dataclass(frozen=True, kw_only=True)
class Perceiver(Speaker):
    """A trained pupil of the world of senses, which can also name a picture or a sound, and draw a name."""

    stream: Stream

    def name(self, file: Path | str) -> str:
        """What the pupil calls the picture or the sound in a file."""
        path = Path(file).expanduser()
        require(path.is_file(), f"{path}: no such file")
        require(path.suffix.lower() in SUFFIXES, f"{path} must be a picture or a sound: {', '.join(SUFFIXES)}")
        sense = "sound" if path.suffix.lower() in sounds.SUFFIXES else "picture"
        self._require_taught(sense)
        codec = self.stream.codecs[sense]
        if sense == "sound":
            grid = sounds.read(path, str(path))
        else:
            grid = pictures.read(path, str(path), codec.shape[0], as_digit=self.stream.digits)
        (said,) = self.translate(sense, codec.encode(grid[None]), NAME, np.random.default_rng(0))
        require(said.strip(), f"the pupil has no name for {path}: it needs more training")
        return self.manner.line(said)

    def draw(self, name: str, count: int = 1, seed: Seed = 0) -> np.ndarray:
        """Fresh pictures of a name, as [count, side, side, 3] from 0 to 255. Any that it garbles are left out."""
        self._require_taught("picture")
        names = [self._known(name, self.stream.names["picture"]).encode()] * count
        codec = self.stream.codecs["picture"]
        return codec.decode(
            list(filter(codec.holds, self.translate(NAME, names, "picture", np.random.default_rng(seed))))
        )

    def translate(self, source: str, things: Sequence[bytes], target: str, rng: np.random.Generator) -> list[bytes]:
        """Each thing as one of another kind, or as no bytes if the pupil did not finish it.

        A name has one right answer, so the likeliest is taken. A picture or a sound is sampled at temperature 1.
        """
        speaker = self.greedy() if target == NAME else self
        answers = speaker.answers([self.stream.prompt(source, thing, target) for thing in things], rng)
        return [self.manner.content(answer) or b"" for answer in answers]

    def emissions(self, count: int, seed: Seed = 0, prompt: bytes = b"") -> list[bytes]:
        """A `prompt` is a name, which the pupil draws or, if it has seen no picture of it, sounds."""
        if prompt:
            known = sorted(set().union(*self.stream.names.values()))
            name = self._known(prompt.decode(errors="replace"), known)
            sense = next(sense for sense, names in self.stream.names.items() if name in names)
            prompt = self.stream.prompt(NAME, name.encode(), sense)
        return super().emissions(count, seed, prompt)

    def say(self, count: int = 20, seed: int = 0, prompt: str = "") -> list[str]:
        """Fresh turns as lines of text, with a bar for each byte of a picture or sound. A `prompt` is a name."""
        return [self.line(emission) for emission in self.emissions(count, seed, prompt.encode())]

    def line(self, emission: bytes) -> str:
        """A raw turn as one line for a terminal."""
        return self.stream.line(emission)

    def _require_taught(self, sense: str) -> None:
        require(sense in self.stream.codecs, f"this pupil was taught no {sense}s: train one with --{sense}s")

    @staticmethod
    def _known(name: str, names: list[str]) -> str:
        require(plain_name(name) in names, f"the pupil was not shown {name!r}. It knows {listed(names)}")
        return plain_name(name)
