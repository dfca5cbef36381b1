"""The training loop: steps, validations and checkpoints."""

from dataclasses import asdict

import numpy as np
import torch

from gridlm import weights
from gridlm.rules import hardware
from gridlm.rules.network import Network
from gridlm.tokens import Vocabulary
from gridlm.training import losses
from gridlm.training.distributed import Processes
from gridlm.training.examples import Batch
from gridlm.training.optimiser import Optimiser
from gridlm.training.validation import Validations
from shared.runs.folder import Run
from shared.runs.loop import Loop, warm_then_cool
from shared.runs.snapshot import Snapshot

WARM_STEPS = 30
COOL_SHARE = 0.7
"""The learning rate falls to zero over this last share of the budget."""
STEPS_BETWEEN_READINGS = 20
"""Reading the loss makes the host wait for the device, so it is read only this often."""


class Training:
    """Trains a network from its present weights, or from a `saved` checkpoint. Only one process has a `run`."""

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        val: Batch,
        run: Run | None,
        saved: Snapshot | None,
        processes: Processes,
    ) -> None:
        self.network = network.train()
        self.settings = settings = network.settings
        self.vocabulary = vocabulary
        self.val = val
        self.run = run
        self.processes = processes
        self.optimiser = Optimiser(network)
        self.loop = Loop(
            run, self._checkpoint, saved, seconds=settings.seconds, steps=settings.steps, agree=processes.agree
        )
        self.validations = Validations()
        self.loss_since_validation = torch.zeros((), device=network.device)  # summed over the steps
        self.unsaved_best: tuple[int, dict[str, torch.Tensor]] | None = None  # on the device until a checkpoint
        if saved:
            self.optimiser.restore(saved.under("optimiser/"))
            self.validations = Validations(**saved.state["training"])
            self.loss_since_validation += saved.state.get("loss_since_validation", 0.0)

    @property
    def overfitted(self) -> bool:
        return 0 < self.settings.patience <= self.validations.overfitting

    def fit(self, stream: np.ndarray) -> None:
        """Take steps on a stream of tokens until the budget is spent or the network overfits."""
        if self.overfitted:
            return
        settings, loop = self.settings, self.loop
        steps_in_an_epoch = len(stream) / (settings.batch_size * settings.length)
        hardware.accelerate(self.network)
        with loop:
            for step in loop:
                early = settings.patience and self.validations.due_early(step, steps_in_an_epoch)
                if early or loop.passed(settings.validations):
                    self._validate()
                if self.overfitted:
                    break
                loss = losses.backward(self.network, stream, step, self.processes)
                self.optimiser.step(
                    settings.learning_rate * warm_then_cool(step, loop.progress, WARM_STEPS, COOL_SHARE)
                )
                self.loss_since_validation += loss
                if step % STEPS_BETWEEN_READINGS == 0:
                    self._note_loss(float(loss))
            self._validate()

    def _note_loss(self, loss: float) -> None:
        loop, best = self.loop, self.validations.best_loss
        loop.require_finite(loss)
        loop.status = f"step {loop.step:,}  loss {loss:.2f}" + (f"  best validation {best:.3f}" if best else "")
        if self.run:
            self.run.log({"step": loop.step, "elapsed_s": loop.elapsed, "loss": loss})

    def _validate(self) -> None:
        step, last = self.loop.step, self.validations.validated_at
        if step == last:
            return
        # One process measures, and all learn the loss, so that they stop together.
        measured = torch.tensor(losses.mean_loss(self.network, self.val) if self.run else 0.0, dtype=torch.float64)
        self.processes.add_up([measured])
        loss = float(measured)
        self.loop.require_finite(loss)
        training_loss = float(self.loss_since_validation) / (step - (last or 0)) if step else None
        self.loss_since_validation.zero_()

        is_best = self.validations.record(step, loss, training_loss)
        if self.run:
            self.run.log({"step": step, "elapsed_s": self.loop.elapsed, "val_loss": loss})
        if self.run and is_best:
            self.unsaved_best = step, {name: weight.clone() for name, weight in self.network.state_dict().items()}

    def _checkpoint(self) -> Snapshot:
        """All that resuming needs. Any new best weights are saved first."""
        self.loop.require_finite(sum(float(weight.detach().sum()) for weight in self.network.parameters()))
        if self.run and self.unsaved_best:
            step, best = self.unsaved_best
            weights.snapshot(best, self.vocabulary, self.settings, step).save(self.run.folder / weights.BEST)
            self.unsaved_best = None
        checkpoint = weights.snapshot(self.network.state_dict(), self.vocabulary, self.settings, self.loop.step)
        checkpoint.arrays |= {f"optimiser/{name}": array for name, array in self.optimiser.state().items()}
        checkpoint.state["training"] = asdict(self.validations)
        checkpoint.state["loss_since_validation"] = float(self.loss_since_validation)
        return checkpoint
