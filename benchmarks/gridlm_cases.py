"""gridlm's Python API, with the default model."""

import io
import itertools
from dataclasses import replace

import numpy as np
import tokenizers
import torch
from measure import Job, case, copying, new_place, peer, products, text, with_gaps

import gridlm
from gridlm.rules.hardware import place
from gridlm.rules.pretrained import Architecture, PretrainedNetwork
from gridlm.training import examples, losses, vocabularies
from gridlm.training.distributed import Processes
from gridlm.training.optimiser import Optimiser
from gridlm.viewer import pictures
from gridlm.weights import build

gridlm.tune_process()
DEFAULT = gridlm.Settings()
SCORED = (DEFAULT.length + 1) / 2
"""The masked cells of a patch, on average."""
SOURCE = text(10**6)
VOCABULARY = vocabularies.choose(DEFAULT, SOURCE)
STREAM = VOCABULARY.stream(SOURCE)


def untrained(settings: gridlm.Settings = DEFAULT) -> gridlm.Model:
    network = build(settings, VOCABULARY.blank)
    place(network, "cpu", "auto")
    return gridlm.Model.of(network, VOCABULARY)


def at_matrix_rate(work: object, model: gridlm.Model, patches: float, scored: float) -> Job:
    """The limit is the products of forward passes with `scored` cells a patch, at the model's precision."""
    settings, slots = model.settings, len(model.settings.patch)
    whole, attention = (
        12 * settings.dim**2 * (settings.layers - 1) + 3 * settings.dim**2,
        2 * slots * settings.dim * settings.layers,
    )
    each = 2 * (slots * (whole + attention) + scored * settings.dim * (9 * settings.dim + len(VOCABULARY)))
    return Job(work, "the matrix rate", products(patches * each, torch.ones(2048, 2048, dtype=model.network.dtype)))


@case("gridlm: a training step", 128, 1280, "patches")
def training(batch: int) -> Job:
    model, steps = untrained(replace(DEFAULT, batch=batch)), itertools.count()
    optimiser = Optimiser(model.network.train())

    def step() -> None:
        losses.backward(model.network, STREAM, next(steps), Processes())
        optimiser.step(0.001)

    return at_matrix_rate(step, model, 3 * batch, SCORED)


@case("gridlm: validation", 256, 20_480, "patches")
def validation(count: int) -> Job:
    model = untrained(replace(DEFAULT, val_examples=count))
    batch = examples.held_out(model.settings, VOCABULARY.blank, STREAM)
    return at_matrix_rate(lambda: losses.mean_loss(model.network, batch), model, count, SCORED)


@case("gridlm: an event per site", 32, 104, "cells a side")
def events(side: int) -> Job:
    model = untrained()
    model.network.freeze()  # as `load` does
    world = gridlm.Automaton(model, gridlm.Grid.empty(side, side, VOCABULARY.blank))
    return at_matrix_rate(world.step, model, side * side, 1)


@case("gridlm: an event per site, pretrained", 16, 52, "cells a side")
def pretrained_events(side: int) -> Job:
    """The rule has DistilRoBERTa's blocks with random weights, so nothing is downloaded."""
    import transformers

    settings = replace(DEFAULT, layers=6, dim=768, heads=12)
    masked_lm = transformers.RobertaForMaskedLM(
        transformers.RobertaConfig(num_hidden_layers=6, vocab_size=len(VOCABULARY))
    )
    network = PretrainedNetwork(settings, VOCABULARY.blank, masked_lm, Architecture(config={}, start=0, end=2, mask=4))
    place(network, "cpu", "auto")
    network.freeze()
    model = gridlm.Model.of(network, VOCABULARY)
    world = gridlm.Automaton(model, gridlm.Grid.empty(side, side, VOCABULARY.blank))
    return at_matrix_rate(world.step, model, side * side, 1)


@case("gridlm: fill", 10, 300, "gaps")
def filling(gaps: int) -> Job:
    """The limit is that of the patches that the search asks about."""
    model, gappy, asked = gridlm.load(device="cpu"), with_gaps(gaps), []
    logits = model.rule.logits
    model.rule.logits = lambda patches: asked.append(len(patches)) or logits(patches)
    gridlm.fill(model, gappy)
    return at_matrix_rate(lambda: gridlm.fill(model, gappy), model, sum(asked), 1)


@case("gridlm: 64 steps of each walker", 4, 40, "walkers")
def walkers(count: int) -> Job:
    model = untrained(replace(gridlm.PRESETS["v1"], tokenizer="bpe"))
    world, settings = gridlm.Automaton(model, sampler=gridlm.Sampler(walkers=count)), model.settings
    world.fire(count * settings.history)
    read = (
        settings.layers
        * settings.dim
        * (12 * settings.dim + 2 * count * settings.history)
        * model.network.dtype.itemsize
    )
    return Job(lambda: world.fire(64 * count), "copying the weights and caches", copying(64 * read))


def cells(side: int, start: int = 0) -> np.ndarray:
    return STREAM[start : start + side * side].astype(np.int64).reshape(side, side)


@case("gridlm: as_text", 32, 320, "cells a side")
def as_text(side: int) -> Job:
    grid, bpe = cells(side), tokenizers.Tokenizer.from_str(VOCABULARY.source)
    return Job(
        lambda: gridlm.as_text(grid, VOCABULARY), "tokenizers alone", peer(lambda: bpe.decode_batch(grid.tolist()))
    )


@case("gridlm: paint a PNG", 32, 104, "cells a side")
def painting(side: int) -> Job:
    picture, path = gridlm.Painter(VOCABULARY).picture(cells(side)), new_place()
    theirs = peer(lambda: picture.save(io.BytesIO(), "PNG"))
    return Job(
        lambda: pictures.save_png(gridlm.Painter(VOCABULARY).picture(cells(side)), path), "Pillow's saving", theirs
    )


@case("gridlm: a GIF of 50 frames", 32, 104, "cells a side")
def film(side: int) -> Job:
    painter, path = gridlm.Painter(VOCABULARY), new_place()
    frame = painter.picture(cells(side))

    def ours() -> None:
        pictures.save_gif((painter.picture(cells(side, start)) for start in range(50)), [140] * 50, path)

    return Job(ours, "Pillow's saving", peer(lambda: frame.save(io.BytesIO(), "GIF", optimize=False), 50))
