"""A gridlm rule of your own, with no network: a character is drawn to suit the two beside it, by counts of triples."""

import numpy as np
import torch

import gridlm
from shared import corpus

settings = gridlm.Settings(width=24, train_chars=200_000)
text = corpus.load(settings).train.read()
vocabulary = gridlm.Characters("".join(sorted(set(text))))


class Between(gridlm.Rule):
    offsets = np.array([(0, -1), (0, 1)])  # (dy, dx) of the cells that an event reads

    def __init__(self, tokens: np.ndarray, blank: int) -> None:
        counts = np.full((blank + 1, blank + 1, blank), 1e-3)  # by left, right and middle
        np.add.at(counts, (tokens[:-2], tokens[2:], tokens[1:-1]), 1)
        counts[blank] = counts.sum(0)  # a blank neighbour could be anything
        counts[:, blank] = counts.sum(1)
        self.table = torch.from_numpy(np.log(counts))

    def logits(self, patches: np.ndarray) -> torch.Tensor:
        return self.table[patches[:, 0], patches[:, 1]]


model = gridlm.Model(Between(vocabulary.encode(text), vocabulary.blank), vocabulary, settings)
world = gridlm.Automaton(model)
world.step(10)
print(gridlm.as_text(world.grid.cells, vocabulary))

result = gridlm.evaluate(model, gridlm.Evaluation(bombs=20, radii=(2,), grow=10, grids=1))
print(f"Healing closes {result['healing'][0]['gap_closed']:.0%} of the gap from random characters to real text.")
