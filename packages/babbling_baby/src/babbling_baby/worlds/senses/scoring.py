"""The scores of senses. A support vector machine, which training never uses, says what a drawing shows."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import cycle, islice, permutations
from typing import Any

import numpy as np
from sklearn.svm import SVC

from babbling_baby.worlds.senses.albums import Album, Items, names_of
from babbling_baby.worlds.senses.codec import Codec, nearest
from babbling_baby.worlds.senses.perceiver import Perceiver
from babbling_baby.worlds.senses.stream import NAME
from shared.data.folders import Split

MOST_FITTED = 5000
"""The judge learns from at most this many taught items, since its time grows as their square."""
SVM_PENALTY = 10
COPY_SHARE = 7 / 8
"""A drawing is a near copy if it has at least this share of its bytes in common with one taught picture."""
MOST_COMPARED = 1000


class Judge:
    """What one sense's emissions are scored against."""

    def __init__(self, codec: Codec, album: Album) -> None:
        self.codec = codec
        self.album = album
        self.names = names_of(album)

    @cached_property
    def _machine(self) -> SVC:
        grids, names = self.album["train"]
        firsts = np.unique(names, return_index=True)[1]  # so that it has met every name
        chosen = np.union1d(np.arange(min(len(names), MOST_FITTED)), firsts)
        return SVC(C=SVM_PENALTY).fit(_flat(grids[chosen]), np.array(names)[chosen])

    def sees(self, emissions: Sequence[bytes]) -> list[str]:
        """The name of what each emission shows, or "" for one that is no whole grid."""
        whole = list(filter(self.codec.holds, emissions))
        seen = (
            dict(zip(whole, self._machine.predict(_flat(self.codec.decode(whole))).tolist(), strict=True))
            if whole
            else {}
        )
        return [seen.get(emission, "") for emission in emissions]

    def held_out(self, part: Split, most: int) -> tuple[list[bytes], list[str]]:
        grids, names = self.album[part]
        return self.codec.encode(grids[:most]), names[:most]

    def naming(self, items: Items) -> float:
        """Its own accuracy, on grids that have not been through the codec."""
        return share_alike(self._machine.predict(_flat(items.grids)).tolist(), items.names)

    def variety(self, emissions: Sequence[bytes]) -> dict[str, float]:
        """Whether drawings differ from each other and from what was taught, as the test's pictures do."""
        whole = list(filter(self.codec.holds, emissions))
        if not whole:
            return {"percent_distinct_drawings": 0.0, "percent_copies": 0.0, "drawing_distance": 0.0}
        taught = _as_array(self.codec.encode(self.album["train"].grids))
        in_common = [(taught == drawing).mean(1).max() for drawing in _as_array(whole[:MOST_COMPARED])]
        usual = self._distance(self.held_out("test", MOST_COMPARED)[0])
        return {
            "percent_distinct_drawings": len(set(whole)) / len(emissions),
            "percent_copies": float(np.mean(np.array(in_common) >= COPY_SHARE)),
            "drawing_distance": self._distance(whole[:MOST_COMPARED]) / max(usual, 1),
        }

    def _distance(self, emissions: list[bytes]) -> float:
        """The median distance from a grid to the nearest that was taught."""
        return float(np.median(nearest(self.codec.decode(emissions), self.album["train"].grids)[1]))

    def patchwork(self, names: Sequence[str], rng: np.random.Generator) -> list[bytes]:
        """A rival's drawings: each byte is that of a taught grid of the name, chosen anew for each place."""
        grids, taught_names = self.album["train"]
        codes, labels = _as_array(self.codec.encode(grids)), np.array(taught_names)
        of_name = {name: np.flatnonzero(labels == name) for name in set(names)}
        places = np.arange(self.codec.length)
        return [codes[rng.choice(of_name[name], len(places)), places].tobytes() for name in names]


def _flat(grids: np.ndarray) -> np.ndarray:
    return grids.reshape(len(grids), -1) / 255


def _as_array(emissions: list[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(emissions), np.uint8).reshape(len(emissions), -1)


def share_alike(said: Sequence[str], names: Sequence[str]) -> float:
    return sum(one == other for one, other in zip(said, names, strict=True)) / len(names)


def in_turn(items: Sequence[Any], count: int) -> list[Any]:
    return list(islice(cycle(items), count))


def test(pupil: Perceiver, judges: Mapping[str, Judge], count: int, rng: np.random.Generator) -> dict[str, Any]:
    """Each test item is named once, and every other score is on `count` fresh emissions."""
    accuracy, variety = {}, {}
    for sense, judge in judges.items():
        things, names = judge.held_out("test", count)
        said = pupil.translate(sense, things, NAME, rng)
        accuracy[f"{sense}->name"] = share_alike([name.decode(errors="replace") for name in said], names)
        wanted = in_turn(judge.names, count)
        drawn = pupil.translate(NAME, [name.encode() for name in wanted], sense, rng)
        accuracy[f"name->{sense}"] = share_alike(judge.sees(drawn), wanted)
        if sense == "picture":
            variety = judge.variety(drawn)

    for source, target in permutations(reversed(list(judges)), 2):
        if pairs := pairable(judges[source], judges[target], count):
            things, names = map(list, zip(*in_turn(pairs, count), strict=True))
            for route, drawn in across(pupil, source, things, target, rng).items():
                accuracy[route] = share_alike(judges[target].sees(drawn), names)
    return {"accuracy": accuracy, **variety}


def pairable(source: Judge, target: Judge, most: int) -> list[tuple[bytes, str]]:
    """The test items of one sense whose names were also taught in another, each with that name."""
    return [pair for pair in zip(*source.held_out("test", most), strict=True) if pair[1] in target.names]


def across(
    pupil: Perceiver, source: str, things: list[bytes], target: str, rng: np.random.Generator
) -> dict[str, list[bytes]]:
    """From one sense to another, which no turn ever showed: by way of the pupil's own name for it, and directly."""
    longest = max(len(name.encode()) for names in pupil.stream.names.values() for name in names)
    named = [name[:longest] for name in pupil.translate(source, things, NAME, rng)]
    return {
        f"{source}->name->{target}": pupil.translate(NAME, named, target, rng),
        f"{source}->{target}": pupil.translate(source, things, target, rng),
    }


def rivals(judges: Mapping[str, Judge], count: int) -> dict[str, dict[str, Any]]:
    """The judge itself as a namer, a patchwork as a drawer, and the test's own items in place of drawings."""
    scores: dict[str, dict[str, Any]] = {name: {"accuracy": {}} for name in ("SVM", "patchwork", "real ones")}
    for sense, judge in judges.items():
        grids, names = judge.album["test"]
        scores["SVM"]["accuracy"][f"{sense}->name"] = judge.naming(Items(grids[:count], names[:count]))
        wanted = in_turn(judge.names, count)
        patched = judge.patchwork(wanted, np.random.default_rng(0))
        for rival, (drawn, meant) in {
            "patchwork": (patched, wanted),
            "real ones": judge.held_out("test", count),
        }.items():
            scores[rival]["accuracy"][f"name->{sense}"] = share_alike(judge.sees(drawn), meant)
            if sense == "picture":
                scores[rival] |= judge.variety(drawn)
    return scores
