"""Writing status pages and their announcements. What visitors get of them is in `public.py`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from urlpulse import answers
from urlpulse.model.access import Level
from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.model.status_page import (
    ADDRESS,
    DEFAULT,
    MAX_ANNOUNCEMENTS,
    PUBLIC_TAG,
    Announcement,
    Group,
    StatusPage,
    Update,
    checked_groups,
)
from urlpulse.model.text import printable
from urlpulse.model.times import MINUTE
from urlpulse.operations import public
from urlpulse.operations.permission import allow
from urlpulse.store import status_pages
from urlpulse.store.search import index
from urlpulse.store.store import Store


class Draft(NamedTuple):
    """An announcement as it was given."""

    title: str
    text: str = ""
    at: float | None = None
    id: str | None = None
    is_open: bool | None = None
    updates: Sequence[Update] | None = None

    def written(self, old: Announcement | None, now: float) -> Announcement:
        """What it leaves out stays as in `old`."""
        new = Announcement.write(self.title, self.text, self.at or now, now, self.id)
        if old:
            new = replace(old, title=new.title, text=new.text, at=self.at or old.at, changed_at=now)
        if self.is_open is not None:
            new = replace(new, is_notice=not self.is_open)
        elif self.id and not old:  # it is being restored, and was not saved as open
            new = replace(new, is_notice=True)
        if any(each.at > now + MINUTE for each in self.updates or ()):
            raise BadInput.in_field("updates", "cannot be dated in the future")
        new = new.with_updates(new.updates if self.updates is None else self.updates)
        # Feed readers show again what has changed.
        return old if old and answers.Announcement.of(old) == answers.Announcement.of(new) else new


class GroupPreview(NamedTuple):
    group: Group
    names: list[str]  # of the monitors that it publishes
    tagged: int  # monitors with its tag, public or not


class Preview(NamedTuple):
    groups: list[GroupPreview]
    is_cut: bool
    services: list[public.Service]


@allow(Level.VIEWER)
async def list_pages(store: Store) -> list[StatusPage]:
    """/status comes first, whether or not anything was stored for it."""
    pages = {page.address: page for page in await status_pages.read_all(store)}
    return [pages.pop(DEFAULT, StatusPage()), *(pages[address] for address in sorted(pages))]


@allow(Level.VIEWER)
async def read(store: Store, address: str) -> StatusPage:
    return _found(address, await status_pages.read(store, _possible(address)))


@allow(Level.VIEWER)
async def preview(store: Store, groups: Sequence[Group], *, private: bool = False) -> Preview:
    """What a page with these groups would publish."""
    groups = checked_groups(groups)
    board = await public.read_board(store, StatusPage(groups=groups, private=private))
    return Preview(
        [
            GroupPreview(
                group,
                [service.name for service in board.services if service.group == place],
                sum((await index.count(store, group.tag)).values()),
            )
            for place, group in enumerate(groups)
        ],
        board.is_cut,
        board.services,
    )


@allow(Level.EDITOR, action="page.add", quiet=True)
async def add(store: Store, page: StatusPage) -> None:
    now = await store.now()

    def edit(old: StatusPage | None) -> StatusPage:
        is_second_tap = old and answers.StatusPage.of(old) == answers.StatusPage.of(page)
        if page.is_default or (old and not is_second_tap):
            raise status_pages.address_taken(page.address)
        return old or _with_groups(replace(page, created_at=now), page.groups)

    await status_pages.change(store, page.address, edit)


@allow(Level.EDITOR, action="page.save", quiet=True)
async def save(
    store: Store,
    address: str,
    page: StatusPage,
    *,
    announcements: Sequence[Draft] | None = None,
    keep_groups: bool = False,
    keep_private: bool = False,
    may_add: bool = False,
) -> tuple[StatusPage, bool]:
    """Replaces the page at `address`, but for its announcements unless some are given. True if it is new."""
    if page.address != address and DEFAULT in (address, page.address):
        raise Refused(f"the address '{DEFAULT}' stands for /status, and stays with it", field="address")
    now, is_new = await store.now(), False

    def edit(stored: StatusPage | None) -> StatusPage | None:
        nonlocal is_new
        is_new = may_add and not stored and address == page.address != DEFAULT
        old = page if is_new else _found(address, stored)
        kept = old.announcements if announcements is None else _written(announcements, old, now)
        new = _with_groups(page, old.groups if keep_groups else page.groups)
        new = replace(new, private=old.private) if keep_private else new
        if new == StatusPage() and not kept:  # /status as it comes needs no record
            return None
        return replace(new, created_at=old.created_at or now).with_announcements(kept)

    return _found(address, await status_pages.change(store, _possible(address), edit)), is_new


@allow(Level.EDITOR, action="page.remove", quiet=True)
async def remove(store: Store, address: str) -> None:
    """/status goes back to how it comes."""

    def edit(stored: StatusPage | None) -> None:
        _found(address, stored)

    await status_pages.change(store, _possible(address), edit)


@allow(Level.EDITOR, action="page.announce", quiet=True)
async def announce(store: Store, address: str, draft: Draft) -> Announcement:
    """Posts it, or with an `id`, replaces that announcement. With no date it keeps its own, or gets now."""
    now = await store.now()
    posted = Announcement.write(draft.title, draft.text, draft.at or now, now)

    def edit(stored: StatusPage | None) -> StatusPage:
        nonlocal posted
        page = _found(address, stored)
        if page.damaged:  # saving it as it was read would drop its groups
            raise Refused("the stored page is damaged; edit and save it first")
        old = page.announcement(draft.id) if draft.id else _just_posted(page, posted)
        posted = draft.written(old, now)
        return replace(page, created_at=page.created_at or now).announcing(posted)

    await status_pages.change(store, _possible(address), edit)
    return posted


@allow(Level.EDITOR, action="page.update", quiet=True)
async def add_update(
    store: Store, address: str, announcement_id: str, text: str, resolved: bool | None = None
) -> Announcement:
    now = await store.now()

    def edit(stored: StatusPage | None) -> StatusPage:
        page = _found(address, stored)
        return page.announcing(page.announcement(announcement_id).updated(text, resolved, now))

    return _found(address, await status_pages.change(store, _possible(address), edit)).announcement(
        announcement_id
    )


@allow(Level.EDITOR, action="page.unannounce", quiet=True)
async def remove_announcement(store: Store, address: str, announcement_id: str) -> None:
    def edit(stored: StatusPage | None) -> StatusPage:
        page = _found(address, stored)
        return page.without(page.announcement(announcement_id).id)

    await status_pages.change(store, _possible(address), edit)


def _with_groups(page: StatusPage, groups: Sequence[Group]) -> StatusPage:
    if not groups and not page.is_default:
        why = f"the page needs one; a group with the tag {PUBLIC_TAG} shows every public monitor"
        raise BadInput.in_field("groups", why)
    return replace(page, groups=tuple(groups))


def _just_posted(page: StatusPage, new: Announcement) -> Announcement | None:
    """A button that is pressed twice must not tell every subscriber twice."""
    for each in page.announcements:
        is_same = (each.title, each.text) == (new.title, new.text) and abs(each.at - new.at) < MINUTE
        if is_same and not each.updates and new.changed_at - each.changed_at < MINUTE:
            return each
    return None


def _written(drafts: Sequence[Draft], old: StatusPage, now: float) -> list[Announcement]:
    if len(drafts) > MAX_ANNOUNCEMENTS:
        raise BadInput.in_field("announcements", f"a page can have {MAX_ANNOUNCEMENTS}")
    known = {each.id: each for each in old.announcements}
    written: dict[str, Announcement] = {}
    for number, draft in enumerate(drafts, 1):
        try:
            new = draft.written(known.get(draft.id or ""), now)
        except BadInput as error:
            why = f"the {error.field} of announcement {number} {error.why}"
            raise BadInput(why, field="announcements") from None
        if new.id in written:
            raise BadInput(f"announcement {number} has the id of an earlier one", field="announcements")
        written[new.id] = new
    return [*written.values()]


def _possible(address: str) -> str:
    if not re.fullmatch(ADDRESS, address):
        raise _missing(address)
    return address


def _found(address: str, page: StatusPage | None) -> StatusPage:
    if not page and address != DEFAULT:
        raise _missing(address)
    return page or StatusPage()


def _missing(address: str) -> NotFound:
    return NotFound(f"there is no status page '{printable(address, 64)}'")
