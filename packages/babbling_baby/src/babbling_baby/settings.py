"""Every setting of babbling_baby, and the write-up's eight runs as named values of them."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import tyro

from babbling_baby.worlds.machine import settings as machine
from babbling_baby.worlds.senses import settings as senses
from shared.data.fields import Columns
from shared.data.settings import CorpusSettings
from shared.errors import flag, require, require_positive, require_range

COMMAND = "babble"
LEVELS = 6
"""The write-up's curriculum has this many."""
CORPUS_CHARS = 20_000_000
"""A teacher reads at most this much of --data."""


WORLDS: dict[str, dict[str, Any]] = {
    "words": {"layers": 2, "dim": 64, "feed_forward": 128, "prefixes": 24_000, "table_rate": 40.0, "cool_share": 0.9},
    "sentences": {
        "log_interval": 15,
        "layers": 2,
        "dim": 64,
        "feed_forward": 128,
        "prefixes": 32_768,
        "gate": True,
        "draft_every": 16,
        "batch": 1024,
        "minibatch": 64,
        "learning_rate": (0.016,),
        "table_rate": 28.0,
        "cool_share": 0.9,
        "speaking": 0.6,
        "shyness": 2.0,
        "reward_weight": 6.0,
        "baseline": True,
        "thresholds": (0.2, 0.1, 0.1, 0.05, 0.05),
        "window": 64,
    },
    "senses": senses.DEFAULTS,
    "machine": machine.DEFAULTS,
}
"""The worlds that --world names, each with the defaults that it has in place of those of `Settings`."""
ONLY_IN = {
    "words": "hold_out delimiter context reward_by penalty length_power",
    "sentences": "grammar pairs teachers teacher_shares teacher_model teacher_prompt teacher_sentences anticipate",
    "senses": "pictures sounds picture_side",
    "machine": "worked",
}


class _WithTheWorldsDefaults(type):
    def __call__(cls, **given: Any) -> Any:
        return super().__call__(**WORLDS.get(given.get("world", "words"), {}) | given)


