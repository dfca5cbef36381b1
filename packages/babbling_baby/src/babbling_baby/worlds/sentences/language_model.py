"""A language model as a teacher. It is slow beside the game, so it writes all its passages before the game begins."""

from typing import Any

from babbling_baby.settings import Settings
from babbling_baby.worlds.sentences.splitting import Passage, passages, utterances
from shared.errors import UserError, require
from shared.reports import display

TEXTS_AT_ONCE = 32
TOKENS_IN_A_TEXT = 96
TEMPERATURE = 0.9
LIKELIEST_TOKENS = 50


def write_ahead(settings: Settings, most_bytes: int) -> list[Passage]:
    """Let --teacher-model continue --teacher-prompt until it has written --teacher-sentences utterances."""
    tokenizer, model = _load(settings.teacher_model)
    import torch

    prompt = tokenizer(settings.teacher_prompt, return_tensors="pt", return_token_type_ids=False)
    written: list[Passage] = []
    with display.Progress(f"{settings.teacher_model} is writing") as bar, torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        while (count := sum(map(len, written))) < settings.teacher_sentences:
            bar.update(count / settings.teacher_sentences)
            tokens = model.generate(
                **prompt,
                do_sample=True,
                temperature=TEMPERATURE,
                top_k=LIKELIEST_TOKENS,
                max_new_tokens=TOKENS_IN_A_TEXT,
                num_return_sequences=TEXTS_AT_ONCE,
                pad_token_id=tokenizer.eos_token_id,
            )
            texts = tokenizer.batch_decode(tokens[:, prompt.input_ids.shape[1] :], skip_special_tokens=True)
            new = list(passages(map(_whole_sentences, texts), most_bytes))
            require(
                new, f"--teacher-model wrote no sentence of at most {most_bytes} bytes: try another --teacher-prompt"
            )
            written += new
    return written


def _whole_sentences(text: str) -> str:
    """A sentence to a line, without the numbers of a list, or the last sentence, which was cut off."""
    *whole, _ = [*utterances(text)] or [""]
    return "\n".join(sentence for sentence in whole if any(map(str.isalpha, sentence)))


def _load(name: str) -> tuple[Any, Any]:
    try:
        import torch
        import transformers
    except ImportError:
        raise UserError("a language model as teacher needs transformers: install oddlm[teacher]") from None
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    except Exception as error:  # the hub's, the HTTP client's and the readers' errors share no narrower base
        raise UserError(f"--teacher-model {name} could not be loaded: {str(error).strip().splitlines()[0]}") from error
    return tokenizer, model
