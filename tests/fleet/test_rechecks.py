async def test_a_recheck_meant_for_a_dead_worker_waits_no_longer_than_a_lease(world):
    await world.add(interval=5, timeout=2)
    await world.check("local", worker="first")
    await world.go_to(await world.due())
    await world.beat("first")
    await world.beat("dead")
    await world.tick()
    assert await world.queued("fast", "dead") == ["a"]

    await world.wait(2 + 5)
    await world.tick()
    assert (await world.queued(), await world.queued("fast", "dead")) == (["a"], [])
