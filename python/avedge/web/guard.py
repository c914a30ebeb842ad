"""What every request must pass. The page shows a camera in someone's home."""

import ipaddress
import re
import secrets
import socket

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

MAX_REQUEST_BYTES = 256_000  # the names of a command's takes, when all are deleted at once

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d{1,5})?")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " media-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "avedge",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def guard(token: str, bound_host: str) -> Middleware:
    """The token is the first part of every path. A cookie would also be sent to the other ports of localhost."""
    short = socket.gethostname().lower().partition(".")[0]
    own_names = {bound_host.lower(), socket.gethostname().lower(), short, f"{short}.local"}

    def is_ours(host: str) -> bool:
        """On any port, which a tunnel changes. Another name may be a stranger's, made to point here."""
        if not (parts := _HOST.fullmatch(host)):
            return False
        name = parts[1] or parts[2]
        return is_loopback(name) or (not is_loopback(bound_host) and (name in own_names or bool(_address(name))))

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if not is_ours(host):
            raise web.HTTPForbidden(text="This is not the robot's name. Use the address that avedge printed.")
        if (origin is not None or request.method not in ("GET", "HEAD")) and origin != f"http://{host}":
            raise web.HTTPForbidden(text="The request did not come from the page.")
        given = request.raw_path.removeprefix("/").partition("/")[0].partition("?")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Use the whole address that avedge printed. It changes at each start.")
        if (request.content_length or 0) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, request.content_length or 0)
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
