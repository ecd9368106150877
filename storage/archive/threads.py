"""Runs a generator that blocks, a step at a time, without holding up the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Step = TypeVar("Step")


async def in_thread(steps: Generator[Step]) -> AsyncGenerator[Step]:
    """Always the same thread, so that closing waits for a step that a cancellation left running."""
    thread = ThreadPoolExecutor(1)
    try:
        while (step := await asyncio.wrap_future(thread.submit(next, steps, None))) is not None:
            yield step
    finally:
        thread.submit(steps.close)
        thread.shutdown(wait=False)
