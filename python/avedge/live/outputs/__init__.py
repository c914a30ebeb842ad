"""Where events go. An output is one file, and the engine knows none of them."""

import pkgutil
from collections.abc import Callable
from typing import Any

from avedge.live.settings import Settings


def connectors(settings: Settings) -> list[Callable[..., Any]]:
    """The outputs that the settings turn on, for `Engine`. Only those are imported, as ssl alone is slow to."""
    wanted = {"avedge.live.outputs.mqtt:Mqtt": settings.mqtt.url}
    return [pkgutil.resolve_name(address) for address, is_on in wanted.items() if is_on]
