"""What the settings of the senses and of the machine have in common: neither world reads text or spells words."""

from typing import TYPE_CHECKING

from shared.errors import flag, require

if TYPE_CHECKING:
    from babbling_baby.settings import Settings

SMALL_PUPIL = {"layers": 2, "dim": 64, "heads": 4, "feed_forward": 128, "recency": False, "prefixes": 0}
"""It has neither of the aids to spelling, since what it must attend to lies far back, in its prompt."""


def refuse_text(settings: "Settings", advice: str) -> None:
    for name in ("words", "entries", "data", "column", "encoding", "dictionary"):
        unset = getattr(settings, name) == getattr(type(settings), name)
        require(unset, f"{flag(name)} is not for --world {settings.world}: {advice}")
