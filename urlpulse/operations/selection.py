"""Naming the monitors that an operation is for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from urlpulse.model.errors import BadInput, NotFound, Refused, about
from urlpulse.model.text import comma_separated, printable
from urlpulse.model.url import mask_url
from urlpulse.store import index, views
from urlpulse.store.store import Store


class Selection(NamedTuple):
    references: Sequence[str] = ()  # ids or URLs
    tags: Sequence[str] = ()  # every monitor with any of these; `a,b` asks for both
    ids: Sequence[str] = ()  # never taken for URLs, although `example.com` could be either
    listed: Sequence[str] = ()  # ids from a listing; one that has gone since is passed over


async def select(store: Store, selection: Selection, *, corrupt_too: bool = False) -> list[str]:
    """Each monitor's id, once. A reference or a tag that names none is refused; `ids` are not looked up."""
    if not any(selection):
        raise BadInput("name a monitor or a tag", field="monitors")
    with about("monitors"):
        ids = [
            *selection.ids,
            *selection.listed,
            *await resolve(store, selection.references, corrupt_too=corrupt_too),
        ]
    for tag in selection.tags:
        tagged = [each async for some in index.stream_ids(store, tag=tag) for each in some] if tag else []
        if not tagged:
            what = "all of the tags" if "," in tag else "the tag"
            raise NotFound(f"no monitor has {what} '{printable(tag, 100)}'", field="tags")
        ids += tagged
    return list(dict.fromkeys(ids))


async def resolve(store: Store, references: Iterable[str], *, corrupt_too: bool = False) -> list[str]:
    """The id that each id or URL names. A URL that several monitors share is refused."""
    ids = []
    for reference in references:
        if await views.exists(store, reference):
            if not corrupt_too:
                await views.read_whole(store, reference)
            ids.append(reference)
            continue
        found = await views.ids_with_url(store, reference)
        shown = printable(mask_url(reference), 100)
        if not found:
            raise NotFound(f"there is no monitor '{shown}'")
        if len(found) > 1:
            raise Refused(f"{len(found)} monitors check {shown}; name one by its id: {', '.join(found[:20])}")
        ids += found
    return list(dict.fromkeys(ids))


def all_tags(given: Sequence[str]) -> str:
    """The filter for monitors that have each of these."""
    return ",".join(comma_separated(",".join(given)))


def filter_text(given: str | None) -> str | None:
    """A filter that was left blank is no filter."""
    return (given or "").strip() or None
