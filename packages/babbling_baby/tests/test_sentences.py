"""The world of sentences: its teachers, rewards and scores, anticipation, minimal pairs and peer challenge."""

import json
import math
import shutil
import signal
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from babbling_baby import Settings, Turn, World, cli, load, train
from babbling_baby.curriculum import Curriculum
from babbling_baby.game import Game
from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.pupil.sampling import Said
from babbling_baby.reward import rewards
from babbling_baby.worlds.sentences import language_model, link_grammar, pairs, teachers, world
from babbling_baby.worlds.sentences.world import Sentences
from shared.errors import UserError
from shared.runs.folder import CHECKPOINT, read_log
from shared.runs.loop import Interrupted
from shared.runs.snapshot import Snapshot

SHAPE = {
    "layers": 1,
    "dim": 32,
    "feed_forward": 32,
    "threads": 1,
    "batch": 32,
    "window": 32,
    "shyness": 0,
    "learning_rate": (0.04,),
}
SMALL = Settings(
    world="sentences", **SHAPE, steps=3, longest=32, prefixes=256, final_emissions=300, speaking=0.5, reward_weight=1
)
PETS = """S -> N[NUM=?n] V[NUM=?n] '.' | N[NUM=?n] V[NUM=?n] 'now' '.'
N[NUM=sg] -> 'he' | 'she'
N[NUM=pl] -> 'we' | 'you'
V[NUM=sg] -> 'runs' | 'sits'
V[NUM=pl] -> 'run' | 'sit'
"""
ANSWERS = {"who is it": "it is me", "are you up": "yes I am", "can we go": "we can not"}

pytestmark = pytest.mark.usefixtures("quick", "small_samples")
needs_link_grammar = pytest.mark.skipif(not link_grammar.library_path(), reason="Debian: link-grammar")


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(teachers, "UTTERANCES_TO_COUNT", 3000)
    monkeypatch.setattr(world, "HELD_OUT", 100)
    monkeypatch.setattr(world, "SECOND_OPINIONS", 50)


@pytest.fixture
def pets(quick):
    Path("pets.fcfg").write_text(PETS)
    return replace(SMALL, grammar="pets.fcfg")


@pytest.fixture
def talk(quick):
    """A corpus in which each question has its own answer."""
    questions = np.random.default_rng(0).choice(list(ANSWERS), 400)
    Path("talk.txt").write_text("".join(f"{question}\n{ANSWERS[question]}\n" for question in questions))
    return replace(SMALL, data="talk.txt")


def test_a_world_has_its_own_defaults_in_python_and_in_the_command(monkeypatch):
    assert (Settings().batch, Settings(world="sentences").batch) == (768, 1024)
    assert Settings(world="sentences", batch=768).batch == 768
    launched = []
    monkeypatch.setattr(
        "babbling_baby.training.run.train", lambda given, *_, **__: launched.append(given) or {"run": ""}
    )
    monkeypatch.setattr("shared.runs.memory.keep_freed_memory", lambda: None)
    monkeypatch.setattr(sys, "argv", ["babble", "--layers", "2", "--world", "sentences"])
    cli.babble()
    assert launched == [Settings(world="sentences", layers=2)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"world": "words", "grammar": "a"}, "--grammar is only for --world sentences"),
        ({"world": "phrases"}, "--world must be one of words, sentences"),
        ({"hold_out": 0.1}, "--hold-out is only for --world words"),
        ({"teachers": ("corpus",)}, "needs --data"),
        ({"teachers": ("grammar",), "data": "sample"}, "--data is for the teacher `corpus`"),
        ({"teacher_model": "gpt2"}, "needs `model` in --teachers"),
        ({"teacher_shares": (1, 2)}, "a value for each of grammar"),
        ({"anticipate": 1}, "a teacher who speaks in order"),
        ({"challenge": 1}, "--population of at least 2"),
        ({"grammar": "nowhere"}, "no such file"),
        ({"pairs": "nowhere"}, "no such file"),
        ({"longest": 3}, "raise --longest"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, cause):
    with pytest.raises(UserError, match=cause):
        train(replace(SMALL, **changes), "run")
    assert not Path("run").exists()


def test_a_missing_link_grammar_is_named_before_training(talk, monkeypatch):
    monkeypatch.setattr(link_grammar, "library_path", lambda: None)
    monkeypatch.setattr(link_grammar, "english", link_grammar.english.__wrapped__)
    with pytest.raises(UserError, match="apt install link-grammar"):
        train(talk, "run")
    assert "percent_link_grammar" not in train(SMALL, "run")


