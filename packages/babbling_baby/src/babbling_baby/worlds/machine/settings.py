"""The defaults of --world machine, and the checks of its settings."""

from typing import TYPE_CHECKING, Any

from babbling_baby.worlds.textless import SMALL_PUPIL, refuse_text
from shared.errors import require_range

if TYPE_CHECKING:
    from babbling_baby.settings import Settings

WORKED = 40
DEFAULTS: dict[str, Any] = {
    "log_interval": 10,
    "final_emissions": 1200,
    **SMALL_PUPIL,
    "batch": 128,
    "minibatch": 32,
    "learning_rate": (0.03,),
    "weight_decay": 0.3,
    "reward_weight": 1.0,
    "thresholds": (0.1,) * 5,
    "window": 64,
}


def check(settings: "Settings") -> None:
    require_range(settings, "worked", 1)
    if settings.world == "machine":
        refuse_text(settings, "it has its own tasks")
