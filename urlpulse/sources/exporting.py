"""`export`: every monitor as JSON Lines, secrets included."""

import logging
from collections.abc import AsyncIterator

from urlpulse.lists.writing import export_line
from urlpulse.store import archive, index
from urlpulse.store.records import CorruptRecord
from urlpulse.store.store import Store

log = logging.getLogger(__name__)


async def export(
    store: Store, *, history: bool = False, tag: str | None = None
) -> AsyncIterator[list[bytes]]:
    """Batches of lines, by the monitors' names."""
    async for ids in index.stream_ids(store, tag=tag):
        lines = []
        for monitor_id, definition, past in await archive.read(store, ids, past=history):
            if definition is None:
                log.warning("%s", CorruptRecord(monitor_id))
            else:
                lines.append(export_line(monitor_id, definition, past))
        yield lines