def test_a_users_grammar_is_learned_and_tested_on_pairs(pets):
    Path("agreement.txt").write_text("he run .\nhe runs .\nwe sits .\nwe sit .\n")
    assert "pairs" not in train(replace(pets, steps=80), "run")
    result = train(replace(pets, steps=80, pairs="agreement.txt"), "run", resume=True)
    assert result["world"] == "sentences" and result["level"] >= 2 and result["percent_grammatical"] > 0.9
    assert result["percent_novel"] == 0 and 8 <= result["distinct_sentences"] <= 16
    assert result["pairs"] == {"agreement": 1} and result["baselines"]["kneser-ney"]["percent_pairs"] == 1
    assert 0 < result["seconds_verifying"] < result["seconds"]

    diary = read_log(Path("run/diary.jsonl"))
    assert sorted(row["word"] for row in diary) == sorted("he she we you runs sits run sit now".split())
    assert [row["turns"] for row in diary] == sorted(row["turns"] for row in diary) and diary[0]["turns"] > 0

    Path("pets.fcfg").unlink()
    pupil = load(shutil.move("run/pupil.npz", "alone.npz"))
    assert pupil.score([b"We sit.\n", b"We sits.\n", b"We sit."])["percent_grammatical"] == 1 / 3
    said = pupil.say(2000)
    assert pupil.probability("We sit now.") == pytest.approx(said.count("We sit now.") / 2000, abs=0.025)
    assert pupil.probability("We sit now.") > 10 * pupil.probability("We sits now.")
    assert pupil.log_probability("sit now.", prompt="We ") > math.log(pupil.probability("We sit now."))
    assert all(text.startswith("She s") for text in pupil.say(9, prompt="She s"))


def test_scores_count_only_sentences(pets):
    heard = Heard()
    heard.add([b"He runs."])
    emissions = [b"He runs.\n", b"He runs.\n", b"We sit now.\n", b"A b c d.\n", b"We sit."]
    scores = Sentences(pets).score(emissions, heard)
    assert (scores["percent_grammatical"], scores["percent_novel"]) == (3 / 5, 1 / 3)
    assert (scores["distinct_sentences"], scores["mean_words"], scores["percent_long_grammatical"]) == (2, 7 / 3, 0)


@needs_link_grammar
def test_a_teachers_own_words_may_be_guessed_at_but_are_never_paid_for():
    Path("home.txt").write_text("give Mommy the ball\nyou have a ball\n" * 200)
    home = world.Sentences(replace(SMALL, data="home.txt"))
    said = [b"you have the cup\n", b"show Mommy the cup\n", b"give Blorf the cup\n", b"the Mommy the the\n", b"oh\n"]
    scores = home.score([*said, b"you have the cup"], Heard())
    assert (scores["percent_long_grammatical"], scores["percent_long_linked"]) == (0.2, 0.4)


def test_an_emission_competes_with_those_of_its_length_and_a_non_word_is_charged_alone(pets):
    sentences = Sentences(pets)
    emissions = [b"He runs.", b"He run.", b"We sit now.", b"We sit now.", b"We zit now."]
    verdicts = sentences.judge([Turn(b"")] * 5, emissions, Curriculum(1).stage(sentences, pets))
    assert [verdict.success for verdict in verdicts] == [False, False, True, True, False]
    assert emissions[4][verdicts[4].fault] == b"zit "
    assert rewards(verdicts, np.zeros(5), pets) == pytest.approx(np.array([0.5, -0.5, 0, 0, -1]) * 3 / 5)
    rare, overused = rewards(verdicts, np.array([0, 0, 0, 0.5, 0]), pets)[2:4]
    assert rare > 0 > overused


def test_pairs_are_read_from_either_format_and_written_as_the_teacher_writes():
    Path("suite").mkdir()
    Path("suite/zorro.txt").write_text("does i sing ?\r\ndo i sing ?\r\n\r\n")
    Path("suite/blimp.jsonl").write_text(json.dumps({"sentence_good": "The cat sat.", "sentence_bad": "Cat the sat."}))
    Path("suite/README.md").write_text("Not pairs.")
    with tarfile.open("suite.tar.gz", "w:gz") as archive:
        archive.add("suite")
    suite = pairs.read(Path("suite.tar.gz"))
    assert suite == pairs.read(Path("suite"))
    assert pairs.as_written_by(pairs.Style(["can I see the cat"]), suite, 99) == {
        "blimp": [("the cat sat", "cat the sat")],
        "zorro": [("do I sing", "does I sing")],
    }
    assert pairs.as_written_by(pairs.Style(["So I see."]), suite, 99)["zorro"] == [("Do I sing?", "Does I sing?")]
    assert pairs.accuracies(suite, lambda texts: -np.array([len(text) for text in texts])) == {"blimp": 0.5, "zorro": 1}
    for name, text, cause in (
        ("a.txt", "one line", "odd number"),
        ("a.jsonl", "{}", "sentence_good"),
        ("a.md", "", "no"),
    ):
        Path(name).write_text(text)
        with pytest.raises(UserError, match=cause):
            pairs.read(Path(name))


def test_the_kneser_ney_rival_reads_each_sentence_alone():
    score = pairs.kneser_ney(["the cat sat", "the dog sat"], 4)
    together = score([b"the cat sat", b"sat cat the", b"the cat sat"])
    assert together[0] == pytest.approx(together[2]) and together[0] > together[1]
    assert together[1] == pytest.approx(score([b"sat cat the"])[0])


