"""Every setting of gridlm, and the write-up's versions as named values of them."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from gridlm.rules import neighbourhoods
from gridlm.rules.neighbourhoods import NEIGHBOURHOODS, Offset
from shared.data.fields import Columns
from shared.data.settings import CorpusSettings
from shared.errors import require, require_positive, require_range

COMMAND = "gridlm-train"
LONGEST_SIDE = 1024
LONGEST_RADIUS = 16
MOST_TOKENS = 65_000
"""Of a fitted vocabulary, whose tokens are stored in two bytes."""
CPU_CELLS = 4000
"""On a CPU, a pass over more cells than this falls out of the cache, and is slower for each."""
WRITE_UPS_GRID: dict[str, Any] = {
    "helical": False, "neighbourhood": "diamond", "radius": 5, "temperature": 0.85, "guidance": 0.0
}  # fmt: skip
"""A plain torus, the diamond of 61 cells, and sampling by temperature alone."""


@dataclass(frozen=True, kw_only=True)
class Settings(CorpusSettings):
    """How a model is made and trained."""

    TOPICS: ClassVar[dict[str, str]] = {
        "budget": "seconds steps seed",
        "grid": "tokenizer vocabulary tokenizer_folder width helical neighbourhood radius offsets seam",
        "network": "init_from model layers dim heads geometric history neighbour_loss",
        "learning": "batch micro_batch learning_rate weight_decay dropout",
        "validation": "validations val_examples patience tensorboard",
        "sampling": "temperature guidance",
        "hardware": "device precision compile",
    }

    train_chars: int = 50_000_000
    """Train on at most this many characters."""
    seconds: float = 90
    """Train for this long."""
    steps: int | None = None
    """Train for this many steps, in place of --seconds. Such a run is repeatable."""
    seed: int = 0
    """Draw the first weights and the training examples from this seed."""

    model: Literal["patch", "walker", "pretrained"] = "patch"
    """A patch model reads the cells round a site. A walker reads what it saw along its walk. pretrained is
    set by --init-from."""
    tokenizer: Literal["bpe", "bytes", "chars", "gpt2", "pretrained"] = "bpe"
    """A cell holds one token of this kind. bpe and chars are fitted to the training text."""
    vocabulary: int = 4096
    """Fit at most this many tokens, for bpe or chars."""
    tokenizer_folder: str | None = None
    """With --tokenizer gpt2, read a byte-level BPE's tokenizer.json from this folder and not from the hub."""
    width: int = 32
    """Pack text into rows of this many cells."""
    helical: bool = True
    """Let each row run on into the next, so that a grid is one text. Without it, each row is a closed loop."""
    neighbourhood: str = "cross"
    """Give a patch this shape: diamond, square, cross (a row and a cell above and below) or lens (three of them)."""
    radius: int | None = None
    """A patch reaches this many cells from its centre. By default it is 6 for cross, 8 for lens, and otherwise 5."""
    offsets: tuple[Offset, ...] | None = None
    """Give a patch a shape of your own, as pairs of rows down and cells right from its centre."""
    history: int = 512
    """A walker attends to this many steps of its walk."""
    layers: int = 3
    """The transformer has this many blocks."""
    dim: int = 128
    """The transformer's states have this many numbers."""
    heads: int = 4
    """Attention has this many heads."""
    geometric: bool = True
    """Tell a patch model which cells are adjacent, so that it need not find out."""
    seam: bool = True
    """With --no-helical, train on patches that wrap as rows do. Without it, they are read straight from the text."""
    neighbour_loss: bool = False
    """A walker also learns to predict its four neighbours."""
    init_from: str | None = None
    """Fine-tune this run, weights file or Hugging Face masked language model, such as FacebookAI/roberta-base.
    Its shape and vocabulary replace the settings here. The name shipped means the model that ships."""

    batch: int | None = None
    """A step takes this many patches or walks, over all processes. By default it is 128 patches, or 32 for
    a walker or a pretrained model."""
    micro_batch: int = 512
    """Take at most this many in one pass, and add up the passes' gradients. Lower it to save memory."""
    learning_rate: float = 0.015
    """This is Muon's learning rate, for the blocks. AdamW's, for the rest, is in proportion."""
    weight_decay: float = 0.01
    """Shrink the blocks and the output layer at each step, by this share of the learning rate."""
    dropout: float = 0.0
    """Drop this share of each block's outputs in training."""
    validations: int = 5
    """Validate this many times over the run. Once the text starts to repeat, more are added."""
    val_examples: int | None = None
    """Validate on this many fixed patches or walks. By default it is 2,048, or 512 for a pretrained model."""
    patience: int = 3
    """Stop after this many validations in a row that show overfitting. 0 never stops, and adds no validations."""
    tensorboard: bool = False
    """Also write TensorBoard event files, in the run's tensorboard folder."""

    temperature: float = 0.7
    """The run's grids are sampled at this temperature, unless a command is given another."""
    guidance: float = 0.16
    """The run's grids are sampled with this guidance, unless a command is given another."""

    device: str = "auto"
    """Run on this device: auto, cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """Compute in this type. auto is bfloat16 where the hardware has it."""
    compile: bool = True
    """On CUDA, run a patch model with Triton kernels and CUDA graphs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "seconds learning_rate")
        require_range(self, "steps layers dim heads batch micro_batch validations", 1)
        require_range(self, "patience", 0)
        require_range(self, "val_examples", 1, 1 << 20)
        require_range(self, "seed", 0, 2**32 - 1)
        require_range(self, "weight_decay", 0, 10)
        require_range(self, "temperature", 0, 100)
        require_range(self, "guidance", 0, 10)
        pretrained = "pretrained" in (self.model, self.tokenizer)
        require(self.init_from or not pretrained, "a pretrained model or tokenizer is chosen with --init-from")
        require_range(self, "dropout", 0, 0.9)
        require_range(self, "radius", 1, LONGEST_RADIUS)
        require_range(self, "history", 2, 4096)
        require_range(self, "vocabulary", 256 if self.tokenizer == "bpe" else 2, MOST_TOKENS)
        require_range(self, "width", 3, LONGEST_SIDE)
        require(self.neighbourhood in NEIGHBOURHOODS, f"--neighbourhood must be one of {', '.join(NEIGHBOURHOODS)}")
        furthest = max(abs(step) for offset in self.patch for step in offset)
        require(0 < furthest <= LONGEST_RADIUS, f"--offsets must reach 1 to {LONGEST_RADIUS} cells from the centre")
        require(self.dim % self.heads == 0, f"--dim {self.dim} must be a multiple of --heads {self.heads}")
        if not self.init_from:  # which brings a patch of its own
            self.require_room_for_the_patch()

    def require_room_for_the_patch(self) -> None:
        side = 3 if self.model == "walker" else neighbourhoods.smallest_side(self.patch, self.helical)
        require(self.width >= side, f"--width {self.width} is smaller than the patch, which needs {side} cells")

    @staticmethod
    def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
        """Give each newer setting the value that keeps an old run as it was."""
        return {"patience": 0, **WRITE_UPS_GRID} | stored

    @property
    def batch_size(self) -> int:
        return self.batch or (128 if self.model == "patch" else 32)

    @property
    def val_size(self) -> int:
        return self.val_examples or (512 if self.model == "pretrained" else 2048)

    @property
    def patch(self) -> list[Offset]:
        """The offset (dy, dx) of each slot of a patch, in reading order."""
        if self.offsets is not None:
            return neighbourhoods.with_centre(self.offsets)
        return neighbourhoods.named(self.neighbourhood, self.radius)

    @property
    def centre(self) -> int:
        """The slot of a patch's centre."""
        return self.patch.index((0, 0))

    @property
    def predictions(self) -> int:
        """How many cells a walker predicts at each step."""
        return 5 if self.neighbour_loss else 1

    @property
    def length(self) -> int:
        """The length of one example: the slots of a patch, or the steps of a walk."""
        return self.history if self.model == "walker" else len(self.patch)

    def in_a_pass(self, most: int, on_cpu: bool) -> int:
        """How many examples to take at once. Patches come in pairs of a fixed shape, so a CPU's limit is even."""
        return min(most, max(1, CPU_CELLS // self.length // 2 * 2)) if on_cpu else most


SHAPE = [
    *"model layers dim heads geometric history neighbour_loss".split(),
    *"tokenizer vocabulary helical neighbourhood radius offsets".split(),
]
"""The settings that a trained model's weights depend on."""
MAY_CHANGE = [
    *"seconds steps learning_rate patience temperature guidance".split(),
    *"data val_data test_data device precision compile micro_batch".split(),
]
"""The settings that a resumed run may be given anew."""

_v1 = Settings(
    **WRITE_UPS_GRID,
    data="tinystories",
    model="walker",
    tokenizer="bytes",
    width=64,
    layers=6,
    dim=384,
    heads=6,
    batch=16,
    micro_batch=16,
    val_examples=64,
    seconds=600,
    validations=20,
)
_v2 = replace(_v1, data="tinystories-zh", tokenizer="chars", vocabulary=4000, width=32)
_v3 = Settings(
    **WRITE_UPS_GRID,
    data="tinystories",
    train_chars=500_000_000,
    tokenizer="gpt2",
    layers=8,
    dim=512,
    heads=8,
    geometric=False,
    batch=1024,
    micro_batch=1024,
    val_examples=2048,
    weight_decay=0.1,
    seconds=600,
    validations=40,
)
PRESETS = {
    "default": Settings(),
    "v1": _v1,
    "v2": _v2,
    "v2.1": replace(_v2, neighbour_loss=True),
    "v3-zh": replace(_v3, data="tinystories-zh", train_chars=200_000_000, tokenizer="chars", vocabulary=4000),
    "v3-en": _v3,
    "v3-fineweb": replace(
        _v3,
        data="fineweb-edu",
        train_chars=4_000_000_000,
        layers=12,
        dim=768,
        heads=12,
        batch=4096,
        micro_batch=512,
        seconds=3600,
    ),
}
"""The `Settings` of each --preset, by name."""


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """How events turn a rule's logits into tokens."""

    TOPICS: ClassVar[dict[str, str]] = {"sampling": "temperature guidance top_k walkers seed"}

    temperature: float | None = None
    """Below 1 an event favours likelier tokens, and at 0 it always writes the likeliest. By default it is the run's."""
    guidance: float | None = None
    """Above 0 an event favours rarer tokens, which keeps a cool grid varied. By default it is the run's."""
    top_k: int | None = None
    """Choose only among this many likeliest tokens."""
    walkers: int = 4
    """Put this many walkers on the grid, if the model is a walker."""
    seed: int = 0
    """Draw the events' sites and tokens from this seed."""

    def __post_init__(self) -> None:
        require_range(self, "temperature", 0, 100)
        require_range(self, "guidance", 0, 10)
        require_range(self, "top_k", 1)
        require_range(self, "walkers", 1, 256)
        require_range(self, "seed", 0, 2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class Film(Sampler):
    """What gridlm-run does: grow a grid, bomb it and heal it."""

    TOPICS: ClassVar[dict[str, str]] = {
        "growing": "size grow prompt prompt_at pin gif",
        "bombing and healing": "bomb bomb_at radius thinning heal hold",
    }

    size: tuple[int, int] | None = None
    """The grid has this many rows and columns. By default it is the square that the model trained on."""
    grow: float = 20
    """Fire this many events per site before the bomb."""
    heal: float = 20
    """Fire this many events per site after it."""
    prompt: str = ""
    """Plant this text before growing."""
    prompt_at: tuple[int, int] = (0, 0)
    """The prompt starts at this row and column."""
    pin: bool = False
    """Keep the prompt from being rewritten."""
    bomb: Literal["disc", "rectangle", "thinning", "none"] = "disc"
    """The bomb blanks cells in this pattern."""
    bomb_at: tuple[int, int] | None = None
    """The bomb's middle is at this row and column. By default it is the grid's."""
    radius: int = 6
    """A disc or a rectangle reaches this many cells from its middle."""
    thinning: float = 0.5
    """Thinning blanks this share of the cells."""
    hold: bool = True
    """Hold the surviving text still while the crater heals. Without it, all the text goes on changing."""
    gif: bool = True
    """Write the film healing.gif."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "size", 1, LONGEST_SIDE)
        require_range(self, "grow heal radius", 0, 1_000_000)
        require_range(self, "thinning", 0, 1)


@dataclass(frozen=True, kw_only=True)
class Evaluation(Sampler):
    """What gridlm-eval measures."""

    TOPICS: ClassVar[dict[str, str]] = {
        "text and judge": "data column encoding split judge seeds",
        "growing": "grids grow",
        "healing": "bombs radii heal",
    }

    data: str | None = None
    """Test on this corpus. By default it is the first run's own."""
    column: Columns = None
    """Take the text from this field of each record of --data."""
    encoding: str = "utf-8"
    """Read --data in this encoding."""
    split: Literal["test", "val"] = "test"
    """Measure on this split. Use val while you are still choosing settings."""
    judge: str = "kneser-ney"
    """Rate text with kneser-ney, which sees four tokens, or with a causal language model from a folder or the hub,
    such as HuggingFaceTB/SmolLM2-135M-Instruct or gpt2."""
    seeds: int = 1
    """Repeat the growing and the healing with this many seeds, from --seed on."""
    grids: int = 4
    """Grow this many grids from blank."""
    grow: float = 40
    """Grow them for this many events per site."""
    bombs: int = 100
    """Drop this many bombs of each radius."""
    radii: tuple[int, ...] = (2, 4, 6)
    """The bombs are discs of these radii."""
    heal: int = 20
    """Heal each crater for this many events per site."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "bombs heal radii", 1, 100_000)
        require_range(self, "seeds grids", 1, 1000)
        require_positive(self, "grow")
