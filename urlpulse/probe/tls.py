"""TLS over any stream, always with a full handshake."""

import os
import ssl
from contextlib import suppress
from functools import lru_cache

from urlpulse.model.errors import BadInput
from urlpulse.model.monitor import Monitor
from urlpulse.probe import certificate
from urlpulse.probe.failure import Failure
from urlpulse.probe.files import load_files
from urlpulse.probe.tcp import READ_SIZE, Stream
from urlpulse.probe.tls_errors import explain, wrong_name
from urlpulse.probe.trace import Hop

_MAX_CONTEXTS = 64


class Contexts:
    """Building a context takes tens of milliseconds, so each is kept until its files change."""

    def __init__(self) -> None:
        self._build = lru_cache(maxsize=_MAX_CONTEXTS)(_build_context)

    def get(self, monitor: Monitor, host: str, *, identify: bool) -> ssl.SSLContext:
        """`identify` offers the monitor's client certificate."""
        files = (monitor.ca_file, *((monitor.client_cert, monitor.client_key) if identify else (None, None)))
        versions = tuple(map(_version, files)) if any(files) else ()
        try:
            # Unlike browsers, OpenSSL lets no wildcard stand for a label with an underscore.
            return self._build(not monitor.insecure, "_" not in host, files, versions)
        except BadInput as error:
            raise Failure("local", f"on this machine, {error}") from None


def _version(path: str | None) -> tuple[int, int] | None:
    if path:
        with suppress(OSError):
            status = os.stat(path)
            return status.st_ino, status.st_mtime_ns
    return None


def _build_context(
    verify: bool, match_name: bool, files: tuple[str | None, str | None, str | None], _versions: object
) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 on it refuses certificates that browsers accept.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = verify and match_name
    context.set_alpn_protocols(["http/1.1"])
    if verify:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a trusted certificate need not be a root
        _trust_the_system(context, required=files[0] is None)
    else:
        context.verify_mode = ssl.CERT_NONE
    load_files(context, *files)
    context.post_handshake_auth = files[1] is not None
    return context


def _trust_the_system(context: ssl.SSLContext, *, required: bool) -> None:
    """`load_default_certs` fails silently, and a context that trusts nobody would call every site down."""
    paths = ssl.get_default_verify_paths()
    try:
        if paths.cafile:
            with suppress(ssl.SSLError):
                context.load_verify_locations(paths.cafile)
        folder = paths.capath if paths.capath and os.listdir(paths.capath) else None
    except OSError as error:
        raise Failure(
            "local", f"this machine's trusted certificates cannot be read: {error.strerror}"
        ) from None
    if folder:
        context.load_verify_locations(capath=folder)
    elif required and not context.cert_store_stats()["x509"]:
        raise Failure("local", "this machine trusts no certificate authority; install ca-certificates")


class TlsStream:
    __slots__ = ("_below", "_host", "_incoming", "_outgoing", "_session")

    def __init__(self, below: Stream, context: ssl.SSLContext, host: str) -> None:
        self._below = below
        self._host = host.rstrip(".")
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=self._host.encode())

    async def handshake(self, hop: Hop) -> None:
        """Notes the certificate in `hop`, also one that is refused. The last flight leaves with `send`."""
        session = self._session
        try:
            while not self._advance():
                await self._below.send(self._outgoing.read())
                data = await self._below.receive()
                if not data:
                    raise ConnectionResetError
                self._incoming.write(data)
        except ssl.SSLError as error:
            sent = certificate.chain_of(session, verified=False)
            hop.note_certificates(sent[:1])
            raise explain(error, self._host, sent) from None
        except OSError:
            raise Failure("tls", "the server closed the connection during the TLS handshake") from None
        context = session.context
        verified = context.verify_mode != ssl.CERT_NONE
        chain = certificate.chain_of(session, verified=verified)
        hop.note_certificates(chain if verified else chain[:1])
        hop.tls_version = session.version()
        if verified and not context.check_hostname and not certificate.covers(chain[0], self._host):
            raise wrong_name(chain[0], self._host)

    async def send(self, data: bytes) -> None:
        self._session.write(data)
        await self._below.send(self._outgoing.read())

    async def receive(self) -> bytes:
        while True:
            try:
                if self._incoming.pending or self._session.pending():
                    return self._session.read(READ_SIZE)
            except ssl.SSLWantReadError:
                if self._outgoing.pending:
                    await self._below.send(self._outgoing.read())
            except ssl.SSLZeroReturnError:
                return b""
            except ssl.SSLError as error:
                raise explain(error, self._host, []) from None
            data = await self._below.receive()
            if not data:
                return b""  # many servers skip the closing alert; HTTP's framing shows a real cut
            self._incoming.write(data)

    def _advance(self) -> bool:
        try:
            self._session.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True
