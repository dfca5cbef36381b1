"""The gradient of a training step, and the loss on fixed held-out examples. Losses are nats per scored cell."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from gridlm.rules.network import Network
from gridlm.training import examples
from gridlm.training.distributed import Processes
from gridlm.training.examples import Batch

FILL_LEVELS = 5
MOST_VALIDATED = 256
"""Examples in one pass. Validation holds its logits in float32, so a full training pass would need more memory."""


def backward(network: Network, stream: np.ndarray, step: int, processes: Processes) -> Tensor:
    """Leave a step's gradient on the weights, and return its loss without waiting for the device.

    Every process draws the whole batch and works on its share, so the gradient is the same for any
    number of processes and any size of pass.
    """
    settings = network.settings
    batch = examples.for_step(settings, network.blank, stream, step)
    if settings.dropout:
        torch.manual_seed(int(np.random.default_rng([settings.seed, step, processes.rank + 1]).integers(2**62)))

    shares = list(batch.parts(math.ceil(len(batch.inputs) / processes.count)))
    total = torch.zeros((), device=network.device)
    for part in _passes(network, shares[processes.rank]):
        total += network.run(network.add_gradient, *_tensors(network, part, batch))
    processes.add_up([total, *(weight.grad for weight in network.parameters() if weight.grad is not None)])
    return total


@torch.no_grad()
def mean_loss(network: Network, batch: Batch) -> float:
    """The loss on some examples, without dropout."""
    settings, was_training = network.settings, network.training
    network.eval()
    size = settings.in_a_pass(min(settings.micro_batch, 2 * settings.batch_size, MOST_VALIDATED), network.prior.is_cpu)
    total = sum(network.loss(*_tensors(network, part, batch)) for part in batch.parts(size))
    network.train(was_training)
    return float(total)


def unigram_loss(probabilities: np.ndarray, batch: Batch) -> float:
    """The loss of a model that ignores its input."""
    return float(-np.log(probabilities[batch.targets]).mean())


def centre_loss_by_fill(network: Network, batch: Batch) -> dict[str, float]:
    """A patch model's loss at the centre, which is all that an event uses, by how full the patch is."""
    if network.settings.model == "walker":
        return {}
    example, slot = np.divmod(batch.rows, batch.outputs)
    filled = (batch.inputs != network.blank).sum(1)[example]
    by_fill = {}
    for level in range(FILL_LEVELS):
        keep = (slot == network.settings.centre) & (filled * FILL_LEVELS // batch.outputs == level)
        if keep.any():
            name = f"{100 * level // FILL_LEVELS}-{100 * (level + 1) // FILL_LEVELS}%"
            by_fill[name] = mean_loss(network, batch.only(keep))
    return by_fill


def _passes(network: Network, share: Batch) -> Iterable[Batch]:
    """The parts in which a process takes its share of a step. A CUDA graph needs them all to have one shape."""
    most = network.settings.in_a_pass(network.settings.micro_batch, network.prior.is_cpu)
    if not network.graphs:
        return share.parts(most)
    size = math.ceil(len(share.inputs) / math.ceil(len(share.inputs) / most))
    return (part.padded(size, examples.most_masked(size, share.outputs)) for part in share.parts(size))


def _tensors(network: Network, part: Batch, whole: Batch) -> list[Tensor]:
    """The arguments for which `Network.loss` gives what `part` adds to the weighted mean loss of `whole`."""
    precision = np.float64 if network.dtype == torch.float64 else np.float32  # an Apple GPU has no float64
    weights = (part.weights / whole.weights.sum()).astype(precision)
    return [network.tensor(array) for array in (part.inputs, part.rows, part.targets, weights)]
