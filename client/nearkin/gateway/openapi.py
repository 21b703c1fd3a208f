"""The OpenAPI document, derived from the routes, their bodies and the protos' comments."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from nearkin.gateway.bodies import struct_of
from nearkin.gateway.errors import JSON, STATUSES, Failure
from nearkin.gateway.protos import ROUTES, SERVICES, Route, comment
from nearkin.transport.rpcs import REVISION_KEY

Schema = dict[str, Any]

_REVISION = {
    "name": REVISION_KEY,
    "in": "header",
    "description": "The `revision` of a write that the answer must see, on any replica.",
    "schema": {"type": "string", "pattern": "^[0-9]{1,20}$"},
}


def document() -> Schema:
    kinds = [Failure, *(kind for route in ROUTES for kind in _bodies(route))]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    content = {kind: {JSON: {"schema": ref}} for kind, ref in zip(kinds, references, strict=True)}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Nearkin",
            "version": version("nearkin"),
            "description": "A nearest-neighbour classifier and recommender.",
        },
        "tags": [
            {"name": name, "description": comment(service).partition("\n")[0]}
            for name, service in SERVICES.items()
        ],
        "security": [{}, {"token": []}],
        "paths": {
            route.path: {
                method.lower(): _operation(route, method, content, schemas)
                for method in route.methods
            }
            for route in ROUTES
        },
        "components": {
            "schemas": schemas,
            "responses": {
                str(status): {"description": HTTPStatus(status).phrase, "content": content[Failure]}
                for status in STATUSES
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _bodies(route: Route) -> tuple[Any, Any]:
    rpc = route.descriptor
    return struct_of(rpc.input_type), struct_of(rpc.output_type, reply=True)


def _operation(route: Route, method: str, content: dict[Any, Schema], schemas: Schema) -> Schema:
    request, reply = _bodies(route)
    text = comment(route.descriptor)
    parameters = [_REVISION] if route.service == "recommender" and not route.rpc.writes else []
    operation: Schema = {
        "operationId": route.rpc.name + ("_by_query" if method == "GET" else ""),
        "tags": [route.service],
        "summary": text.partition(". ")[0].removesuffix("."),
        "description": text,
        "parameters": parameters,
        "responses": {"200": {"description": reply.__doc__, "content": content[reply]}}
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in STATUSES},
    }
    if method == "POST":
        return operation | {"requestBody": {"content": content[request]}}
    for name, field in schemas[request.__name__]["properties"].items():
        schema = next(each for each in field["anyOf"] if each["type"] != "null")
        if schema["type"] == "array":  # only a body can hold it
            continue
        about = field.get("description", "")
        parameters.append({"name": name, "in": "query", "description": about, "schema": schema})
    return operation
