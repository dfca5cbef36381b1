"""The measures, on models and texts whose right values are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import gridlm
from gridlm.evaluation import judges, other_rows, wording
from gridlm.evaluation.trial import Trial
from gridlm.training.trainer import fit
from shared import corpus
from shared.data.text import Text
from shared.errors import UserError

BRIEF = gridlm.Evaluation(bombs=4, radii=(1,), grow=4, grids=1)


@pytest.mark.parametrize("kind", ["patch", "walker"])
def test_healing_beats_a_unigram_fill(kind, small, trained, tmp_path):
    run = trained if kind == "patch" else fit(replace(small, model=kind, tokenizer="bytes", steps=200), tmp_path)
    result = gridlm.evaluate(run["run"], replace(BRIEF, bombs=30, radii=(2,), seeds=2), "cpu")
    (healing,) = result["healing"]
    assert healing["judge_loss"]["original"] < healing["judge_loss"]["healed"] < healing["judge_loss"]["unigram"]
    assert healing["left_blank"] == 0 and result["stability"]["variety"] > 0.3
    assert len(set(healing["excess_by_seed"])) == 2 and healing["excess"] > 0 and result["growth"]["excess"] > 0


def test_naming_a_runs_own_corpus_gives_its_own_test_split(small, tmp_path):
    text = corpus.read("sample").head(60_000).read()
    (tmp_path / "train.txt").write_text(text[:50_000], "utf-8")
    (tmp_path / "test.txt").write_text(text[50_000:], "utf-8")
    files = {"data": str(tmp_path / "train.txt"), "test_data": str(tmp_path / "test.txt")}
    run = fit(replace(small, steps=20, **files), tmp_path / "run")["run"]
    assert gridlm.evaluate(run, replace(BRIEF, data=files["data"]))["loss"] == gridlm.evaluate(run, BRIEF)["loss"]

    (tmp_path / "part.txt").write_text(text[:30_000], "utf-8")
    with pytest.raises(UserError, match="was trained on the held-out text"):
        gridlm.evaluate(run, replace(BRIEF, data=str(tmp_path / "part.txt")))


def test_variety_and_copying_count_words():
    real = [wording.words("One two three four five six seven eight nine ten.")]
    bland = [wording.words("one two one two, ONE two one two one two")]
    assert wording.variety(bland, real, 1) == 2 / 10 and wording.variety(bland, real, 3) == 2 / 8
    training = Text.of(["Zero, one, two, three, four, five, six, seven, eight, nine!"])
    assert wording.copied([real, bland], training) == [2 / 3, 0]
    assert len(wording.words("小猫 and 小狗")) == 5


class Copy(gridlm.Rule):
    """Is nearly sure that a cell holds the same as the one at an offset."""

    def __init__(self, offset):
        self.offsets = np.array([offset])

    def logits(self, patches):
        return 10.0 * torch.eye(256)[patches[:, 0]]


def test_only_a_rule_that_uses_other_rows_gains_from_them():
    same_rows = np.tile(np.arange(32), 50)

    def gain(offset):
        model = gridlm.Model(Copy(offset), gridlm.Bytes())
        return other_rows.measure(Trial(model, same_rows, None, BRIEF, print))["gain"]

    assert gain((0, -1)) == 0 and gain((-1, 0)) == pytest.approx(10 * 31 / 32, abs=0.2)


def test_an_outside_judge_charges_for_the_span_alone_however_it_is_batched(trained, tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    vocabulary = gridlm.load(trained["run"]).vocabulary
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=300, n_layer=1, n_head=1, n_embd=8, bos_token_id=0, eos_token_id=0)
    config.initializer_range = 0.5
    model = GPT2LMHeadModel(config).eval()
    model.save_pretrained(tmp_path)
    PreTrainedTokenizerFast(tokenizer_object=vocabulary.tokenizer).save_pretrained(tmp_path)
    judge = judges.causal_model(str(tmp_path), torch.device("cpu"))

    pairs, wanted = [("The dog ran", " to the park."), ("She", " smiled at all of her many friends.")], 0
    for before, span in pairs:
        tokens = torch.from_numpy(vocabulary.encode(before + span).astype(np.int64))
        each = torch.nn.functional.cross_entropy(model(tokens[None]).logits[0, :-1], tokens[1:], reduction="none")
        wanted += each[-len(vocabulary.encode(span)) :].sum().item()
    assert judge(pairs) == pytest.approx(wanted, rel=0.01)
    blanks = np.full(3, vocabulary.blank)
    assert judges.rate(judge, vocabulary, [(blanks, blanks)]).nats_per_cell > 1
