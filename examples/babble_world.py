"""A world of your own for babbling_baby: the teacher shows how to say a word backwards, and the pupil tries it.

uv run examples/babble_world.py
"""

import babbling_baby


class Backwards(babbling_baby.World):
    levels = 2  # words of two letters, and then of three
    longest = 4  # three letters, and the line end that closes an emission

    def teach(self, level, rng):
        word = "".join(rng.choice(list("abcdefgh"), level + 2)).encode()
        return babbling_baby.Turn(prompt=word + b">", utterance=word[::-1], task=word)

    def accepts(self, turn, emission):
        return emission[::-1] == turn.task


if __name__ == "__main__":
    small = {"layers": 2, "dim": 32, "recency": False, "prefixes": 0}  # the last two are aids to spelling
    settings = babbling_baby.Settings(steps=200, batch=64, window=100, reward_weight=0.3, **small)
    result = babbling_baby.train(settings, world=Backwards())
    print(f"level {result['level']}, {result['percent_correct']:.0%} correct")
    pupil = babbling_baby.load(result["run"])
    print(pupil.say(5), pupil.say(1, prompt="fed>"))
