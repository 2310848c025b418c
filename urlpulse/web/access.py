"""Who may do what: tokens, the browser's cookie, and the checks of Host and Origin."""

import hashlib
import hmac
import math
import re
import time
from enum import IntEnum
from secrets import token_hex

from aiohttp import web

from urlpulse.model.errors import BadInput
from urlpulse.model.text import counted, printable
from urlpulse.model.times import DAY
from urlpulse.model.url import split_url
from urlpulse.operations.logins import Login
from urlpulse.settings import Settings, is_loopback
from urlpulse.web.guesses import Guesses, Latest
from urlpulse.web.problems import Problem

COOKIE = "urlpulse-login"
LOGIN_LASTS = 30 * DAY
SHORTEST_GOOD_TOKEN = 16  # characters
READING_METHODS = ("GET", "HEAD")

# Those of release 1.0 lack the random part.
_COOKIE_VALUE = re.compile(
    r"(?P<signed>(?P<ends>[0-9]{1,12})(?:-[0-9a-f]{32})?)\.(?P<signature>[0-9a-f]{64})"
)


class Right(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


class Access:
    def __init__(self, settings: Settings) -> None:
        given = {Right.WRITE: settings.token, Right.READ: settings.read_token}
        stripped = {right: token.get_secret_value().strip() for right, token in given.items() if token}
        self.tokens = {right: _bytes(token) for right, token in stripped.items() if token}
        public = split_url(settings.public_url) if settings.public_url else None
        self.public_host = public.host if public else None
        self._public_origin = f"{public.scheme}://{public.authority}" if public else None
        self._guesses = Guesses()
        self._wrong, self._right_cookies = Latest[bytes, None](), Latest[bytes, Right]()  # by digest

        host = settings.listen[0]
        self._is_local = is_loopback(host)
        if Right.WRITE not in self.tokens:
            if not self._is_local:
                raise BadInput(
                    f"--listen on {host} lets other machines in, so it needs --token", field="token"
                )
            if self.tokens:
                raise BadInput("--read-token needs --token, or everyone could write", field="token")
        if len(set(self.tokens.values())) < len(self.tokens):
            raise BadInput("--read-token must differ from --token", field="read_token")

    def check_host(self, request: web.Request) -> None:
        """A page can point its own name at 127.0.0.1. Off loopback we cannot know our names, and the
        token has to stop it."""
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

    def identify(self, request: web.Request) -> tuple[Right, Login | None]:
        """With the login, if the right comes from a cookie. Only the store knows if that was logged out."""
        if not self.tokens:
            return Right.WRITE, None
        # A proxy in front may use Authorization for a login of its own.
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.right_of_token(request, token), None
        cookie = _COOKIE_VALUE.fullmatch(request.cookies.get(COOKIE, ""))
        if not cookie or int(cookie["ends"]) < time.time():
            return Right.NONE, None
        # A cookie can be signed with a guess. One that was right before is none, so its user never waits.
        digest = hashlib.sha256(cookie[0].encode()).digest()
        right = self._right_cookies.get(digest) or self._judge(
            request, cookie["signature"].encode(), {r: self._sign(r, cookie["signed"]) for r in self.tokens}
        )
        if not right:
            return right, None
        self._right_cookies.note(digest, right)
        return right, Login(right.name.lower(), digest.hex()[:32], int(cookie["ends"]))

    def right_of_token(self, request: web.Request, token: str) -> Right:
        return self._judge(request, _bytes(token.strip()), self.tokens)

    def login_cookie(self, request: web.Request, right: Right) -> str:
        """Signed with the token, so that every web process accepts it and a new token ends it."""
        signed = f"{int(time.time() + LOGIN_LASTS)}-{token_hex(16)}"
        value = f"{signed}.{self._sign(right, signed).decode()}"
        self._right_cookies.note(hashlib.sha256(value.encode()).digest(), right)
        return _cookie(request, value, LOGIN_LASTS)

    def logout_cookie(self, request: web.Request) -> str:
        return _cookie(request, "", 0)

    def _judge(self, request: web.Request, given: bytes, secrets: dict[Right, bytes]) -> Right:
        """While an address must wait, a right token gets the answer of a wrong one, or waiting would hide
        nothing. A good one never waits: behind a proxy, any stranger could otherwise lock its users out."""
        right = _matching(given, secrets)
        if right and len(self.tokens[right]) >= SHORTEST_GOOD_TOKEN:
            return right
        # A program that keeps sending an old token learns nothing, and must not slow its neighbours.
        guess = hashlib.sha256(repr((given, secrets)).encode()).digest()
        if guess in self._wrong:
            return Right.NONE
        if wait := math.ceil(self._guesses.wait_for(request.remote)):
            why = f"too many wrong tokens have come from this address; try again in {counted(wait, 'second')}"
            raise Problem(429, why, {"Retry-After": str(wait)}, code="too_many_guesses")
        if not right:
            self._wrong.note(guess, None)
            self._guesses.count(request.remote)
        return right

    def _sign(self, right: Right, signed: str) -> bytes:
        return hmac.new(self.tokens[right], f"login until {signed}".encode(), "sha256").hexdigest().encode()


def _matching(given: bytes, secrets: dict[Right, bytes]) -> Right:
    """Digests are compared, so that not even a secret's length shows in the time taken."""
    digest = hashlib.sha256(given).digest()
    found = [r for r, each in secrets.items() if hmac.compare_digest(digest, hashlib.sha256(each).digest())]
    return max(found, default=Right.NONE)


def _cookie(request: web.Request, value: str, seconds: int) -> str:
    # With no Path, a browser keeps it for the folder of /login, wherever a proxy has put that.
    secure = "; Secure" if request.headers.get("Origin", "").startswith("https://") else ""
    return f"{COOKIE}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
