"""Make a run the model that ships: its weights in float16, its settings, and the fingerprints of its training text.

uv run packages/gridlm/scripts/ship.py RUN
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

from gridlm import weights
from shared.corpus import TRAINED_ON
from shared.runs.config import CONFIG, read_config
from shared.runs.files import write_json
from shared.runs.snapshot import Snapshot

MOST_BYTES = 12_000_000


def main(run: Path) -> None:
    source, shipped = weights.weights_file(run), weights.SHIPPED
    settings = replace(weights.settings_of(run), data="stories.jsonl")  # and not its path on this machine
    network, vocabulary = weights.restore(source, settings)
    halved = network.state_dict() | {name: weight.detach().half() for name, weight in network.named_parameters()}

    shipped.mkdir(exist_ok=True)
    weights.snapshot(halved, vocabulary, settings, weights.state_of(source)["step"]).save(shipped / weights.BEST)
    Snapshot.load(run / TRAINED_ON).save(shipped / TRAINED_ON)
    facts = {"settings": asdict(settings), "corpus": settings.data, "read": []}
    write_json(shipped / CONFIG, read_config(run / CONFIG) | facts)

    size = sum(file.stat().st_size for file in shipped.iterdir())
    print(f"{shipped} holds {size:,} bytes")
    assert size <= MOST_BYTES


if __name__ == "__main__":
    main(Path(sys.argv[1]))
