"""The defaults of --world senses, and the checks of its settings."""

from typing import TYPE_CHECKING, Any

from babbling_baby.worlds.textless import SMALL_PUPIL, refuse_text
from shared.errors import flag, require, require_range

if TYPE_CHECKING:
    from babbling_baby.settings import Settings

DEFAULTS: dict[str, Any] = {
    "log_interval": 10,
    "final_emissions": 1000,
    **SMALL_PUPIL,
    "batch": 512,
    "minibatch": 64,
    "learning_rate": (0.04,),
    "weight_decay": 0.06,
    "cool_share": 0.9,
    "speaking": 0.03,
    "reward_weight": 0.0,
    "window": 256,
}


def check(settings: "Settings") -> None:
    require_range(settings, "picture_side", 4, 32)
    require(settings.picture_side % 2 == 0, f"--picture-side must be even, not {settings.picture_side}")
    for name in ("pictures", "sounds"):
        require(getattr(settings, name) != "", f"{flag(name)} is empty")
    if settings.world == "senses":
        refuse_text(settings, "give --pictures or --sounds")
