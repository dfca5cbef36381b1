import os
import sys

import pytest
from hypothesis import HealthCheck, settings

import gridlm  # noqa: F401  (before torch, as in the commands)
import shared  # noqa: F401  (before pytest can take the folder shared/ for the package)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ODDLM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _stay_on_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] not in (None, "127.0.0.1", "localhost"):
        raise OSError(f"tests contact no other host, such as {args[0]}")


sys.addaudithook(_stay_on_loopback)
