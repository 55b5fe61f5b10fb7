"""The service's description in OpenAPI 3.1."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

import deciban
from deciban.serve import replies
from deciban.serve.requests import Request
from deciban.serve.service import Service

_REFUSALS = {
    "400": "The request, or its Host header, is wrong in the way that the error names.",
    "403": "The request came from a page of another site.",
}


class Operation(NamedTuple):
    """A path, named after the function that answers it. With a `request` it takes POST."""

    answer: Callable[..., Any]
    reply: type
    request: type[Request] | None = None

    @property
    def path(self) -> str:
        return f"/{self.answer.__name__}"


def described(operations: Sequence[Operation], service: Service) -> dict[str, Any]:
    """Describe the operations, with the limits of this service and the columns of its model."""
    kinds = [replies.Error, *(kind for _, *own in operations for kind in own if kind)]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    content = {
        kind: {"application/json": {"schema": reference}}
        for kind, reference in zip(kinds, references, strict=True)
    }
    limits, verdict = service.limits, schemas["Verdict"]
    verdict["properties"] = {key: verdict["properties"][key] for key in [*service.columns, "top"]}
    verdict["required"] = service.columns
    schemas["ClassifyRequest"]["properties"]["texts"]["maxItems"] = limits.texts
    for name in ("ExplainRequest", "CompareRequest"):
        schemas[name]["properties"]["text"]["maxLength"] = limits.explained_characters
    too_large = (
        f"The body is over {limits.body_bytes:,} bytes, texts times top is over {limits.ranks:,}, "
        "or there are more texts or characters than the schema allows."
    )

    def methods(operation: Operation) -> dict[str, Any]:
        answer, reply, request = operation
        refusals = _REFUSALS | ({"413": too_large} if request else {})
        responses = {"200": {"description": reply.__doc__, "content": content[reply]}} | {
            status: {"description": cause, "content": content[replies.Error]}
            for status, cause in refusals.items()
        }
        common = {"operationId": answer.__name__, "summary": answer.__doc__, "responses": responses}
        if request is None:
            return {"get": common}
        return {"post": common | {"requestBody": {"required": True, "content": content[request]}}}

    return {
        "openapi": "3.1.0",
        "info": {"title": "deciban", "version": deciban.__version__},
        "paths": {operation.path: methods(operation) for operation in operations},
        "components": {"schemas": schemas},
    }
