"""The dashboard over HTTP, and who may read it. It changes nothing."""

import base64
import binascii
import re
import secrets
import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from http import HTTPStatus
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import islice
from urllib.parse import urlsplit

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from proctor.errors import InputError, ProctorError
from proctor.ledger.questions import each_question
from proctor.ledger.report import read_costs
from proctor.storage.store import Store
from proctor_integrations.dashboard import pages
from proctor_integrations.dashboard.exports import as_csv, metrics_text, question_lines
from proctor_integrations.dashboard.filters import Filters
from proctor_integrations.dashboard.traces import Traces

TOKEN_VARIABLE = "PROCTOR_DASHBOARD_TOKEN"
_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": f"{pages.CONTENT_POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_LINES_AT_ONCE = 1_000


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # the address to listen on
    token: str | None = field(default=None, repr=False)
    names: Collection[str] = ()  # others by which it is reached

    def __post_init__(self) -> None:
        if self.token is None and not all(map(_is_loopback, (self.host, *self.names))):
            raise InputError(f"Other machines could then read every user's questions. Set {TOKEN_VARIABLE} first.")
        if self.token is not None and len(self.token) < _SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} is too easy to guess. Give it at least {_SHORTEST_TOKEN} characters.")

    def knows(self, host_header: str) -> bool:
        """A page elsewhere can point its own name at this server, and then read it. It cannot forge an address."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
        except ValueError:
            return False
        is_ours = name in {known.lower() for known in (self.host, *self.names)}
        return is_ours or _is_loopback(name) or (self.token is not None and _address(name) is not None)

    def admits(self, authorization: str) -> bool:
        """The token comes as a bearer token or, from a browser, as the password of any user."""
        if self.token is None:
            return True
        scheme, _, credentials = authorization.partition(" ")
        given = credentials.encode("latin-1", "replace")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except binascii.Error:
                return False
        return secrets.compare_digest(given, self.token.encode())


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def build_app(store: Store, traces: Traces, access: Access) -> Starlette:
    def filters_of(request: Request) -> Filters:
        return Filters.parse(request.url.query).as_meant(store.database)

    def overview(request: Request) -> Response:
        filters = Filters()
        try:
            filters = Filters.parse(request.url.query)
            if period := request.query_params.get("period"):  # a button of the form, so that what was typed holds
                return RedirectResponse(f"/{filters.during(period).query()}", HTTPStatus.SEE_OTHER)
            return HTMLResponse(pages.overview_page(store, filters.as_meant(store.database)))
        except InputError as error:
            return HTMLResponse(pages.refused_page(filters, str(error)), HTTPStatus.BAD_REQUEST)

    def question(request: Request) -> Response:
        id = request.path_params["id"].replace("_", "")  # as the CSV writes it
        if not re.fullmatch(r"[0-9]{1,18}", id) or (trace := traces.read(int(id))) is None:
            return _error(404, f"The ledger has no question {id}. Choose one from the list.")
        return HTMLResponse(pages.question_page(trace, filters_of(request)))

    def spreadsheet(request: Request) -> Response:
        text = as_csv(read_costs(store.database, filters_of(request).selection()))
        return Response(text, media_type="text/csv", headers=_saved_as("costs.csv"))

    def questions(request: Request) -> Response:
        filters = filters_of(request)
        lines = question_lines(each_question(store.database, filters.selection(), filters.narrowing()))
        chunks = iter(lambda: "".join(islice(lines, _LINES_AT_ONCE)), "")
        return StreamingResponse(chunks, media_type="text/csv", headers=_saved_as("questions.csv"))

    def metrics(_: Request) -> Response:
        return Response(metrics_text(store), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def guard(request: Request, respond: RequestResponseEndpoint) -> Response:
        response = _refusal(request, access) or await respond(request)
        response.headers.update(_HEADERS)
        return response

    routes = {"/": overview, "/questions/{id}": question, "/metrics": metrics}
    routes |= {"/costs.csv": spreadsheet, "/questions.csv": questions}
    return Starlette(
        routes=[Route(path, endpoint) for path, endpoint in routes.items()],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={ProctorError: _explained, HTTPException: _explained},
    )


def serve(app: Starlette, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until interrupted. `announce` is given the URL once it can be connected to."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        cure = "Choose another --port or --host."
        raise InputError(f"The dashboard cannot listen on {host}, port {port}: {error.strerror}. {cure}") from error
    with listener:
        announce(f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False, ws="none")).run([listener])


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename={name}"}


def _refusal(request: Request, access: Access) -> Response | None:
    if not access.knows(request.headers.get("host", "")):
        return _error(400, "The dashboard is not known by this name. Use its address, or start it with --allow-host.")
    if not access.admits(request.headers.get("authorization", "")):
        response = _error(401, f"Sign in with any name, and the value of {TOKEN_VARIABLE} as the password.")
        response.headers["WWW-Authenticate"] = 'Basic realm="Proctor", charset="UTF-8"'
        return response
    return None


def _explained(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _error(error.status_code, "The dashboard has nothing for this request. Check the address.")
    return _error(400 if isinstance(error, InputError) else 503, str(error))


def _error(status: int, cure: str) -> Response:
    return HTMLResponse(pages.error_page(HTTPStatus(status).phrase, cure), status)
