"""Derive the shipped word data from WordNet 3.0 and pyspellchecker 0.9.1.

    uv run packages/babbling_baby/scripts/build_words.py /usr/share/wordnet

The folder holds WordNet's index.* and *.exc files, as Debian's wordnet-base installs them.
"""

import json
import lzma
import sys
from pathlib import Path

from spellchecker import SpellChecker

from babbling_baby.worlds.words import wordnet


def save(name: str, value: object) -> None:
    (wordnet.DATA / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(value).encode()))


def main(folder: Path) -> None:
    parts = {}
    for part in wordnet.ENDINGS:
        entries = [line.split()[0] for line in (folder / f"index.{part}").open() if not line.startswith(" ")]
        irregular = {form: bases for form, *bases in map(str.split, (folder / f"{part}.exc").open())}
        lemmas = set(entries)
        parts[part] = {
            "lemmas": sorted(filter(str.isalpha, lemmas)),
            "irregular": {form: sorted(lemmas & set(bases)) for form, bases in irregular.items() if form.isalpha()},
        }
    save("wordnet", parts)
    loose = sorted(SpellChecker().word_frequency.keys())
    strict = [word for word in loose if wordnet.in_wordnet(word)]
    save("strict", strict)
    save("loose-extra", sorted(set(loose) - set(strict)))
    print(f"{len(strict):,} of {len(loose):,} words pass the verifier")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
