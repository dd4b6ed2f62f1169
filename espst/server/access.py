"""Keep out other sites' pages, and on a network whoever lacks the token."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from espst.server.errors import Refusal

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _hostname(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or "" if "@" not in header else ""
    except ValueError:
        return ""


@dataclass(frozen=True)
class Access:
    """Middleware. With a token any Host will do, since a rebound name brings no cookie."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = scope["type"] != "lifespan" and self._answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # which the client sees as 403
        else:
            await (answer or self.app)(scope, receive, with_headers)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """Return None if the request may go on."""
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not (self.token or is_loopback(_hostname(host))):
            return Refusal(403, "open this server as 127.0.0.1, or give it a --token").response()
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return Refusal(403, "another site's page may not use this server").response()
        if not self.token or path == "/health":
            return None
        cookie = f"espst-token-{request.scope['server'][1]}"  # cookies are shared among ports
        if path == "/" and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if self._is_token(bearer) or self._is_token(request.cookies.get(cookie)):
            return None
        advice = "open the whole address that the server printed, or give its token as the API key"
        return Refusal(
            401, f"the token is missing or wrong; {advice}", "invalid_api_key"
        ).response()

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())
