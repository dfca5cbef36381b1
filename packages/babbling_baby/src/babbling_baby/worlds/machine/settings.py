"""The defaults of --world machine, and the checks of its settings."""

from typing import TYPE_CHECKING, Any

from shared.errors import flag, require, require_range

if TYPE_CHECKING:
    from babbling_baby.settings import Settings

WORKED = 40
DEFAULTS: dict[str, Any] = {
    "log_interval": 10,
    "final_emissions": 1200,
    "layers": 2,
    "dim": 64,
    "heads": 4,
    "feed_forward": 128,
    "recency": False,
    "prefixes": 0,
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
        for name in ("words", "data"):
            require(
                getattr(settings, name) is None, f"{flag(name)} is not for --world machine, which has its own tasks"
            )
