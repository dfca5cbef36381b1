import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gridlm  # noqa: F401  (before torch, as in the commands)
import shared  # noqa: F401  (before pytest can take the folder shared/ for the package)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ODDLM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _stay_on_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] not in (None, "127.0.0.1", "localhost"):
        raise OSError(f"tests contact no other host, such as {args[0]}")


sys.addaudithook(_stay_on_loopback)

# Many containers set this. Each of the processes that the tests start would then compile torch's source afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# The tests run in two processes, which would otherwise each take every core. torch reads this when it is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

TINY = {
    "gridlm-train": "--layers 1 --dim 16 --heads 2 --radius 2 --width 8 --vocabulary 280 --train-chars 20000 "
    "--val-examples 32 --batch 8 --precision float32 --device cpu --steps 30",
    "troupe-sweep": "--actors 40 --train-chars 20000 --eval-chars 2000 --epochs 2 --betas 0.8 0.9",
    "babble": "--layers 1 --dim 16 --heads 2 --batch 16 --steps 30",
}


@pytest.fixture
def line():
    """A command line from a string; TINY stands for the flags of a run that takes a moment."""

    def build(text):
        name, *words = text.replace("TINY", TINY.get(text.split()[0], "")).split()
        return [Path(sys.executable).with_name(name), *words]

    return build


@pytest.fixture
def sh(line, tmp_path):
    def run(text, code=0):
        done = subprocess.run(line(text), cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def masked_lm(tmp_path):
    """Make a tiny Hugging Face masked language model of some kind, in the folder `lm`."""
    import tokenizers
    import torch
    import transformers

    from shared import corpus

    def make(kind):
        special = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        if kind == "bert":
            tokenizer = tokenizers.BertWordPieceTokenizer(unk_token="<unk>", lowercase=False)
        text = corpus.read("sample").head(20_000).documents()
        tokenizer.train_from_iterator(text, 400, special_tokens=list(special.values()), show_progress=False)
        tokenizer.post_processor = tokenizers.processors.BertProcessing(("</s>", 2), ("<s>", 0))
        named = {f"{role}_token": token for role, token in special.items()}
        wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, **named)
        wrapped.save_pretrained(tmp_path / "lm")

        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
        config = transformers.AutoConfig.for_model(kind, vocab_size=410, initializer_range=0.3, **sizes, **ids)
        torch.manual_seed(0)
        transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path / "lm")
        return tmp_path / "lm"

    return make
