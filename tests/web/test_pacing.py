import asyncio

import pytest

from urlpulse.web import pacing


@pytest.mark.parametrize(("turn", "order"), [(0, [1, "other", 2, 3]), (3600, [1, 2, 3])])
async def test_other_work_gets_in_when_a_turn_is_over(monkeypatch, turn, order):
    monkeypatch.setattr(pacing, "TURN", turn)
    done = []
    asyncio.get_running_loop().call_soon(done.append, "other")
    async for item in pacing.paced([1, 2, 3]):
        done.append(item)
    assert done == order
