"""What every process does must not cost Redis more and more as processes are added."""

from urlpulse.model.fleet import ProcessStatus
from urlpulse.runtime.max_rates import READ_EVERY, FleetMaxRates
from urlpulse.store.schedule import processes


async def test_a_large_fleet_reads_its_list_of_processes_less_often(world):
    rates = FleetMaxRates(world.store, ())
    assert await rates.read() == READ_EVERY
    for number in range(2 * processes.MANY):
        await processes.beat(world.store, ProcessStatus(f"worker-{number}", ["worker"], "default", "2.0", 0))
    assert await rates.read() == 2 * READ_EVERY
