"""A status page as release 1.1 stores it. Every later release must open it whole.

Never change this sample, or the ids that feed readers know its entries by.
"""

from xml.etree import ElementTree

from urlpulse.operations import public
from urlpulse.web.feed import write_feed

SAMPLE = (
    '{"title":"Shop","text":"About\\nus","show_maintenance":true,"created_at":1894700000.5,'
    '"groups":[{"heading":"Web","tag":"web"}],"announcements":[{"id":"0123456789abcdef",'
    '"title":"Slow","text":"Looking","at":1894701600,"changed_at":1894705200}],'
    '"added_by_a_later_release":1}'
)


async def test_a_stored_status_page_opens_whole(world):
    await world.call("HSET", world.key("status_pages"), "shop", SAMPLE)
    board = await public.read_page(world.store, "shop")
    page = board.page
    assert (page.title, page.text, page.show_maintenance) == ("Shop", "About\nus", True)
    assert [(group.heading, group.tag) for group in page.groups] == [("Web", "web")]

    (entry,) = ElementTree.fromstring(write_feed(board, "/", "")).iterfind("{*}entry")
    assert [
        entry.findtext(f"{{*}}{name}") for name in ("id", "title", "content", "published", "updated")
    ] == [
        "urn:uuid:d2978669-c714-55df-9ef9-06d54d3e1907",
        "Slow",
        "Looking",
        "2030-01-15T10:00:00.000Z",
        "2030-01-15T11:00:00.000Z",
    ]