@dataclass(frozen=True, kw_only=True)
class Settings(metaclass=_WithTheWorldsDefaults):
    """The settings of a run. Each is also a flag of `babble`.

    Each world takes some other defaults from `WORLDS`. A stored run that is older than a setting gets the default
    here, so that must be the value that changes nothing.
    """

    seconds: Annotated[float, tyro.conf.Positional, tyro.conf.arg(metavar="SECONDS")] = 100
    """Train for this many seconds."""
    log_interval: Annotated[float, tyro.conf.Positional, tyro.conf.arg(metavar="LOG_INTERVAL")] = 5
    """Add a row to the trace after every so many seconds."""
    steps: int | None = None
    """Train for this many steps, in place of SECONDS. Such a run is repeatable."""
    seed: int = 0
    """All of the run's randomness comes from this number."""
    final_emissions: int = 10_000
    """Score the trained pupil on this many fresh emissions."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Run on this device. By default it is the GPU, if MLX finds one."""
    threads: int | None = None
    """Use this many threads of a CPU. By default there is one for each core, up to eight."""
    tensorboard: bool = False
    """Also write TensorBoard event files, in the run's tensorboard folder."""

    world: Annotated[str, tyro.conf.arg(metavar="{words,sentences,senses,machine}")] = "words"
    """Play in this world. Each has its own defaults, which `--world NAME --help` shows."""
    words: str | None = None
    """Teach and verify the words of this file, in place of the English dictionary."""
    entries: Literal["auto", "lines", "words"] = "auto"
    """Take each line of --words as one entry, spaces and all, or take each word as one. By default the file decides."""
    data: str | None = None
    """Teach from a corpus's training split, up to 20M characters: sample, text8, tinystories or a path."""
    column: Columns = None
    """Read this field of a table or of JSON rows."""
    encoding: str = "utf-8"
    """Your files have this encoding."""
    dictionary: Literal["strict", "loose"] = "strict"
    """Use the shipped words that WordNet knows (strict), or all those of a spell checker (loose)."""
    hold_out: float = 0.0
    """Keep this share of the word families from teacher and reward, to see if the pupil finds them."""

    grammar: str | None = None
    """Teach and verify with this grammar in NLTK's format, in place of the English one that ships."""
    teachers: tuple[Literal["grammar", "corpus", "dictionary", "model"], ...] = ()
    """Learn from these teachers: by default those of --grammar, --data and --words, or else the grammar."""
    teacher_shares: tuple[float, ...] = ()
    """Give each teacher this part of the turns, in the same order. By default they have equal parts."""
    teacher_model: str = "HuggingFaceTB/SmolLM2-135M"
    """The teacher `model` is this causal language model, from a folder or by its name on the hub."""
    teacher_prompt: str = "Here is a story for small children, told in short and simple sentences.\n\n"
    """That model continues this text."""
    teacher_sentences: int = 2000
    """That model writes this many utterances before the game begins."""
    anticipate: int = 0
    """Follow each of a teacher's utterances with this many of its next, to be predicted from those before them."""
    pairs: str | None = None
    """Test the trained pupil on the minimal pairs in this file, folder or archive, laid out as Zorro or BLiMP is."""

    pictures: str | None = None
    """Teach the pictures in this folder or archive, named by their folders or by the starts of their file names."""
    sounds: str | None = None
    """Teach the sounds in this folder or archive, named in the same way."""
    picture_side: int = 8
    """Shrink each picture to this many pixels a side."""
    worked: int = machine.WORKED
    """The teacher shows how to solve this many tasks of each level. The pupil tries the others unaided."""

    layers: int = 3
    """The transformer has this many blocks."""
    dim: int = 128
    """Each byte is a vector of this many numbers."""
    heads: int = 2
    """Attention has this many heads."""
    feed_forward: int | None = None
    """The feed-forward layers are this wide. With None they are as wide as --dim."""
    positions: int = 128
    """The pupil reads at most this many bytes: its prompt and its emission together."""
    recency: bool = True
    """Bias attention towards recent bytes, each head less than the last (ALiBi)."""
    prefixes: int = 9600
    """Add to each byte's embedding one of this many more, chosen by a hash of its word so far. 0 adds none."""
    gate: bool = False
    """Scale the last layer's output by a learned function of itself, so that it can be surer of some bytes."""
    draft: int = 0
    """Also learn to draft this many bytes at once (TiDAR). A lone emission then takes fewer passes to say."""
    draft_every: int = 1
    """Practise drafting in one update out of this many. The others cost no more than they do without --draft."""
    init_from: str | None = None
    """Start from the pupil of this run or pupil.npz. Its shape replaces the settings here."""
    population: int = 1
    """Train this many pupils side by side. Member i has the seed --seed + i."""
    challenge: float = 0.0
    """Let each member set problems for the next, and weigh what they earn by this. It needs a --population."""

    batch: int = 768
    """Play this many turns in a step. The pupil says all its emissions of a step at once."""
    speaking: float = 1.0
    """The pupil speaks in this share of the turns, and in the others only listens."""
    shyness: float = 0.0
    """Hold --speaking back until late: multiply it by how far the learning rate has fallen, to this power."""
    minibatch: int = 192
    """Learn from at most this many turns in one update of the weights."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """Train the blocks with this optimiser. The embeddings and the head always have AdamW."""
    learning_rate: tuple[float, ...] = (0.018,)
    """Give one rate for all, or one for each member of a population."""
    table_rate: float = 0.0
    """Move only the rows of --prefixes that were used, at this many times the learning rate. With 0 all have AdamW."""
    weight_decay: float = 0.02
    """Each update shrinks the weights by this share of the learning rate."""
    cool_share: float = 0.6
    """The learning rate falls to zero over this last share of the run."""

    delimiter: bool = True
    """End each word with a space."""
    context: bool = False
    """Show the previous word before each new one."""
    longest: int | None = None
    """Cut an emission off at this many bytes. By default it is what the teacher's longest takes."""
    reward_weight: float = 3.0
    """Weigh the loss of REINFORCE by this, where that of imitation has 1. With 0 the pupil only imitates."""
    reward_by: Literal["levels", "verifier"] = "levels"
    """Pay for the words of the levels being taught, or for all that the verifier accepts."""
    penalty: Literal["none", "flat", "length"] = "none"
    """Charge for a miss: nothing, 0.1, or from 0.1 to 1 as its length strays from the list's."""
    baseline: bool = False
    """Take the mean reward of like emissions from each reward, so that the pupil also learns from its misses."""
    fade: float = 0.65
    """A hit's reward falls this steeply as the pupil says it more often than the teacher. With 0 every hit earns 1."""
    length_power: float = 1.25
    """A fading reward also grows as the word's length to this power."""

    curriculum: bool = True
    """Start at the easiest level and rise. Without it, the pupil starts at the last."""
    thresholds: tuple[float, ...] = (0.85, 0.65, 0.45, 0.30, 0.20)
    """The pupil leaves each level but the last when its success rate reaches that level's value here."""
    mixture: tuple[float, float, float] = (0.2, 0.7, 0.1)
    """The teacher gives these shares of its turns to the level below, the focus level and the level above."""
    window: int = 1000
    """Measure the success rate over this many emissions."""
    repeats: int | None = 5
    """From level 2 up, count one emission at most this often in the window."""

    TOPICS: ClassVar[dict[str, str]] = {
        "the run": "seconds log_interval steps seed final_emissions device threads tensorboard",
        "what is taught": "world words entries data column encoding dictionary hold_out",
        "sentences": ONLY_IN["sentences"],
        "senses": ONLY_IN["senses"],
        "the machine": ONLY_IN["machine"],
        "the pupil": "layers dim heads feed_forward positions recency prefixes gate draft draft_every init_from",
        "a population": "population challenge",
        "learning": "batch speaking shyness minibatch optimiser learning_rate table_rate weight_decay cool_share",
        "turns and rewards": "delimiter context longest reward_weight reward_by penalty baseline fade length_power",
        "the curriculum": "curriculum thresholds mixture window repeats",
    }

    def __post_init__(self) -> None:
        require_positive(self, "seconds log_interval")
        require_range(
            self, "steps layers dim heads feed_forward population batch minibatch draft_every window repeats", 1
        )
        require_range(self, "prefixes", 0, 1 << 20)
        require_range(self, "draft", 0, 16)
        require_range(self, "final_emissions", 1, 10_000_000)
        require_range(self, "threads", 1, 256)
        require_range(self, "positions", 8, 4096)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "learning_rate", 1e-9, 10)
        require_range(self, "weight_decay reward_weight fade challenge anticipate table_rate shyness", 0, 100)
        require_range(self, "length_power", 0, 10)
        require_range(self, "cool_share thresholds mixture", 0, 1)
        require_range(self, "hold_out", 0, 0.9)
        require_range(self, "longest", 2, self.positions)
        require(self.dim % self.heads == 0, f"--dim {self.dim} must be a multiple of --heads {self.heads}")
        require(len(self.learning_rate) in (1, self.population), "--learning-rate takes one value, or one a member")
        require(abs(sum(self.mixture) - 1) < 1e-6 and self.mixture[1], "--mixture must sum to 1 and include the focus")
        require_range(self, "speaking", 0.001, 1)
        require_range(self, "teacher_shares", 1e-6)
        require_range(self, "teacher_sentences", 20, 1_000_000)
        require(self.population > 1 or not self.challenge, "--challenge needs a --population of at least 2")
        self._check_sources()
        senses.check(self)
        machine.check(self)

    def _check_sources(self) -> None:
        """Refuse a setting that would have no effect."""
        for name in ("words", "data", "grammar", "pairs", "teacher_model", "teacher_prompt"):
            require(getattr(self, name) != "", f"{flag(name)} is empty")
        for world, names in ONLY_IN.items():
            for name in names.split():
                require(self.world == world or self._is_default(name), f"{flag(name)} is only for --world {world}")
        require(self.world != "words" or not (self.words and self.data), "give --words or --data, not both")

        require(len(set(self.teachers)) == len(self.teachers), "--teachers names one twice")
        require("corpus" not in self.teachers or self.data, "the teacher `corpus` needs --data")
        for name, teacher in {"grammar": "grammar", "data": "corpus", "words": "dictionary"}.items():
            unused = self.teachers and teacher not in self.teachers and getattr(self, name)
            require(not unused, f"{flag(name)} is for the teacher `{teacher}`: add that to --teachers")
        for name in ("teacher_model", "teacher_prompt", "teacher_sentences"):
            require("model" in self.teachers or self._is_default(name), f"{flag(name)} needs `model` in --teachers")

    def _is_default(self, name: str) -> bool:
        return bool(getattr(self, name) == getattr(Settings, name))

    @staticmethod
    def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
        return {"recency": False, "prefixes": 0} | stored

    def corpus(self) -> CorpusSettings:
        """The settings that read --data."""
        return CorpusSettings(
            data=self.data or "", column=self.column, encoding=self.encoding, train_chars=CORPUS_CHARS
        )


