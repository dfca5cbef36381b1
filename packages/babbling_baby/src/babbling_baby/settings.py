"""Every setting of babbling_baby, and the write-up's eight runs as named values of them."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import tyro

from shared.errors import require, require_positive, require_range

COMMAND = "babble"
LEVELS = 6
LONGEST_WORD = 60
"""In bytes."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    seconds: Annotated[float, tyro.conf.Positional, tyro.conf.arg(metavar="SECONDS")] = 100
    """Train for this long."""
    log_interval: Annotated[float, tyro.conf.Positional, tyro.conf.arg(metavar="LOG_INTERVAL")] = 5
    """Seconds between rows of the trace."""
    steps: int | None = None
    """Train for this many steps, in place of SECONDS. Such a run is repeatable."""
    seed: int = 0

    words: str | None = None
    """A word list of your own, as teacher and verifier."""
    data: str | None = None
    """Take the words of a corpus's training split, up to 20M characters: sample, text8, tinystories or a path."""
    column: str | None = None
    encoding: str = "utf-8"
    dictionary: Literal["strict", "loose"] = "strict"
    """The shipped list: words that WordNet knows, or all of a spell checker's."""
    hold_out: float = 0.0
    """Keep this share of the word families from teacher and reward, to see if the pupil finds them."""

    layers: int = 4
    dim: int = 256
    heads: int = 4
    feed_forward: int | None = None
    """Its width; by default --dim."""
    init_from: str | None = None
    """Start from this run's pupil. Its shape replaces the settings here."""
    population: int = 1
    """Pupils trained side by side; member i has seed + i."""

    batch: int = 768
    """Turns in a step. The pupil says all its words of a step at once."""
    minibatch: int = 192
    """The most turns in one update of the weights."""
    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: tuple[float, ...] = (0.012,)
    """One for all, or one for each member."""
    weight_decay: float = 0.02
    cool_share: float = 0.6
    """The learning rate falls to zero over this last share of the run."""

    delimiter: bool = True
    """End each word with a space."""
    context: bool = False
    """Show the previous word before each new one."""
    longest: int | None = None
    """The most bytes in an emission; by default, what the list's longest word takes."""
    reward_weight: float = 3.0
    """Of REINFORCE beside imitation. 0 is imitation only."""
    reward_by: Literal["levels", "verifier"] = "levels"
    """Pay for the words of the active levels, or for all that the verifier accepts."""
    penalty: Literal["none", "flat", "length"] = "none"
    """For a miss: nothing, 0.1, or 0.1 to 1 as its length strays from the list's."""
    fade: float = 0.65
    """How steeply a word's reward falls as the pupil says it more often than the teacher. 0 pays 1 for every hit."""
    length_power: float = 1.25
    """A fading reward also grows as the word's length to this power."""
    curriculum: bool = True
    thresholds: tuple[float, ...] = (0.85, 0.65, 0.45, 0.30, 0.20)
    """The success rate that leaves each of the first five levels."""
    mixture: tuple[float, float, float] = (0.2, 0.7, 0.1)
    """The teacher's shares of the level below, the focus level and the level above."""
    window: int = 1000
    """Emissions over which success is measured."""
    repeats: int | None = 5
    """From level 2 up, one word counts at most this often in the window."""

    def __post_init__(self) -> None:
        require_positive(self, "seconds log_interval")
        require_range(self, "steps layers dim heads feed_forward population batch minibatch window repeats", 1)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "learning_rate", 1e-9, 10)
        require_range(self, "weight_decay reward_weight fade", 0, 100)
        require_range(self, "length_power", 0, 10)
        require_range(self, "cool_share thresholds mixture", 0, 1)
        require_range(self, "hold_out", 0, 0.9)
        require_range(self, "longest", 2, LONGEST_WORD + 1)
        require(self.dim % self.heads == 0, f"--dim {self.dim} must be a multiple of --heads {self.heads}")
        require(len(self.learning_rate) in (1, self.population), "--learning-rate takes one value, or one a member")
        require(len(self.thresholds) == LEVELS - 1, f"--thresholds takes {LEVELS - 1} values")
        require(abs(sum(self.mixture) - 1) < 1e-6 and self.mixture[1], "--mixture must sum to 1 and include the focus")
        require(self.words is None or self.data is None, "give --words or --data, not both")
        require("" not in (self.words, self.data), "--words or --data is empty")


SHAPE = "layers dim heads feed_forward".split()
"""The settings that a trained pupil's weights depend on."""
MAY_CHANGE = "seconds steps log_interval words data learning_rate".split()
"""The settings that a resumed run may be given anew."""

_run7 = Settings(
    seconds=600, batch=1, optimiser="adamw", learning_rate=(3e-4,), weight_decay=0.01, cool_share=0,
    context=True, longest=16, reward_weight=1, fade=0, window=100, repeats=None,
)  # fmt: skip
_run4 = replace(_run7, curriculum=False, reward_by="verifier", penalty="flat")
_run3 = replace(_run4, reward_weight=0, penalty="none")
PRESETS = {
    "default": Settings(),
    "run1": replace(_run3, delimiter=False, dictionary="loose"),
    "run2": replace(_run3, delimiter=False),
    "run3": _run3,
    "run4": _run4,
    "run5": replace(_run4, penalty="length"),
    "run6": replace(_run7, thresholds=(0.3,) * (LEVELS - 1), mixture=(0, 1, 0)),
    "run7": _run7,
    "run8": replace(_run7, seconds=28800, log_interval=60),
}
