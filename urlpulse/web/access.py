"""What a web process asks of those who come: tokens, guesses, and the checks of Host and Origin."""

import hashlib
import hmac
import math
import re
from collections.abc import Callable

from aiohttp import HttpVersion11, web

from urlpulse.model.access import Actor, Level
from urlpulse.model.account import Account, Kind, digest
from urlpulse.model.text import counted, printable
from urlpulse.model.url import split_url
from urlpulse.operations.logins import PERSON, Login
from urlpulse.settings import Settings, is_loopback
from urlpulse.web.guesses import Guesses, Latest
from urlpulse.web.problems import Problem

SHORTEST_GOOD_TOKEN = 16  # characters
READING_METHODS = ("GET", "HEAD")

# Those who have no account, by the kind of their login.
SHARED = {
    "read": Actor("--read-token", Level.VIEWER),
    "write": Actor("--token", Level.ADMIN),
    "owner": Actor("(login link)", Level.ADMIN),
}

_PROXY_HEADER = re.compile(r"(?i)via|forwarded|x-forwarded-.*|x-real-ip")


class Access:
    def __init__(self, settings: Settings) -> None:
        given = {"write": settings.token, "read": settings.read_token}
        stripped = {kind: token.get_secret_value().strip() for kind, token in given.items() if token}
        self.tokens = {kind: _bytes(token) for kind, token in stripped.items() if token}
        public = split_url(settings.public_url) if settings.public_url else None
        self.public_host = public.host if public else None
        self._public_origin = f"{public.scheme}://{public.authority}" if public else None
        self._guesses = Guesses()
        self._at_a_name, self._at_any_name = Guesses(), Guesses(shared_by=3)
        self._wrong = Latest[bytes, None]()  # by digest
        self._is_local = is_loopback(settings.listen[0])
        self._issuer = settings.oidc_issuer or ""
        self.no_auth = settings.no_auth and not self.tokens and not self._issuer
        self.has_accounts: bool | None = None  # as last seen; they overrule `no_auth` too

    @property
    def is_open(self) -> bool:
        return self.no_auth and not self.has_accounts

    def asks_for_login(self, request: web.Request) -> bool:
        """A proxy on this machine brings the world to loopback, so `--no-auth` does not hold behind one.
        Left to its defaults, nginx before 1.29.7 adds no header, but speaks HTTP/1.0."""
        return (
            not self.is_open
            or request.version < HttpVersion11
            or any(map(_PROXY_HEADER.fullmatch, request.headers))
        )

    def check_host(self, request: web.Request) -> None:
        """A page can point its own name at 127.0.0.1. Off loopback we cannot know our names, and the
        login has to stop it."""
        if not self._is_local:
            return
        host = re.sub(r":[0-9]*$", "", request.headers.get("Host", "localhost").lower()).strip("[]")
        if not is_loopback(host) and host != self.public_host:
            shown = printable(host, 100)
            raise Problem(
                403, f"'{shown}' is not a name of this dashboard; set --public-url", code="foreign_host"
            )

    def check_origin(self, request: web.Request) -> None:
        """Another site may link here, and nothing more."""
        origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
        if site in ("same-origin", "none"):  # no page can forge this, and it holds behind any proxy
            return
        if request.method in READING_METHODS and request.headers.get("Sec-Fetch-Mode") == "navigate":
            return
        host = request.headers.get("Host", "").lower()
        if site or origin not in (None, f"http://{host}", f"https://{host}", self._public_origin):
            why = "this request came from another site; behind a proxy, set --public-url"
            raise Problem(403, why, code="foreign_origin")

    def kind_of_token(self, request: web.Request, token: str) -> str | None:
        """While an address must wait, a right token gets the answer of a wrong one, or waiting would hide
        nothing. A good one never waits: behind a proxy, any stranger could otherwise lock its users out."""
        if not self.tokens:
            return None
        given = _bytes(token.strip())
        kind = _matching(given, self.tokens)
        if kind and len(self.tokens[kind]) >= SHORTEST_GOOD_TOKEN:
            return kind
        # A program that keeps sending an old token learns nothing, and must not slow its neighbours.
        guess = hashlib.sha256(given).digest()
        if guess in self._wrong:
            return None
        _refuse_for(self._guesses.wait_for(request.remote), "wrong tokens")
        if not kind:
            self._wrong.note(guess, None)
            self._guesses.count(request.remote)
        return kind

    def count_guess(self, request: web.Request, name: str) -> Callable[[], None]:
        """Before it is checked, so that guesses which come at once all count. Gives what takes it back.

        Behind a proxy all have one address, so guesses at one name must not use up the others' share.
        """
        limits = ((self._at_a_name, digest(name.casefold())), (self._at_any_name, ""))
        _refuse_for(max(guesses.wait_for(request.remote, at) for guesses, at in limits), "failed logins")

        def count(number: int) -> None:
            for guesses, at in limits:
                guesses.count(request.remote, at, number)

        count(1)
        return lambda: count(-1)

    def login(self, cookie: str, who: Account | str) -> Login:
        """The token or the account's secret goes into the digest, so that its logins end with it."""
        if isinstance(who, str):
            kind, secret = who, self.tokens.get("read" if who == "read" else "write", b"")
        else:
            kind = PERSON + digest(who.name)[:16]
            secret = _bytes(who.secret + self._issuer * (who.kind is Kind.SIGNED_ON))
        return Login(kind, hmac.digest(secret, _bytes(cookie), "sha256").hex())


def _refuse_for(seconds: float, what: str) -> None:
    if wait := math.ceil(seconds):
        why = f"too many {what} have come from this address; try again in {counted(wait, 'second')}"
        raise Problem(429, why, {"Retry-After": str(wait)}, code="too_many_guesses")


def _matching(given: bytes, tokens: dict[str, bytes]) -> str | None:
    """Digests are compared, so that not even a token's length shows in the time taken."""
    hashed = hashlib.sha256(given).digest()
    found = [k for k, each in tokens.items() if hmac.compare_digest(hashed, hashlib.sha256(each).digest())]
    return found[0] if found else None


def cookie_header(
    request: web.Request, name: str, value: str, seconds: int, origin: str = "", same_site: str = "Lax"
) -> str:
    # With no Path, a browser keeps it for the folder of the page that sets it, wherever a proxy has put that.
    secure = "; Secure" if request.headers.get("Origin", origin).startswith("https://") else ""
    return f"{name}={value}; Max-Age={seconds}; HttpOnly; SameSite={same_site}{secure}"


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
