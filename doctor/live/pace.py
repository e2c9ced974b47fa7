"""Spreads the requests to a large fleet over time, so that neither Karmada nor this machine is flooded."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SLOTS = 24
PATIENCE = 0.25


class Pace:
    """A limit on requests in flight. When all of them hang they give up their slots, so the dead starve nobody.

    Requests that are only slow, because Karmada or this machine is busy, keep theirs: more would make them time out.
    """

    def __init__(self, slots: int = SLOTS, patience: float = PATIENCE) -> None:
        self._slots, self._patience = asyncio.Semaphore(slots), patience
        self._last_answer = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._slots.acquire()
        loop, is_held = asyncio.get_running_loop(), True
        timer: asyncio.TimerHandle

        def review() -> None:
            nonlocal is_held, timer
            is_busy_here = loop.time() - timer.when() > self._patience / 5
            if is_busy_here or loop.time() - self._last_answer < self._patience:
                timer = loop.call_later(self._patience, review)
            else:
                is_held = False
                self._slots.release()

        timer = loop.call_later(self._patience, review)
        try:
            yield
        finally:
            timer.cancel()
            if is_held:
                self._last_answer = loop.time()
                self._slots.release()
