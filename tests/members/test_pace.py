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


def test_only_so_many_may_hang():
    async def in_flight():
        pace, entered = Pace(2, patience=0.01, most_hanging=3), []

        async def hang():
            async with pace.turn():
                entered.append(True)
                await asyncio.Event().wait()

        tasks = [asyncio.create_task(hang()) for _ in range(9)]
        async with asyncio.timeout(30):
            while len(entered) < 5:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        return len(entered), len(tasks)

    assert asyncio.run(in_flight()) == (5, 9)


def test_one_that_hangs_gives_up_its_slot_while_others_are_answered():
    async def most_beside_it():
        pace, is_over, running, most = Pace(2, patience=0.05), asyncio.Event(), 0, 0

        async def hang():
            async with pace.turn():
                await is_over.wait()

        async def keep_asking():
            nonlocal running, most
            while most < 2:
                async with pace.turn():
                    running += 1
                    most = max(most, running)
                    await asyncio.sleep(0)
                    running -= 1
            is_over.set()

        await asyncio.wait_for(asyncio.gather(hang(), keep_asking(), keep_asking(), keep_asking()), 30)
        return most

    assert asyncio.run(most_beside_it()) == 2
