"""A burst of small queries leaves the event loop free for other things."""

import asyncio

from graphkin_service.api.http.lanes import QuickTurns
from graphkin_service.errors import Overloaded


def test_a_burst_is_served_in_order_between_other_work_and_its_excess_refused():
    events = []

    async def query(turns, number):
        try:
            await turns.wait()
        except Overloaded:
            return
        events.append(number)
        turns.spend(1.0)

    async def probe():
        events.append("probe")

    async def burst():
        turns = QuickTurns(places=5)
        await asyncio.gather(*(query(turns, number) for number in range(20)), probe())

    asyncio.run(burst())
    assert events == [0, "probe", 1, 2, 3, 4, 5]
