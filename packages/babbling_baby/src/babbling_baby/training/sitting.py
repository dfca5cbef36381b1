"""One sitting of a run: the game's steps, with the write-up's trace and levels files, and the final scores."""

from typing import Any, cast

import msgspec
import numpy as np

from babbling_baby.game import Game
from babbling_baby.training.report import DIARY, LEVELS_LOG
from babbling_baby.training.results import MemberResult, Result
from babbling_baby.training.storage import as_arrays
from babbling_baby.worlds.base import Exam
from shared.runs.files import to_json
from shared.runs.folder import Run
from shared.runs.loop import CHECKPOINT_SECONDS, Loop, warm_then_cool
from shared.runs.snapshot import Snapshot, damaged

TRACE_EMISSIONS = 256
SAMPLE_SIZE = 24
WARM_STEPS = 2
EARLY_SAVE_SECONDS = 5
"""Until its first regular checkpoint a run is saved this often, so that a young run has a pupil to listen to."""


class Sitting:
    def __init__(self, game: Game, run: Run) -> None:
        self.game = game
        self.run = run
        self.settings = game.settings
        self.numbers = range(game.settings.population)
        self.loop = Loop(run, self._snapshot, run.checkpoint, seconds=self.settings.seconds, steps=self.settings.steps)
        self.best = 0
        """The member that was ahead when they were last scored."""
        self.most_words = [0 for _ in self.numbers]
        """Each member's count of words in its last row of the trace."""

    @property
    def turns(self) -> int:
        return self.loop.step * self.settings.batch

    def play(self) -> Result:
        """Play until the budget is spent, and score every member."""
        with self.loop as loop:
            if self.run.checkpoint:
                self._restore(self.run.checkpoint)
            else:
                self._begin()
            for step in loop:
                if loop.ticked(self.settings.log_interval):
                    self._trace()
                if loop.elapsed < CHECKPOINT_SECONDS and loop.ticked(EARLY_SAVE_SECONDS):
                    loop.save()
                self._step(step)
            if self.run.rows()[-1]["turns"] != self.turns:
                self._trace()
            members = [self._final_scores(number) for number in self.numbers]
            best = max(members, key=self.game.world.standing)
            self.best = best["member"]

        result = cast(Result, {"run": str(self.run.folder), "world": self.game.world.name, **best})
        result.update({"turns": self.turns, "turns_per_second": self.turns / loop.elapsed, "seconds": loop.elapsed})
        result.update({"parameters": self.game.network.parameters, "members": members})
        result["emissions"] = self.settings.final_emissions
        result["seconds_verifying"] = self.game.seconds_judging
        rivals = self.game.world.baselines(self.game.speaker(self.best), self.settings.final_emissions)
        result["baselines"] = {name: dict(scores) for name, scores in rivals.items()}
        return result

    def _begin(self) -> None:
        self._trace()
        for number in self.numbers:
            self._log_level(number)
        self.loop.save()

    def _step(self, step: int) -> None:
        rate_factor = warm_then_cool(step, self.loop.progress, WARM_STEPS, self.settings.cool_share)
        for number, news in enumerate(self.game.step(step, rate_factor)):
            self._write_diary(number, news.new_words)
            if news.promoted:
                self._log_level(number)
        self.loop.require_finite(sum(member.loss or 0 for member in self.game.members))

    def _log_level(self, number: int) -> None:
        level = self.game.members[number].curriculum.focus
        row = {"elapsed_s": self.loop.elapsed, "level": level, "turns": self.turns, "member": number}
        self.run.log(row, LEVELS_LOG)

    def _write_diary(self, number: int, new_words: list[str]) -> None:
        level = self.game.members[number].curriculum.focus
        when = {"elapsed_s": round(self.loop.elapsed, 2), "turns": self.turns, "level": level, "member": number}
        with (self.run.folder / DIARY).open("ab") as diary:  # Run.log would open it for each word
            diary.writelines(to_json({"word": word, **when}) + b"\n" for word in new_words)

    def _examine(self, number: int, count: int, occasion: list[int]) -> tuple[dict[str, Any], Exam]:
        """Score one member on fresh emissions. Their words count among those of the whole run."""
        world, member = self.game.world, self.game.members[number]
        pupil = self.game.speaker(number)
        exam = world.examine(pupil, count, [self.settings.seed + number, *occasion])
        row = {
            "member": number,
            "level": member.curriculum.focus,
            "loss": member.loss,
            "words_so_far": len(member.found) + len(exam.words - member.found),
            "success": member.curriculum.success(world, self.settings),
            **exam.scores,
            "sample": [world.line(pupil, emission) for emission in exam.emissions[:SAMPLE_SIZE]],
        }
        return row, exam

    def _trace(self) -> None:
        rows = []
        for number in self.numbers:
            row, _ = self._examine(number, TRACE_EMISSIONS, [self.loop.step, 2])
            row["words_so_far"] = self.most_words[number] = max(row["words_so_far"], self.most_words[number])
            self.run.log({"elapsed_s": self.loop.elapsed, "turns": self.turns, **row})
            rows.append(row)
        leader = max(rows, key=lambda row: (row["level"], self.game.world.standing(row)))
        self.best = leader["member"]
        self.loop.status = f"level {leader['level']}  {'  '.join(leader['sample'])[:56]}"

    def _final_scores(self, number: int) -> MemberResult:
        row, exam = self._examine(number, self.settings.final_emissions, [0, 3])
        row["learning_rate"] = float(np.resize(self.settings.learning_rate, len(self.numbers))[number])
        said = self.game.members[number].found | exam.words
        return cast(MemberResult, row | self.game.world.final_scores(self.game.speaker(number), said))

    def _snapshot(self) -> Snapshot:
        saved = self.game.snapshot()
        self.loop.require_finite(sum(float(array.sum()) for array in saved.under("weights/").values()))
        saved.arrays |= as_arrays(self.game.world.stored())
        saved.state |= {"best": self.best, "manner": msgspec.to_builtins(self.game.manner)}
        return saved

    def _restore(self, saved: Snapshot) -> None:
        with damaged(self.run.folder):
            self.game.restore(saved)
            self.best = saved.state["best"]
            for row in self.run.rows():
                self.most_words[row["member"]] = row["words_so_far"]
