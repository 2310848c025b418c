"""Changing the list of monitors in bulk: what the CLI, the clock and the API all call."""

from urlpulse.sources.change import ListChange, Progress
from urlpulse.sources.exporting import export
from urlpulse.sources.importing import import_list
from urlpulse.sources.loading import Body, ListRequest
from urlpulse.sources.syncing import remove_source, sync_list

__all__ = [
    "Body",
    "ListChange",
    "ListRequest",
    "Progress",
    "export",
    "import_list",
    "remove_source",
    "sync_list",
]
