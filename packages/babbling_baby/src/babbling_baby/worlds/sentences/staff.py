"""From settings to the teachers and parsers of a run, and what the run must keep of them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from babbling_baby.settings import Settings
from babbling_baby.worlds import own
from babbling_baby.worlds.sentences import features, language_model, link_grammar, teachers
from babbling_baby.worlds.sentences.grammar import Grammar, Rule
from babbling_baby.worlds.sentences.splitting import Passage, passages, utterances
from babbling_baby.worlds.sentences.teachers import Improviser, Reciter, Teacher
from babbling_baby.worlds.sentences.verifier import Parser, Parsers
from babbling_baby.worlds.words.wordnet import DATA
from babbling_baby.worlds.words.world import Words
from shared import corpus
from shared.data.formats import blamed_on
from shared.errors import require

ENGLISH = DATA / "english.fcfg"
FEWEST_UTTERANCES = 20
OF_A_LIST = ("entries", "column", "encoding", "dictionary")
KEPT_BACK_ONE_IN = 10
"""Of a language model's passages."""


@dataclass
class Staff:
    teachers: dict[str, Teacher] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    """Each teacher in a few words."""
    notes: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    stored: dict[str, bytes] = field(default_factory=dict)
    text: corpus.Corpus | None = None


def names_of_teachers(settings: Settings, has_own: bool) -> list[str]:
    """Those that --teachers names or else those that the other settings imply, and then the user's own."""
    implied = {"grammar": settings.grammar, "corpus": settings.data, "dictionary": settings.words}
    names = [*(settings.teachers or [name for name, given in implied.items() if given]), *["own"] * has_own]
    return names or ["grammar"]


def parsers(names: list[str], stored: Mapping[str, bytes]) -> Parsers:
    """A grammar verifies its own sentences. Link Grammar verifies those of any other teacher."""
    chosen: list[Parser] = []
    if "grammar" in names:
        chosen.append(Grammar(msgspec.json.decode(stored["grammar"], type=list[Rule])))
    if names != ["grammar"]:
        chosen.append(link_grammar.english())
    return Parsers(chosen)


def engage(
    settings: Settings,
    names: list[str],
    most_bytes: int,
    teacher: own.Teacher | None,
    resumed: Path | None,
    pool: bytes,
) -> Staff:
    """Make the named teachers. `pool` is what a language model wrote for the `resumed` run, if anything."""
    staff = Staff()
    if "grammar" in names:
        _add_grammar(staff, Path(settings.grammar or ENGLISH), settings.encoding, most_bytes)
    if "corpus" in names:
        _add_corpus(staff, settings, resumed, most_bytes)
    if "dictionary" in names:
        _add_dictionary(staff, settings, most_bytes)
    if "model" in names:
        _add_model(staff, settings, pool, most_bytes)
    if teacher:
        staff.teachers["own"] = Improviser(own.checked(teacher, most_bytes))
        staff.sources.append("your teacher")
    staff.teachers = {name: staff.teachers[name] for name in names}
    return staff


def _add_grammar(staff: Staff, path: Path, encoding: str, most_bytes: int) -> None:
    require(path.is_file(), f"{path}: no such file")
    with blamed_on(path.name, encoding):
        text = path.read_text("utf-8" if path == ENGLISH else encoding).removeprefix("\ufeff")
    rules = features.expand(text, path.name)
    grammar = Grammar(rules)
    require(grammar.length_chances, f"{path.name} has no sentence of 1 to 40 words")
    staff.teachers["grammar"] = teachers.from_grammar(grammar, most_bytes)
    staff.sources.append("the English grammar" if path == ENGLISH else path.name)
    staff.notes.append(f"Read {path.name}: {len(grammar.vocabulary):,} words.")
    staff.digests.append(hashlib.sha256(text.encode()).hexdigest())
    staff.stored["grammar"] = msgspec.json.encode(rules)


def _add_corpus(staff: Staff, settings: Settings, resumed: Path | None, most_bytes: int) -> None:
    text = staff.text = corpus.load(settings.corpus(), resumed, settings.init_from)
    taught = list(passages(text.train.documents(), most_bytes))
    count = sum(map(len, taught))
    advice = "it needs a sentence to a line, or end marks, or a larger --longest"
    require(count >= FEWEST_UTTERANCES, f"{text.name} has {count} utterances of at most {most_bytes} bytes: {advice}")
    too_long = sum(1 for document in text.train.documents() for _ in utterances(document)) - count
    staff.teachers["corpus"] = Reciter(taught, lambda: passages(text.val.documents(), most_bytes))
    staff.sources.append(text.name)
    staff.notes += [*text.notes, f"That gives {count:,} utterances, without {too_long:,} over {most_bytes} bytes."]
    staff.digests.append(text.digest)


def _add_dictionary(staff: Staff, settings: Settings, most_bytes: int) -> None:
    words = Words(Settings(words=settings.words, **{name: getattr(settings, name) for name in OF_A_LIST}))
    require(words.lexicon.longest <= most_bytes, f"the dictionary needs a --longest over {words.lexicon.longest}")
    staff.teachers["dictionary"] = teachers.from_levels(words.level_words)
    staff.sources.append(words.subject)
    staff.notes += words.notes
    staff.digests.append(words.digest)


def _add_model(staff: Staff, settings: Settings, pool: bytes, most_bytes: int) -> None:
    if pool:
        written = msgspec.json.decode(pool, type=list[Passage])
    else:
        written = language_model.write_ahead(settings, most_bytes)
    require(len(written) > 1, "--teacher-model wrote only one passage: raise --teacher-sentences")
    taught = [passage for place, passage in enumerate(written) if place % KEPT_BACK_ONE_IN]
    staff.teachers["model"] = Reciter(taught, lambda: written[::KEPT_BACK_ONE_IN])
    staff.sources.append(Path(settings.teacher_model).name)
    staff.notes.append(f"{settings.teacher_model} wrote {sum(map(len, written)):,} utterances, which the run keeps.")
    staff.stored["pool"] = msgspec.json.encode(written)
