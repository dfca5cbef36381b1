"""Choosing a run's vocabulary, and checking that it can spell a text."""

import threading
from pathlib import Path

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from gridlm.settings import MOST_TOKENS, Settings
from gridlm.tokens import UNKNOWN, BytePairs, Bytes, Characters, Vocabulary, counts, for_plain_text, passages
from shared.data.symbols import code_points, commonest
from shared.data.text import Text
from shared.errors import UserError, require

GPT2 = "openai-community/gpt2"
FITTED_ON = 20_000_000
"""A BPE is fitted on at most this many characters."""
LONGEST_WORD = 96
"""Bytes. A merge takes time quadratic in a word's length, so fitting cuts longer words, such as a line of DNA."""
MOST_UNKNOWN = 0.05
"""A text is refused if a larger share of its tokens is the unknown one."""


def choose(settings: Settings, text: Text) -> Vocabulary:
    """The vocabulary that `settings` asks for, fitted to the training text where it is of a fitted kind."""
    if settings.tokenizer == "bytes":
        return Bytes()
    if settings.tokenizer == "gpt2":
        return _fetch_byte_pairs(settings.tokenizer_folder)
    if settings.tokenizer == "chars":
        chars = "".join(map(chr, commonest(map(code_points, text.pieces("\n")))))
        return Characters(chars.replace(UNKNOWN, "")[: settings.vocabulary])
    return _fit_byte_pairs(text, settings.vocabulary)


def require_spelling(vocabulary: Vocabulary, stream: np.ndarray, name: str, advice: str) -> None:
    """Refuse a text that is largely the unknown token, which is easy to predict and would flatter the loss."""
    if vocabulary.unknown is None or not len(stream):
        return
    share = counts(stream, vocabulary.blank)[vocabulary.unknown] / len(stream)
    require(share <= MOST_UNKNOWN, f"the model's vocabulary cannot spell {share:.0%} of {name}: {advice}")


def _fit_byte_pairs(text: Text, size: int) -> BytePairs:
    into_words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = tokenizers.Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([into_words, pre_tokenizers.FixedLength(LONGEST_WORD)])
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=into_words.alphabet(), show_progress=False)
    fitted_on = [passages(piece) for piece in text.head(FITTED_ON).pieces("\n")]

    # Python handles Ctrl-C only between its own instructions, so the main thread just waits.
    fitting = threading.Thread(target=tokenizer.train_from_iterator, args=(fitted_on, trainer), daemon=True)
    fitting.start()
    fitting.join()

    tokenizer.pre_tokenizer = into_words
    tokenizer.decoder = decoders.ByteLevel()
    return BytePairs(tokenizer.to_str())


def _fetch_byte_pairs(folder: str | None) -> BytePairs:
    """GPT-2's tokenizer from the hub, or one of its kind from a folder."""
    if folder:
        path = Path(folder, "tokenizer.json")
        require(path.is_file(), f"{folder} has no tokenizer.json")
    else:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(GPT2, "tokenizer.json"))
        except Exception as error:  # the HTTP client's errors share no narrower base
            raise UserError(f"could not fetch {GPT2}'s tokenizer.json: pass --tokenizer-folder") from error
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises plain Exception
        raise UserError(f"{path} is not a tokenizer: {error}") from None
    suits = isinstance(tokenizer.decoder, decoders.ByteLevel) and tokenizer.get_vocab_size() <= MOST_TOKENS
    require(suits, f"{path} is not a byte-level BPE of at most {MOST_TOKENS:,} tokens, as GPT-2's is")
    return BytePairs(for_plain_text(tokenizer))
