"""`train`: set a game up, play it into a run folder, and write what came of it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from babbling_baby.game import Game
from babbling_baby.pupil.backend import bounded_cache
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.settings import COMMAND, MAY_CHANGE, SHAPE, Settings
from babbling_baby.training import report, storage
from babbling_baby.training.report import LOGS
from babbling_baby.training.results import Result, clearly_worse
from babbling_baby.training.sitting import Sitting
from babbling_baby.worlds import built_in
from babbling_baby.worlds.base import World
from babbling_baby.worlds.own import Teacher, Verifier
from babbling_baby.worlds.words.lexicon import FIRST_WORDS, SHORT_WORDS
from shared import corpus
from shared.errors import require, require_memory
from shared.reports import display
from shared.runs import finished
from shared.runs.config import CONFIG, read_config
from shared.runs.folder import CHECKPOINT, Run, fresh_folder
from shared.runs.snapshot import Snapshot, damaged


def train(
    settings: Settings,
    out: Path | str | None = None,
    resume: bool = False,
    teacher: Teacher | None = None,
    verifier: Verifier | None = None,
    world: World | None = None,
    show: bool = False,
) -> Result:
    """Train, or with `resume` go on with the run in `out`. Write its figures and report, and return its result.

    A `teacher` or a `verifier` of your own takes the place of the one that the settings name, and a `world` of your
    own takes the place of both. Code is never stored, so such a run resumes only if it is passed again.
    With `show`, the report's tables are printed as the command prints them.
    """
    settings = corpus.located(settings, "words", "init_from", "grammar", "pairs", "pictures", "sounds")
    resumed = Path(out or "").expanduser() if resume else None
    own = [name for name, code in {"world": world, "teacher": teacher, "verifier": verifier}.items() if code]
    require(not world or own == ["world"], "a world has its own teacher and verifier: pass it alone")
    if resumed:
        _require_same_code(resumed, own)
    elif out:
        with fresh_folder(COMMAND, out):  # refuse a used folder now, since a world may take minutes to make
            pass

    settings, network, inherited = _first_network(settings, resumed)
    world = world or built_in.make(settings, resumed, teacher, verifier, inherited)
    settings = replace(settings, world=world.name)
    game = Game(settings, world, network)
    facts: dict[str, object] = {"corpus": world.subject, "corpus_hash": world.digest, "read": list(world.notes)}
    facts |= {"device": network.backend.name, "own": own}

    may_change = MAY_CHANGE if settings.draft else [*MAY_CHANGE, "draft_every"]  # without drafts it has no effect
    with Run.start(COMMAND, settings, facts, out, resume=resume, may_change=may_change, logs=LOGS) as run:
        world.keep_in(run.folder)
        for sentence in world.notes:
            display.note(sentence)
        display.note(f"Teaching {network.parameters:,} parameters from {world.subject}, in {run.folder}")
        with bounded_cache():
            result = Sitting(game, run).play()
        _save_pupil(game, result["member"], own, run.folder / storage.PUPIL)
        extended = None if (run.folder / finished.RESULT).exists() else run.finished
        run.finish(result)
        report.publish(result, world, game.speaker(result["member"]), show)
        return _better_of(result, extended, game, run) if extended else result


def _require_same_code(run: Path, own: list[str]) -> None:
    """Refuse to resume without the user's code that a run had, or with code that it did not have."""
    config = read_config(run / CONFIG, COMMAND)
    had = config.get("own")
    if had is None:  # format 1 did not record it
        had = ["teacher"] if "teacher" not in own and _heard_a_strange_word(run) else own
    for name in had:
        require(name in own, f"{run} had a {name} of your own: resume it in Python, and pass {name}= to train() again")
    for name in own:
        require(name in had, f"{run} had no {name} of your own: start a new run from it, with init_from")


def _heard_a_strange_word(run: Path) -> bool:
    """Whether the last word that a teacher said in a run of format 1 is not in the run's list."""
    if not (run / CHECKPOINT).exists():
        return False
    saved = Snapshot.load(run / CHECKPOINT, "words")
    with damaged(run / CHECKPOINT):
        known = {"", *FIRST_WORDS, *SHORT_WORDS, *saved.arrays["words"].tobytes().decode().split("\n")}
        return any(member["last_word"] not in known for member in saved.state["members"])


def _first_network(settings: Settings, resumed: Path | None) -> tuple[Settings, Network, Mapping[str, bytes]]:
    """Random weights, or those of --init-from, with the settings that give their shape and what their world stored."""
    source = None
    if settings.init_from and resumed and (resumed / CHECKPOINT).exists():
        stored = read_config(resumed / CONFIG)["settings"]
        settings = replace(settings, **{name: stored[name] for name in SHAPE if name in stored})
    elif settings.init_from:
        source = storage.read(Path(settings.init_from))
        settings = replace(settings, **{name: getattr(source.settings, name) for name in SHAPE})
    require_memory(_bytes_needed(settings), "lower --population, --batch or --dim")
    if source:
        arrays = {name: np.stack([weight] * settings.population) for name, weight in source.weights.items()}
    else:
        arrays = initial_arrays(settings)
    return settings, Network.of(arrays, settings), source.stored if source else {}


def _bytes_needed(settings: Settings) -> float:
    """A rough measure: copies of the weights for gradients and moments, and the activations of a step."""
    weights = settings.layers * settings.dim * (4 * settings.dim + 2 * (settings.feed_forward or settings.dim))
    weights += (settings.prefixes + settings.positions) * settings.dim
    learning = 2000 * min(settings.batch, settings.minibatch)
    speaking = 200 * settings.batch
    return settings.population * (40 * weights + settings.layers * settings.dim * (learning + speaking))


def _save_pupil(game: Game, member: int, own: list[str], path: Path) -> None:
    weights = {name: array[member] for name, array in game.network.arrays().items()}
    heard = game.heard[member].fingerprints()
    storage.save(storage.SavedPupil(game.settings, weights, game.manner, heard, game.world.stored(), own), path)


def _better_of(result: Result, before: Path, game: Game, run: Run) -> Result:
    """If an extension has ended clearly worse, move it to a folder of its own and put the run back as it was."""
    with damaged(before / finished.RESULT):
        earlier: Result = json.loads((before / finished.RESULT).read_text("utf-8"))
        if not clearly_worse(result, earlier, game.world):
            return result
    steps = result["turns"] // game.settings.batch
    aside = finished.set_aside(run.folder, steps, LOGS)
    worse = aside.rename(run.folder / f"worse-{len(list(run.folder.glob('worse-*'))) + 1}")
    finished.put_back(before)
    display.note(
        f"This extension ended clearly worse, so it is moved to {worse}. "
        f"{run.folder} is again as it finished after {earlier['turns']:,} turns, and speaks with that pupil."
    )
    return earlier | {"run": str(run.folder), "world": game.world.name}
