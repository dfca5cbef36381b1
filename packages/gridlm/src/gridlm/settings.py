"""Every setting of gridlm, and the write-up's versions as named values of them."""

from dataclasses import dataclass, replace
from typing import Literal

from gridlm.neighbourhoods import NEIGHBOURHOODS, offsets
from shared.corpus import CorpusSettings
from shared.errors import require, require_positive, require_range

COMMAND = "gridlm-train"
LONGEST_SIDE = 1024
CPU_ROWS = 4000
"""On a CPU, a pass over more cells than this falls out of the cache, and is slower for each."""


@dataclass(frozen=True, kw_only=True)
class Settings(CorpusSettings):
    train_chars: int = 50_000_000
    """Train on at most this many characters."""
    seconds: float = 90
    """Train for this long."""
    steps: int | None = None
    """Train for this many steps, in place of --seconds. Such a run is repeatable."""
    seed: int = 0

    model: Literal["patch", "walker"] = "patch"
    """A patch model reads the diamond round a cell; a walker, what it saw along its walk."""
    tokenizer: Literal["bpe", "bytes", "chars", "gpt2"] = "bpe"
    """What a cell holds. bpe and chars are fitted to the training text."""
    vocabulary: int = 2048
    """The most tokens that bpe or chars may have."""
    tokenizer_folder: str | None = None
    """A folder with GPT-2's tokenizer.json, in place of fetching it from the hub."""
    width: int = 32
    """Cells in a row of the grids that text is packed into."""
    neighbourhood: str = "diamond"
    """The shape of a patch, such as diamond or square."""
    radius: int = 5
    """Cells from a patch's centre to its edge."""
    history: int = 512
    """Steps of its walk that a walker attends to."""
    layers: int = 3
    dim: int = 128
    """Width of the transformer."""
    heads: int = 4
    geometric: bool = True
    """Tell a patch model which cells are adjacent, so that it need not find out."""
    seam: bool = True
    """Train on patches that wrap as a torus does; without, they are read straight from the text."""
    neighbour_loss: bool = False
    """A walker also predicts its four neighbours."""
    init_from: str | None = None
    """Fine-tune this run's model. Its shape and vocabulary replace the settings here."""

    batch: int = 32
    """Patches or walks in a step, over all processes."""
    micro_batch: int = 512
    """The most in one pass; a larger batch accumulates its gradient. Lower it to save memory."""
    learning_rate: float = 0.015
    """Muon's, for the blocks. AdamW's for the rest is in proportion."""
    weight_decay: float = 0.01
    dropout: float = 0.0
    validations: int = 5
    """How many times to validate over the run."""
    val_examples: int = 2048
    """Fixed held-out patches or walks in a validation."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """auto is bfloat16 where the hardware has it."""
    compile: bool = True
    """On CUDA, compile the blocks and use the Triton kernels."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "seconds learning_rate")
        require_range(self, "steps layers dim heads batch micro_batch validations", 1)
        require_range(self, "val_examples", 1, 1 << 20)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "weight_decay", 0, 10)
        require_range(self, "dropout", 0, 0.9)
        require_range(self, "radius", 1, 16)
        require_range(self, "history", 2, 4096)
        require_range(self, "vocabulary", 256 if self.tokenizer == "bpe" else 2, 65_000)
        require_range(self, "width", 3, LONGEST_SIDE)
        require(self.neighbourhood in NEIGHBOURHOODS, f"--neighbourhood must be one of {', '.join(NEIGHBOURHOODS)}")
        require(self.width >= self.span, f"--width {self.width} is smaller than the patch, {self.span} cells across")
        require(self.dim % self.heads == 0, f"--dim {self.dim} must be a multiple of --heads {self.heads}")

    @property
    def offsets(self) -> list[tuple[int, int]]:
        return offsets(self.neighbourhood, self.radius)

    @property
    def length(self) -> int:
        """Of one example: the slots of a patch, or the steps of a walk."""
        return len(self.offsets) if self.model == "patch" else self.history

    def in_a_pass(self, most: int, on_cpu: bool) -> int:
        """How many examples to take at once. Patches come in pairs of a fixed shape, so a CPU's limit is even."""
        return min(most, max(1, CPU_ROWS // self.length // 2 * 2)) if on_cpu else most

    @property
    def span(self) -> int:
        """Cells across what one event reads."""
        return 2 * self.radius + 1 if self.model == "patch" else 3


SHAPE = "model tokenizer vocabulary neighbourhood radius history layers dim heads geometric neighbour_loss".split()
"""The settings that a trained model's weights depend on."""
MAY_CHANGE = "seconds steps data val_data test_data device precision compile micro_batch learning_rate".split()
"""The settings that a resumed run may be given anew."""

_v1 = Settings(
    data="tinystories", model="walker", tokenizer="bytes", width=64, layers=6, dim=384, heads=6,
    batch=16, micro_batch=16, val_examples=64, seconds=600, validations=20,
)  # fmt: skip
_v2 = replace(_v1, data="tinystories-zh", tokenizer="chars", vocabulary=4000, width=32)
_v3 = Settings(
    data="tinystories", train_chars=500_000_000, tokenizer="gpt2", layers=8, dim=512, heads=8, geometric=False,
    batch=1024, micro_batch=1024, weight_decay=0.1, seconds=600, validations=40,
)  # fmt: skip
PRESETS = {
    "default": Settings(),
    "v1": _v1,
    "v2": _v2,
    "v2.1": replace(_v2, neighbour_loss=True),
    "v3-zh": replace(_v3, data="tinystories-zh", train_chars=200_000_000, tokenizer="chars", vocabulary=4000),
    "v3-en": _v3,
    "v3-fineweb": replace(
        _v3, data="fineweb-edu", train_chars=4_000_000_000, layers=12, dim=768, heads=12,
        batch=4096, micro_batch=512, seconds=3600,
    ),
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Sampler:
    temperature: float = 0.85
    """Below 1 an event favours likelier tokens; 0 always writes the likeliest."""
    top_k: int | None = None
    """Choose only among this many likeliest tokens."""
    walkers: int = 4
    """Walkers on the grid, if the model is a walker."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_range(self, "temperature", 0, 100)
        require_range(self, "top_k", 1)
        require_range(self, "walkers", 1, 256)
        require_range(self, "seed", 0, 2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class Show(Sampler):
    size: tuple[int, int] | None = None
    """Rows and columns of the grid; by default it is the square that the model trained on."""
    grow: float = 20
    """Events per site before the bomb."""
    heal: float = 20
    """Events per site after it."""
    prompt: str = ""
    """Text to plant before growing."""
    prompt_at: tuple[int, int] = (0, 0)
    """Its row and column."""
    pin: bool = False
    """Keep the prompt from being rewritten."""
    bomb: Literal["disc", "rectangle", "thinning", "none"] = "disc"
    bomb_at: tuple[int, int] | None = None
    """Row and column of the bomb's middle; by default the grid's."""
    radius: int = 6
    """Of a disc, or half the side of a rectangle."""
    thinning: float = 0.5
    """The share of cells that thinning blanks."""
    hold: bool = True
    """Hold the surviving text still while the crater heals; without, all of it goes on changing."""
    gif: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "size", 1, LONGEST_SIDE)
        require_range(self, "grow heal radius", 0, 1_000_000)
        require_range(self, "thinning", 0, 1)


@dataclass(frozen=True, kw_only=True)
class Evaluation(Sampler):
    data: str | None = None
    """Another corpus to test on; by default the run's own."""
    column: str | None = None
    encoding: str = "utf-8"
    split: Literal["test", "val"] = "test"
    """Use val while you are still choosing settings."""
    bombs: int = 200
    """For each radius."""
    radii: tuple[int, ...] = (2, 4, 6)
    heal: int = 20
    """Events for each cell of a crater."""
    grow: float = 200
    """Events per site of the run from blank."""
    judge: str = "kneser-ney"
    """kneser-ney, gpt2, or a folder with a causal language model. The last two need the judge extra."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "bombs heal radii", 1, 100_000)
        require_positive(self, "grow")
