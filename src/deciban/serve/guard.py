"""Refusing the requests that another site's page could make a browser send.

Such a page can point its own name at this machine, which shows in the Host header, or post here
directly, which shows in the Origin header.
"""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from deciban.serve.exchange import refusal


class Guard:
    """Passes on requests for localhost, a loopback address, or one of `hosts` ("*" is any).

    With `any_address`, so is every numeric address, which no other site can pose as.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str], any_address: bool) -> None:
        self._app, self._any_address = app, any_address
        self._hosts = set(map(_name_in, hosts)) - {""}
        self._objection = lru_cache(64)(self._find_objection)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        objection = self._objection(headers.get(b"host", b""), headers.get(b"origin"))
        app = refusal(*objection) if objection and scope["type"] == "http" else self._app
        await app(scope, receive, send)

    def _find_objection(self, host: bytes, origin: bytes | None) -> tuple[int, str] | None:
        if "*" in self._hosts:
            return None
        remedy = "to accept a name, start the service with --allow-host NAME"
        place = host.decode("latin-1").lower()
        if not self._is_ours(_name_in(place)):
            return 400, f"the Host header {place!r} is not a name of this service; {remedy}"
        if origin is not None:
            site = origin.decode("latin-1").lower().rpartition("//")[2]
            # Another port of the same address is another site.
            is_named = _name_in(site) in self._hosts and not self._is_local(_name_in(site))
            if site != place and not is_named:
                return 403, f"the request comes from a page of another site, {site!r}; {remedy}"
        return None

    def _is_ours(self, name: str) -> bool:
        return name in self._hosts or self._is_local(name)

    def _is_local(self, name: str) -> bool:
        try:
            return ip_address(name).is_loopback or self._any_address
        except ValueError:
            return name == "localhost"


def _name_in(place: str) -> str:
    """Return the bare name in a host and port, or in a URL.

    >>> [_name_in(place) for place in ("Example.org.:80", "[::1]:80", "https://a.b/", "[", "a@b")]
    ['example.org', '::1', 'a.b', '', '']
    """
    try:
        parts = urlsplit(place if "://" in place else f"//{place}")
    except ValueError:
        return ""
    return (parts.hostname or "").removesuffix(".") if parts.username is None else ""
