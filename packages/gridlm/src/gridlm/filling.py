"""Healing for a user's own text: each `___` is a gap of one word.

The text is laid out as a helical grid of the model's width, and a gap is k blank cells, where k is not known.
A word w of k tokens is scored by how well it and the next few tokens r follow the text on its left:

    P(w, r | left) = P(r | left, k blanks) × P(w | left, k blanks, right)

The first factor compares lengths, and a beam search over the second finds the words. The best are then scored a
second way, by reading w and r from left to right, and the two estimates are averaged.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gridlm.model import Model
from gridlm.tokens import Vocabulary
from shared.data.cleaning import normalise
from shared.data.symbols import is_letter
from shared.errors import require
from shared.reports import display

GAP = re.compile(r"(?<!_)___(?!_)")
"""A longer run of underscores, such as a line to sign on, is text."""
BEAM = 4
RESCORED = 8
SECOND_WEIGHT = 0.4
"""The share of the left-to-right estimate in a word's score."""
HOPELESS = 8
"""Nats. The search gives up a longer word that is already this far behind the best whole one."""
LONGEST_TOKEN = 20
"""Characters, roughly. It bounds how much of the text beside a gap is encoded."""

Tokens = tuple[int, ...]


class Candidate(NamedTuple):
    """A word that may fill a gap."""

    word: str
    probability: float


def fill(model: Model, text: str) -> str:
    """Replace each `___` in a text by its likeliest word, and change nothing else."""
    return with_words(text, [best.word for best, *_ in candidates(model, text, 1)])


def with_words(text: str, words: Iterable[str]) -> str:
    """The text with these words in its gaps."""
    remaining = iter(words)
    return GAP.sub(lambda _: next(remaining), text)


@torch.no_grad()
def candidates(model: Model, text: str, count: int = 5) -> list[list[Candidate]]:
    """For each gap, up to `count` words with their probabilities, the likeliest first.

    Gaps are filled in order, so `___ ___ ___` becomes one phrase. A gap that stands just before another is then
    filled again, now that its neighbour is known.
    """
    require(1 <= count <= 100, f"the number of candidates must be between 1 and 100, not {count}")
    search = Search(model, max(count, RESCORED))
    page = Page(search, text)
    gaps = range(len(page.spaced))
    order = [*gaps, *(gap for gap in gaps[:-1] if page.is_just_before_another(gap))]

    found: dict[int, list[Candidate]] = {}
    with display.Progress("gridlm-fill") as bar:
        for done, gap in enumerate(order):
            bar.update(done / len(order), f"gap {gap + 1:,} of {len(gaps):,}")
            found[gap] = search.words(*page.context(gap), page.spaced[gap])[:count]
            page.write(gap, found[gap][0].word)
    return [found[gap] for gap in gaps]


