"""What the process of a region or of the gateway runs.

`up` starts this module and not the command, whose parser takes longer to set up than a region.
"""

import gc
import os
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import uvloop
from msgspec.structs import replace

from ...regions.config.errors import SetupError
from ...regions.config.load import load_config
from ...regions.config.settings import Config
from ...regions.telemetry.logs import start_logging

YOUNG_OBJECTS_PER_COLLECTION = 50_000  # with Python's 700, one batch would set off several


def run_service(
    name: str, config: Path, insecure: bool, service: Callable[[Config], Coroutine[Any, Any, None]]
) -> None:
    start_logging(name)  # for what reading the settings has to say
    loaded = replace(load_config(config, os.environ), is_insecure=insecure)
    start_logging(name, loaded.log_format, loaded.log_level)
    gc.freeze()  # the modules stay, and a collection need not walk them
    gc.set_threshold(YOUNG_OBJECTS_PER_COLLECTION)
    uvloop.run(service(loaded))


def main(name: str, config: str, *flags: str) -> None:
    from ...regions.gateway.service import serve_gateway  # here, as `serve` needs only its own
    from ...regions.region.health import ROLES
    from ...regions.region.service import serve_region

    async def serve(it: Config) -> None:
        await (serve_gateway(it) if name == "gateway" else serve_region(it, name, {*ROLES}, None))

    try:
        run_service(name, Path(config), "--insecure" in flags, serve)
    except SetupError as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
