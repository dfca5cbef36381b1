"""A pupil away from its teacher: fresh emissions, and how they score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from babbling_baby.backend import mx
from babbling_baby.pupil import Weights
from babbling_baby.sampling import emit, word
from babbling_baby.settings import COMMAND, LONGEST_WORD, Settings
from babbling_baby.verifier import Verifier
from babbling_baby.words import Lexicon
from shared.errors import require
from shared.runs.config import stored_settings
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot, damaged

AT_ONCE = 1024


def prompt(s: Settings, previous: bytes) -> bytes:
    """What the pupil reads before a word: a space, and then the previous word if it is given a context."""
    return b" " + (previous + b" " * s.delimiter if s.context else b"")


@dataclass(frozen=True)
class Speaker:
    weights: Weights
    settings: Settings
    lexicon: Lexicon
    verifier: Verifier

    @property
    def longest(self) -> int:
        return self.settings.longest or min(self.lexicon.longest, LONGEST_WORD) + 1

    def emissions(self, count: int, seed: int | list[int] = 0, member: int = 0) -> list[bytes]:
        """Raw bytes at temperature 1. A pupil that was trained with a context gets an emission of its own as one."""
        s, rng, said = self.settings, np.random.default_rng(seed), []
        weights = {name: array[member : member + 1] for name, array in self.weights.items()}
        for start in range(0, count, AT_ONCE):
            batch = [b""] * min(AT_ONCE, count - start)
            for _ in range(1 + s.context):
                prompts = [prompt(s, own.removesuffix(b" ")) for own in batch]
                batch = emit(weights, s, [prompts], self.longest, [rng])[0].emissions
            said += batch
        return said

    def say(self, count: int = 20, seed: int = 0, member: int = 0) -> list[str]:
        return [word(emission) for emission in self.emissions(count, seed, member)]

    def score(self, emissions: list[bytes]) -> dict[str, float]:
        """The write-up's four trace measures, and the stricter ones on whole emissions."""
        texts = [emission.decode(errors="surrogateescape") for emission in emissions]
        runs = [run for text in texts for run in self.lexicon.letter_run.findall(text)]
        listed = [said for said in map(word, emissions) if said in self.lexicon.listed]
        size = sum(map(len, emissions))
        return {
            "percent_printable": len("".join(filter(str.isprintable, "".join(texts))).encode()) / size,
            "percent_letters": len("".join(runs).encode()) / size,
            "percent_shape": sum(3 <= len(run) <= 12 for run in runs) / max(len(runs), 1),
            "percent_dict": sum(map(bool, map(self.verifier, runs))) / max(len(runs), 1),
            "percent_listed": len(listed) / len(emissions),
            "distinct_words": len(set(listed)),
            "mean_word_length": sum(map(len, listed)) / max(len(listed), 1),
        }


def load(run: Path | str, member: int | None = None) -> Speaker:
    """Open one pupil of a run: the given member, or else the best."""
    run = Path(run).expanduser()
    s, saved = stored_settings(run / "config.json", COMMAND, Settings), Snapshot.load(run / CHECKPOINT)
    with damaged(run / CHECKPOINT):
        member = saved.state["best"] if member is None else member
        require(0 <= member < s.population, f"--member must be between 0 and {s.population - 1}")
        weights = {name: mx.array(array[member : member + 1]) for name, array in saved.under("weights/").items()}
        lexicon = Lexicon(saved.arrays["words"].tobytes().decode().split("\n"), s)
    return Speaker(weights, s, lexicon, lexicon.verifier)