SHAPE = "layers dim heads feed_forward positions recency prefixes gate draft".split()
"""The settings that a trained pupil's weights depend on."""
MAY_CHANGE = (
    "seconds steps log_interval words data grammar pairs pictures sounds learning_rate device threads tensorboard"
).split()
"""The settings that a resumed run may be given anew."""

_plain = Settings(
    layers=4, dim=256, heads=4, feed_forward=None, recency=False, prefixes=0,
    learning_rate=(0.012,), table_rate=0, cool_share=0.6,
)  # fmt: skip
"""The write-up's network, in today's game."""
_inventive = Settings(
    dim=32, feed_forward=64, prefixes=0, weight_decay=0.3, batch=1536, minibatch=768, learning_rate=(0.03,),
    reward_weight=16, fade=1.5, length_power=2, curriculum=False,
)  # fmt: skip
"""A pupil too small to store the list, and paid well for variety, so that it says more words that it never heard."""
_run7 = replace(
    _plain, seconds=600, batch=1, optimiser="adamw", learning_rate=(3e-4,), weight_decay=0.01, cool_share=0,
    context=True, longest=16, reward_weight=1, fade=0, window=100, repeats=None,
)  # fmt: skip
_run4 = replace(_run7, curriculum=False, reward_by="verifier", penalty="flat")
_run3 = replace(_run4, reward_weight=0, penalty="none")
PRESETS = {
    "default": Settings(),
    "plain": _plain,
    "inventive": _inventive,
    "run1": replace(_run3, delimiter=False, dictionary="loose"),
    "run2": replace(_run3, delimiter=False),
    "run3": _run3,
    "run4": _run4,
    "run5": replace(_run4, penalty="length"),
    "run6": replace(_run7, thresholds=(0.3,) * (LEVELS - 1), mixture=(0, 1, 0)),
    "run7": _run7,
    "run8": replace(_run7, seconds=28800, log_interval=60),
}
