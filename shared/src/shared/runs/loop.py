"""The one run loop: budget, progress, signals and checkpoint timing, as an iterator over steps.

    with Loop(run, snapshot, run.checkpoint, seconds=60) as loop:
        for step in loop:
            ...

The body derives its randomness from the seed and `step`, so a checkpoint needs no random state.
"""

import ctypes
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

from shared.errors import UserError
from shared.reports import display
from shared.runs.folder import Run
from shared.runs.snapshot import Snapshot

CHECKPOINT_SECONDS = float(os.environ.get("ODDLM_CHECKPOINT_SECONDS", "30"))


def awake_seconds() -> float:
    """Read a clock that stands still while the machine sleeps. On Windows, `time.monotonic` runs on."""
    if sys.platform == "win32":
        ticks = ctypes.c_ulonglong()  # of 100 nanoseconds
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 1e7
    return time.monotonic()


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run after its state was saved."""

    def __init__(self, run: Run, step: int, status: str, number: int) -> None:
        resume = display.command(run.command, "--resume", run.folder)
        super().__init__(f"Stopped, with {step:,} steps saved. Last seen: {status}\nTo go on: {resume}")
        self.exit_code = 128 + number


class Loop:
    """Steps until `steps` are done or, without those, `seconds` are spent, counting earlier sittings.

    A signal lets the step in hand finish, and a second one does not wait. With `long_steps`
    every step is saved, and a signal gives up the one in hand.

    Where several processes step together, only one has a `run`, and `agree` turns each one's
    (elapsed seconds, signal) into the pair that they all use.
    """

    def __init__(
        self,
        run: Run | None,
        snapshot: Callable[[], Snapshot],
        saved: Snapshot | None,
        *,
        seconds: float = math.inf,
        steps: int | None = None,
        long_steps: bool = False,
        agree: Callable[[float, int], tuple[float, int]] = lambda *both: both,
    ) -> None:
        self.run = run
        self.snapshot = snapshot
        self.seconds = seconds
        self.steps = steps
        self.long_steps = long_steps
        self.agree = agree
        self.step = 0
        self.elapsed = 0.0
        self._took = 0.0  # seconds, for the last step
        if saved:
            self.step, self.elapsed, self._took = saved.state["loop"]
        self.status = ""  # shown beside the progress bar; the body sets it
        self._signal = 0  # the number of a signal that asks for a stop
        self._signalled = 0.0  # when it came
        self._woke = False  # whether the process was suspended during this step

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return self.step / self.steps if self.steps else self.elapsed / self.seconds

    def passed(self, parts: float) -> bool:
        """Whether the last step crossed into a new one of `parts` equal parts of the budget."""
        before = (self.step - 1) / self.steps if self.steps else (self.elapsed - self._took) / self.seconds
        return self.step > 0 and int(before * parts) < int(self.progress * parts)

    def ticked(self, seconds: float) -> bool:
        """Whether the last step crossed a multiple of this many seconds."""
        return (self.elapsed - self._took) // seconds < self.elapsed // seconds

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGCONT"):
                number = getattr(signal, name, None)
                if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # nohup
                    self._stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
        self._bar = self._stack.enter_context(display.Progress(self.run.command)) if self.run else None
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._stack:
            if error is None:  # saved here, so that what the block does after its last step is in the checkpoint
                self.save()

    def _on_signal(self, number: int, _: object) -> None:
        if signal.Signals(number).name == "SIGCONT":
            self._woke = True
        elif self.long_steps and self.run:
            raise Interrupted(self.run, self.step, self.status, number)
        elif self._signal == number == signal.SIGINT and time.monotonic() - self._signalled > 1:
            raise KeyboardInterrupt  # within a second it is the same Ctrl-C, passed on by a launcher
        else:
            self._signal, self._signalled = number, time.monotonic()

    def require_finite(self, loss: float) -> None:
        """Call it in the body: the error leaves the loop without saving the broken state."""
        if not math.isfinite(loss):
            raise UserError(
                f"the loss is {loss} at step {self.step:,}; the last good checkpoint is kept. "
                "Try a lower --learning-rate"
            )

    def show(self, part_of_step: float = 0.0) -> None:
        """Refresh the progress bar, as happens after every step; a long step can call it on the way."""
        if self._bar:
            self._bar.update(self.progress + part_of_step / (self.steps or math.inf), self.status)

    def save(self) -> None:
        if self.run:
            snapshot = self.snapshot()
            snapshot.state["loop"] = [self.step, self.elapsed, self._took]
            self.run.save(snapshot)

    def __iter__(self) -> Iterator[int]:
        if self.run and self.progress < 1:
            self.run.begin_work()
        elif self.run:
            display.note("Nothing is left to do: a larger budget extends the run.")
        mark = awake_seconds()
        stop = 0
        next_save = mark + CHECKPOINT_SECONDS
        while self.progress < 1 and not stop:
            yield self.step
            now = awake_seconds()
            # The clock stands still while the machine sleeps, but not while the process is
            # suspended: a step that saw a SIGCONT is charged what the one before it took.
            if not self._woke:
                self._took = max(now - mark, 1e-9)  # never 0, on a coarse clock
            self._woke = False
            mark = now
            self.step += 1
            self.elapsed, stop = self.agree(self.elapsed + self._took, self._signal)
            if stop or self.long_steps or now >= next_save:
                self.save()
                # However large the model, saving takes at most a fiftieth of the time.
                next_save = now + max(CHECKPOINT_SECONDS, 50 * (awake_seconds() - now))
            self.show()
        if stop:
            raise Interrupted(self.run, self.step, self.status, stop) if self.run else SystemExit(128 + stop)


def warm_then_cool(step: int, progress: float, warm_steps: int, cool_share: float) -> float:
    """Return a learning-rate factor: up over the first steps, level, then down to 0 over the budget's end."""
    return min(1.0, (step + 1) / warm_steps) * (min(1.0, (1 - progress) / cool_share) if cool_share else 1)
