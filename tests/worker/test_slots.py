import pytest

from urlpulse.worker.slots import Slots


def fill(slots, lane):
    taken = slots.room(lane)
    slots.take(lane, taken)
    return taken


def test_slow_checks_leave_a_quarter_to_the_fast_ones():
    slots = Slots(500)
    assert [fill(slots, lane) for lane in ("slow", "down", "fast")] == [329, 46, 125]


def test_sites_that_are_down_leave_room_for_slow_live_ones():
    slots = Slots(500)
    assert [fill(slots, lane) for lane in ("down", "slow", "fast")] == [329, 46, 125]


def test_a_freed_slot_goes_to_a_live_site_unless_the_down_ones_lack_their_part():
    slots = Slots(500)
    fill(slots, "down"), fill(slots, "slow")
    slots.release("down")
    assert (slots.room("slow"), slots.room("down")) == (1, 0)
    slots.release("down", 300)
    fill(slots, "slow")
    assert (slots.room("slow"), slots.room("down")) == (0, 46 - 28)


@pytest.mark.parametrize("concurrency", range(1, 20))
@pytest.mark.parametrize("lane", ["fast", "slow", "down"])
def test_every_lane_can_start_and_none_passes_the_cap(concurrency, lane):
    slots = Slots(concurrency)
    assert fill(slots, lane) > 0
    for other in ("slow", "down", "fast"):
        fill(slots, other)
    assert slots.total == concurrency
