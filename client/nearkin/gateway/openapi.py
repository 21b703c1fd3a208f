"""The OpenAPI document, derived from the routes, their schemas and the protos' comments."""

from http import HTTPStatus
from importlib.metadata import version

import msgspec

from nearkin.gateway.errors import STATUSES, Failure
from nearkin.gateway.headers import JSON
from nearkin.gateway.protos import ROUTES, SERVICES, Route, comment
from nearkin.gateway.schemas import REFERENCE, Schemas, scalar
from nearkin.gateway.short_forms import Schema
from nearkin.transport.rpcs import REVISION_KEY

_REVISION = {
    "name": REVISION_KEY,
    "in": "header",
    "description": "The `revision` of a write that the answer must see, on any replica.",
    "schema": {"type": "string", "pattern": "^[0-9]{1,20}$"},
}


def document() -> Schema:
    rpcs = [route.descriptor for route in ROUTES]
    schemas = Schemas((rpc.input_type for rpc in rpcs), (rpc.output_type for rpc in rpcs))
    [failure], of_errors = msgspec.json.schema_components([Failure], ref_template=REFERENCE)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Nearkin",
            "version": version("nearkin"),
            "description": "A nearest-neighbour classifier and recommender.",
        },
        "servers": [{"url": "."}],  # beside this document, under whatever path a proxy gives it
        "tags": [
            {"name": name, "description": comment(service).partition("\n")[0]}
            for name, service in SERVICES.items()
        ],
        "security": [{}, {"token": []}],
        "paths": {
            route.path: {
                method.lower(): _operation(route, method, schemas) for method in route.methods
            }
            for route in ROUTES
        },
        "components": {
            "schemas": schemas.named | of_errors,
            "responses": {
                str(status): {"description": HTTPStatus(status).phrase, **_content(failure)}
                for status in STATUSES
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _content(schema: Schema) -> Schema:
    return {"content": {JSON: {"schema": schema}}}


def _operation(route: Route, method: str, schemas: Schemas) -> Schema:
    request, reply = route.descriptor.input_type, route.descriptor.output_type
    text = comment(route.descriptor)
    parameters = [] if route.rpc.writes else [_REVISION]
    success = {"description": comment(reply), **_content(schemas.reference(reply, "reply"))}
    operation: Schema = {
        "operationId": route.rpc.name + ("_by_query" if method == "GET" else ""),
        "tags": [route.service],
        "summary": text.partition(". ")[0].removesuffix("."),
        "description": text,
        "parameters": parameters,
        "responses": {"200": success}
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in STATUSES},
    }
    if method == "POST":
        return operation | {"requestBody": _content(schemas.reference(request, "request"))}
    parameters += [
        {"name": field.name, "in": "query", "description": comment(field), "schema": scalar(field)}
        for field in request.fields
        if not field.is_repeated  # only a body can hold that
    ]
    return operation
