"""The application: which path leads to which answer."""

from collections.abc import Awaitable, Iterable, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

import deciban
from deciban.model import Model
from deciban.model.multi_label import one_label
from deciban.serve import replies, requests
from deciban.serve.exchange import Endpoint, Lanes, Reply, refusal
from deciban.serve.guard import Guard
from deciban.serve.live import LivePage
from deciban.serve.openapi import Operation, described
from deciban.serve.requests import Limits
from deciban.serve.service import Service

_PAGE_HEADERS = {"content-security-policy": "frame-ancestors 'none'", "cache-control": "no-cache"}


def create_app(
    model: Model,
    *,
    limits: Limits | None = None,
    hosts: Iterable[str] = (),
    any_address: bool = False,
    examples: Sequence[str] | None = None,
) -> ASGIApp:
    """Return an ASGI application that serves a model. Its kernels are ready when this returns.

    Parameters
    ----------
    model : Model
    limits : Limits, optional
    hosts : iterable of str
        The names by which clients reach it, besides localhost and loopback addresses. "*" is any.
    any_address : bool
        Whether they may also reach it by any numeric address.
    examples : sequence of str, optional
        Texts to offer on the live page. A model of languages has some by default.
    """
    service, lanes = Service(one_label(model, "serving"), limits or Limits()), Lanes()
    page = LivePage(service, examples)
    operations = [
        Operation(service.classify, replies.Verdicts, requests.ClassifyRequest),
        Operation(service.explain, replies.Explanation, requests.ExplainRequest),
        Operation(service.compare, replies.Comparison, requests.CompareRequest),
        Operation(service.segment, replies.Segmentation, requests.SegmentRequest),
        Operation(health, replies.Health),
        Operation(service.describe, replies.ModelSummary),
    ]

    def route(operation: Operation) -> Route:
        answer, _, kind = operation
        if kind is None:
            return _fixed(operation.path, Reply(answer()))
        endpoint = Endpoint(kind, answer, lanes, service.limits.body_bytes)
        return Route(operation.path, endpoint, methods=["POST"])

    async def misdirected(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if methods := (error.headers or {}).get("Allow"):
            reply = refusal(405, f"this path takes {methods}, not {request.method}")
            reply.headers["allow"] = methods
            return reply
        paths = ", ".join(operation.path for operation in operations)
        return refusal(404, f"no such path; there are /, {paths} and /openapi.json")

    _warm_up(service, page)
    routes = [
        *map(route, [*operations, Operation(page.view, dict, requests.ViewRequest)]),
        _fixed("/openapi.json", Reply(described(operations, service))),
        _fixed("/", HTMLResponse(page.html(), headers=_PAGE_HEADERS)),
    ]
    routed = Starlette(routes=routes, exception_handlers={404: misdirected, 405: misdirected})
    classify = routes[0]

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        # Starlette's layers take longer than classifying a text, and an endpoint needs none.
        is_direct = scope.get("path") == classify.path and scope.get("method") == "POST"
        return (classify.app if is_direct else routed)(scope, receive, send)

    return Guard(app, hosts, any_address)


def health() -> dict[str, Any]:
    """Tell that the service is answering."""
    return {"status": "ok", "version": deciban.__version__}


def _fixed(path: str, response: Response) -> Route:
    return Route(path, response, methods=["GET"])


def _warm_up(service: Service, page: LivePage) -> None:
    """Load the kernels now: compiling one would hold up every request."""
    text = "A few words, to start with."
    service.model.classify(text)
    page.view(requests.ViewRequest(text=text[: service.limits.explained_characters]))