@needs_link_grammar
def test_only_a_pupil_that_anticipates_gains_from_the_utterance_before(talk):
    def gain(anticipate):
        result = train(replace(talk, steps=70, anticipate=anticipate, curriculum=False, speaking=0.1))
        assert result["percent_grammatical"] > 0.6 and result["teacher_loss"]["corpus"] < 0.5
        return result["anticipation_loss"]["after another"] - result["anticipation_loss"]["after the one before"]

    assert gain(1) > 0.1 + abs(gain(0))


@needs_link_grammar
def test_a_corpus_that_the_verifier_cannot_judge_is_refused():
    Path("a.txt").write_text("".join(f"кот номер {number} спит\n" for number in range(200)), "utf-8")
    russian = replace(SMALL, data="a.txt", longest=48)
    with pytest.raises(UserError, match="Link Grammar knows English"):
        train(russian, "run")
    assert train(russian, "run", verifier=lambda text: text.endswith("спит"))["turns"] == 3 * 32


@pytest.fixture
def tiny_model(quick):
    """A random causal model whose every token is a word or a whole short sentence."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["[END]", "Dogs bark.", "Birds fly.", "Fish swim."]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "Dogs bark."))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="[END]").save_pretrained("model")
    shape = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=4, **shape)).save_pretrained("model")
    return "model"


@needs_link_grammar
def test_many_teachers_and_peers_resume_exactly_without_the_model(talk, tiny_model, monkeypatch, before_step):
    Path("pets.fcfg").write_text(PETS)
    named = ("grammar", "corpus", "dictionary", "model")
    settings = replace(talk, grammar="pets.fcfg", teachers=named, teacher_model=tiny_model, teacher_sentences=40)
    settings = replace(settings, steps=4, anticipate=1, population=2, challenge=1, teacher_shares=(4, 1, 1, 1, 1))

    def teacher(level, rng):
        return rng.choice(["Hens peck.", "Cows moo."])

    result = train(settings, "whole", teacher=teacher)
    assert list(result["teacher_loss"]) == [*named, "own"] and "percent_blended" in result
    before_step(lambda step: step == 1 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted):
        train(settings, "parts", teacher=teacher)
    monkeypatch.setattr(language_model, "write_ahead", None)
    assert train(settings, "parts", resume=True, teacher=teacher)["teacher_loss"] == result["teacher_loss"]
    np.testing.assert_equal(*(Snapshot.load(Path(run, CHECKPOINT)).arrays for run in ("whole", "parts")))


@needs_link_grammar
def test_teachers_speak_by_their_shares_and_a_blend_needs_two_of_them(talk):
    Path("pets.fcfg").write_text(PETS)
    mixed, rng = Sentences(replace(talk, grammar="pets.fcfg", teacher_shares=(3, 1))), np.random.default_rng(0)
    assert np.mean([mixed.teach(5, rng).utterance.endswith(b".") for _ in range(1000)]) == pytest.approx(0.75, abs=0.05)
    assert mixed.blended(["She can run.", "She runs.", "we can go", "She can fly."]) == ["She can run."]


class Doubles(World):
    """Any four letters of which the last two repeat the first two."""

    longest = 5

    def teach(self, level, rng):
        return Turn(bytes(rng.choice(list(b"abc"), 2).tolist()) * 2)

    def accepts(self, turn, emission):
        return len(emission) == 4 and emission[:2] == emission[2:]


def test_a_setter_is_paid_for_a_start_that_only_it_can_finish(monkeypatch):
    settings = replace(SMALL, population=2, challenge=2)
    game = Game(settings, Doubles(), Network.of(initial_arrays(settings), settings))
    said = [[b"aaaa\n", b"bbbb\n", b"abcc\n"], [b"abca\n"] * 3]
    rngs = [np.random.default_rng(number) for number in range(2)]
    plays = [game._judge(number, [Turn(b"")] * 3, Said(said[number], np.ones(3))) for number in range(2)]

    def knows_only_a(prompts, rngs):
        return [Said([b"a" * (4 - len(prompt)) + b"\n" for prompt in row], np.ones(len(row))) for row in prompts]

    monkeypatch.setattr(game, "_speak", knows_only_a)
    (easy, hard), (solved, failed) = game._challenge(plays, rngs)
    assert set(easy.text[1:]) == set(b"a") and set(hard.text[1:]) == set(b"b") and (easy.weight, hard.weight) == (-1, 1)
    assert (solved.text, solved.given, solved.weight) == (b"\naaaa\n", len(easy.text), 1)
    assert (failed.given, failed.weight) == (len(hard.text), -1)


def test_a_challenge_changes_what_is_learned_and_resumes_exactly(before_step):
    settings = replace(SMALL, population=2, challenge=1, steps=50)
    alone = train(replace(settings, challenge=0), "alone", world=Doubles())
    whole = train(settings, "whole", world=Doubles())
    assert whole["loss"] != alone["loss"] and whole["percent_correct"] > 0.3
    before_step(lambda step: step == 45 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted):
        train(settings, "parts", world=Doubles())
    assert train(settings, "parts", resume=True, world=Doubles())["members"] == whole["members"]
    untimed = [[row | {"elapsed_s": 0} for row in read_log(Path(run, "diary.jsonl"))] for run in ("whole", "parts")]
    assert untimed[0] == untimed[1] != []