class Spelling:
    """Which of a vocabulary's tokens can make a word, as masks over the tokens."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        # A broken character is decoded to surrogates, which may yet become a letter.
        texts = [piece.decode(errors="surrogateescape") for piece in vocabulary.pieces]
        for token in vocabulary.unwritten:
            texts[token] = ""
        self.starts = torch.tensor([_may_be_letters(text) for text in texts])
        self.starts_after_space = torch.tensor([text[:1] == " " and _may_be_letters("a" + text[1:]) for text in texts])
        self.continues = torch.tensor([_may_be_letters(re.sub("^['-]", "a", text)) for text in texts])
        self.ends = torch.tensor([is_word("a" + text.removeprefix(" ")) and text != " " for text in texts])

        self.always_spaced = vocabulary.decode(vocabulary.encode("a")).startswith(" ")
        """WordPiece marks the start of every word, whatever comes before it."""
        self.usual, self.longest = (1, 4) if vocabulary.holds_words else (5, 13)
        """Cells in a word, with the space before it."""


def is_word(text: str) -> bool:
    """Letters or digits, with apostrophes, hyphens and joiners only between them."""
    parts = re.split("['\\-\u200c\u200d]", text)
    return all(part and all(is_letter(char) or char.isdigit() for char in part) for part in parts)


def _may_be_letters(text: str) -> bool:
    return is_word(re.sub("[\udc80-\udcff]", "a", text))


class Search:
    """Finds the words for one gap at a time."""

    def __init__(self, model: Model, kept: int) -> None:
        self.rule = model.rule
        self.vocabulary = model.vocabulary
        self.spelling = Spelling(model.vocabulary)
        self.kept = kept
        self.along_the_text = model.rule.offsets @ (model.settings.width, 1)
        self.reach = int(np.abs(self.along_the_text).max())
        self.followed = 3 + self.spelling.usual
        """How many tokens after a gap are scored."""

    def blanks(self, count: int) -> Tokens:
        return (self.vocabulary.blank,) * count

    def words(self, left: Tokens, right: Tokens, spaced: bool) -> list[Candidate]:
        """The likeliest words between two contexts. A `spaced` word brings the space before it."""
        first = self._beam_search(left, right, spaced)
        require(first, "this model's vocabulary cannot spell a word for the gap")
        best = sorted(first, key=first.__getitem__, reverse=True)[: self.kept]
        first_scores = torch.tensor([first[tokens] for tokens in best])
        second_scores = self._read_on(left, [((), tokens + right[: self.followed]) for tokens in best])
        scores = torch.lerp(first_scores, second_scores, SECOND_WEIGHT)
        if not right:  # nothing follows to tell a whole word from the start of one
            after = self._predict(left, [(tokens, len(tokens)) for tokens in best])
            scores += after[:, ~self.spelling.continues].logsumexp(1)

        share_kept = (first_scores.logsumexp(0) - torch.tensor(list(first.values())).logsumexp(0)).exp()
        by_word: dict[str, float] = defaultdict(float)  # a word may have several spellings
        for tokens, probability in zip(best, (share_kept * scores.softmax(0)).tolist(), strict=True):
            by_word[self._text(tokens)] += probability
        return sorted((Candidate(*pair) for pair in by_word.items()), key=lambda found: -found.probability)

    def _beam_search(self, left: Tokens, right: Tokens, spaced: bool) -> dict[Tokens, float]:
        """log P(w, r | left) for likely words w of every length, each written from its first cell on."""
        lengths = range(1, self.spelling.longest + 1)
        by_length = self._read_on(left, [(self.blanks(length), right[: self.followed]) for length in lengths])
        beam: list[tuple[int, Tokens, float]] = [(length, (), float(by_length[length - 1])) for length in lengths]
        whole: dict[Tokens, float] = {}
        while beam:
            lines = [(tokens + self.blanks(length - len(tokens)) + right, len(tokens)) for length, tokens, _ in beam]
            unfinished = defaultdict(list)
            for (length, tokens, score), predicted in zip(beam, self._predict(left, lines), strict=True):
                last = len(tokens) + 1 == length
                for token, gain in self._likeliest(predicted, tokens, spaced, last):
                    if not last:
                        unfinished[length].append((length, (*tokens, token), score + gain))
                    elif is_word(self._text((*tokens, token))):
                        whole[(*tokens, token)] = score + gain
            floor = max(whole.values(), default=-np.inf) - HOPELESS
            best = [sorted(entries, key=lambda entry: -entry[2])[:BEAM] for entries in unfinished.values()]
            beam = [entry for entries in best for entry in entries if entry[2] > floor]
        return whole

    def _likeliest(self, predicted: Tensor, tokens: Tokens, spaced: bool, last: bool) -> list[tuple[int, float]]:
        """The likeliest tokens that can come next in a word, with their log-probabilities."""
        spelling = self.spelling
        allowed = spelling.continues if tokens else spelling.starts_after_space if spaced else spelling.starts
        if last and self._text(tokens).isprintable():  # no broken character is waiting to be finished
            allowed = allowed & spelling.ends
        count = min(int(allowed.sum()), 8 * self.kept if last and not tokens else self.kept if last else BEAM)
        gains, chosen = predicted.masked_fill(~allowed, -torch.inf).topk(count)
        return list(zip(chosen.tolist(), gains.tolist(), strict=True))

    def _read_on(self, left: Tokens, readings: list[tuple[Tokens, Tokens]]) -> Tensor:
        """For each pair of cells given and cells to read after them, Σ log P(cell | all that is on its left)."""
        owners, lines, targets = [], [], []
        for owner, (given, read) in enumerate(readings):
            for place, token in enumerate(read):
                if token != self.vocabulary.blank:
                    owners.append(owner)
                    lines.append((given + read[:place], len(given) + place))
                    targets.append(token)
        totals = torch.zeros(len(readings))
        if lines:
            totals.index_add_(0, torch.tensor(owners), self._predict(left, lines)[range(len(lines)), targets])
        return totals

    def _predict(self, left: Tokens, lines: list[tuple[Tokens, int]]) -> Tensor:
        """Log-probabilities [lines, tokens] at one place in each of several lines that follow `left`."""
        left = (self.blanks(self.reach) + left)[-self.reach :]
        padding = self.blanks(self.reach + 1)
        patches = np.array(
            [np.take(left + line + padding, self.reach + at + self.along_the_text) for line, at in lines]
        )
        size = self.rule.events_at_once
        logits = [self.rule.logits(patches[start : start + size]) for start in range(0, len(patches), size)]
        return torch.cat(logits).float().log_softmax(1).cpu()

    def _text(self, tokens: Tokens) -> str:
        spelt = b"".join(self.vocabulary.pieces[token] for token in tokens)
        return spelt.decode(errors="surrogateescape").removeprefix(" ")


class Page:
    """A text as tokens. Its `parts` are the stretches of text and the gaps between them, in turn."""

    def __init__(self, search: Search, text: str) -> None:
        self.search = search
        self.vocabulary = search.vocabulary
        spelling = search.spelling
        has_spaces = bool(spelling.starts_after_space.any())
        *before_gaps, end = GAP.split(self.vocabulary.separator + text.removeprefix("\ufeff"))
        self.spaced = [spelling.always_spaced or (has_spaces and before.endswith(" ")) for before in before_gaps]
        self.parts: list[Tokens] = []
        for before in before_gaps:
            self.parts += [self._encode(before.removesuffix(" ")), search.blanks(spelling.usual)]
        self.parts.append(self._encode(end))

    def context(self, gap: int) -> tuple[Tokens, Tokens]:
        """The cells on each side of a gap, as far as the rule can read."""
        at, reach = 2 * gap + 1, self.search.reach + self.search.followed
        left = [token for part in self.parts[max(0, at - 2 * reach) : at] for token in part[-reach:]]
        right = [token for part in self.parts[at + 1 : at + 1 + 2 * reach] for token in part[:reach]]
        return tuple(left[-reach:]), tuple(right[:reach])

    def is_just_before_another(self, gap: int) -> bool:
        return len(self.parts[2 * gap + 2]) < self.search.followed

    def write(self, gap: int, word: str) -> None:
        self.parts[2 * gap + 1] = self._encode(" " + word if self.spaced[gap] else word)

    def _encode(self, text: str) -> Tokens:
        """The tokens of a stretch, without any middle that no gap can read. What cannot be spelt is blank."""
        edge = LONGEST_TOKEN * (self.search.reach + self.search.followed)
        if len(text) > 2 * edge:
            text = text[:edge] + text[-edge:]
        tokens = self.vocabulary.encode(normalise(text.encode(errors="replace").decode())).tolist()
        return tuple(self.vocabulary.blank if token == self.vocabulary.unknown else token for token in tokens)
