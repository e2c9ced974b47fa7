import asyncio

from doctor.live.pace import Pace


async def _most_at_once(pace, tasks, work):
    running = most = 0

    async def one():
        nonlocal running, most
        async with pace.turn():
            running += 1
            most = max(most, running)
            await work()
            running -= 1

    await asyncio.gather(*(one() for _ in range(tasks)))
    return most


def test_quick_requests_never_exceed_the_slots():
    assert asyncio.run(_most_at_once(Pace(3, patience=600), 20, lambda: asyncio.sleep(0))) == 3


def test_requests_that_hang_give_up_their_slots_once_each():
    async def hang_then_hurry():
        pace, everyone = Pace(2, patience=0.05), asyncio.Barrier(7)
        hung = await _most_at_once(pace, 7, everyone.wait)
        pace._patience = 600
        return hung, await _most_at_once(pace, 20, lambda: asyncio.sleep(0))

    assert asyncio.run(hang_then_hurry()) == (7, 2)
