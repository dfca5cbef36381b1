"""Every setting of troupe, and its experiments as named values of them."""

from dataclasses import dataclass
from typing import Literal

from shared.corpus import CorpusSettings
from shared.errors import require, require_positive, require_range

COMMAND = "troupe-sweep"
Readout = Literal["ridge", "logistic"]


@dataclass(frozen=True, kw_only=True)
class Cast:
    """Who is on stage, and how they hear the text."""

    actors: int = 1000
    moods: int = 8
    neighbours: int = 3
    dial: str = "typecast"
    """The mood that a rule favours: under typecast the actor's home, under keep-own the one that it is in."""
    alphabet: Literal["letters", "chars", "bytes"] = "letters"
    """letters is the text's own lower-cased letters and the space. Over 255 symbols become bytes."""
    stretch: int = 512
    """The text is heard in stretches of this many symbols, each from a fresh start."""
    washout: int = 48
    """Symbols heard before a stretch, to forget that start."""

    def __post_init__(self) -> None:
        require_range(self, "actors", 2, 1_000_000)
        require_range(self, "moods", 2, 256)
        require_range(self, "neighbours", 0, min(16, self.actors - 1))
        require_range(self, "stretch", 1, 1 << 20)
        require_range(self, "washout", 0, 1 << 16)
        require(self.alphabet in ("letters", "chars", "bytes"), "--alphabet must be letters, chars or bytes")


@dataclass(frozen=True, kw_only=True)
class Recipe(Cast):
    """A cast, and how its readouts are fitted."""

    ridge_penalty: float = 30.0
    """scikit-learn's alpha."""
    logistic_penalty: float = 30.0
    """scikit-learn's 1 / C."""
    epochs: int | None = None
    """Passes of the logistic fit. By default, enough to see 8 million symbols."""
    learning_rate: float = 1.0
    companies: int = 1
    """Split the actors into this many troupes, fit each on its own, and average their logits."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "ridge_penalty learning_rate")
        require_range(self, "logistic_penalty", 0)
        require_range(self, "epochs companies", 1)
        size, left = divmod(self.actors, self.companies)
        require(
            not left and size > self.neighbours, "--companies must divide --actors into groups larger than --neighbours"
        )


@dataclass(frozen=True, kw_only=True)
class Sweep(Recipe, CorpusSettings):
    betas: tuple[float, ...] = (0.3, 0.8, 0.85, 0.9, 0.95)
    """The dial: the chance that a rule's entry is the favoured mood."""
    readouts: tuple[Readout, ...] = ("ridge", "logistic")
    seed: int = 0
    seeds: tuple[int, ...] = (1,)
    """One number is how many seeds to run, from --seed up. Several are the seeds themselves."""
    eval_chars: int = 1_000_000
    """Score at most this many characters of the validation text, and of the test text."""
    echo_units: tuple[int, ...] = ()
    """Also run tanh echo state networks of these sizes."""
    echo_radii: tuple[float, ...] = (0.95,)
    """Their spectral radii."""
    echo_leak: float = 1.0
    echo_input: float = 2.0
    """The largest input weight."""
    echo_rate: float = 4.0
    """Their --learning-rate. Dense states are slower to fit."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run the cells on. Needs the dask extra."""

    def __post_init__(self) -> None:
        Recipe.__post_init__(self)
        CorpusSettings.__post_init__(self)
        require_range(self, "betas", 0, 1)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "seeds", *((1, 10_000) if len(self.seeds) == 1 else (0, 2**32 - 1)))
        require_range(self, "eval_chars", 100)
        require_range(self, "echo_units", 16, 1_000_000)
        require_range(self, "echo_radii echo_input echo_rate", 0.001, 100)
        require_range(self, "echo_leak", 0.001, 1)
        require(self.readouts and self.seeds, "--readouts and --seeds each need a value")
        require(self.betas or (self.echo_units and self.echo_radii), "--betas needs a value")

    @property
    def all_seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds[0]) if len(self.seeds) == 1 else self.seeds)


MAY_CHANGE = "betas seeds echo_units echo_radii scheduler data val_data test_data".split()
"""The settings that a resumed sweep may be given anew."""

PRESETS = {
    "default": Sweep(),
    "keep-own": Sweep(dial="keep-own", betas=(0.3, 0.6, 0.9, 0.99)),
    "pinning": Sweep(betas=(0.3, 0.8, 0.85, 0.865, 0.88, 0.9, 0.92, 0.935, 0.95), seeds=(5,)),
    "champion": Sweep(
        actors=32_000,
        companies=2,
        moods=256,
        betas=(0.9,),
        readouts=("logistic",),
        logistic_penalty=0,
        epochs=2,
        learning_rate=1.5,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Crystal(Cast, CorpusSettings):
    betas: tuple[float, ...] = Sweep.betas
    samples: int = 115_200
    """States to compare, from the start of the training text."""
    depth: int = 12
    """The longest suffix to group them by."""
    seed: int = 0

    def __post_init__(self) -> None:
        Cast.__post_init__(self)
        CorpusSettings.__post_init__(self)
        require(self.betas, "--betas needs a value")
        require_range(self, "betas", 0, 1)
        require_range(self, "samples", 100)
        require_range(self, "depth", 1, 64)
        require_range(self, "seed", 0, 2**32 - 1)
