"""What a run starts from: the unigram model, another run's model, or a pretrained masked language model."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gridlm import weights
from gridlm.rules import hub
from gridlm.rules.network import Network
from gridlm.rules.pretrained import PretrainedNetwork
from gridlm.settings import SHAPE, Settings
from gridlm.tokens import Vocabulary, frequencies
from gridlm.training import vocabularies
from shared import corpus
from shared.corpus import Corpus
from shared.errors import require
from shared.runs.config import CONFIG
from shared.runs.snapshot import damaged

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


def completed(settings: Settings, resumed: Path | None) -> Settings:
    """The settings as a run stores them: paths absolute, no size left open, and the shape that --init-from brings."""
    settings = corpus.located(settings, "tokenizer_folder")
    if settings.init_from and not _is_on_the_hub(settings.init_from):
        settings = corpus.located(replace(settings, init_from=str(weights.find(settings.init_from))), "init_from")

    if settings.init_from and (shaped_like := resumed or parent_run(settings)):
        stored = weights.settings_of(shaped_like)
        settings = replace(settings, **{name: getattr(stored, name) for name in SHAPE})
    elif settings.init_from:
        role = f"--init-from {settings.init_from} is not a run, and as a Hugging Face model it"
        config = hub.from_pretrained("AutoConfig", settings.init_from, role)
        sizes = {"layers": config.num_hidden_layers, "dim": config.hidden_size, "heads": config.num_attention_heads}
        settings = replace(settings, model="pretrained", tokenizer="pretrained", geometric=False, **sizes)
    settings.require_room_for_the_patch()
    return replace(settings, batch=settings.batch_size, val_examples=settings.val_size)


def parent_run(settings: Settings) -> Path | None:
    """The run or weights file that --init-from names, unless it names a Hugging Face model."""
    if not settings.init_from or _is_on_the_hub(settings.init_from):
        return None
    path = Path(settings.init_from)
    if (path / CONFIG).is_file():  # both kinds of folder have a file of this name
        with damaged(path / CONFIG):
            if "model_type" in json.loads((path / CONFIG).read_text("utf-8-sig")):
                return None
    return path


def first_network(settings: Settings, text: Corpus) -> tuple[Network, Vocabulary]:
    """The network that a new run starts from, and its vocabulary, which is checked against the text."""
    parent = parent_run(settings)
    advice = "train a new model on it, without --init-from"
    if parent:
        network, vocabulary = weights.restore(weights.weights_file(parent), settings)
    elif settings.init_from:
        network, vocabulary = PretrainedNetwork.fetch(settings, settings.init_from)
    else:
        vocabulary = vocabularies.choose(settings, text.train)
        network = weights.build(settings, vocabulary.blank)
        advice = "raise --vocabulary, or use --tokenizer bpe"

    stream, cells = vocabulary.stream(text.train), settings.width**2
    too_short = f"{text.name} is too short: {len(stream):,} training tokens, and a grid takes {cells:,}"
    require(len(stream) >= cells, too_short)
    vocabularies.require_spelling(vocabulary, stream, text.name, advice)
    if not parent:
        network.prior[: network.blank] = torch.from_numpy(np.log(frequencies(stream, network.blank)))
    return network, vocabulary


def _is_on_the_hub(name: str) -> bool:
    """A name such as OWNER/MODEL is the hub's, unless its first part is here on disk."""
    return bool(HUB_NAME.fullmatch(name)) and not weights.find(name.partition("/")[0]).exists()
