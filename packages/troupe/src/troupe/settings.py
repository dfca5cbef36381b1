"""Every setting of troupe, and its experiments as named values of them."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, get_args

from shared.corpus import CorpusSettings
from shared.errors import require, require_positive, require_range

COMMAND = "troupe-sweep"
LARGEST_SEED = 2**32 - 1
MOST_MOODS = 2**32
SYMBOLS_SEEN = 8_000_000

ReadoutName = Literal["ridge", "logistic"]
AlphabetName = Literal["chars", "letters", "bytes", "tokens"]


@dataclass(frozen=True, kw_only=True)
class DynamicsSettings:
    """How a troupe is drawn, and how it hears a text."""

    TOPICS: ClassVar[dict[str, str]] = {
        "troupe": "actors moods neighbours dial",
        "layered troupe": "layers cued deaf heredity line_end_cue",
        "hearing": "alphabet stretch washout",
    }

    actors: int = 1000
    """The troupe has this many actors."""
    moods: int = 8
    """Each actor is in one of this many moods."""
    neighbours: int = 3
    """Each actor watches this many others. With --layers it watches one."""
    dial: str = "typecast"
    """A table favours its actor's home mood under typecast, and the mood that it is in under keep-own."""
    layers: int | None = None
    """Stand the actors in up to this many layers, each watching the one before. This allows up to 2³² moods."""
    cued: float = 0.75
    """With this chance an actor turns to its neighbour only on one symbol, its cue."""
    deaf: float = 0.55
    """With this chance such an actor copies its neighbour's mood on its cue, and otherwise holds still."""
    heredity: float = 0.95
    """With this chance an actor has its neighbour's cue, in place of a fresh draw."""
    line_end_cue: bool = False
    """A line end also cues the actors whose cue is the commonest symbol, which in English is the space."""
    alphabet: AlphabetName = "chars"
    """Under chars every character is a symbol, or every byte if there are over 255 characters. Under letters, text
    is lower-cased and any run of other characters is one space. Under tokens, spaces separate the symbols and a
    line end is one more."""
    stretch: int = 512
    """The text is heard in stretches of this many symbols, each from a fresh start."""
    washout: int = 48
    """This many symbols are heard before a stretch, to forget that start."""

    def __post_init__(self) -> None:
        require_range(self, "actors", 2, 65_536 if self.layers else 1_000_000)
        require_range(self, "moods", 2, MOST_MOODS)
        require_range(self, "layers", 1, 1000)
        require_range(self, "cued deaf heredity", 0, 1)
        require(self.layers or self.moods <= 256, "--moods must be between 2 and 256, unless there are --layers")
        require(not self.layers or self.dial == "typecast", "with --layers, --dial must be typecast")
        require_range(self, "neighbours", 0, 16 if self.layers else min(16, self.actors - 1))
        require_range(self, "stretch", 1, 1 << 20)
        require_range(self, "washout", 0, 1 << 16)
        names = get_args(AlphabetName)
        require(self.alphabet in names, f"--alphabet must be one of {', '.join(names)}, not {self.alphabet}")


