"""When to validate, which weights are the best so far, and when a run has overfitted."""

from dataclasses import dataclass

FEWEST_STEPS = 8
GROWTH = 1.25
"""Once the training text has started to repeat, a run validates whenever its steps have grown by this factor."""
MARGIN = 1.01
"""A validation loss shows overfitting only if it is this many times the best."""


@dataclass
class Validations:
    """What a run remembers of its validations. It is saved with each checkpoint."""

    best_loss: float | None = None
    validated_at: int | None = None
    training_loss_at_best: float | None = None
    """The mean over the steps that led to the best validation from the one before."""
    overfitting: int = 0
    """How many validations in a row have shown it."""

    def due_early(self, step: int, steps_in_an_epoch: float) -> bool:
        """Whether to validate ahead of the regular times. A model cannot overfit text that it has seen only once."""
        if self.validated_at is None:
            return True  # before any training, so that the result is never worse than the start
        return step >= max(steps_in_an_epoch, FEWEST_STEPS, GROWTH * self.validated_at)

    def record(self, step: int, loss: float, training_loss: float | None) -> bool:
        """Note a validation, and return whether it is the best so far.

        Overfitting is a validation loss that has risen while the training loss has fallen. Both rise when a
        finished run is extended and its learning rate goes up again, and that is no reason to stop.
        """
        self.validated_at = step
        if self.best_loss is None or loss < self.best_loss:
            self.best_loss = loss
            self.training_loss_at_best = training_loss
            self.overfitting = 0
            return True
        if self.training_loss_at_best is None:  # the best was before any training
            self.training_loss_at_best = training_loss
        before = self.training_loss_at_best
        training_fell = training_loss is not None and before is not None and training_loss < before
        self.overfitting = self.overfitting + 1 if training_fell and loss > MARGIN * self.best_loss else 0
        return False
