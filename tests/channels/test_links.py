"""Where alerts lead, with --public-url."""

import pytest
from apprise.plugins import pagerduty

from tests.support.notifier import add_sites, check_now
from urlpulse.operations import monitors, on_call
from urlpulse.operations.selection import Selection

PUBLIC = "https://p.example/pulse/"


async def page_of_incident(world):
    return f"{PUBLIC}incidents/{(await world.view('s0')).incidents[0].id}"


async def test_a_webhook_links_each_event_to_a_page_that_exists(world, notifier, receiver):
    one = await notifier(f"webhook+http://{receiver.address}/", public_url=PUBLIC)
    ids = await add_sites(world, 1)
    await check_now(world, ids, "status")
    first = await page_of_incident(world)
    await on_call.acknowledge(world.store, Selection(ids=ids))
    await world.wait(1)
    await check_now(world, ids, "ok", cert_expires_at=world.now + 86400)
    await world.wait(1)
    await check_now(world, ids, "status")
    second = await page_of_incident(world)
    await monitors.remove(world.store, Selection(ids=ids))
    await one.work()
    assert [(event["type"], event["link"]) for batch in receiver.taken for event in batch["events"]] == [
        ("down", first),
        ("acknowledged", first),
        ("up", first),
        ("cert_expiring", f"{PUBLIC}monitors/s0"),
        ("down", second),
        ("closed", None),
        ("cert_cleared", None),
    ]


@pytest.mark.parametrize("public_url", [PUBLIC, None])
async def test_alertmanager_has_the_incident_beside_the_monitor(world, notifier, receiver, public_url):
    one = await notifier(f"alertmanager+http://{receiver.address}/", public_url=public_url)
    await check_now(world, await add_sites(world, 1), "status")
    await one.work()
    (alert,) = receiver.taken[0]
    assert alert.get("generatorURL") == (public_url and f"{PUBLIC}monitors/s0")
    assert alert["annotations"].get("incident_url") == (public_url and await page_of_incident(world))


async def test_a_pager_links_to_the_incident(world, notifier, receiver, monkeypatch):
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"http://{receiver.address}/")
    receiver.status = 202
    one = await notifier("pagerduty://routing@api", public_url=PUBLIC)
    await check_now(world, await add_sites(world, 1), "status")
    await one.work()
    assert receiver.requests[0].json["links"] == [{"href": await page_of_incident(world)}]


async def test_a_digest_of_outages_links_to_the_list_of_incidents(world, notifier, receiver):
    one = await notifier(f"json://{receiver.address}/", public_url=PUBLIC)
    await check_now(world, await add_sites(world, 9), "status")
    await one.work()
    await one.work_after(31)
    *single, digest = (each["message"] for each in receiver.taken)
    assert len(single) == 5 and all(f"{PUBLIC}incidents/s" in each for each in single)
    assert digest.endswith(f"\n{PUBLIC}incidents")
