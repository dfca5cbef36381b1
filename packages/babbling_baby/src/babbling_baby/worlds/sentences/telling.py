"""The scores of sentences in plain words, for a run's report."""

from collections.abc import Mapping
from typing import Any

from babbling_baby.worlds.base import Term

TERMS = {
    "percent_grammatical": Term("sentences", "The share of the emissions that the verifier accepts."),
    "percent_novel": Term("new among them", "The share of those that no teacher ever said to this pupil."),
    "distinct_sentences": Term("distinct among them", "A pupil that says one sentence over and over has 1."),
    "mean_words": Term("their mean length", "In words."),
    "percent_long_grammatical": Term("sentences, of 4+ words", "Among the emissions of four words or more."),
    "percent_long_linked": Term("or with a teacher's words", "The same, if the parser may guess at a teacher's words."),
    "percent_long_novel": Term("new, of 4+ words", "Among the sentences of four words or more."),
    "percent_blended": Term("blends", "Emissions that are sentences, and need the words of more than one teacher."),
    "percent_link_grammar": Term("Link Grammar accepts", "Of 1,000 more emissions. Training never used this parser."),
    "teacher_loss": Term("loss on", "In nats a byte, on a teacher's utterances that were not drawn for teaching."),
    "anticipation_loss": Term(
        "loss", "On held-out utterances. It anticipates if the one before helps more than another."
    ),
    "percent_pairs": Term("minimal pairs", "How often the right one of two sentences is the likelier. Chance is 50%."),
    "pairs": Term("pairs", "The same for each file, as a fraction of 1."),
}


def summary(result: Mapping[str, Any]) -> list[str]:
    teachers = result["baselines"]["its teachers"]
    sentences = [
        f"{result['percent_grammatical']:.1%} of its fresh emissions are sentences, where its teachers have "
        f"{teachers['percent_grammatical']:.1%}. Of those, {result['percent_novel']:.1%} were never said to it."
    ]
    if rival := result["baselines"].get("kneser-ney"):
        outcome = "is ahead of" if result["percent_pairs"] > rival["percent_pairs"] else "did NOT beat"
        sentences.append(
            f"On minimal pairs it has {result['percent_pairs']:.1%}, and {outcome} a Kneser-Ney model of its "
            f"teachers' text, which has {rival['percent_pairs']:.1%}."
        )
    return sentences
