"""Spreads the requests to a large fleet over time, so that neither Karmada nor this machine is flooded."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SLOTS = 64
PATIENCE = 0.75


class Pace:
    """A limit on requests in flight. One that hangs gives up its slot early, so dead members starve no live one."""

    def __init__(self, slots: int = SLOTS, patience: float = PATIENCE) -> None:
        self._slots, self._patience = asyncio.Semaphore(slots), patience

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._slots.acquire()
        is_held = True

        def release() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._slots.release()

        timer = asyncio.get_running_loop().call_later(self._patience, release)
        try:
            yield
        finally:
            timer.cancel()
            release()
