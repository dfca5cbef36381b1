"""A Hugging Face masked language model as the patch network.

A patch's slots go in as one short text, in reading order between the model's start and end tokens, with its mask
token for each blank cell. A new embedding for each slot starts at zero, and learns where that slot lies in the grid.
The token embeddings stay frozen: most tokens never occur in a small corpus.
"""

import json
from typing import Any, Self, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm.rules import hub
from gridlm.rules.network import Network
from gridlm.rules.patch import PatchRule
from gridlm.rules.rule import Rule
from gridlm.settings import Settings
from gridlm.tokens import Subwords
from shared.errors import require

LOADING = {"dtype": torch.float32, "attn_implementation": "eager"}
"""A patch is short, and on a CPU the fused attention's backward pass is three times slower than the plain one's."""


class Architecture(TypedDict):
    """What makes the network again with no download. It is stored among the weights, as JSON."""

    config: dict[str, Any]
    start: int
    end: int
    mask: int


class PretrainedNetwork(Network):
    architecture: Tensor
    start_and_end: Tensor

    def __init__(self, settings: Settings, blank: int, masked_lm: Any, architecture: Architecture) -> None:
        super().__init__(settings, blank)
        self.masked_lm = masked_lm
        self.mask = architecture["mask"]
        embeddings = masked_lm.get_input_embeddings().requires_grad_(False)
        self.slots = nn.Parameter(torch.zeros(len(settings.patch), embeddings.weight.shape[1]))
        self.register_buffer("prior", torch.zeros(blank))
        self.register_buffer("architecture", torch.tensor(list(json.dumps(architecture).encode()), dtype=torch.uint8))
        self.register_buffer("start_and_end", torch.tensor([architecture["start"], architecture["end"]]), False)
        for module in masked_lm.modules():
            if isinstance(module, nn.Dropout):
                module.p = settings.dropout

    @classmethod
    def fetch(cls, settings: Settings, name: str) -> tuple[Self, Subwords]:
        """The model in a folder or on the hub, and its vocabulary."""
        role = f"--init-from {name}"
        tokenizer = hub.from_pretrained("AutoTokenizer", name, role)
        start, end, mask = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id
        require(None not in (start, end, mask), f"{name} is not a masked language model with start and end tokens")
        require(hasattr(tokenizer, "backend_tokenizer"), f"{name} has no tokenizer.json")
        vocabulary = Subwords.of(tokenizer.backend_tokenizer, tokenizer.unk_token_id, tokenizer.all_special_ids)

        masked_lm = hub.from_pretrained("AutoModelForMaskedLM", name, role, **LOADING)
        config = masked_lm.config
        require(vocabulary.blank <= config.vocab_size, f"{name}'s tokenizer has more tokens than its model")
        # RoBERTa numbers its positions from 2, and the start and end tokens take two more.
        longest = getattr(config, "max_position_embeddings", float("inf")) - 4
        require(settings.length <= longest, f"{name} reads at most {longest} cells: lower --radius")
        architecture = Architecture(config=json.loads(config.to_json_string(False)), start=start, end=end, mask=mask)
        return cls(settings, vocabulary.blank, masked_lm, architecture), vocabulary

    @classmethod
    def described(cls, settings: Settings, blank: int, stored: bytes) -> Self:
        """A network of a stored architecture, whose weights are still to be loaded."""
        architecture: Architecture = json.loads(stored)
        library = hub.transformers("a pretrained rule")
        config = library.AutoConfig.for_model(**architecture["config"])
        with torch.random.fork_rng([]):
            masked_lm = library.AutoModelForMaskedLM.from_config(config, trust_remote_code=False, **LOADING)
        return cls(settings, blank, masked_lm, architecture)

    def rule(self) -> Rule:
        return PatchRule(self, self.centre_logits)

    def freeze(self) -> None:
        for module in self.masked_lm.modules():
            if isinstance(module, nn.Linear):
                module.weight = nn.Parameter(module.weight.to(self.dtype))
        super().freeze()

    def loss(self, inputs: Tensor, rows: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return F.cross_entropy(self.logits(inputs, rows), targets, reduction="none") @ weights

    def centre_logits(self, patches: Tensor) -> Tensor:
        """From patches [n, slots] with blank centres, the logits [n, tokens] of those centres."""
        centres = torch.arange(self.settings.centre, patches.numel(), patches.shape[1], device=self.device)
        return self.logits(patches, centres)

    def logits(self, patches: Tensor, rows: Tensor) -> Tensor:
        """The logits [rows, tokens] at some rows of the flattened patches."""
        embed = self.masked_lm.get_input_embeddings()
        cells = embed(patches.masked_fill(patches == self.blank, self.mask)) + self.slots
        start, end = embed(self.start_and_end).expand(len(patches), -1, -1).split(1, dim=1)

        def keep_rows(module: nn.Module, inputs: object, output: Any) -> None:
            """The output layer is a third of the work, so it is given only the rows that are wanted."""
            output.last_hidden_state = output.last_hidden_state[:, 1:-1].flatten(0, 1)[None, rows]

        in_bfloat16 = torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)
        with in_bfloat16, self.masked_lm.base_model.register_forward_hook(keep_rows):
            logits = self.masked_lm(inputs_embeds=torch.cat([start, cells, end], dim=1)).logits
        return logits[0, :, : self.blank].float()
