"""The dashboard's logins that were ended before their time. Those that last are not stored."""

from typing import NamedTuple

from urlpulse.store.scripts import script
from urlpulse.store.store import Store

MAX_ENDED = 1000  # of each right, so that a reader cannot end a writer's login by logging out often


class Login(NamedTuple):
    right: str
    id: str
    ends: int  # seconds, by the clock of the web process that made it


async def end(store: Store, login: Login) -> None:
    """It does not wait for format 2, since release 1.0 passes over the key."""
    await _end_login(store, login.right, login.id, login.ends, MAX_ENDED)


async def has_ended(store: Store, login: Login) -> bool:
    own, all_until = await store.connection.call(
        "HMGET", store.keys[0].logins, f"{login.right}:{login.id}", login.right
    )
    return own is not None or login.ends <= int(all_until or 0)


@script(durable=True)
async def _end_login(store: Store, right: str, id: str, ends: int, limit: int) -> None: ...
