"""The loss of a training step, and the loss on fixed held-out examples."""

import math

import numpy as np
import torch
from torch import Tensor

from gridlm.patch import PatchNetwork
from gridlm.team import Team
from gridlm.transformer import Batch, Network
from gridlm.walker import WalkerNetwork

HELD_OUT_SEED = 2**32
"""No run's seed: every model with one vocabulary and shape of grid meets the same examples."""
FILL_LEVELS = 5
MOST_VALIDATED = 256
"""In one pass. Validation holds its logits in float32, so a full training pass would need more memory."""


def split(batch: Batch, size: int) -> list[Batch]:
    """Cut a batch into passes of at most `size` examples."""
    count = len(batch.inputs)
    starts = [*range(0, count, size), count]
    edges = np.searchsorted(batch.rows, np.array(starts) * batch.outputs)
    return [
        Batch(
            batch.inputs[a:b],
            batch.rows[i:j] - a * batch.outputs,
            batch.targets[i:j],
            batch.weights[i:j],
            batch.outputs,
        )
        for a, b, i, j in zip(starts, starts[1:], edges, edges[1:], strict=False)
    ]


def backward(network: Network, stream: np.ndarray, step: int, team: Team) -> Tensor:
    """Leave a step's gradient on the weights, and return its loss without waiting for the device.

    Every process draws the whole batch and works on its share, so the gradient is the same for any
    number of processes and any size of pass.
    """
    s = network.settings
    batch = network.examples(stream, s.batch, np.random.default_rng([s.seed, step]), s.seam)
    if s.dropout:
        torch.manual_seed(int(np.random.default_rng([s.seed, step, team.rank + 1]).integers(2**62)))
    total = torch.zeros((), device=network.head.device)
    share = split(batch, math.ceil(s.batch / team.size))[team.rank]
    for part in split(share, s.in_a_pass(s.micro_batch, network.head.is_cpu)):
        loss = network.loss(part, batch.weights.sum())
        loss.backward()
        total += loss.detach()
    team.add_up([total, *(weight.grad for weight in network.parameters() if weight.grad is not None)])
    return total


def held_out(network: Network, stream: np.ndarray) -> Batch:
    batch = network.examples(stream, network.settings.val_examples, np.random.default_rng(HELD_OUT_SEED))
    if isinstance(network, WalkerNetwork):  # score only the cell underfoot, with or without the neighbour loss
        batch = batch.only(batch.rows % network.predictions == 0)
    return batch


@torch.no_grad()
def mean_loss(network: Network, batch: Batch) -> float:
    """Nats per scored cell."""
    training, s = network.training, network.settings
    network.eval()
    size = s.in_a_pass(min(s.micro_batch, 2 * s.batch, MOST_VALIDATED), network.head.is_cpu)
    total = sum(network.loss(part, batch.weights.sum()) for part in split(batch, size))
    network.train(training)
    return float(total)


def unigram_loss(probabilities: np.ndarray, batch: Batch) -> float:
    return float(-np.log(probabilities[batch.targets]).mean())


def centre_loss_by_fill(network: Network, batch: Batch) -> dict[str, float]:
    """A patch model's loss at the centre, which is all that an event uses, by how full the patch is."""
    if not isinstance(network, PatchNetwork):
        return {}
    example, slot = np.divmod(batch.rows, batch.outputs)
    level = (batch.inputs != network.blank).sum(1)[example] * FILL_LEVELS // batch.outputs
    chosen = {i: (slot == network.centre) & (level == i) for i in range(FILL_LEVELS)}
    return {
        f"{100 * i // FILL_LEVELS}-{100 * (i + 1) // FILL_LEVELS}%": mean_loss(network, batch.only(keep))
        for i, keep in chosen.items()
        if keep.any()
    }