@dataclass(frozen=True, kw_only=True)
class FitSettings(DynamicsSettings):
    """A troupe, and how its readouts are fitted."""

    TOPICS: ClassVar[dict[str, str]] = {
        "troupe": "companies",
        "readout": "ridge_penalty logistic_penalty epochs symbols_seen learning_rate rows gigabytes",
    }

    companies: int = 1
    """Split the actors into this many separate troupes, fit each on its own, and average their logits."""
    ridge_penalty: float = 30.0
    """The ridge readout has this L2 penalty, which is scikit-learn's alpha."""
    logistic_penalty: float | None = None
    """The logistic readout has this L2 penalty, which is scikit-learn's 1 / C. By default it starts at 30, and is
    raised if the validation text shows overfitting."""
    epochs: int | None = None
    """The logistic fit makes this many passes. By default it makes enough for --symbols-seen."""
    symbols_seen: int | None = None
    """Without --epochs, the logistic fit sees this many symbols in all. By default it sees 8 million, or 4 million
    if there are over 31 distinct ones, since each step then costs more."""
    learning_rate: float = 1.0
    """The logistic fit's steps are multiplied by this."""
    rows: float = 4.0
    """A layered troupe and the max-ent baseline keep at most this many rows of weights for each training symbol."""
    gigabytes: float = 4.0
    """Those rows take at most this much memory."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "ridge_penalty learning_rate rows gigabytes")
        require_range(self, "logistic_penalty", 0)
        require_range(self, "epochs symbols_seen companies", 1)
        divides = self.actors % self.companies == 0 and self.company_size > (1 if self.layers else self.neighbours)
        require(divides, "--companies must divide --actors into groups larger than --neighbours")

    @staticmethod
    def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
        """Format 1 saw as many symbols whatever the alphabet."""
        return stored | {"symbols_seen": SYMBOLS_SEEN}

    @property
    def company_size(self) -> int:
        return self.actors // self.companies


@dataclass(frozen=True, kw_only=True)
class TroupeSettings(FitSettings):
    """All that defines one fitted troupe, apart from its text."""

    beta: float = 0.9
    readout: ReadoutName = "logistic"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "beta", 0, 1)
        require_range(self, "seed", 0, LARGEST_SEED)
        require(self.readout in get_args(ReadoutName), f"readout must be ridge or logistic, not {self.readout}")
        require(not (self.layers and self.readout == "ridge"), "with layers, the readout must be logistic")


@dataclass(frozen=True, kw_only=True)
class Sweep(FitSettings, CorpusSettings):
    """The settings of `troupe-sweep`: one troupe is fitted for each β and seed."""

    TOPICS: ClassVar[dict[str, str]] = {
        "text": "eval_chars",
        "sweep": "betas readouts adapt seed seeds scheduler tensorboard",
        "echo state networks": "echo_units echo_radii echo_leak echo_input echo_rate",
    }

    eval_chars: int = 1_000_000
    """Score at most this many characters of the validation text, and of the test text."""
    betas: tuple[float, ...] = (0.3, 0.8, 0.85, 0.9, 0.95)
    """Set the dial to each of these. It is the chance that an entry of a table is the favoured mood."""
    readouts: tuple[ReadoutName, ...] = ("ridge", "logistic")
    """Fit these readouts to each troupe."""
    adapt: bool = False
    """Also score each troupe while its readout goes on learning, from each held-out symbol after it is scored."""
    seed: int = 0
    """The first troupe is drawn from this seed."""
    seeds: tuple[int, ...] = (1,)
    """One number is how many seeds to run, from --seed up. Several are the seeds themselves."""
    echo_units: tuple[int, ...] = ()
    """Also run tanh echo state networks of these sizes."""
    echo_radii: tuple[float, ...] = (0.95,)
    """Run each echo state network at these spectral radii."""
    echo_leak: float = 1.0
    """Each step replaces this share of an echo state network's state."""
    echo_input: float = 2.0
    """An echo state network's input weights lie within this distance of zero."""
    echo_rate: float = 4.0
    """Echo state networks use this --learning-rate, since dense states are slower to fit."""
    scheduler: str | None = None
    """Run the cells on the Dask scheduler at this address. It needs the dask extra."""
    tensorboard: bool = False
    """Also write TensorBoard event files, in the run's tensorboard folder."""

    def __post_init__(self) -> None:
        FitSettings.__post_init__(self)
        CorpusSettings.__post_init__(self)
        require_range(self, "betas", 0, 1)
        require_range(self, "seed", 0, LARGEST_SEED)
        if len(self.seeds) == 1:
            require_range(self, "seeds", 1, 10_000)
        else:
            require_range(self, "seeds", 0, LARGEST_SEED)
        require_range(self, "eval_chars", 100)
        require_range(self, "echo_units", 16, 1_000_000)
        require_range(self, "echo_radii echo_input echo_rate", 0.001, 100)
        require_range(self, "echo_leak", 0.001, 1)
        require(not (self.layers and "ridge" in self.readouts), "with --layers, give --readouts logistic")
        require(self.readouts and self.seeds, "--readouts and --seeds each need a value")
        require(self.betas or (self.echo_units and self.echo_radii), "--betas needs a value")

    @property
    def all_seeds(self) -> list[int]:
        if len(self.seeds) == 1:
            return list(range(self.seed, self.seed + self.seeds[0]))
        return list(self.seeds)

    def troupe(self, beta: float, readout: ReadoutName, seed: int) -> TroupeSettings:
        """Return the settings of one of this sweep's troupes."""
        common: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(FitSettings)}
        return TroupeSettings(beta=beta, readout=readout, seed=seed, **common)


MAY_CHANGE = "betas seeds echo_units echo_radii scheduler data val_data test_data".split()
"""The settings that a resumed sweep may be given anew."""

PRESETS = {
    "default": Sweep(),
    "keep-own": Sweep(dial="keep-own", betas=(0.3, 0.6, 0.9, 0.99)),
    "pinning": Sweep(betas=(0.3, 0.8, 0.85, 0.865, 0.88, 0.9, 0.92, 0.935, 0.95), seeds=(5,)),
    "champion": Sweep(
        actors=128,
        companies=2,
        moods=MOST_MOODS,
        layers=32,
        betas=(0.0,),
        readouts=("logistic",),
        rows=10,
        gigabytes=5,
        line_end_cue=True,
    ),
}
"""The `Sweep` of each --preset, by name."""


@dataclass(frozen=True, kw_only=True)
class Crystal(DynamicsSettings, CorpusSettings):
    """The settings of `troupe-crystal`."""

    TOPICS: ClassVar[dict[str, str]] = {"crystal": "betas samples depth seed"}

    betas: tuple[float, ...] = Sweep.betas
    """Set the dial to each of these. It is the chance that an entry of a table is the favoured mood."""
    samples: int = 115_200
    """Compare this many states, from the start of the training text."""
    depth: int = 12
    """Group the states by suffixes of up to this many symbols."""
    seed: int = 0
    """The troupe is drawn from this seed."""

    def __post_init__(self) -> None:
        DynamicsSettings.__post_init__(self)
        CorpusSettings.__post_init__(self)
        require(self.betas, "--betas needs a value")
        require_range(self, "betas", 0, 1)
        require_range(self, "samples", 100)
        require_range(self, "depth", 1, 64)
        require_range(self, "seed", 0, LARGEST_SEED)
